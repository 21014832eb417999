// Seeded graphs in which any layout meets any reader. In int16, one misplaced element shows.

#include <systile/compiler/interpret.h>

#include "lower/networks.h"

namespace systile::test {
namespace {

using Name = Net::Name;

class RandomNet {
 public:
  explicit RandomNet(uint32_t seed) : random_(seed) {
    values_.push_back({"", {between(1, 2), between(1, 12), between(1, 6), between(1, 6)}});
    values_[0].name = net_.chip(values_[0].shape);
    for (int64_t nodes = between(2, 9); nodes > 0; --nodes) {
      const Operand next = grow(between(0, 3) == 0 ? any_value() : values_.back());
      if (element_count(next.shape) < 4000) values_.push_back(next);
    }
    net_.output(values_.back().name);
    if (const Name other = any_value().name; other != values_.back().name) net_.output(other);
  }

  const Net& net() const { return net_; }

 private:
  struct Operand {
    Name name;
    Shape shape;
  };

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  Operand any_value() { return values_[between(0, std::ssize(values_) - 1)]; }

  Operand transposed(const Operand& x) {
    Ints order{0, 1, 2, 3};
    for (int64_t i = 1; i < 4; ++i) std::swap(order[i], order[between(0, i)]);
    return {net_.transpose(x.name, order),
            {x.shape[order[0]], x.shape[order[1]], x.shape[order[2]], x.shape[order[3]]}};
  }

  Operand reshaped(const Operand& x) {
    Shape shape(4, 1);
    for (int64_t rest = element_count(x.shape), factor = 2; rest > 1; ++factor) {
      for (; rest % factor == 0; rest /= factor) shape[between(0, 3)] *= factor;
    }
    return {net_.reshape(x.name, shape), shape};
  }

  /// An earlier value that differs from `x` along `axis` at most.
  Operand partner(const Operand& x, int64_t axis) {
    for (Operand other : values_) {
      Shape shape = other.shape;
      shape[axis] = x.shape[axis];
      if (shape == x.shape && between(0, 1) == 0) return other;
    }
    return x;
  }

  Operand combined(const Operand& x, int64_t axis) {
    Operand other = partner(x, axis);
    if (other.shape != x.shape || other.name == x.name) other.name = net_.slice(other.name, axis, 0, 1);
    return {net_.node(between(0, 1) == 0 ? "Add" : "Mul", {x.name, other.name}), x.shape};
  }

  Operand grow(const Operand& x) {
    const int64_t axis = between(0, 3);
    Shape shape = x.shape;
    int64_t& extent = shape[axis];
    const auto changed = [&](const Name& name, int64_t new_extent) {
      extent = new_extent;
      return Operand{name, shape};
    };
    const int64_t some = between(1, 7);
    switch (between(0, 13)) {
      case 0:
        return transposed(x);
      case 1:
        return reshaped(x);
      case 2:
        return combined(x, axis);
      case 3:
        return changed(net_.slice(x.name, axis, extent / 3, extent, 1 + some % 2),
                       (extent - extent / 3 + some % 2) / (1 + some % 2));
      case 4: {
        const Operand other = partner(x, axis);
        return changed(net_.concat({x.name, other.name}, axis), extent + other.shape[axis]);
      }
      case 5: {
        Ints indices(some);
        for (int64_t& index : indices) index = between(0, extent - 1);
        return changed(net_.node("Gather", {x.name, net_.integers(indices)}, {{"axis", axis}}), some);
      }
      case 6: {
        const Net::Names inputs{x.name, net_.integers({some / 3, 1}), net_.scalar(0.25),
                                net_.integers({axis})};
        return changed(net_.node("Pad", inputs, {{"mode", Name(some % 2 == 0 ? "edge" : "constant")}}),
                       extent + some / 3 + 1);
      }
      case 7:
        extent = some;
        return {net_.resize(x.name, shape, {{"mode", Name(some % 2 == 0 ? "linear" : "nearest")}}), shape};
      case 8:
        return changed(net_.node("ReduceMean", {x.name, net_.integers({axis})}), 1);
      case 9:
        return {net_.node(some % 2 == 0 ? "MaxPool" : "AveragePool", {x.name},
                          {{"kernel_shape", Ints{3, 3}}, {"pads", Ints(4, 1)}}),
                shape};
      case 10:
        return {net_.node(some < 3 ? "Softmax" : some < 5 ? "Tanh" : "Relu", {x.name}), shape};
      case 11:
        shape[3] = some;
        return {net_.node("MatMul", {x.name, axis < 2 ? net_.weights({x.shape[3], some})
                                                      : net_.in({x.shape[3], some})}),
                shape};
      default:
        shape[1] = axis < 2 ? some : shape[1];
        return {net_.conv(x.name, {shape[1], x.shape[1], 1, 3}, {{"pads", Ints{0, 1, 0, 1}}}), shape};
    }
  }

  std::mt19937 random_;
  Net net_;
  std::vector<Operand> values_;
};

TEST(Lower, RandomGraphsMatchTheInterpreter) {
  const Architecture architecture = int16_square();
  for (uint32_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    const RandomNet random(seed);
    const Net& net = random.net();
    const std::vector<Tensor> expected = interpret(net.import(), net.sample());
    const Network network = lower_for(net.simplified(), net.sample(), architecture);
    const std::vector<Tensor> got = run_on_ref(network, architecture, net.sample());
    for (size_t i = 0; i < expected.size(); ++i) EXPECT_LT(largest_error(got[i], expected[i]), 2e-3);
  }
}

}  // namespace
}  // namespace systile::test
