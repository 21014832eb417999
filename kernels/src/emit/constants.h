#pragma once

#include <systile/isa/architecture.h>

#include <functional>
#include <span>
#include <unordered_map>

namespace systile::kernels {

/// Rows of the constants buffer, and how much of them is not padding.
struct ConstantBlock {
  std::vector<int16_t> elements;
  int64_t values = 0;
  int64_t value_elements = 0;
};

/// The constants buffer. It holds equal blocks once.
class ConstantPool {
 public:
  /// Unless it `packs`, it only counts.
  ConstantPool(const Architecture& architecture, bool packs);

  /// The offset, in elements, of a block of `elements`. `make` is called only if the pool packs.
  int64_t add(int64_t elements, const std::function<ConstantBlock()>& make);

  const std::vector<std::byte>& bytes() const { return bytes_; }
  int64_t values() const { return values_; }
  int64_t value_bytes() const { return value_elements_ * element_bytes_; }

 private:
  int64_t columns_;
  int64_t element_bytes_;
  bool packs_;
  int64_t elements_ = 0;
  int64_t values_ = 0;
  int64_t value_elements_ = 0;
  std::vector<std::byte> bytes_;
  /// From the hash of a block to its offset in bytes.
  std::unordered_multimap<size_t, size_t> blocks_;
};

}  // namespace systile::kernels
