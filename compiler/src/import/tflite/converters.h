#pragma once

// From TFLite operators to host operators. Values stay NHWC, with a Transpose on each side of an operator
// that needs NCHW; sink_transposes cancels those.

#include <span>

#include "import/source.h"

namespace systile {

struct TfliteConverter {
  std::string_view op;
  /// The host operator that does its work.
  const char* target;
  /// Adds that operator and its helpers, and returns the results before any fused activation.
  Names (*convert)(Editor& editor, Node& node, const std::string& target);
};

/// Convolutions, pools, products and elementwise operators.
std::span<const TfliteConverter> tflite_arithmetic_converters();
/// Operators that move data about.
std::span<const TfliteConverter> tflite_movement_converters();

/// Both of the above, by operator.
const std::map<std::string_view, const TfliteConverter*>& tflite_converters();

bool is_supported_tflite(const std::string& op);
void convert_tflite(SourceModel& model);

/// The node's input as NCHW. Throws Error unless it has four dimensions.
std::string channels_first(Editor& editor, const Node& node, size_t index);
std::string channels_last(Editor& editor, const Node& node, const std::string& value);

/// For an operator that has the inputs and the attributes of its target.
Names convert_directly(Editor& editor, Node& node, const std::string& target);
/// For one that takes a single image, and has the attributes of its target.
Names convert_as_nchw(Editor& editor, Node& node, const std::string& target);

}  // namespace systile
