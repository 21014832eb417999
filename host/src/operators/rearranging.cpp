// Operators that keep every element, and change only its place or the shape.

#include <algorithm>

#include "layout.h"

namespace systile::host {
namespace {

Plan same_elements(const Call& call, Shape shape) {
  return produce(call.type(), std::move(shape), [](Inputs inputs) { return *inputs[0]; });
}

Plan identity(const Call& call) { return same_elements(call, call.shape()); }

Plan reshape(const Call& call) {
  const Integers wanted = call.constant_integers(1, "shape");
  const auto refuse = [&] { fail("cannot reshape {} to {}", to_string(call.shape()), list_text(wanted)); };
  const bool keeps_zeros = call.flag("allowzero");
  Shape shape = wanted;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 0 || keeps_zeros) continue;
    if (axis >= call.rank()) refuse();
    shape[axis] = call.shape()[axis];
  }
  const int64_t count = element_count(call.shape());
  if (const auto open = std::find(shape.begin(), shape.end(), -1); open != shape.end()) {
    *open = 1;
    if (*std::min_element(shape.begin(), shape.end()) <= 0) refuse();
    *open = count / element_count(shape);
  }
  if (element_count(shape) != count) refuse();
  return same_elements(call, shape);
}

Plan flatten(const Call& call) {
  const int64_t axis = call.node.integer("axis", 1) == call.rank() ? call.rank() : call.axis(1);
  return same_elements(call, {product(call.shape(), 0, axis), product(call.shape(), axis, call.rank())});
}

Plan squeeze(const Call& call) {
  const Integers axes =
      call.has(1) ? resolve_axes(call.constant_integers(1, "axes"), call.rank()) : Integers{};
  Shape shape;
  for (int64_t axis = 0; axis < call.rank(); ++axis) {
    const int64_t extent = call.shape()[axis];
    const bool removed = axes.empty() ? extent == 1 : std::count(axes.begin(), axes.end(), axis) > 0;
    require(!removed || extent == 1, "cannot squeeze axis {}, which has {} elements", axis, extent);
    if (!removed) shape.push_back(extent);
  }
  return same_elements(call, shape);
}

Plan unsqueeze(const Call& call) {
  Integers axes = call.constant_integers(1, "axes");
  require(axes.size() <= kMaxRank, "it adds {} dimensions; the limit is {}", axes.size(), kMaxRank);
  axes = resolve_axes(axes, call.rank() + std::ssize(axes));
  std::sort(axes.begin(), axes.end());
  Shape shape = call.shape();
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return same_elements(call, shape);
}

/// Views the input with shape `view`, and transposes that.
Plan shuffle(const Call& call, const Shape& view, const Integers& permutation, Shape result) {
  return produce(call.type(), std::move(result),
                 [=](Inputs inputs) { return transpose(inputs[0]->reshaped(view), permutation); });
}

Plan transposition(const Call& call) {
  const Integers axes = first_integers(call.rank());
  const Integers permutation = call.node.integers("perm", {axes.rbegin(), axes.rend()});
  return shuffle(call, call.shape(), permutation, permuted(call.shape(), permutation));
}

int64_t block_size(const Call& call) {
  require(call.rank() == 4, "its input has shape {}, but must be NCHW", to_string(call.shape()));
  const int64_t size = call.node.integer("blocksize", 0);
  require(size >= 1 && size <= kMaxElements, "blocksize must be from 1 to {}, not {}", kMaxElements, size);
  return size;
}

bool has_channels_first(const Call& call) { return call.choice("mode", {"DCR", "CRD"}) == "CRD"; }

Plan depth_to_space(const Call& call) {
  const int64_t block = block_size(call);
  const Shape& in = call.shape();
  require(in[1] % (block * block) == 0, "{} channels do not make whole blocks of {} x {}", in[1], block,
          block);
  const int64_t channels = in[1] / (block * block);
  const Shape result{in[0], channels, in[2] * block, in[3] * block};
  return has_channels_first(call)
             ? shuffle(call, {in[0], channels, block, block, in[2], in[3]}, {0, 1, 4, 2, 5, 3}, result)
             : shuffle(call, {in[0], block, block, channels, in[2], in[3]}, {0, 3, 4, 1, 5, 2}, result);
}

Plan space_to_depth(const Call& call) {
  const int64_t block = block_size(call);
  const Shape& in = call.shape();
  require(in[2] % block == 0 && in[3] % block == 0, "{} x {} pixels do not make whole blocks of {} x {}",
          in[2], in[3], block, block);
  const Integers order = has_channels_first(call) ? Integers{0, 1, 3, 5, 2, 4} : Integers{0, 3, 5, 1, 2, 4};
  return shuffle(call, {in[0], in[1], in[2] / block, block, in[3] / block, block}, order,
                 {in[0], element_count({in[1], block, block}), in[2] / block, in[3] / block});
}

