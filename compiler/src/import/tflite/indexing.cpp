// Operators that pick or replace elements by index.

#include <systile/host/operators.h>
#include <systile/isa/error.h>

#include <algorithm>
#include <utility>

#include "import/nodes.h"
#include "import/tflite/converters.h"

namespace systile {
namespace {

/// One entry, as int64, of a list that may be computed.
std::string entry_of(const Composer& c, const std::string& list, int64_t index) {
  return c.gather(c.cast(c.reshape(list, {-1}), DType::Int64), 0, c.index(index));
}

Names slice(Editor& editor, Node& node, const std::string& /*target*/) {
  const Composer c(editor, node);
  std::string result = required_input(node, 0);
  const Shape& extents = c.shape(result);
  const Integers sizes = integers_at(editor, node, 2, std::ssize(extents));
  if (editor.constant(required_input(node, 1)) != nullptr) {
    const Integers starts = integers_at(editor, node, 1, std::ssize(extents));
    Integers ends = extents;
    for (size_t i = 0; i < ends.size(); ++i) ends[i] = sizes[i] == -1 ? extents[i] : starts[i] + sizes[i];
    return {editor.substitute(node, "Slice", {result, c.list(starts), c.list(ends)})};
  }
  for (int64_t axis = 0; axis < std::ssize(extents); ++axis) {
    require(sizes[axis] >= 0, "its start is computed, so a size of -1 would depend on the data");
    if (sizes[axis] != extents[axis])
      result = c.gather(result, axis, c.op("Add", {c.range(sizes[axis]), entry_of(c, node.inputs[1], axis)}));
  }
  return {result};
}

/// Works through the entries of a STRIDED_SLICE, each of which is an ellipsis, a new axis, one index or a
/// range.
class StridedSlice {
 public:
  StridedSlice(Editor& editor, const Node& node)
      : editor_(editor),
        c_(editor, node),
        node_(node),
        extents_(editor.shape(required_input(node, 0))),
        count_(element_count(editor.shape(required_input(node, 1)))),
        result_(node.inputs[0]) {
    require(count_ <= 31, "it has {} entries; the limit is 31", count_);
    strides_ = integers_at(editor, node, 3, count_);
  }

  std::string run() {
    int64_t indexed = 0;
    for (int64_t entry = 0; entry < count_; ++entry)
      indexed += is_in("ellipsis_mask", entry) || is_in("new_axis_mask", entry) ? 0 : 1;
    int64_t skipped = std::ssize(extents_) - indexed;
    require(skipped >= 0, "it indexes {} axes of {}", indexed, extents_.size());
    for (int64_t entry = 0; entry < count_; ++entry) {
      if (is_in("ellipsis_mask", entry)) {
        keep(std::exchange(skipped, 0));
      } else if (is_in("new_axis_mask", entry)) {
        shape_.push_back(1);
      } else {
        is_in("shrink_mask", entry) ? add_index(entry) : add_range(entry);
      }
    }
    keep(skipped);
    if (starts_.empty()) return c_.reshape(result_, shape_);
    const Names inputs{result_, c_.list(starts_), c_.list(ends_), "", c_.list(steps_)};
    return c_.reshape(editor_.substitute(node_, "Slice", inputs), shape_);
  }

 private:
  bool is_in(const char* mask, int64_t entry) const { return (node_.integer(mask, 0) >> entry & 1) != 0; }
  int64_t extent() const { return extents_[starts_.size()]; }

  /// From the front, and at most one place outside the axis.
  int64_t clamped(int64_t place, int64_t step) const {
    const int64_t back = step > 0 ? 0 : 1;
    return std::clamp(place < 0 ? place + extent() : place, -back, extent() - back);
  }

  void add_axis(int64_t start, int64_t count, int64_t step) {
    const int64_t end = start + count * step;
    starts_.push_back(count > 0 ? start : 0);
    ends_.push_back(count <= 0 ? 0 : end < 0 ? INT64_MIN : end);
    steps_.push_back(count > 0 ? step : 1);
  }

  void keep(int64_t axes) {
    for (; axes > 0; --axes) add_axis(0, shape_.emplace_back(extent()), 1);
  }

