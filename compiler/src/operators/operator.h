#pragma once

// What the accelerator can run. An operator is a class with typed attributes, and a rule says which nodes
// become it. Each family of them is one file, with its rules at the foot; docs/adding-an-operator.md has an
// example.

#include "ir/module.h"

namespace systile::ir {

class Layouts;
class Lowering;

class Operator {
 public:
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  virtual ~Operator() = default;

  /// Its name and attributes, such as "conv<3x3 stride=2x2>".
  virtual std::string text() const = 0;
  /// Only if it `derives_format`.
  virtual Format format_after(const Format& input, const std::string& /*output*/) const { return input; }
  /// Says how it reads its tensors, and where its result lies.
  virtual void lay_out(Layouts& layouts, Layer& layer) const = 0;
  /// Appends the operations from the layer's operands to its result. A layer that is only a view, or only
  /// copies, has none.
  virtual void lower(Lowering& /*lowering*/, const Layer& /*layer*/) const {}

  /// The values that it reads as quantised tensors. Weights and settings are not among them.
  Names tensors;
  bool takes_activation = false;
  bool takes_residual = false;
  bool can_return_sums = false;
  /// Its own function takes the lanes' whole table.
  bool fills_table = false;
  /// Without an activation, its results fit its first tensor's format.
  bool keeps_format = false;
  /// Or they fit the one that `format_after` makes of it.
  bool derives_format = false;
  /// Its results are its input's elements where they lie.
  bool is_view = false;
  /// Its first two tensors are multiplied as matrices.
  bool multiplies_tensors = false;
  /// Its last tensor is added to a product of the others.
  bool has_tensor_addend = false;
  /// Its result has 16 bits in int8; or it neither reads nor writes fractions of a step.
  bool needs_wide = false;
  bool needs_whole_steps = false;
  /// Tensors that need a zero point of 0.
  Names symmetric;
  /// Reals that a tensor's format must hold, whatever calibration saw.
  struct Span {
    std::string value;
    float low = 0;
    float high = 0;
  };
  std::vector<Span> spans;
  /// A value that the host prepares for it, or "". It is not among the tensors.
  std::string mask;
  /// Set if it joins its node's inputs.
  std::optional<int64_t> concat_axis;

 protected:
  explicit Operator(Names read) : tensors(std::move(read)) {}
};

/// Those of its operator, and its residual.
Names quantized_inputs(const Layer& layer);

enum class Role : uint8_t {
  Array,        ///< On the host only as a remedy.
  Window,       ///< Combines neighbours.
  Row,          ///< A function of a whole row. Only an int8 core has these.
  Elementwise,  ///< Arithmetic between equal indices.
  Copy,         ///< Moves elements.
  Address,      ///< Only changes how elements are addressed.
};

using OperatorPointer = std::shared_ptr<const Operator>;
/// A reason that completes "It runs on the host because ...", or "".
using HostReason = std::string (*)(const Graph&, const Node&);

struct Rule {
  std::string_view name;
  Role role = Role::Elementwise;
  /// For a node that is supported. Null if it only runs as part of an activation.
  OperatorPointer (*select)(const Graph&, const Node&) = nullptr;
  /// Why the accelerator cannot run the node.
  HostReason unsupported = nullptr;
  /// Why it had better not, unless a convolution or a matrix product is waiting for the result.
  HostReason discouraged = nullptr;
  /// Whether it is a function of each element, which a table can hold if its constants are scalars.
  bool is_pointwise = false;
};

template <typename Selected>
OperatorPointer select(const Graph& graph, const Node& node) {
  return std::make_shared<const Selected>(graph, node);
}

std::span<const Rule> convolution_rules();
std::span<const Rule> product_rules();
std::span<const Rule> attention_rules();
std::span<const Rule> row_rules();
std::span<const Rule> pooling_rules();
std::span<const Rule> elementwise_rules();
std::span<const Rule> function_rules();
std::span<const Rule> movement_rules();
std::span<const Rule> sampling_rules();

/// Null if the operator only runs on the host.
const Rule* find_rule(const std::string& op);
bool has_role(const Node& node, Role role);
inline bool normalises(const Node& node) { return has_role(node, Role::Row) && node.op != "Softmax"; }

/// The operator of a layer that is only an activation of that value.
OperatorPointer activation_of(const std::string& source);
/// The operators of the two nodes of a state, by its index, that the accelerator keeps.
OperatorPointer recall_state(const Module& module, const Uses& uses, size_t state);
OperatorPointer keep_state(const Module& module, size_t state);
/// Whether the node can be part of an activation: a function of one value.
bool fits_table(const Graph& graph, const Node& node);
/// Whether the node reduces only the last axis, as the pieces of a normalisation or a softmax do.
bool is_row_statistic(const Graph& graph, const Node& node);

/// Why that architecture cannot run a ScaledAttention, or "".
std::string cannot_attend(const Graph& graph, const Node& node, const Architecture& architecture);

/// A HostReason for a node whose inputs after the first must be constant.
std::string has_computed_settings(const Graph& graph, const Node& node);
/// The node's `axis` attribute, counted from the front of its first input.
int64_t axis_of(const Graph& graph, const Node& node);
/// The fewest that the graph's products could take.
double array_cycles(const Graph& graph, const Architecture& architecture);

}  // namespace systile::ir
