#include <systile/base/spelling.h>
#include <systile/host/operators.h>
#include <systile/isa/error.h>

#include <algorithm>
#include <set>

#include "import/bodies.h"
#include "import/tflite/quantization.h"
#include "import/tflite/tensors.h"
#include "simplify/quantization.h"

namespace systile {
namespace {

/// A FlatBuffer can refer to one name or list a million times, so what is copied out of it is counted.
constexpr int64_t kMaxDescriptionBytes = int64_t{1} << 28;

/// A subgraph's index, and a tensor's in it.
using TensorId = std::pair<int64_t, int64_t>;

class Reader {
 public:
  Reader(std::span<const std::byte> file, const tflite::Model& root,
         const std::optional<std::filesystem::path>& path, const std::string& signature)
      : root_(root), contents_(file, root, path) {
    if (!signature.empty()) choose(signature);
  }

  SourceModel read(Reading reading) {
    const tflite::Subgraph& graph = subgraph(main_);
    // The ends are named first, so that they keep their names if others clash with them.
    for (const int64_t index : widened(graph.inputs())) {
      describe({main_, index}, model_.inputs);
      inputs_.emplace(main_, index);
    }
    if (reading == Reading::InputsAndOutputs) {
      for (const int64_t index : widened(graph.outputs())) describe({main_, index}, model_.outputs);
    }
    if (reading != Reading::Everything) return std::move(model_);

    model_.graph.outputs = names_of(main_, graph.outputs());
    model_.graph.nodes = read_nodes(main_, 0);
    for (const auto& entry : names_)
      with_tensor(entry.first, [&](auto& name, auto&) { announce(name, entry.first); });
    for (const auto& entry : names_)
      with_tensor(entry.first, [&](auto& name, auto&) { read_tensor(name, entry.first); });
    for (const std::string& name : model_.graph.outputs) {
      if (model_.stated_types.contains(name)) model_.output_types[name] = model_.stated_types.at(name);
    }
    return std::move(model_);
  }

 private:
  const tflite::Subgraph& subgraph(int64_t index) const { return item(root_.subgraphs(), index, "subgraph"); }
  const tflite::Tensor& tensor_at(TensorId id) const {
    return item(subgraph(id.first).tensors(), id.second, "tensor");
  }

  void count_description(size_t bytes) {
    description_bytes_ += static_cast<int64_t>(bytes);
    require(description_bytes_ <= kMaxDescriptionBytes,
            "the model's names and lists are past the limit of {} bytes", kMaxDescriptionBytes);
  }

  std::string copied(const flatbuffers::String* text) {
    count_description(sizeof(std::string) + size_or_zero(text));
    return std::string(text_of(text));
  }

  void choose(const std::string& key) {
    Names keys;
    while (keys.size() < size_or_zero(root_.signatures())) {
      const tflite::Signature& signature = *root_.signatures()->Get(keys.size());
      if (keys.emplace_back(copied(signature.key())) != key) continue;
      main_ = signature.subgraph();
      for (const auto* aliases : {signature.inputs(), signature.outputs()}) {
        for (uint32_t i = 0; i < size_or_zero(aliases); ++i)
          aliases_.emplace(TensorId{main_, aliases->Get(i)->tensor()}, copied(aliases->Get(i)->name()));
      }
      return;
    }
    fail("it has no signature '{}'; {}", key, keys.empty() ? "leave --signature out" : suggest(key, keys));
  }

  const std::string& name_of_tensor(TensorId id) {
    const tflite::Tensor& tensor = tensor_at(id);
    std::string& name = names_[id];
    if (name.empty()) {
      const std::string wanted = aliases_.contains(id) ? aliases_.at(id) : copied(tensor.name());
      name = pool_.fresh(wanted.empty() ? fmt::format("tensor{}", id.second) : wanted);
    }
    count_description(sizeof(std::string) + name.size());
    return name;
  }

  Names names_of(int64_t graph, const flatbuffers::Vector<int32_t>* indices, bool may_be_absent = false) {
    count_description(sizeof(std::string) * size_or_zero(indices));
    Names names;
    for (const int64_t index : widened(indices))
      names.push_back(may_be_absent && index == -1 ? "" : name_of_tensor({graph, index}));
    return names;
  }

