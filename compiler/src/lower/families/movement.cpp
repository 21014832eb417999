// Operators that only change how a value's elements are addressed.

#include "passes/movement.h"

#include <algorithm>

#include "lower/copy.h"
#include "lower/families/families.h"

namespace systile::lowering {
namespace {

/// Reshapes the node's input to `shape`, and permutes those axes.
void alias_permuted(Context& context, const Step& step, const Shape& shape, const Integers& permutation) {
  const std::string& name = step.head->inputs[0];
  Stored input = context.read(name, context.order_of(name));
  if (!factorize(input.elements, shape)) {
    const Stored rows{context.scratch(input.elements.shape, row_major(input.elements.shape.size())),
                      input.grid};
    copy(context, input, rows);
    input = rows;
  }
  const std::vector<Strided> axes = factorize(input.elements, shape).value();
  std::vector<Strided> permuted;
  for (const int64_t axis : permutation) permuted.push_back(axes[axis]);
  context.alias(step.output, {join(input.elements, permuted), input.grid});
}

bool has_channels_first(const Node& node) { return node.text("mode", "DCR") == "CRD"; }

}  // namespace

void lower_reshape(Context& context, const Step& step) {
  const std::string& name = step.head->inputs[0];
  context.alias(step.output, context.read(name, context.order_of(name)));
}

void lower_transpose(Context& context, const Step& step) {
  alias_permuted(context, step, context.shape(step.head->inputs[0]),
                 permutation_of(context.graph(), *step.head));
}

void lower_depth_to_space(Context& context, const Step& step) {
  const Shape& in = context.shape(step.head->inputs[0]);
  const int64_t block = step.head->integer("blocksize", 1);
  const int64_t channels = in[1] / (block * block);
  if (has_channels_first(*step.head)) {
    return alias_permuted(context, step, {in[0], channels, block, block, in[2], in[3]}, {0, 1, 4, 2, 5, 3});
  }
  alias_permuted(context, step, {in[0], block, block, channels, in[2], in[3]}, {0, 3, 4, 1, 5, 2});
}

void lower_space_to_depth(Context& context, const Step& step) {
  const Shape& in = context.shape(step.head->inputs[0]);
  const int64_t block = step.head->integer("blocksize", 1);
  alias_permuted(context, step, {in[0], in[1], in[2] / block, block, in[3] / block, block},
                 has_channels_first(*step.head) ? Integers{0, 1, 3, 5, 2, 4} : Integers{0, 3, 5, 1, 2, 4});
}

void lower_expand(Context& context, const Step& step) {
  const std::string& name = step.head->inputs[0];
  const Stored input = context.read_plain(name, context.order_of(name));
  copy(context, {input.elements.broadcast_to(context.shape(step.output)), input.grid},
       context.allocate(step.output, context.order_of(step.output), input.grid));
}

void lower_split(Context& context, const Step& step) {
  const Node& node = *step.head;
  const Stored input = context.read_plain(node.inputs[0], context.order_of(node.inputs[0]));
  const int64_t axis = axis_of(context.graph(), node);
  int64_t start = 0;
  for (const std::string& name : node.outputs) {
    require(!name.empty(), "one of its outputs has no name");
    const int64_t count = context.shape(name)[axis];
    context.alias(name, {input.elements.sliced(axis, start, count), input.grid});
    start += count;
  }
}

void lower_concat(Context& context, const Step& step) {
  const Node& node = *step.head;
  const auto leader = std::find_if(node.inputs.begin(), node.inputs.end(),
                                   [&](const std::string& name) { return context.is_stored(name); });
  const Order order = context.order_of(leader != node.inputs.end() ? *leader : step.output);
  const Stored whole = context.allocate_whole(step.output, order);
  const int64_t axis = axis_of(context.graph(), node);
  int64_t start = 0;
  for (const std::string& name : node.inputs) {
    const Stored place{whole.elements.sliced(axis, start, context.shape(name)[axis]), whole.grid};
    start += place.elements.shape[axis];
    if (place.elements.size() == 0) continue;
    const Tensor* constant = context.contents(name);
    const Stored part = constant != nullptr
                            ? context.store_constant(*constant, whole.elements.order(), whole.grid)
                            : context.read(name, whole.elements.order());
    if (part.elements != place.elements) copy(context, part, place);
  }
}

}  // namespace systile::lowering
