#include "fuzz/mutations.h"

#include <onnx/onnx_pb.h>
#include <systile/host/operators.h>

#include <array>
#include <cstring>
#include <limits>

namespace systile::fuzz {
namespace {

template <typename Items>
auto& pick(Items& items, Random& random) {
  return items[random() % items.size()];
}

/// Half are small, and half lie beside a power of two.
int64_t edgy_integer(Random& random) {
  if (random() % 2 == 0) return static_cast<int64_t>(random() % 12) - 3;
  const uint64_t power = uint64_t{1} << random() % 64;
  const uint64_t near = power + random() % 3 - 1;
  return static_cast<int64_t>(random() % 4 == 0 ? 0 - near : near);
}

float edgy_real(Random& random) {
  using Limits = std::numeric_limits<float>;
  constexpr std::array kReals{0.0F,
                              1.0F,
                              0.3F,
                              7.0F,
                              1e9F,
                              1e-20F,
                              Limits::max(),
                              Limits::denorm_min(),
                              Limits::infinity(),
                              Limits::quiet_NaN()};
  const float real = pick(kReals, random);
  return random() % 4 == 0 ? -real : real;
}

template <typename T>
void overwrite(std::string& bytes, T value, Random& random) {
  if (bytes.size() < sizeof value) return;
  std::memcpy(&bytes[random() % (bytes.size() / sizeof value) * sizeof value], &value, sizeof value);
}

void mutate_list(google::protobuf::RepeatedField<int64_t>& list, Random& random) {
  const auto choice = random() % 8;
  if (list.empty() || choice == 0) return list.Add(edgy_integer(random));
  if (choice == 1) return list.RemoveLast();
  pick(list, random) = edgy_integer(random);
}

void mutate_tensor(onnx::TensorProto& tensor, Random& random) {
  const auto choice = random() % 8;
  if (choice == 0) return tensor.set_data_type(static_cast<int32_t>(random() % 18));
  if (choice == 1) return mutate_list(*tensor.mutable_dims(), random);
  std::string& data = *tensor.mutable_raw_data();
  if (choice == 2 && tensor.dims_size() > 0) {
    // Another shape, with as much data as that needs.
    int64_t& extent = pick(*tensor.mutable_dims(), random);
    if (extent < 1 || data.size() > 4096) return;
    const auto changed = static_cast<int64_t>(random() % 6);
    data.resize(data.size() / extent * changed);
    extent = changed;
  } else if (tensor.data_type() == onnx::TensorProto::FLOAT) {
    overwrite(data, edgy_real(random), random);
  } else {
    overwrite(data, edgy_integer(random), random);
  }
}

void mutate_attribute(onnx::NodeProto& node, Random& random) {
  using Attribute = onnx::AttributeProto;
  const host::Operator* known = host::find_operator(node.op_type());
  if (known != nullptr && !known->attributes.empty() && random() % 4 == 0) {
    constexpr std::array kTypes{Attribute::INT, Attribute::INTS, Attribute::FLOAT};
    Attribute& added = *node.add_attribute();
    added.set_name(std::string(pick(known->attributes, random)));
    added.set_type(pick(kTypes, random));
    added.mutable_ints()->Resize(random() % 2 == 0 ? 2 : 4, 1);
  }
  if (node.attribute_size() == 0) return;
  Attribute& attribute = pick(*node.mutable_attribute(), random);
  if (attribute.type() == Attribute::INT) attribute.set_i(edgy_integer(random));
  if (attribute.type() == Attribute::INTS) mutate_list(*attribute.mutable_ints(), random);
  if (attribute.type() == Attribute::FLOAT) attribute.set_f(edgy_real(random));
  if (attribute.type() == Attribute::TENSOR) mutate_tensor(*attribute.mutable_t(), random);
}

void mutate_input(onnx::ValueInfoProto& input, Random& random) {
  onnx::TypeProto::Tensor& tensor = *input.mutable_type()->mutable_tensor_type();
  auto& dimensions = *tensor.mutable_shape()->mutable_dim();
  const auto choice = random() % 8;
  if (choice == 0) return tensor.set_elem_type(static_cast<int32_t>(random() % 18));
  if (choice == 1 || dimensions.empty()) return dimensions.Add()->set_dim_value(1);
  if (choice == 2) return dimensions.RemoveLast();
  pick(dimensions, random).set_dim_value(edgy_integer(random));
}

void mutate_connection(const onnx::GraphProto& graph, onnx::NodeProto& node, Random& random) {
  std::vector<std::string> names{""};
  for (const auto& input : graph.input()) names.push_back(input.name());
  for (const auto& constant : graph.initializer()) names.push_back(constant.name());
  for (const auto& other : graph.node())
    names.insert(names.end(), other.output().begin(), other.output().end());
  auto& ends = random() % 8 == 0 ? *node.mutable_output() : *node.mutable_input();
  const auto choice = random() % 4;
  if (choice == 0 || ends.empty()) return ends.Add(std::string(pick(names, random)));
  if (choice == 1) return ends.RemoveLast();
  pick(ends, random) = pick(names, random);
}

/// Puts a new node between this one and its readers.
void insert_after(onnx::GraphProto& graph, onnx::NodeProto& node, std::string_view op, Random& random) {
  if (node.output_size() == 0) return;
  onnx::NodeProto& added = *graph.add_node();
  added.set_op_type(std::string(op));
  added.add_output(node.output(0));
  node.set_output(0, std::to_string(random()));
  added.add_input(node.output(0));
  if (host::find_operator(op)->min_inputs > 1) mutate_connection(graph, added, random);
}

}  // namespace

void mutate_bytes(std::string& bytes, Random& random) {
  if (bytes.empty()) return;
  // Headers are short, and come first.
  const size_t place = random() % (random() % 2 == 0 ? bytes.size() : std::min<size_t>(bytes.size(), 128));
  const auto choice = random() % 8;
  if (choice == 0) {
    bytes.erase(place, 1 + random() % 8);
  } else if (choice == 1) {
    bytes.insert(place, bytes.substr(random() % bytes.size(), 8));
  } else if (choice < 5) {
    overwrite(bytes, static_cast<int32_t>(edgy_integer(random)), random);
  } else {
    bytes[place] = static_cast<char>(random());
  }
}

void mutate_number(std::string& text, Random& random) {
  constexpr std::string_view kDigits = "0123456789";
  const size_t first = text.find_first_of(kDigits, random() % (text.size() + 1));
  if (first == std::string::npos) return;
  text.replace(first, text.find_first_not_of(kDigits, first) - first, std::to_string(edgy_integer(random)));
}

void mutate_onnx(std::string& bytes, Random& random) {
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes) || model.graph().node_size() == 0) return;
  onnx::GraphProto& graph = *model.mutable_graph();
  onnx::NodeProto& node = pick(*graph.mutable_node(), random);
  const std::span<const host::Operator> operators = host::operators();
  const auto choice = random() % 16;
  if (choice == 0 && model.opset_import_size() > 0) {
    model.mutable_opset_import(0)->set_version(static_cast<int64_t>(random() % 30));
  } else if (choice <= 1) {
    node.set_op_type(std::string(pick(operators, random).name));
  } else if (choice <= 3) {
    insert_after(graph, node, pick(operators, random).name, random);
  } else if (choice <= 5) {
    mutate_connection(graph, node, random);
  } else if (choice <= 8 && graph.input_size() > 0) {
    mutate_input(pick(*graph.mutable_input(), random), random);
  } else if (choice <= 11 && graph.initializer_size() > 0) {
    mutate_tensor(pick(*graph.mutable_initializer(), random), random);
  } else {
    mutate_attribute(node, random);
  }
  bytes = model.SerializeAsString();
}

}  // namespace systile::fuzz
