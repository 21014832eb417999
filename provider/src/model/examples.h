#pragma once

// From samples of the whole model's inputs to samples of the values inside it.

#include <systile/session/samples.h>

#include "cpu_session.h"
#include "model/excerpt.h"

namespace systile::provider {

/// Computes some values of the graph from others, on ONNX Runtime's own kernels.
class Evaluator {
 public:
  Evaluator(const Outline& outline, Names wanted, const Names& given);

  /// Adds the wanted ones.
  void run(Values& values);

 private:
  /// None if all are given.
  std::optional<CpuSession> session_;
};

class Examples {
 public:
  /// Throws Error if the options' samples or shapes do not suit the model's inputs.
  Examples(const Outline& outline, const SessionOptions& options);

  /// Of the calibration samples.
  int64_t count() const { return samples_ ? samples_->count() : 0; }
  Values sample(int64_t number) const;
  /// An input whose size nothing gives, so that `shapes_of` assumes one; or empty.
  const std::string& unsized_input() const { return unsized_; }

  /// For the first sample, or else for zeros.
  Shapes shapes_of(const Names& names) const;
  /// These values for every sample. It holds them in a temporary file, and needs the samples no more.
  Feed calibration_of(const Names& names) const;

 private:
  const Outline& outline_;
  std::optional<Samples> samples_;
  Shapes shapes_;
  std::string unsized_;
};

}  // namespace systile::provider
