#pragma once

#include <systile/compiler/calibrate.h>

#include "decoder/form.h"

namespace systile::decoder {

struct DecoderRanges {
  Ranges usual;
  /// For position 0, if it goes far beyond the others. Many models make it a place for attention to rest, and
  /// mark it with values a thousand times the usual.
  std::optional<Ranges> first;
};

/// Runs the calibration in float, and sets the form's maps by it.
DecoderRanges calibrate(Form& form, const DecoderOptions& options);

}  // namespace systile::decoder
