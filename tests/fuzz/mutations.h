#pragma once

#include "fuzz/targets.h"

namespace systile::fuzz {

/// Overwrites, inserts or removes a few bytes.
void mutate_bytes(std::string& bytes, Random& random);
/// Replaces a number written in decimal.
void mutate_number(std::string& text, Random& random);
/// Changes one operator, attribute, connection, shape, type or constant of an ONNX model.
void mutate_onnx(std::string& bytes, Random& random);

}  // namespace systile::fuzz
