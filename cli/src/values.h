#pragma once

// The values that options take. Each parser throws UsageError, naming `option`.

#include <systile/isa/tensor.h>

#include <string>
#include <vector>

namespace systile::cli {

int64_t parse_integer(const std::string& word, const std::string& option);
/// A finite number, or a fraction such as 1/255.
double parse_real(const std::string& word, const std::string& option);
/// Such as 0.485,0.456,0.406; or empty.
std::vector<float> parse_reals(const std::string& word, const std::string& option);
/// Such as 1x3x224x224 or 1,3,224,224. No number is below `least`.
Shape parse_shape(const std::string& word, const std::string& option, int64_t least = 1);

}  // namespace systile::cli
