#pragma once

// Reads what a value says about the lanes of another along one axis, however that was spelt. Nothing is read
// across a value that the model rounds.

#include "simplify/editor.h"

namespace systile {

struct Lanes {
  std::string value;
  int64_t axis = 0;

  bool operator==(const Lanes&) const = default;
};

/// The producer of a float32 value that the model does not round.
const Node* exact_producer(Editor& editor, const std::string& name);

/// If the value is a reduction `op` along one axis, which broadcasts back along that axis.
std::optional<Lanes> reduction_of(Editor& editor, const std::string& name, std::string_view op);

/// If the value is each lane's mean.
std::optional<Lanes> mean_of(Editor& editor, const std::string& name);

/// If the value is the lanes less their means.
std::optional<Lanes> centred_of(Editor& editor, const std::string& name);

/// factor * (the mean of the squares + epsilon) ^ power
struct Spread {
  Lanes lanes;
  /// Whether the lanes' means are taken off before squaring.
  bool is_centred = false;
  double factor = 1;
  double epsilon = 0;
  double power = 1;

  bool operator==(const Spread&) const = default;
};
std::optional<Spread> spread_of(Editor& editor, const std::string& name);

}  // namespace systile