  void with_tensor(TensorId id,
                   const std::function<void(const std::string&, const tflite::Tensor&)>& action) {
    const std::string& name = name_of_tensor(id);
    in_context(fmt::format("tensor '{}'", name), [&] { action(name, tensor_at(id)); });
  }

  void describe(TensorId id, std::vector<InputDescription>& descriptions) {
    with_tensor(id, [&](const std::string& name, const tflite::Tensor& tensor) {
      Shape shape =
          shape_of(size_or_zero(tensor.shape_signature()) > 0 ? tensor.shape_signature() : tensor.shape());
      for (int64_t& extent : shape) extent = std::max<int64_t>(extent, -1);
      descriptions.push_back({name, type_of(tensor), shape, true});
    });
  }

  std::vector<Node> read_nodes(int64_t graph, int depth) {
    const auto* operators = subgraph(graph).operators();
    nodes_ += size_or_zero(operators);
    require(nodes_ <= kMaxModelNodes, "the model has {} nodes; the limit is {}", nodes_, kMaxModelNodes);
    std::vector<Node> nodes;
    for (uint32_t i = 0; i < size_or_zero(operators); ++i)
      nodes.push_back(read_node(graph, *operators->Get(i), depth));
    return nodes;
  }

  /// A subgraph is read for each node that runs it, so the limit on nodes also bounds their nesting.
  int64_t read_body(int64_t graph, int depth) {
    require(depth <= kMaxNesting && graph != main_,
            "subgraphs run each other, or are nested more than {} deep", kMaxNesting);
    for (const int64_t index : widened(subgraph(graph).inputs())) inputs_.emplace(graph, index);
    return add_body(model_, {names_of(graph, subgraph(graph).inputs()),
                             names_of(graph, subgraph(graph).outputs()), read_nodes(graph, depth)});
  }

  Node read_node(int64_t graph, const tflite::Operator& op, int depth) {
    const tflite::OperatorCode& code = item(root_.codes(), op.code_index(), "operator code");
    Node node;
    node.op = node.source_op = tflite_operator_name(code);
    node.inputs = names_of(graph, op.inputs(), true);
    node.outputs = names_of(graph, op.outputs());
    try {
      require_known_version(code, node.op);
      node.attributes =
          node.op.ends_with(host::kDetectionPostProcess) ? detection_options(op) : tflite_options(op);
      const bool states_type =
          node.op == "CAST" || node.op == "SHAPE" || node.op == "TOPK_V2" || node.op.starts_with("ARG_");
      if (states_type && !node.outputs.empty())
        node.attributes["type"] =
            static_cast<int64_t>(type_of(tensor_at({graph, widened(op.outputs()).back()})));
    } catch (const Error& error) {
      node.attributes[kFault] = error.what();
    }
    Integers bodies;
    for (const int64_t index : subgraphs_of(op)) bodies.push_back(read_body(index, depth + 1));
    if (!bodies.empty()) attach_bodies(model_, bodies, node);
    return node;
  }

  bool has_contents(TensorId id) const {
    return !inputs_.contains(id) && contents_.is_constant(tensor_at(id));
  }

  /// Notes a tensor that cannot be represented, and counts a constant against the limit, before any is read.
  void announce(const std::string& name, TensorId id) {
    const tflite::Tensor& tensor = tensor_at(id);
    try {
      const int64_t width = std::max(size_of(type_of(tensor)), size_of(DType::Float32));
      require(has_contents(id) || !is_packed(tensor), "only constants may have under 8 bits");
      const tflite::Quantization* stated = tensor.quantization();
      require(stated == nullptr || stated->details_type() == tflite::Details::NONE ||
                  (stated->details_as_Blocks() != nullptr && has_contents(id)),
              "its kind of quantisation is not supported");
      if (has_contents(id) || tensor.is_variable())
        constant_bytes_ += element_count(shape_of(tensor.shape())) * width;
    } catch (const Error& error) {
      model_.faults[name] = error.what();
    }
    require(constant_bytes_ <= kMaxConstantBytes, "the model's constants are past the limit of {} bytes",
            kMaxConstantBytes);
  }

  void define(const std::string& name, const Tensor& contents) {
    model_.graph.values[name] = {contents.type(), contents.shape(), contents, std::nullopt};
  }