Plan expand(const Call& call) {
  const Shape wanted = call.constant_integers(1, "shape");
  element_count(wanted);
  const Shape shape = broadcast_shapes(call.shape(), wanted);
  return produce(call.type(), shape, [shape](Inputs inputs) { return broadcast(*inputs[0], shape); });
}

Plan tile(const Call& call) {
  const Integers repeats = call.constant_integers(1, "repeats");
  call.expect_shape(1, "repeats", {call.rank()});
  element_count(repeats);
  const Integers input_strides = strides_of(call.shape());
  Shape shape;
  Shape counts;
  Integers strides;
  for (int64_t axis = 0; axis < call.rank(); ++axis) {
    shape.push_back(repeats[axis] * call.shape()[axis]);
    counts.insert(counts.end(), {repeats[axis], call.shape()[axis]});
    strides.insert(strides.end(), {0, input_strides[axis]});
  }
  return produce(call.type(), shape,
                 [=](Inputs inputs) { return copy_strided(*inputs[0], counts, strides); });
}

Plan concat(const Call& call) {
  call.expect_same_types();
  require(call.node.attributes.contains("axis"), "the attribute 'axis' is missing");
  const int64_t axis = call.axis(0);
  Shape shape = call.shape();
  for (const ValueInfo* input : call.inputs.subspan(1)) {
    Shape others = input->shape;
    if (others.size() == shape.size()) others[axis] = shape[axis];
    require(others == shape, "cannot join shapes {} and {} along axis {}", to_string(call.shape()),
            to_string(input->shape), axis);
    shape[axis] += input->shape[axis];
  }
  return produce(call.type(), shape, [=](Inputs inputs) {
    Tensor result = Tensor::unfilled(inputs[0]->type(), shape);
    const int64_t width = size_of(result.type());
    Strided<std::byte> place{result.mutable_bytes().data(), strides_of(shape)};
    for (const Tensor* part : inputs) {
      copy_elements(width, part->shape(), {part->bytes().data(), strides_of(part->shape())}, place);
      place.bytes += part->shape()[axis] * place.strides[axis] * width;
    }
    return result;
  });
}

Integers split_lengths(const Call& call, int64_t extent) {
  const int64_t parts = std::ssize(call.node.outputs);
  const int64_t stated = call.node.integer("num_outputs", parts);
  require(stated == parts, "num_outputs is {}, but it has {} outputs", stated, parts);
  Integers lengths(parts, divide_up(extent, parts));
  lengths.back() = extent - lengths.front() * (parts - 1);
  if (call.has(1)) lengths = call.constant_integers(1, "split");
  int64_t left = extent;
  for (const int64_t length : lengths) left = length < 0 || length > left ? -1 : left - length;
  require(left == 0 && std::ssize(lengths) == parts, "cannot split {} elements into {} outputs of lengths {}",
          extent, parts, list_text(lengths));
  return lengths;
}

Plan split(const Call& call) {
  const int64_t axis = call.axis(0);
  std::vector<ValueInfo> parts;
  for (const int64_t length : split_lengths(call, call.shape()[axis])) {
    parts.push_back({call.type(), call.shape()});
    parts.back().shape[axis] = length;
  }
  return {parts, [=](Inputs inputs) {
            const Integers strides = strides_of(inputs[0]->shape());
            std::vector<Tensor> results;
            int64_t offset = 0;
            for (const ValueInfo& part : parts) {
              results.push_back(copy_strided(*inputs[0], part.shape, strides, offset));
              offset += part.shape[axis] * strides[axis];
            }
            return results;
          }};
}

}  // namespace

std::span<const Row> rearranging_operators() {
  static const Row rows[] = {
      {{"Concat", 1, kVariadic, 1, {"axis"}}, concat},
      {{"DepthToSpace", 1, 1, 1, {"blocksize", "mode"}}, depth_to_space},
      {{"Expand", 2, 2, 1, {}}, expand},
      {{"Flatten", 1, 1, 1, {"axis"}}, flatten},
      {{"Identity", 1, 1, 1, {}}, identity},
      {{"Reshape", 2, 2, 1, {"allowzero"}}, reshape},
      {{"SpaceToDepth", 1, 1, 1, {"blocksize", "mode"}}, space_to_depth},
      {{"Split", 1, 2, kVariadic, {"axis", "num_outputs"}}, split},
      {{"Squeeze", 1, 2, 1, {}}, squeeze},
      {{"Tile", 2, 2, 1, {}}, tile},
      {{"Transpose", 1, 1, 1, {"perm"}}, transposition},
      {{"Unsqueeze", 2, 2, 1, {}}, unsqueeze},
  };
  return rows;
}

}  // namespace systile::host
