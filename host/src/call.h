#pragma once

// What an operator is written with. An operator is a function from a Call to a Plan, and a row in the table
// at the foot of its file. The function checks everything, so the plan's computation can trust its shapes.

#include <systile/host/evaluate.h>
#include <systile/host/operators.h>
#include <systile/isa/error.h>

#include <functional>
#include <initializer_list>

namespace systile::host {

using Integers = std::vector<int64_t>;
using Inputs = std::span<const Tensor* const>;

/// A node with what is known of its inputs. Its errors leave naming the node to `naming_node`.
struct Call {
  const Node& node;
  std::span<const ValueInfo* const> inputs;

  bool has(size_t index) const { return index < inputs.size() && inputs[index] != nullptr; }
  const ValueInfo& input(size_t index) const;
  DType type(size_t index = 0) const { return input(index).type; }
  const Shape& shape(size_t index = 0) const { return input(index).shape; }
  int64_t rank(size_t index = 0) const { return std::ssize(shape(index)); }

  /// The contents of an input that must be known before running. `role` is its name in messages.
  const Tensor& constant(size_t index, std::string_view role) const;
  Integers constant_integers(size_t index, std::string_view role) const;
  int64_t constant_integer(size_t index, std::string_view role) const;

  /// An attribute that is 0 or 1.
  bool flag(const std::string& key, bool fallback = false) const;
  /// A string attribute that is one of `choices`; the first is its default.
  std::string choice(const std::string& key, std::initializer_list<std::string_view> choices) const;
  /// The attribute "axis", as an axis of the first input counted from the front.
  int64_t axis(int64_t fallback) const;

  void expect_type(size_t index, std::initializer_list<DType> types) const;
  void expect_float(size_t index = 0) const;
  void expect_number(size_t index = 0) const;
  void expect_rank_at_least(int64_t least) const;
  /// The first `count` inputs, where present, have one type.
  void expect_same_types(size_t count = kVariadic) const;
  void expect_shape(size_t index, std::string_view role, const Shape& expected) const;
  /// The input can be broadcast to `target` without changing `target`.
  void expect_broadcast_to(size_t index, std::string_view role, const Shape& target) const;
};

/// A checked node. `compute` may return any type and shape with the right number of elements: `evaluate`
/// converts them to `outputs`. It is not called when every output is empty.
struct Plan {
  std::vector<ValueInfo> outputs;
  std::function<std::vector<Tensor>(Inputs)> compute;
};

/// A plan with one output.
Plan produce(DType type, Shape shape, std::function<Tensor(Inputs)> compute);

struct Row {
  Operator signature;
  Plan (*plan)(const Call&);
};

std::span<const Row> attention_operators();
std::span<const Row> binary_operators();
std::span<const Row> convolution_operators();
std::span<const Row> generating_operators();
std::span<const Row> indexing_operators();
std::span<const Row> rearranging_operators();
std::span<const Row> matrix_operators();
std::span<const Row> normalization_operators();
std::span<const Row> pooling_operators();
std::span<const Row> quantization_operators();
std::span<const Row> reduction_operators();
std::span<const Row> resizing_operators();
std::span<const Row> sampling_operators();
std::span<const Row> selection_operators();
std::span<const Row> unary_operators();

/// Null if there is no such operator.
const Row* find_row(std::string_view name);

/// Runs `work`, and makes sure that an Error from it begins by naming the node.
void naming_node(const Node& node, const std::function<void()>& work);

/// The optional input, or null.
inline const Tensor* optional_input(Inputs inputs, size_t index) {
  return index < inputs.size() ? inputs[index] : nullptr;
}

/// Counts a negative axis from the back. Throws Error if it is out of range.
int64_t resolve_axis(int64_t axis, int64_t rank);
/// Throws Error, too, if an axis is repeated.
Integers resolve_axes(Integers axes, int64_t rank);
/// 0, 1, ..., count - 1.
Integers first_integers(int64_t count);
/// "[1, 2, 3]".
std::string list_text(const Integers& values);

/// The type that arithmetic on `type` is done in: float32, float64 or int64.
DType working_type(DType type);

}  // namespace systile::host