  void read_tensor(const std::string& name, TensorId id) {
    const tflite::Tensor& tensor = tensor_at(id);
    const bool is_constant = has_contents(id);
    if (model_.faults.contains(name)) {
      if (is_constant) define(name, {});
      return;
    }
    const tflite::Quantization* stated = tensor.quantization();
    if (stated != nullptr && stated->details_as_Blocks() != nullptr) {
      model_.stated_types[name] = DType::Float32;
      return define(name, contents_.read_blocks(tensor, subgraph(id.first)));
    }
    const DType type = model_.stated_types[name] = type_of(tensor);
    const Shape shape = shape_of(tensor.shape());
    const bool is_variable = tensor.is_variable() && !inputs_.contains(id);
    if (is_variable) model_.variables.insert(name);
    // A subgraph's shapes may change from run to run, and so may those that a signature leaves open.
    const bool is_fixed =
        id.first == main_ && std::ranges::count(shape_of(tensor.shape_signature()), -1) == 0;
    if (is_constant) {
      define(name, contents_.read(tensor));
    } else if (std::ranges::count(shape, 0) > 0 && !inputs_.contains(id)) {
      return define(name, Tensor(type, {0}));
    } else if (is_fixed && !shape.empty()) {
      model_.stated_shapes[name] = shape;
    }
    // A computed tensor's scale of 0 is another way to state none.
    if (stated != nullptr && !is_float(type) && size_or_zero(stated->scales()) > 0 &&
        (is_constant || stated->scales()->size() > 1 || stated->scales()->Get(0) != 0)) {
      const Quantization& quantization = model_.quantizations[name] = read_quantization(*stated, type, shape);
      require(is_constant || (!quantization.is_per_axis() && are_valid_scales(quantization.scales)),
              "it needs one positive, finite scale");
    }
    if (is_variable && !is_constant) define(name, zeros_of(model_, name, shape));
  }

  Quantization read_quantization(const tflite::Quantization& quantization, DType type, const Shape& shape) {
    const int64_t count = quantization.scales()->size();
    count_description(sizeof(int64_t) * (count + size_or_zero(quantization.zero_points())));
    Integers zero_points = widened(quantization.zero_points());
    if (zero_points.size() <= 1) zero_points.assign(count, zero_points.empty() ? 0 : zero_points[0]);
    require(std::ssize(zero_points) == count, "it has {} scales but {} zero points", count,
            zero_points.size());
    const Tensor wide = Tensor::of(DType::Int64, {count}, zero_points);
    require(wide.cast(type).cast(DType::Int64) == wide, "a zero point is outside the range of {}",
            name_of(type));
    // Some converters give a bias the axis of its weights.
    const int64_t axis = shape.size() == 1 || count == 1 ? 0 : quantization.axis();
    require(count == 1 || (axis >= 0 && axis < std::ssize(shape) && shape[axis] == count),
            "its {} scales do not match axis {} of {}", count, axis, to_string(shape));
    return {{quantization.scales()->begin(), quantization.scales()->end()},
            {zero_points.begin(), zero_points.end()},
            type,
            axis};
  }

  const tflite::Model& root_;
  TfliteContents contents_;
  /// The subgraph that is compiled, and its signature's names.
  int64_t main_ = 0;
  std::map<TensorId, std::string> aliases_;
  SourceModel model_;
  NamePool pool_;
  /// Of the tensors in use.
  std::map<TensorId, std::string> names_;
  std::set<TensorId> inputs_;
  int64_t nodes_ = 0;
  int64_t description_bytes_ = 0;
  int64_t constant_bytes_ = 0;
};

}  // namespace

bool is_tflite(std::span<const std::byte> bytes) {
  return bytes.size() >= 8 && tflite::ModelBufferHasIdentifier(bytes.data());
}

SourceModel read_tflite(std::span<const std::byte> bytes, const std::optional<std::filesystem::path>& file,
                        const std::string& signature, Reading reading) {
  const size_t size = std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), size);
  require(tflite::VerifyModelBuffer(verifier), "the TFLite model is damaged or truncated");
  const tflite::Model& root = *tflite::GetModel(bytes.data());
  require(root.version() == 3, "the TFLite model has format version {}; only 3 is supported", root.version());
  return Reader(bytes, root, file, signature).read(reading);
}

}  // namespace systile