  void add_index(int64_t entry) {
    if (is_in("begin_mask", entry)) return add_axis(strides_[entry] > 0 ? 0 : extent() - 1, 1, 1);
    if (editor_.constant(node_.inputs[1]) != nullptr)
      return add_axis(clamped(integers_at(editor_, node_, 1, count_)[entry], 1), 1, 1);
    result_ = c_.gather(result_, std::ssize(starts_), c_.reshape(entry_of(c_, node_.inputs[1], entry), {1}));
    add_axis(0, 1, 1);
  }

  void add_range(int64_t entry) {
    const int64_t step = strides_[entry];
    require(step != 0, "a stride is 0");
    int64_t start = step > 0 ? 0 : extent() - 1;
    int64_t end = step > 0 ? extent() : -1;
    if (!is_in("begin_mask", entry)) start = clamped(integers_at(editor_, node_, 1, count_)[entry], step);
    if (!is_in("end_mask", entry))
      end = clamped(
          integers_at(editor_, node_, 2, count_)[entry] + (node_.integer("relative_end", 0) != 0 ? start : 0),
          step);
    const int64_t distance = std::max<int64_t>(step > 0 ? end - start : start - end, 0);
    add_axis(start, shape_.emplace_back((distance + std::abs(step) - 1) / std::abs(step)), step);
  }

