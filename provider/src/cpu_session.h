#pragma once

#include "ort.h"

namespace systile::provider {

/// A model on ONNX Runtime's own kernels, inside the process that loaded the provider.
class CpuSession {
 public:
  explicit CpuSession(const std::string& model);

  /// Reads the model's inputs from `values`, and adds its outputs there.
  void run(Values& values);

 private:
  Ort::Session session_{nullptr};
  Names inputs_;
  Names outputs_;
};

}  // namespace systile::provider
