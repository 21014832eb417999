#pragma once

// For tests that spell one operation in many ways.

#include "import/graphs.h"
#include "support/onnx_builder.h"

namespace systile::test {

using Name = const std::string&;

/// A model that keeps a value for each of its inputs.
class Speller : public OnnxBuilder {
 public:
  using OnnxBuilder::OnnxBuilder;

  std::string data(Name name, const Tensor& tensor) {
    inputs_.push_back(tensor);
    return OnnxBuilder::input(name, tensor.shape(), tensor.type());
  }
  std::string input(Name name, const Shape& shape) {
    return data(name, random_tensor(shape, 99 + inputs_.size()));
  }
  std::string values(const Shape& shape, float low = -1, float high = 1) {
    return constant(random_tensor(shape, graph().initializer_size() + 1, low, high));
  }
  std::string reshape(Name x, const Ints& shape) { return node("Reshape", {x, integers(shape)}); }
  std::string transpose(Name x, const Ints& order) { return node("Transpose", {x}, {{"perm", order}}); }
  std::string times(Name x, float factor) { return node("Mul", {x, scalar(factor)}); }
  std::string linear(Name x, int64_t from, int64_t to) {
    return node("Add", {node("MatMul", {x, values({from, to}, -0.5, 0.5)}), values({to})});
  }

  /// The graph after `change`, which must leave it well formed and computing the same.
  Graph checked(void (*change)(Graph&)) const {
    const Graph original = import();
    Graph changed = original;
    change(changed);
    expect_well_formed(changed);
    EXPECT_EQ(changed.outputs, original.outputs);
    const std::vector<Tensor> expected = interpret(original, inputs_);
    const std::vector<Tensor> results = interpret(changed, inputs_);
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_EQ(results[i].shape(), expected[i].shape());
      EXPECT_THAT(floats_of(results[i]),
                  ::testing::Pointwise(::testing::FloatNear(2e-5), floats_of(expected[i])));
    }
    return changed;
  }

 private:
  std::vector<Tensor> inputs_;
};

}  // namespace systile::test