  Editor& editor_;
  Composer c_;
  const Node& node_;
  Shape extents_;
  int64_t count_;
  std::string result_;
  Integers strides_;
  /// Of the result, and for each axis of the input so far.
  Shape shape_;
  Integers starts_;
  Integers ends_;
  Integers steps_;
};

Names strided_slice(Editor& editor, Node& node, const std::string& /*target*/) {
  return {StridedSlice(editor, node).run()};
}

/// The start moves back as far as the update needs to fit.
std::string updated(Editor& editor, const Node& node, const std::string& whole, const std::string& part,
                    int64_t axis) {
  const Composer c(editor, node);
  if (axis == c.rank(whole)) return part;
  const int64_t extent = c.shape(whole)[axis];
  const int64_t size = c.shape(part)[axis];
  require(size <= extent, "its update is larger than its operand");
  if (size == extent) return updated(editor, node, whole, part, axis + 1);
  const std::string start =
      c.clip(entry_of(c, required_input(node, 2), axis), 0, static_cast<double>(extent - size));
  if (const Tensor* known = editor.constant(start)) {
    const int64_t first = integers_of(*known)[0];
    Names parts{updated(editor, node, c.slice(whole, axis, first, first + size), part, axis + 1)};
    if (first > 0) parts.insert(parts.begin(), c.slice(whole, axis, 0, first));
    if (first + size < extent) parts.push_back(c.slice(whole, axis, first + size, extent));
    return c.concat(parts, axis);
  }
  const std::string places = c.op("Add", {c.range(size), start});
  const std::string middle = updated(editor, node, c.gather(whole, axis, places), part, axis + 1);
  const std::string sources =
      c.op("ScatterElements", {c.range(extent), places, c.op("Add", {c.range(size), c.index(extent)})});
  return c.gather(c.concat({whole, middle}, axis), axis, sources);
}

Names update_slice(Editor& editor, Node& node, const std::string& /*target*/) {
  require(editor.rank(required_input(node, 0)) == editor.rank(required_input(node, 1)),
          "its update has another rank than its operand");
  return {updated(editor, node, node.inputs[0], node.inputs[1], 0)};
}

Names gather(Editor& editor, Node& node, const std::string& target) {
  const Composer c(editor, node);
  const Shape& data = c.shape(required_input(node, 0));
  const Shape& indices = c.shape(required_input(node, 1));
  const int64_t axis = resolve_axis(node.integer("axis", 0), std::ssize(data));
  int64_t batch = node.integer("batch_dims", 0);
  if (batch == 0)
    return {editor.substitute(node, target, {node.inputs[0], c.cast(node.inputs[1], DType::Int64)},
                              {{"axis", axis}})};
  if (batch < 0) batch += std::ssize(indices);
  require(batch >= 0 && batch <= std::min(axis, std::ssize(indices)) &&
              std::equal(data.begin(), data.begin() + batch, indices.begin()),
          "batch_dims does not suit its shapes");
  Shape flat{element_count({data.begin(), data.begin() + batch}),
             element_count({data.begin() + batch, data.begin() + axis}), data[axis],
             element_count({data.begin() + axis + 1, data.end()})};
  const std::string source = c.reshape(node.inputs[0], flat);
  flat[2] = element_count({indices.begin() + batch, indices.end()});
  const std::string places = c.op(
      "Expand", {c.reshape(c.cast(node.inputs[1], DType::Int64), {flat[0], 1, flat[2], 1}), c.list(flat)});
  Shape shape = data;
  shape.insert(shape.erase(shape.begin() + axis), indices.begin() + batch, indices.end());
  return {
      c.reshape(editor.substitute(node, "GatherElements", {source, places}, {{"axis", int64_t{2}}}), shape)};
}

Names look_up(Editor& editor, Node& node, const std::string& target) {
  return {editor.substitute(node, target, {required_input(node, 1), required_input(node, 0)})};
}

/// Updates to one place add up.
Names scatter(Editor& editor, Node& node, const std::string& target) {
  const std::string zeros =
      Composer(editor, node).zeros(integers_of(editor.required_constant(node, 2)), required_input(node, 1));
  return {editor.substitute(node, target, {zeros, required_input(node, 0), node.inputs[1]},
                            {{"reduction", "add"}})};
}

/// A negative index is no place, where ONNX counts it from the back.
Names one_hot(Editor& editor, Node& node, const std::string& target) {
  const Composer c(editor, node);
  const std::string indices = c.cast(required_input(node, 0), DType::Int64);
  const int64_t axis = resolve_axis(node.integer("axis", -1), c.rank(indices) + 1);
  Shape along(c.rank(indices) + 1, 1);
  along[axis] = integers_at(editor, node, 1, 1)[0];
  const std::string is_hot =
      c.op("Equal", {c.op("Unsqueeze", {indices, c.list({axis})}), c.reshape(c.range(along[axis]), along)});
  return {editor.substitute(node, target, {is_hot, required_input(node, 2), required_input(node, 3)})};
}

/// A condition of one dimension picks along the first axis.
Names select_rows(Editor& editor, Node& node, const std::string& target) {
  Shape shape = editor.shape(required_input(node, 0));
  if (shape.size() == 1) shape.resize(std::max<int64_t>(editor.rank(required_input(node, 1)), 1), 1);
  node.inputs[0] = editor.reshape(node, node.inputs[0], shape);
  return convert_directly(editor, node, target);
}

Names top_k(Editor& editor, Node& node, const std::string& target) {
  const Composer c(editor, node);
  const Names results{editor.fresh_value(node.name + "/values"), editor.fresh_value(node.name + "/indices")};
  editor.add({node.name,
              target,
              node.source_op,
              {required_input(node, 0), c.list(integers_at(editor, node, 1, 1))},
              results,
              {}});
  return {results[0], c.cast(results[1], static_cast<DType>(node.integer("type", 0)))};
}

Names post_process(Editor& editor, Node& node, const std::string& target) {
  Names results;
  for (const std::string& name : node.outputs) results.push_back(editor.fresh_value(name + "/selected"));
  editor.add({node.name, target, node.source_op, node.inputs, results, node.attributes});
  return results;
}

}  // namespace

std::span<const TfliteConverter> tflite_indexing_converters() {
  static const TfliteConverter kConverters[] = {
      {"CUSTOM TFLite_Detection_PostProcess", host::kDetectionPostProcess, post_process},
      {"DYNAMIC_UPDATE_SLICE", "Concat", update_slice},
      {"EMBEDDING_LOOKUP", "Gather", look_up},
      {"GATHER", "Gather", gather},
      {"GATHER_ND", "GatherND", convert_directly},
      {"ONE_HOT", "Where", one_hot},
      {"SCATTER_ND", "ScatterND", scatter},
      {"SELECT", "Where", select_rows},
      {"SELECT_V2", "Where", convert_directly},
      {"SLICE", "Slice", slice},
      {"STRIDED_SLICE", "Slice", strided_slice},
      {"TOPK_V2", "TopK", top_k},
  };
  return kConverters;
}

}  // namespace systile
