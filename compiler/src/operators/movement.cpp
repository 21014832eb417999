// Operators that only change how a value's elements are addressed.

#include "simplify/movement.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "layout/layouts.h"
#include "lower/views.h"
#include "operators/operator.h"

namespace systile::ir {
namespace {

class View : public Operator {
 protected:
  explicit View(const Node& node) : Operator({node.inputs[0]}) { is_view = keeps_format = true; }
};

class Reshape final : public View {
 public:
  Reshape(const Graph& graph, const Node& node)
      : View(node), shape_(graph.values.at(node.outputs[0]).shape) {}

  std::string text() const override { return fmt::format("reshape<{}>", to_string(shape_)); }
  void lay_out(Layouts& layouts, Layer& layer) const override {
    layouts.alias(layer.output, layouts.read(tensors[0]));
  }

 private:
  Shape shape_;
};

/// Reshapes its input to `shape`, and permutes those axes.
class Permute final : public View {
 public:
  Permute(const Node& node, Shape shape, Integers permutation)
      : View(node), shape_(std::move(shape)), permutation_(std::move(permutation)) {}

  std::string text() const override {
    return fmt::format("permute<{} to {}>", to_string(shape_), fmt::join(permutation_, ","));
  }

  void lay_out(Layouts& layouts, Layer& layer) const override {
    Operand input = layouts.read(tensors[0]);
    if (!factorize(input.view, shape_))
      input = layouts.copied(input, input.view.shape, row_major(input.view.shape.size()));
    const std::vector<TensorView> axes = factorize(input.view, shape_).value();
    std::vector<TensorView> moved;
    for (const int64_t axis : permutation_) moved.push_back(axes[axis]);
    input.view = join(input.view, moved);
    layouts.alias(layer.output, input);
  }

 private:
  Shape shape_;
  Integers permutation_;
};

OperatorPointer select_transpose(const Graph& graph, const Node& node) {
  return std::make_shared<Permute>(node, graph.values.at(node.inputs[0]).shape, permutation_of(graph, node));
}

bool has_channels_first(const Node& node) { return node.text("mode", "DCR") == "CRD"; }

OperatorPointer select_depth_to_space(const Graph& graph, const Node& node) {
  const Shape& in = graph.values.at(node.inputs[0]).shape;
  const int64_t block = node.integer("blocksize", 1);
  const int64_t channels = in[1] / (block * block);
  if (has_channels_first(node))
    return std::make_shared<Permute>(node, Shape{in[0], channels, block, block, in[2], in[3]},
                                     Integers{0, 1, 4, 2, 5, 3});
  return std::make_shared<Permute>(node, Shape{in[0], block, block, channels, in[2], in[3]},
                                   Integers{0, 3, 4, 1, 5, 2});
}

OperatorPointer select_space_to_depth(const Graph& graph, const Node& node) {
  const Shape& in = graph.values.at(node.inputs[0]).shape;
  const int64_t block = node.integer("blocksize", 1);
  return std::make_shared<Permute>(
      node, Shape{in[0], in[1], in[2] / block, block, in[3] / block, block},
      has_channels_first(node) ? Integers{0, 1, 3, 5, 2, 4} : Integers{0, 3, 5, 1, 2, 4});
}

class Split final : public View {
 public:
  Split(const Graph& graph, const Node& node) : View(node), axis_(axis_of(graph, node)) {
    require(std::ranges::count(node.outputs, "") == 0, "one of its outputs has no name");
  }

  std::string text() const override { return fmt::format("split<axis={}>", axis_); }

  void lay_out(Layouts& layouts, Layer& layer) const override {
    const Operand input = layouts.read_plain(tensors[0], layouts.order_of(tensors[0]));
    int64_t start = 0;
    for (const std::string& name : layer.outputs()) {
      Operand part = input;
      part.view = input.view.sliced(axis_, start, layouts.module.shape(name)[axis_]);
      start += part.view.shape[axis_];
      layouts.alias(name, part);
    }
  }

 private:
  int64_t axis_;
};

class Expand final : public Operator {
 public:
  Expand(const Graph& graph, const Node& node)
      : Operator({node.inputs[0]}), shape_(graph.values.at(node.outputs[0]).shape) {
    keeps_format = true;
  }

  std::string text() const override { return fmt::format("expand<{}>", to_string(shape_)); }

