#pragma once

// A model's program against the model itself. The runtime-only build has none of this.

#include <systile/session/model.h>

namespace systile {

/// One value's error against float, over all samples.
struct LayerError {
  /// The last node of the layer, its operator as the model spells it, and the two together for a message.
  std::string name;
  std::string op;
  std::string description;
  std::string value;
  /// Infinite if it is exact.
  double sqnr_db = 0;
  /// Decibels lost since the noisiest measured value that feeds it; none if there is none with any noise.
  std::optional<double> loss_db;
  double largest = 0;
  /// On the accelerator; float32 on the host.
  DType format = DType::Float32;
};

struct Verification {
  /// At least one.
  std::vector<LayerError> layers;
  /// On these samples.
  std::vector<OutputQuality> quality;

  const LayerError& worst() const;
  /// Null if no layer loses anything.
  const LayerError* largest_loss() const;
};

/// On the options' device, clamping what saturates. A model without calibration samples takes these.
Verification verify(Model& model, const Samples& samples, const SessionOptions& options);

/// The first output for all the samples, stacked, computed on the host as the model's file defines it.
Tensor float_scores(Model& model, const Samples& samples);

}  // namespace systile
