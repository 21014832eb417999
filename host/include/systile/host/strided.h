#pragma once

#include <systile/isa/tensor.h>

namespace systile::host {

/// Element i, for each index below some counts, lies at `bytes` + its size * (i . strides).
template <typename Byte>
struct Strided {
  Byte* bytes;
  std::vector<int64_t> strides;
};

/// Those of a dense array, in elements.
std::vector<int64_t> strides_of(const Shape& shape);

/// Copies elements of 1, 2, 4 or 8 bytes, which need not be aligned, between two layouts.
void copy_elements(int64_t size, const Shape& counts, const Strided<const std::byte>& from,
                   const Strided<std::byte>& to);

}  // namespace systile::host
