#pragma once

// The layer IR: a graph's nodes as layers of typed operators, with what each pass has decided about them.
// docs/compiler.md shows it after each pass.

#include <systile/compiler/network.h>
#include <systile/kernels/tensor_view.h>

#include <memory>
#include <set>

#include "formats/requantizer.h"
#include "ir/uses.h"

namespace systile::ir {

class Operator;
using kernels::Order;
using kernels::TensorView;

enum class Processor : uint8_t { Host, Accelerator };

/// The two processors take turns, and in each round the host goes first.
struct Turn {
  int64_t round = 0;
  Processor processor = Processor::Host;

  /// The first turn of that processor that is not before this one.
  Turn on(Processor wanted) const { return {wanted < processor ? round + 1 : round, wanted}; }
  auto operator<=>(const Turn&) const = default;
};

/// How the accelerator leaves a layer's result.
enum class Returns : uint8_t {
  Quantized,
  /// For the host, bit for bit: a floor's floats, or an integer product's sums.
  Bits,
  /// A float product's int32 sums, which the host scales.
  Sums,
};

/// A tensor on the accelerator.
struct Operand {
  TensorView view;
  Format format{};
  /// Whether it is part of a Concat whose other parts may be unwritten.
  bool has_unwritten_gaps = false;
};

/// Between any two layouts and formats. `to` may have another shape, of the same size.
struct Copy {
  Operand from;
  Operand to;
};

/// A value that the host writes for the accelerator.
struct Upload {
  enum class Form : uint8_t {
    Quantized,
    Bits,
    /// An attention's mask, less the largest of each row.
    Mask,
  };

  std::string name;
  Operand to;
  Form form = Form::Quantized;
};

/// A node on the host, or on the accelerator:  output = activation(head's result + residual).
struct Layer {
  // By place.
  Turn turn{};
  /// Why it is on the host. Empty if it is not, or if it only converts or lays out inputs or outputs.
  std::string reason{};
  Returns returns = Returns::Quantized;
  /// A logarithm, a root or a division follows, so what is zero in float must be exactly zero here.
  bool keeps_zero = false;
  /// Null if the layer is only an activation.
  const Node* head = nullptr;
  /// Null on the host.
  std::shared_ptr<const Operator> op{};
  /// The first of them, if its head has several.
  std::string output{};

  // By fuse.
  /// A value, or "".
  std::string residual{};
  /// The value that enters the activation, and the activation's nodes in running order.
  std::string source{};
  std::vector<const Node*> activation{};

  // By choose_widths, for a product. Other layers read whatever their tensors have.
  bool reads_wide = false;
  bool has_wide_weights = false;

  // By choose_formats.
  Requantizer requantizer{};
  /// Of an operator that fills the table, as in kernels::AttentionOp.
  int32_t counted_reach = 0;
  /// If it rounds to a calibrated range.
  std::optional<RangeCheck> range_check{};

  // By choose_layouts. These run in order, and then the operator does.
  std::vector<Upload> uploads{};
  std::vector<Copy> copies{};
  std::vector<Operand> operands{};
  std::optional<Operand> result{};

  bool on_host() const { return turn.processor == Processor::Host; }
  const Node& first_node() const { return head != nullptr ? *head : *activation.front(); }
  Names outputs() const;
};

/// The part of a Concat's result into which a value is written directly.
struct ConcatPart {
  std::string whole;
  int64_t axis = 0;
  int64_t start = 0;
};

/// What is decided about a value that the accelerator reads or writes quantised.
struct TensorPlan {
  // By share_formats.
  /// The value whose format it has: itself, the input that it is moved from, or the Concat that it goes into.
  std::string format_of{};
  std::optional<ConcatPart> part{};
  /// A product of two activations reads it, and is fastest with zero points of 0.
  bool is_symmetric = false;
  /// Its operator makes its format from its input's.
  bool is_derived = false;

  // By choose_widths, for a value that has its own format.
  /// It has a second byte, of 256ths of its format's step.
  bool is_wide = false;
  /// Some layer reads only its first.
  bool is_read_narrow = false;

  // By choose_formats.
  Format format{};
  /// The mean of each index of axis 1, where calibration gave it.
  std::vector<float> channel_means{};
  std::optional<RangeCheck> range_check{};

  // By choose_layouts, if the accelerator computes it.
  std::optional<TensorView> view{};
  Turn computed_in{};
};

/// What is decided about one of the graph's states.
struct StatePlan {
  // By place.
  /// Why the host keeps it. Empty if the accelerator does.
  std::string reason{};
  /// The nodes that read it at the start of an inference and write it later, if the accelerator keeps it.
  const Node* recall = nullptr;
  const Node* keep = nullptr;

  // By choose_layouts. See StateSpec.
  TensorView current{};
  TensorView previous{};

  bool on_host() const { return !reason.empty(); }
};

/// It borrows the graph and the architecture.
struct Module {
  const Graph& graph;
  const Architecture& architecture;
  /// In running order.
  std::vector<Layer> layers{};
  std::map<std::string, TensorPlan> tensors{};
  std::vector<NetworkBuffer> buffers{};
  /// In the graph's order.
  std::vector<StatePlan> states{};
  /// Wide buffers of values that the model rounds to 8 bits, so that no layer may read their second plane.
  std::set<int32_t> rounded_buffers{};

  const Value& value(const std::string& name) const { return graph.values.at(name); }
  const Shape& shape(const std::string& name) const { return value(name).shape; }
  /// Null for a computed value, and for "".
  const Tensor* contents(const std::string& name) const;
  const Format& format(const std::string& name) const { return tensors.at(name).format; }

  bool is_wide(const std::string& name) const { return tensors.at(tensors.at(name).format_of).is_wide; }
  bool is_wide(const TensorView& view) const { return buffers[view.buffer].plane != 0; }
  /// Whether its second plane is there to be read.
  bool has_fractions(const TensorView& view) const {
    return is_wide(view) && !rounded_buffers.contains(view.buffer);
  }

  int32_t add_buffer(int64_t elements, bool is_wide = false);
  int32_t add_constant(std::vector<int16_t> elements);
  /// A new buffer, of the architecture's elements or of values of `type`.
  TensorView scratch(const Shape& shape, const Order& order, std::optional<DType> type = {});
  /// A new buffer that is wide if asked to be.
  TensorView storage(const Shape& shape, const Order& order, bool is_wide);
  Operand constant(const Tensor& reals, const Order& order, const Format& format, bool is_wide = false);
};

/// Runs `work`, and names the file and the layer's node in its errors.
void in_layer(const Module& module, const Layer& layer, const std::function<void()>& work);

/// The passes over a module, in their order.
enum class Pass : uint8_t { Place, Fuse, ShareFormats, ChooseWidths, ChooseFormats, ChooseLayouts };

/// What the passes up to `last` have decided.
std::string to_text(const Module& module, Pass last);
/// Throws InternalError.
void verify(const Module& module, Pass last);

}  // namespace systile::ir
