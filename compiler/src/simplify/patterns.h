#pragma once

// Questions that the passes ask which recognise an operation that was spelt out.

#include "simplify/editor.h"

namespace systile {

/// The value of a constant whose elements are all equal.
std::optional<float> uniform_value(const Editor& editor, const std::string& name);

/// The producer of a float32 value that has one reader and that the model does not round.
Node* private_producer(Editor& editor, const std::string& name);

/// A value times a number.
struct Scaled {
  std::string value;
  double factor = 1;
};
/// If the node is a Mul or a Div by a positive, finite number that leaves the shape as it is.
std::optional<Scaled> scaling_of(Editor& editor, const Node& node);

/// Whether the node is a LayerNormalization or an RMSNormalization along the last axis, with one output.
bool normalizes_rows(Editor& editor, const Node& node);

/// Whether all axes but the last are 1.
bool is_one_row(const Shape& shape);

}  // namespace systile
