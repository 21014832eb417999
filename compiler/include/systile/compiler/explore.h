#pragma once

// Which architectures are worth trying for a part, without synthesis.

#include <systile/isa/architecture.h>

#include <vector>

namespace systile {

struct Resources {
  int64_t dsps = 0;
  /// Blocks of 36 and of 288 kilobits.
  int64_t block_rams = 0;
  int64_t ultra_rams = 0;
};

/// Counted from the array's shape and the memories' sizes. LUTs are not estimated.
Resources estimate_resources(const Architecture& architecture);

/// Whether it takes at most 95% of its part's DSPs and RAMs. Anything fits a part that is not known.
bool fits_part(const Architecture& architecture);

/// The architecture itself, and then those with half or twice its rows or columns that fit its part. A "lean"
/// one has half the activation and weight memory: there is one of the same array, and of any that needs it.
std::vector<Architecture> variations(const Architecture& architecture);

}  // namespace systile