  void lay_out(Layouts& layouts, Layer& layer) const override {
    Operand input = layouts.read_plain(tensors[0], layouts.order_of(tensors[0]));
    input.view = input.view.broadcast_to(shape_);
    layouts.copy(input, layouts.allocate(layer.output, layouts.order_of(layer.output)));
  }

 private:
  Shape shape_;
};

/// Copies the parts that were not written in place.
class Concat final : public Operator {
 public:
  Concat(const Graph& graph, const Node& node) : Operator(computed_inputs(graph, node)), parts_(node.inputs) {
    concat_axis = axis_of(graph, node);
  }

  std::string text() const override { return fmt::format("concat<axis={}>", concat_axis.value()); }

  void lay_out(Layouts& layouts, Layer& layer) const override {
    Module& module = layouts.module;
    const auto leader =
        std::ranges::find_if(parts_, [&](const std::string& name) { return layouts.is_stored(name); });
    const Operand whole = layouts.allocate_whole(
        layer.output, layouts.order_of(leader != parts_.end() ? *leader : layer.output));
    const int64_t axis = concat_axis.value();
    int64_t start = 0;
    for (const std::string& name : parts_) {
      const Operand place{whole.view.sliced(axis, start, module.shape(name)[axis]), whole.format};
      start += place.view.shape[axis];
      if (place.view.size() == 0) continue;
      const Tensor* constant = module.contents(name);
      const Operand part = constant != nullptr ? module.constant(*constant, whole.view.order(), whole.format,
                                                                 module.is_wide(whole.view))
                                               : layouts.read(name, whole.view.order());
      if (part.view != place.view) layouts.copy(part, place);
    }
  }

 private:
  Names parts_;
};

/// A decoder's keys or values, of 1 x heads x tokens x size. They go to the start of their part of the cache,
/// and the result is all of that part. The generator moves the stores to the position.
class AppendToCache final : public Operator {
 public:
  AppendToCache(const Graph& /*graph*/, const Node& node)
      : Operator({node.inputs[0]}),
        offset_(node.integer("offset", 0)),
        cache_elements_(node.integer("elements", 0)),
        order_(node.integer("transposed", 0) != 0 ? Order{0, 1, 3, 2} : row_major(4)) {
    is_view = keeps_format = true;
  }

  std::string text() const override { return fmt::format("append<at {}>", offset_); }

  void lay_out(Layouts& layouts, Layer& layer) const override {
    Module& module = layouts.module;
    // A decoder has no other state.
    const auto cache = static_cast<int32_t>(
        std::ranges::find(module.buffers, true, &NetworkBuffer::persists) - module.buffers.begin());
    if (cache == std::ssize(module.buffers)) module.buffers.push_back({cache_elements_, {}, true});
    const Operand added = layouts.read_plain(tensors[0], {0, 2, 1, 3});
    Operand whole{TensorView::dense(cache, module.shape(layer.output), order_), added.format};
    whole.view.offset = offset_;
    layouts.copy(added, {whole.view.sliced(2, 0, added.view.shape[2]), whole.format});
    layouts.alias(layer.output, whole);
  }

 private:
  int64_t offset_;
  int64_t cache_elements_;
  Order order_;
};

}  // namespace

std::span<const Rule> movement_rules() {
  static constexpr Rule kRules[] = {
      {"AppendToCache", Role::Copy, select<AppendToCache>},
      {"Concat", Role::Copy, select<Concat>},
      {"DepthToSpace", Role::Address, select_depth_to_space, has_computed_settings},
      {"Expand", Role::Copy, select<Expand>, has_computed_settings},
      {"Flatten", Role::Address, select<Reshape>, has_computed_settings},
      {"Identity", Role::Address, select<Reshape>, has_computed_settings},
      {"Reshape", Role::Address, select<Reshape>, has_computed_settings},
      {"SpaceToDepth", Role::Address, select_space_to_depth, has_computed_settings},
      {"Split", Role::Address, select<Split>, has_computed_settings},
      {"Squeeze", Role::Address, select<Reshape>, has_computed_settings},
      {"Transpose", Role::Address, select_transpose, has_computed_settings},
      {"Unsqueeze", Role::Address, select<Reshape>, has_computed_settings},
  };
  return kRules;
}

}  // namespace systile::ir
