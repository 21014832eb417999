// Operators that pick or replace elements by index.

#include <algorithm>
#include <utility>

#include "arithmetic.h"
#include "layout.h"
#include "loops.h"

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

Integers as_integers(const Tensor& tensor) {
  const Tensor wide = tensor.cast(DType::Int64);
  return {wide.values<int64_t>().begin(), wide.values<int64_t>().end()};
}

/// Counts a negative index from the back. Throws Error for one out of range.
int64_t resolve_index(int64_t index, int64_t extent) {
  require(index >= -extent && index < extent, "index {} is out of range for {} elements", index, extent);
  return index < 0 ? index + extent : index;
}

Integers resolve_indices(const Tensor& indices, int64_t extent) {
  Integers result = as_integers(indices);
  for (int64_t& index : result) index = resolve_index(index, extent);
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

/// From the indices of a GatherElements or a ScatterElements to places in the data.
std::function<Integers(const Tensor&)> plan_places(const Call& call) {
  const int64_t axis = indexed_axis(call);
  const Shape& data = call.shape();
  const Shape& shape = call.shape(1);
  bool fits = call.rank(1) == call.rank();
  for (int64_t i = 0; fits && i < call.rank(); ++i) fits = i == axis || shape[i] <= data[i];
  require(fits, "indices of shape {} do not suit data of shape {}", to_string(shape), to_string(data));
  return [=](const Tensor& indices) {
    Integers places = resolve_indices(indices, data[axis]);
    if (places.empty()) return places;
    Integers strides = strides_of(data);
    const int64_t axis_stride = std::exchange(strides[axis], 0);
    const std::vector<Loop> loops = merge_loops(shape, strides, strides_of(shape));
    Walker lane(loops, 0);
    for (int64_t& place : places) {
      place = lane.left + place * axis_stride;
      lane.advance();
    }
    return places;
  };
}

Plan gather_elements(const Call& call) {
  return produce(call.type(), call.shape(1), [places = plan_places(call)](Inputs inputs) {
    return take(inputs[0]->reshaped({inputs[0]->size()}), 0, places(*inputs[1]));
  });
}

/// Coordinates, along the last axis of the indices, of slices of the data.
struct Coordinates {
  Shape data;
  int64_t batch_axes = 0;
  int64_t length = 0;
  /// Of all the slices together.
  Shape result;

  int64_t slice_size() const { return product(data, batch_axes + length, std::ssize(data)); }

  /// Each slice's number in the data.
  Integers slices(const Tensor& indices) const {
    const Integers given = as_integers(indices);
    const int64_t count = std::ssize(given) / length;
    Integers numbers(count);
    for (int64_t i = 0; i < count; ++i) {
      numbers[i] = i / (count / product(data, 0, batch_axes));
      for (int64_t axis = 0; axis < length; ++axis) {
        const int64_t extent = data[batch_axes + axis];
        numbers[i] = numbers[i] * extent + resolve_index(given[i * length + axis], extent);
      }
    }
    return numbers;
  }
};

Coordinates coordinates_of(const Call& call, int64_t batch_axes) {
  call.expect_type(1, {DType::Int64, DType::Int32});
  const Shape& data = call.shape();
  const Shape& indices = call.shape(1);
  const bool fits = batch_axes >= 0 && batch_axes < call.rank(1) && indices.back() >= 1 &&
                    indices.back() <= call.rank() - batch_axes &&
                    std::equal(data.begin(), data.begin() + batch_axes, indices.begin());
  require(fits, "indices of shape {} do not suit data of shape {}", to_string(indices), to_string(data));
  Shape result(indices.begin(), indices.end() - 1);
  result.insert(result.end(), data.begin() + batch_axes + indices.back(), data.end());
  return {data, batch_axes, indices.back(), result};
}

Plan gather_nd(const Call& call) {
  const Coordinates coordinates = coordinates_of(call, call.node.integer("batch_dims", 0));
  return produce(call.type(), coordinates.result, [=](Inputs inputs) {
    const int64_t size = coordinates.slice_size();
    return take(inputs[0]->reshaped({inputs[0]->size() / size, size}), 0, coordinates.slices(*inputs[1]));
  });
}

template <typename T>
Tensor scatter_as(Tensor data, const Tensor& updates, const Integers& slices, const std::string& reduction) {
  using Combine = T (*)(T, T);
  static const std::map<std::string, Combine> kCombine{{"none", [](T /*old*/, T update) { return update; }},
                                                       {"add", wrapping_add<T>},
                                                       {"mean", wrapping_add<T>},
                                                       {"mul", wrapping_multiply<T>},
                                                       {"max", larger<T>},
                                                       {"min", smaller<T>}};
  const Combine combine = kCombine.at(reduction);
  const T* update = updates.values<T>().data();
  T* values = data.mutable_values<T>().data();
  for (const int64_t slice : slices) {
    const int64_t size = updates.size() / std::ssize(slices);
    for (int64_t i = slice * size; i < (slice + 1) * size; ++i) values[i] = combine(values[i], *update++);
  }
  if (reduction != "mean" || slices.empty()) return data;
  const int64_t size = updates.size() / std::ssize(slices);
  std::map<int64_t, int64_t> counts;
  for (const int64_t slice : slices) ++counts[slice];
  for (const auto& [slice, count] : counts) {
    const auto terms = static_cast<T>(count + 1);
    for (T& sum : std::span(values + slice * size, size)) {
      if constexpr (std::is_integral_v<T>) {
        sum = sum / terms - (sum % terms < 0 ? 1 : 0);
      } else {
        sum /= terms;
      }
    }
  }
  return data;
}

/// `slices` gives the numbers of the equal slices of the data that the updates go to.
Plan scatter(const Call& call, const Shape& updates, const std::function<Integers(const Tensor&)>& slices) {
  call.expect_type(2, {call.type()});
  call.expect_shape(2, "updates", updates);
  const std::string reduction = call.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  const DType wide = is_float(call.type()) ? DType::Float64 : DType::Int64;
  const auto apply = is_float(wide) ? scatter_as<double> : scatter_as<int64_t>;
  return produce(call.type(), call.shape(), [=](Inputs inputs) {
    return apply(inputs[0]->cast(wide), inputs[2]->cast(wide), slices(*inputs[1]), reduction);
  });
}

Plan scatter_nd(const Call& call) {
  const Coordinates coordinates = coordinates_of(call, 0);
  return scatter(call, coordinates.result,
                 [=](const Tensor& indices) { return coordinates.slices(indices); });
}

Plan scatter_elements(const Call& call) { return scatter(call, call.shape(1), plan_places(call)); }

Plan triangle(const Call& call) {
  call.expect_rank_at_least(2);
  const bool upper = call.flag("upper", true);
  const int64_t diagonal = call.has(1) ? call.constant_integer(1, "k") : 0;
  const int64_t columns = call.shape().back();
  const int64_t rows = call.shape()[call.rank() - 2];
  return produce(call.type(), call.shape(), [=](Inputs inputs) {
    Integers places = first_integers(inputs[0]->size());
    for (int64_t& place : places) {
      const int64_t offset = place % columns - place / columns % rows;
      if (upper ? offset < diagonal : offset > diagonal) place = kFillIndex;
    }
    return take(inputs[0]->reshaped({inputs[0]->size()}), 0, places);
  });
}

Plan one_hot(const Call& call) {
  call.expect_number();
  call.expect_shape(2, "values", {2});
  const Integers depths = as_integers(call.constant(1, "depth"));
  require(depths.size() == 1 && depths[0] > 0, "depth must be one positive number");
  const int64_t axis = resolve_axis(call.node.integer("axis", -1), call.rank() + 1);
  Shape shape = call.shape();
  shape.insert(shape.begin() + axis, depths[0]);
  return produce(call.type(2), shape, [=](Inputs inputs) {
    const Lanes lanes = lanes_along(shape, axis);
    const Integers indices = as_integers(*inputs[0]);
    Integers is_hot(element_count(shape));
    for (int64_t lane = 0; lane < lanes.count(); ++lane) {
      const int64_t index = indices[lane] < 0 ? indices[lane] + lanes.length : indices[lane];
      if (index >= 0 && index < lanes.length) is_hot[lanes.start(lane) + index * lanes.inner] = 1;
    }
    return take(*inputs[2], 0, is_hot);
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
      {{"GatherND", 2, 2, 1, {"batch_dims"}}, gather_nd},
      {{"OneHot", 3, 3, 1, {"axis"}}, one_hot},
      {{"Pad", 2, 4, 1, {"mode"}}, pad},
      {{"ScatterElements", 3, 3, 1, {"axis", "reduction"}}, scatter_elements},
      {{"ScatterND", 3, 3, 1, {"reduction"}}, scatter_nd},
      {{"Slice", 3, 5, 1, {}}, slice},
      {{"Trilu", 1, 2, 1, {"upper"}}, triangle},
  };
  return rows;
}

}  // namespace systile::host
