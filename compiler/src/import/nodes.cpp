#include "import/nodes.h"

#include <systile/isa/error.h>

#include <algorithm>

namespace systile {

const std::string& required_input(const Node& node, size_t index) {
  require(!input_at(node, index).empty(), "input {} is missing", index);
  return node.inputs[index];
}

void expect_form(const Node& node, size_t max_inputs, std::initializer_list<std::string_view> attributes) {
  require(node.inputs.size() <= max_inputs, "it has {} inputs, but takes at most {}", node.inputs.size(),
          max_inputs);
  require(node.outputs.size() == 1, "it has {} outputs, but gives one", node.outputs.size());
  for (const auto& [key, value] : node.attributes) {
    require(std::count(attributes.begin(), attributes.end(), key) > 0, "the attribute '{}' is not supported",
            key);
  }
}

int64_t take_integer(Node& node, const std::string& key, int64_t fallback) {
  const int64_t value = node.integer(key, fallback);
  node.attributes.erase(key);
  return value;
}

float take_real(Node& node, const std::string& key, float fallback) {
  const float value = node.real(key, fallback);
  node.attributes.erase(key);
  return value;
}

std::vector<float> required_reals(const Node& node, const std::string& key) {
  const auto found = node.attributes.find(key);
  const auto* reals =
      found == node.attributes.end() ? nullptr : std::get_if<std::vector<float>>(&found->second);
  if (reals == nullptr) fail("the attribute '{}' must be a list of floats", key);
  return *reals;
}

int64_t cast_number(DType type) {
  static const std::map<DType, int64_t> kNumbers{{DType::UInt8, 2}, {DType::Int8, 3},  {DType::UInt16, 4},
                                                 {DType::Int16, 5}, {DType::Int32, 6}, {DType::Int64, 7},
                                                 {DType::Bool, 9}};
  return is_float(type) ? 1 : kNumbers.at(type);
}

int64_t resolve_axis(int64_t axis, int64_t rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for {} dimensions", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

}  // namespace systile
