#pragma once

// From ONNX operators at any opset to host operators. One that needs no rewriting needs no entry here.

#include <span>

#include "import/source.h"

namespace systile {

inline constexpr int64_t kNewestOpset = 29;
inline constexpr int64_t kNewestQonnx = 2;

struct OnnxConverter {
  /// With its domain in front, unless that is the default one.
  std::string_view op;
  /// Adds the nodes that stand for `node`, which it may change. Null if ControlFlow does that.
  void (*convert)(Editor& editor, Node& node, int64_t opset);
  /// For docs/operators.md.
  std::string_view note;
};

/// Operators whose form has changed over the opsets.
std::span<const OnnxConverter> legacy_converters();
/// Operators that only matter while importing: constants, casts, dropout.
std::span<const OnnxConverter> static_converters();
/// QDQ and QOperator models.
std::span<const OnnxConverter> quantized_converters();

/// Operators that are spelt with others.
std::span<const OnnxConverter> composite_converters();
/// RNN, GRU and LSTM.
std::span<const OnnxConverter> recurrent_converters();
/// ONNX's attention, and ONNX Runtime's.
std::span<const OnnxConverter> attention_converters();
/// What ONNX Runtime's optimisers write.
std::span<const OnnxConverter> fused_converters();
std::span<const OnnxConverter> qonnx_converters();
/// The short-time Fourier transform and its windows.
std::span<const OnnxConverter> signal_converters();
/// Branches, loops and sequences.
std::span<const OnnxConverter> control_flow_converters();

/// All of the above, by operator.
const std::map<std::string_view, const OnnxConverter*>& onnx_converters();

void convert_onnx(SourceModel& model);

/// The number of a type in TensorProto.DataType, from its name there, such as "FLOAT".
int64_t onnx_type_number(const std::string& name);

/// Spells an Einsum with Transpose, ReduceSum and MatMul.
void convert_einsum(Editor& editor, Node& node, int64_t opset);

/// An attribute of a QuantizeLinear whose results have fewer bits than the bytes that hold them.
inline constexpr char kNarrowBits[] = "its bits";

/// Adds a Softmax or LogSoftmax, with the meaning that it has at `opset`.
void convert_softmax(Editor& editor, Node& node, int64_t opset);

}  // namespace systile
