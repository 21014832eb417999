#pragma once

#include <systile/session/options.h>

#include "ort.h"

namespace systile::provider {

/// docs/onnxruntime.md lists the keys. `shapes` and `calibration` are for the whole model's inputs.
struct Options : SessionOptions {
  bool writes_context = false;
};

/// Throws Error, naming the key.
Options read_options(const OrtSessionOptions& given, const Notice& notice);

}  // namespace systile::provider
