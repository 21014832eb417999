#pragma once

#include <schema_generated.h>
#include <systile/isa/error.h>

#include "simplify/editor.h"

namespace systile {

/// TFLite's name for the operator, such as "CONV_2D".
std::string tflite_operator_name(const tflite::OperatorCode& code);

/// Throws Error if LiteRT's kernels had no such version of the operator when its converter was written.
void require_known_version(const tflite::OperatorCode& code, const std::string& name);

/// The operator's options as attributes, named as in ONNX where it has the like.
Attributes tflite_options(const tflite::Operator& op);
/// Those of TFLite_Detection_PostProcess, which are a FlexBuffer.
Attributes detection_options(const tflite::Operator& op);

/// The indices of the subgraphs that it runs.
Integers subgraphs_of(const tflite::Operator& op);

template <typename T>
uint32_t size_or_zero(const flatbuffers::Vector<T>* items) {
  return items == nullptr ? 0 : items->size();
}

template <typename T>
const T& item(const flatbuffers::Vector<flatbuffers::Offset<T>>* items, int64_t index,
              std::string_view kind) {
  if (index < 0 || index >= size_or_zero(items)) fail("there is no {} number {}", kind, index);
  return *items->Get(index);
}

inline std::string_view text_of(const flatbuffers::String* text) {
  return text == nullptr ? "" : text->string_view();
}

/// An absent vector is an empty one.
template <typename T>
Integers widened(const flatbuffers::Vector<T>* values) {
  return values == nullptr ? Integers{} : Integers(values->begin(), values->end());
}

}  // namespace systile
