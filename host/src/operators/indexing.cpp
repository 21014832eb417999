// Operators that pick elements by index.

#include <algorithm>
#include <utility>

#include "layout.h"

namespace systile::host {
namespace {

/// The input that lists axes, or the first `count` axes if it is left out.
Integers axes_input(const Call& call, size_t index, int64_t count) {
  return resolve_axes(call.has(index) ? call.constant_integers(index, "axes") : first_integers(count),
                      call.rank());
}

struct AxisSlice {
  int64_t start;
  int64_t step;
  int64_t count;
};

AxisSlice resolve_slice(int64_t start, int64_t end, int64_t step, int64_t extent) {
  require(step != 0, "a step is 0");
  if (extent == 0) return {0, 1, 0};
  step = std::clamp(step, -extent, extent);
  const int64_t last = step > 0 ? extent : extent - 1;
  start = std::clamp<int64_t>(start < 0 ? start + extent : start, 0, last);
  end = std::clamp<int64_t>(end < 0 ? end + extent : end, step > 0 ? 0 : -1, last);
  const int64_t distance = step > 0 ? end - start : start - end;
  return {start, step, divide_up(std::max<int64_t>(distance, 0), std::abs(step))};
}

Plan slice(const Call& call) {
  const Integers starts = call.constant_integers(1, "starts");
  const Integers ends = call.constant_integers(2, "ends");
  const Integers axes = axes_input(call, 3, std::ssize(starts));
  const Integers steps = call.has(4) ? call.constant_integers(4, "steps") : Integers(starts.size(), 1);
  require(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
          "starts, ends, axes and steps must be equally long");
  Shape shape = call.shape();
  Integers strides = strides_of(shape);
  int64_t offset = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const AxisSlice part = resolve_slice(starts[i], ends[i], steps[i], shape[axes[i]]);
    shape[axes[i]] = part.count;
    offset += part.start * strides[axes[i]];
    strides[axes[i]] *= part.step;
  }
  return produce(call.type(), shape,
                 [=](Inputs inputs) { return copy_strided(*inputs[0], shape, strides, offset); });
}

/// Counts negative indices from the back. Throws Error for one out of range.
Integers resolve_indices(const Tensor& indices, int64_t extent) {
  const Tensor wide = indices.cast(DType::Int64);
  Integers result;
  result.reserve(wide.size());
  for (const int64_t index : wide.values<int64_t>()) {
    require(index >= -extent && index < extent, "index {} is out of range for {} elements", index, extent);
    result.push_back(index < 0 ? index + extent : index);
  }
  return result;
}

/// Checks the indices as far as they are known, and returns the axis that they index.
int64_t indexed_axis(const Call& call) {
  call.expect_type(1, {DType::Int64, DType::Int32});
  const int64_t axis = call.axis(0);
  if (const Tensor* indices = call.input(1).constant) resolve_indices(*indices, call.shape()[axis]);
  return axis;
}

Plan gather(const Call& call) {
  const int64_t axis = indexed_axis(call);
  Shape shape = call.shape();
  shape.insert(shape.erase(shape.begin() + axis), call.shape(1).begin(), call.shape(1).end());
  return produce(call.type(), shape, [axis](Inputs inputs) {
    return take(*inputs[0], axis, resolve_indices(*inputs[1], inputs[0]->shape()[axis]));
  });
}

Plan gather_elements(const Call& call) {
  const int64_t axis = indexed_axis(call);
  const Shape& shape = call.shape(1);
  bool fits = call.rank(1) == call.rank();
  for (int64_t i = 0; fits && i < call.rank(); ++i) fits = i == axis || shape[i] <= call.shape()[i];
  require(fits, "indices of shape {} do not suit data of shape {}", to_string(shape),
          to_string(call.shape()));
  return produce(call.type(), shape, [=](Inputs inputs) {
    const Tensor& data = *inputs[0];
    Integers places = resolve_indices(*inputs[1], data.shape()[axis]);
    Integers strides = strides_of(data.shape());
    const int64_t axis_stride = std::exchange(strides[axis], 0);
    walk(merge_loops(shape, strides, strides_of(shape)),
         [&](int64_t lane, int64_t index) { places[index] = lane + places[index] * axis_stride; });
    return take(data.reshaped({data.size()}), 0, places);
  });
}

/// Negative pads crop first; the others then extend what is kept.
struct AxisPadding {
  int64_t first_kept;
  int64_t kept;
  int64_t before;
  int64_t after;

