// Operators that pick or blend elements by index.

#include <systile/host/resize.h>

#include <algorithm>
#include <cmath>

#include "lower/families/families.h"
#include "lower/families/resample.h"

namespace systile::lowering {
namespace {

/// The input that lists axes, or the first `count` axes if it is left out.
Integers listed_axes(const Context& context, const Node& node, size_t index, size_t count) {
  const Tensor* listed = context.contents(input_at(node, index));
  Integers axes = listed != nullptr ? integers_of(*listed) : row_major(count);
  for (int64_t& axis : axes) axis += axis < 0 ? std::ssize(context.shape(node.inputs[0])) : 0;
  return axes;
}

/// Runs a Slice or a Pad on the indices of one axis, so that the host's operator alone knows its rules.
/// `settings` are its other inputs, for that axis.
Sources trace(const Node& node, int64_t extent, const std::vector<Tensor>& settings) {
  const Tensor indices = Tensor::of(DType::Int64, {extent}, row_major(extent));
  Node traced = node;
  traced.inputs.assign(1 + settings.size(), "setting");
  std::vector<const Tensor*> inputs{&indices};
  for (const Tensor& setting : settings) inputs.push_back(&setting);
  Sources sources;
  for (const int64_t index : integers_of(host::evaluate(traced, inputs)[0])) sources.push_back({index});
  return sources;
}

Tensor list(const Integers& integers) { return Tensor::of(DType::Int64, {std::ssize(integers)}, integers); }

using Taps = std::vector<std::vector<host::ResizeTap>>;

Taps taps_of(const Graph& graph, const Node& node, int64_t axis) {
  std::vector<host::ValueInfo> known(node.inputs.size());
  std::vector<const host::ValueInfo*> inputs(node.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.inputs[i].empty()) continue;
    const Value& value = graph.values.at(node.inputs[i]);
    known[i] = {value.type, value.shape, value.constant ? &*value.constant : nullptr};
    inputs[i] = &known[i];
  }
  return host::resize_taps(node, inputs, axis);
}

}  // namespace

std::string cannot_resize(const Graph& graph, const Node& node) {
  if (computed_inputs(graph, node) != Names{node.inputs[0]}) return "its sizes are computed";
  if (node.text("mode", "") == "cubic") return "it is cubic";
  for (int64_t axis = 0; axis < std::ssize(graph.values.at(node.inputs[0]).shape); ++axis) {
    for (const std::vector<host::ResizeTap>& taps : taps_of(graph, node, axis)) {
      if (taps.empty() || taps.back().source > taps[0].source + 1)
        return "it blends more than two neighbours";
    }
  }
  return "";
}

void lower_resize(Context& context, const Step& step) {
  std::map<int64_t, Sources> axes;
  for (int64_t axis = 0; axis < std::ssize(context.shape(step.output)); ++axis) {
    for (const std::vector<host::ResizeTap>& taps : taps_of(context.graph(), *step.head, axis)) {
      axes[axis].push_back({taps[0].source, taps.size() > 1 ? taps[1].weight : 0});
    }
  }
  resample(context, step, axes);
}

void lower_gather(Context& context, const Step& step) {
  const Node& node = *step.head;
  const int64_t axis = axis_of(context.graph(), node);
  Sources sources;
  for (const int64_t index : integers_of(*context.contents(node.inputs[1]))) {
    sources.push_back({index < 0 ? index + context.shape(node.inputs[0])[axis] : index});
  }
  resample(context, step, {{axis, sources}});
}

void lower_slice(Context& context, const Step& step) {
  const Node& node = *step.head;
  const Integers starts = integers_of(*context.contents(node.inputs[1]));
  const Integers ends = integers_of(*context.contents(node.inputs[2]));
  const Integers sliced = listed_axes(context, node, 3, starts.size());
  const Tensor* given_steps = context.contents(input_at(node, 4));
  const Integers steps = given_steps != nullptr ? integers_of(*given_steps) : Integers(starts.size(), 1);
  std::map<int64_t, Sources> axes;
  for (size_t i = 0; i < sliced.size(); ++i) {
    axes[sliced[i]] = trace(node, context.shape(node.inputs[0])[sliced[i]],
                            {list({starts[i]}), list({ends[i]}), list({0}), list({steps[i]})});
  }
  resample(context, step, axes);
}

void lower_pad(Context& context, const Step& step) {
  const Node& node = *step.head;
  const Shape& shape = context.shape(node.inputs[0]);
  const Integers pads = integers_of(*context.contents(node.inputs[1]));
  const Integers padded = listed_axes(context, node, 3, shape.size());
  std::map<int64_t, Sources> axes;
  for (size_t i = 0; i < padded.size(); ++i) {
    axes[padded[i]] = trace(node, shape[padded[i]],
                            {list({pads[i], pads[padded.size() + i]}), list({Source::kFiller}).reshaped({})});
  }
  const Tensor* filler = context.contents(input_at(node, 2));
  resample(context, step, axes, filler != nullptr ? reals_of(*filler)[0] : 0);
}

}  // namespace systile::lowering
