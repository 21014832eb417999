#include "model/model_file.h"

#include <systile/base/spelling.h>
#include <systile/compiler/frames.h>
#include <systile/compiler/simplify.h>
#include <systile/isa/file.h>
#include <systile/session/session.h>

#include <algorithm>
#include <set>

#include "pictures.h"

namespace systile::session {
namespace {

Declaration declaration_of(const InputDescription& value) {
  return {value.name, value.type, value.has_shape ? std::optional(value.shape) : std::nullopt};
}

void require_model(bool is_compiled, const std::string& name) {
  require(!is_compiled, "{}: is a compiled program, and this needs the model", name);
}

}  // namespace

Shapes shapes_of(const std::vector<TensorSpec>& inputs) {
  Shapes shapes;
  for (const TensorSpec& input : inputs) shapes.push_back(input.shape);
  return shapes;
}

std::optional<Quantization> quantization_of(const Graph& graph, std::string name) {
  static const std::set<std::string_view> kLeadsOn{"Cast", "DequantizeLinear", "Identity", "Reshape",
                                                   "Transpose"};
  for (const host::Node& node : graph.nodes) {
    if (graph.values.at(name).quantization) break;
    if (!node.inputs.empty() && node.inputs.front() == name && kLeadsOn.contains(node.op))
      name = node.outputs.front();
  }
  const std::optional<Quantization>& quantization = graph.values.at(name).quantization;
  return quantization && !quantization->is_per_axis() ? quantization : std::nullopt;
}

ModelFile::ModelFile(const std::filesystem::path& path, const SessionOptions& options)
    : path_(path), contents_{"", path.string()} {
  require_model(is_program_file(path), name());
  std::error_code reported_on_reading;
  if (!std::filesystem::is_regular_file(path, reported_on_reading)) {
    contents_.bytes = read_file(path, kMaxModelBytes);  // A pipe can be read only once.
    path_.reset();
  }
  declare_inputs(options);
}

ModelFile::ModelFile(ModelBytes contents, const SessionOptions& options) : contents_(std::move(contents)) {
  require_model(is_program(contents_.bytes), name());
  declare_inputs(options);
}

void ModelFile::declare_inputs(const SessionOptions& options) {
  options_ = {.outputs = options.stop_at, .state = options.state, .signature = options.signature};
  described_ = path_ ? describe_inputs(*path_, options_) : describe_inputs(bytes(), name(), options_);
  std::vector<std::string> names;
  for (const InputDescription& input : described_) {
    inputs_.push_back(declaration_of(input));
    names.push_back(input.name);
  }
  for (const auto& [input, shape] : options.shapes) {
    if (options.state.contains(input)) {
      options_.shapes[input] = shape;
      continue;
    }
    const auto found = std::find(names.begin(), names.end(), input);
    if (found == names.end())
      fail("{}: a shape names '{}', which is not an input; {}", name(), input, suggest(input, names));
    require(std::all_of(shape.begin(), shape.end(), [](int64_t extent) { return extent > 0; }),
            "'{}' is given the shape {}; each dimension must be positive", input, to_string(shape));
    inputs_[found - names.begin()].shape = shape;
  }
  preprocessing_ = options.preprocessing;
  if (preprocessing_.frames) declare_frames();
}

void ModelFile::declare_frames() {
  std::vector<Declaration> own = inputs_;
  for (size_t index = 0; index < own.size(); ++index) {
    if (described_[index].has_shape) own[index].shape = described_[index].shape;
  }
  frames_ = find_frame_inputs(own, name());
  for (const auto& [index, frame] : frames_) {
    // A shape in the options may be the frame's already.
    const Shape shape = inputs_[index].shape.value();
    const bool is_inside = shape.size() == 4 && shape[1] == own[index].shape.value()[1];
    inputs_[index] = {own[index].name, DType::UInt8, is_inside ? frame.outside(shape) : shape};
  }
}

std::vector<Declaration> ModelFile::outputs() const {
  std::vector<Declaration> declared;
  for (const InputDescription& output :
       path_ ? describe_outputs(*path_, options_) : describe_outputs(bytes(), name(), options_))
    declared.push_back(declaration_of(output));
  if (options_.outputs.empty()) return declared;
  std::vector<Declaration> chosen;
  for (const std::string& value : options_.outputs) {
    const auto found = std::find_if(declared.begin(), declared.end(),
                                    [&](const Declaration& output) { return output.name == value; });
    chosen.push_back(found != declared.end() ? *found : Declaration{value, DType::Float32, std::nullopt});
  }
  return chosen;
}

std::vector<TensorSpec> ModelFile::specs(const Shapes& shapes) const {
  std::vector<TensorSpec> specs;
  specs.reserve(inputs_.size());
  for (size_t index = 0; index < inputs_.size(); ++index)
    specs.push_back({inputs_[index].name, inputs_[index].type, shapes.at(index)});
  return specs;
}

std::vector<size_t> ModelFile::setting_inputs() const {
  std::vector<size_t> found;
  for (size_t index = 0; index < described_.size(); ++index) {
    if (described_[index].is_setting) found.push_back(index);
  }
  return found;
}

void ModelFile::set_settings(Settings settings) {
  if (settings != options_.settings) latest_.second.reset();
  options_.settings = std::move(settings);
}

Graph ModelFile::import(const Shapes& shapes) const {
  ImportOptions options = options_;
  for (size_t index = 0; index < described_.size(); ++index) {
    const InputDescription& input = described_[index];
    const Shape shape = takes_frames(index) ? frames_.at(index).inside(shapes.at(index)) : shapes.at(index);
    if (!input.has_shape || shape != input.shape) options.shapes[input.name] = shape;
  }
  Graph graph = path_ ? import_model(*path_, options) : import_model(bytes(), name(), options);
  for (const auto& [index, frame] : frames_) {
    const TensorSpec own{described_[index].name, described_[index].type, {}};
    const std::optional<Quantization> quantization = quantization_of(graph, own.name);
    std::optional<ImageOptions> scaling = options_for_model(preprocessing_, own, quantization);
    if (!scaling) refuse_pictures(own, quantization);
    scaling->bgr = preprocessing_.frames == ChannelOrder::Bgr;
    take_frames(graph, own.name, frame.has_channels_first, *scaling);
  }
  return graph;
}

std::shared_ptr<const Graph> ModelFile::graph(const Shapes& shapes, const IrHandler& dump) {
  if (dump || !latest_.second || latest_.first != shapes) {
    latest_.second.reset();
    Graph graph = import(shapes);
    simplify(graph, IrLog(dump));
    latest_ = {shapes, std::make_shared<const Graph>(std::move(graph))};
  }
  return latest_.second;
}

}  // namespace systile::session
