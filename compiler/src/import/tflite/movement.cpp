#include <systile/isa/error.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "import/nodes.h"
#include "import/tflite/converters.h"

namespace systile {
namespace {

/// A constant input that holds `count` shape entries, axes or the like.
Integers integers_at(Editor& editor, const Node& node, size_t index, int64_t count) {
  const Tensor& tensor = editor.required_constant(node, index);
  require(tensor.size() == count, "'{}' must have {} entries, but has {}", node.inputs[index], count,
          tensor.size());
  return integers_of(tensor.cast(DType::Int32));
}

std::string add_list(Editor& editor, const Node& node, const Integers& integers) {
  return editor.add_integers(node.name + "/list", integers);
}

Names reshape(Editor& editor, Node& node, const std::string& target) {
  const bool in_input = !input_at(node, 1).empty() && editor.rank(node.inputs[1]) == 1;
  const Shape shape = in_input ? integers_of(editor.required_constant(node, 1)) : node.integers("shape");
  return {editor.substitute(node, target, {required_input(node, 0), add_list(editor, node, shape)})};
}

Names squeeze(Editor& editor, Node& node, const std::string& target) {
  const Integers axes = node.integers("axes");
  return {editor.substitute(node, target,
                            {required_input(node, 0), axes.empty() ? "" : add_list(editor, node, axes)})};
}

Names expand_dims(Editor& editor, Node& node, const std::string& target) {
  return {editor.substitute(
      node, target, {required_input(node, 0), add_list(editor, node, integers_at(editor, node, 1, 1))})};
}

Names transpose(Editor& editor, Node& node, const std::string& target) {
  const int64_t rank = editor.rank(required_input(node, 0));
  Integers permutation = integers_at(editor, node, 1, rank);
  for (int64_t& axis : permutation) axis = resolve_axis(axis, rank);
  return {editor.substitute(node, target, {node.inputs[0]}, {{"perm", permutation}})};
}

Names shape(Editor& editor, Node& node, const std::string& /*target*/) {
  const Shape& extents = editor.shape(required_input(node, 0));
  return {editor.add_constant(node.name,
                              Tensor::of(DType::Int64, {std::ssize(extents)}, extents).cast(DType::Int32))};
}

Names pack(Editor& editor, Node& node, const std::string& target) {
  const std::string axes = add_list(editor, node, {node.integer("axis", 0)});
  for (std::string& input : node.inputs) input = editor.derive(node, "Unsqueeze", {input, axes});
  return convert_directly(editor, node, target);
}

Names pad(Editor& editor, Node& node, const std::string& target) {
  const int64_t rank = editor.rank(required_input(node, 0));
  const Integers pairs = integers_at(editor, node, 1, 2 * rank);
  Integers pads(pairs.size());
  for (int64_t i = 0; i < 2 * rank; ++i) pads[i % 2 * rank + i / 2] = pairs[i];
  node.inputs[1] = add_list(editor, node, pads);
  if (node.op == "MIRROR_PAD") node.attributes["mode"] = "reflect";
  return convert_directly(editor, node, target);
}

Names slice(Editor& editor, Node& node, const std::string& target) {
  const Shape& extents = editor.shape(required_input(node, 0));
  const Integers starts = integers_at(editor, node, 1, std::ssize(extents));
  Integers ends = integers_at(editor, node, 2, std::ssize(extents));
  for (size_t i = 0; i < ends.size(); ++i) ends[i] = ends[i] == -1 ? extents[i] : starts[i] + ends[i];
  return {editor.substitute(node, target,
                            {node.inputs[0], add_list(editor, node, starts), add_list(editor, node, ends)})};
}

Names strided_slice(Editor& editor, Node& node, const std::string& target) {
  constexpr int64_t kFar = std::numeric_limits<int32_t>::max();
  const int64_t count =
      std::min(editor.required_constant(node, 1).size(), editor.rank(required_input(node, 0)));
  Integers starts = integers_at(editor, node, 1, count);
  Integers ends = integers_at(editor, node, 2, count);
  Integers steps = integers_at(editor, node, 3, count);
  Integers dropped;
  for (int64_t axis = 0; axis < count; ++axis) {
    const auto is_in = [&](const char* mask) { return (node.integer(mask, 0) >> axis & 1) != 0; };
    if (is_in("begin_mask")) starts[axis] = steps[axis] > 0 ? 0 : kFar;
    if (is_in("end_mask")) ends[axis] = steps[axis] > 0 ? kFar : -kFar;
    if (!is_in("shrink_mask")) continue;
    ends[axis] = starts[axis] == -1 ? kFar : starts[axis] + 1;
    steps[axis] = 1;
    dropped.push_back(axis);
  }
  const Names inputs{node.inputs[0], add_list(editor, node, starts), add_list(editor, node, ends), "",
                     add_list(editor, node, steps)};
  const std::string result = editor.substitute(node, target, inputs);
  return {dropped.empty() ? result
                          : editor.derive(node, "Squeeze", {result, add_list(editor, node, dropped)})};
}

Names split(Editor& editor, Node& node, const std::string& target) {
  const bool is_even = node.op == "SPLIT";
  const std::string& data = required_input(node, is_even ? 1 : 0);
  const int64_t axis = resolve_axis(integers_at(editor, node, is_even ? 0 : 2, 1)[0], editor.rank(data));
  const int64_t extent = editor.shape(data)[axis];
  const int64_t parts = std::ssize(node.outputs);
  Integers sizes = is_even ? Integers(parts, extent / parts) : integers_at(editor, node, 1, parts);
  if (const auto rest = std::find(sizes.begin(), sizes.end(), -1); rest != sizes.end()) {
    *rest = extent - std::accumulate(sizes.begin(), sizes.end(), int64_t{1});
  }
  Names results;
  for (const std::string& name : node.outputs) results.push_back(editor.fresh_value(name + "/part"));
  editor.add(
      {node.name, target, node.source_op, {data, add_list(editor, node, sizes)}, results, {{"axis", axis}}});
  return results;
}

Names resize(Editor& editor, Node& node, const std::string& target) {
  const bool is_linear = node.op == "RESIZE_BILINEAR";
  const bool aligns = node.integer("align_corners", 0) != 0;
  const bool centres = node.integer("half_pixel", 0) != 0;
  require(!aligns || !centres, "align_corners and half_pixel_centers cannot both be set");
  std::string coordinates = aligns ? "align_corners" : "asymmetric";
  if (centres) coordinates = is_linear ? "half_pixel" : "tf_half_pixel_for_nn";
  const Attributes attributes{{"mode", is_linear ? "linear" : "nearest"},
                              {"coordinate_transformation_mode", coordinates},
                              {"nearest_mode", aligns ? "round_prefer_ceil" : "floor"}};
  const std::string input = channels_first(editor, node, 0);
  const Integers size = integers_at(editor, node, 1, 2);
  const std::string sizes =
      add_list(editor, node, {editor.shape(input)[0], editor.shape(input)[1], size[0], size[1]});
  return {channels_last(editor, node, editor.substitute(node, target, {input, "", "", sizes}, attributes))};
}

}  // namespace

std::span<const TfliteConverter> tflite_movement_converters() {
  static const TfliteConverter kConverters[] = {
      {"CONCATENATION", "Concat", convert_directly},
      {"DEPTH_TO_SPACE", "DepthToSpace", convert_as_nchw},
      {"EXPAND_DIMS", "Unsqueeze", expand_dims},
      {"GATHER", "Gather", convert_directly},
      {"MIRROR_PAD", "Pad", pad},
      {"PACK", "Concat", pack},
      {"PAD", "Pad", pad},
      {"PADV2", "Pad", pad},
      {"RESHAPE", "Reshape", reshape},
      {"RESIZE_BILINEAR", "Resize", resize},
      {"RESIZE_NEAREST_NEIGHBOR", "Resize", resize},
      {"SHAPE", "Shape", shape},
      {"SLICE", "Slice", slice},
      {"SPACE_TO_DEPTH", "SpaceToDepth", convert_as_nchw},
      {"SPLIT", "Split", split},
      {"SPLIT_V", "Split", split},
      {"SQUEEZE", "Squeeze", squeeze},
      {"STRIDED_SLICE", "Slice", strided_slice},
      {"TRANSPOSE", "Transpose", transpose},
  };
  return kConverters;
}

}  // namespace systile