  int64_t extent() const { return before + kept + after; }
};

AxisPadding resolve_padding(int64_t begin, int64_t end, int64_t extent, bool is_constant) {
  for (const int64_t pad : {begin, end}) {
    require(pad >= -extent && pad <= kMaxElements, "a pad of {} is out of range for {} elements", pad,
            extent);
  }
  const int64_t first_kept = std::max<int64_t>(-begin, 0);
  const AxisPadding padding{first_kept, extent - first_kept + std::min<int64_t>(end, 0),
                            std::max<int64_t>(begin, 0), std::max<int64_t>(end, 0)};
  require(padding.kept >= 0, "pads of {} and {} remove more than all {} elements", begin, end, extent);
  require(padding.kept > 0 || padding.extent() == 0 || is_constant, "only a constant can pad an empty axis");
  return padding;
}

Integers padded_indices(const AxisPadding& padding, const std::string& mode) {
  const int64_t kept = padding.kept;
  const bool is_constant = mode == "constant";
  const bool is_edge = mode == "edge";
  // Wrapping repeats the axis; reflecting repeats the axis followed by its inner elements backwards.
  const int64_t period = std::max<int64_t>(mode == "wrap" ? kept : 2 * kept - 2, 1);
  Integers indices(padding.extent(), kFillIndex);
  for (int64_t place = -padding.before; place < kept + padding.after; ++place) {
    if (is_constant && (place < 0 || place >= kept)) continue;
    const int64_t phase =
        is_edge ? std::clamp<int64_t>(place, 0, kept - 1) : (place % period + period) % period;
    indices[place + padding.before] = padding.first_kept + (phase < kept ? phase : period - phase);
  }
  return indices;
}

Plan pad(const Call& call) {
  const std::string mode = call.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Integers pads = call.constant_integers(1, "pads");
  const Integers axes = axes_input(call, 3, call.rank());
  call.expect_shape(1, "pads", {2 * std::ssize(axes)});
  if (call.has(2)) {
    call.expect_type(2, {call.type()});
    require(element_count(call.shape(2)) == 1, "constant_value must be one number");
  }
  Shape shape = call.shape();
  std::map<int64_t, AxisPadding> paddings;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (pads[i] == 0 && pads[axes.size() + i] == 0) continue;
    paddings[axes[i]] = resolve_padding(pads[i], pads[axes.size() + i], shape[axes[i]], mode == "constant");
    shape[axes[i]] = paddings[axes[i]].extent();
  }
  return produce(call.type(), shape, [=](Inputs inputs) {
    Tensor result = *inputs[0];
    for (const int64_t axis : shrinking_axes_first(result.shape(), shape)) {
      if (!paddings.contains(axis)) continue;
      result = take(result, axis, padded_indices(paddings.at(axis), mode), optional_input(inputs, 2));
    }
    return result;
  });
}

}  // namespace

std::span<const Row> indexing_operators() {
  static const Row rows[] = {
      {{"Gather", 2, 2, 1, {"axis"}}, gather},
      {{"GatherElements", 2, 2, 1, {"axis"}}, gather_elements},
      {{"Pad", 2, 4, 1, {"mode"}}, pad},
      {{"Slice", 3, 5, 1, {}}, slice},
  };
  return rows;
}

}  // namespace systile::host
