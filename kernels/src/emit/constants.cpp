#include "emit/constants.h"

#include <systile/isa/device.h>

#include <bit>
#include <cstring>

namespace systile::kernels {

static_assert(std::endian::native == std::endian::little, "elements are copied as they lie in memory");

ConstantPool::ConstantPool(const Architecture& architecture, bool packs)
    : columns_(architecture.columns), element_bytes_(architecture.element_bytes()), packs_(packs) {}

int64_t ConstantPool::add(int64_t elements, const std::function<ConstantBlock()>& make) {
  const int64_t offset = elements_;
  const int64_t end = offset + round_up(elements, columns_);
  require(end * element_bytes_ <= kMaxBufferBytes,
          "the constants need more than {} bytes, which is the limit", kMaxBufferBytes);
  if (packs_) {
    const ConstantBlock block = make();
    ensure(std::ssize(block.elements) == elements, "a block of constants is not the size that was promised");
    const size_t start = bytes_.size();
    const size_t size = elements * element_bytes_;
    bytes_.resize(end * element_bytes_);
    std::byte* const added = bytes_.data() + start;
    if (element_bytes_ == 1) {
      std::transform(block.elements.begin(), block.elements.end(), added,
                     [](int16_t element) { return static_cast<std::byte>(element); });
    } else if (size > 0) {
      std::memcpy(added, block.elements.data(), size);
    }

    const size_t hash = std::hash<std::string_view>()({reinterpret_cast<const char*>(added), size});
    for (auto [known, last] = blocks_.equal_range(hash); known != last; ++known) {
      if (known->second + size > start || std::memcmp(bytes_.data() + known->second, added, size) != 0)
        continue;
      bytes_.resize(start);
      return static_cast<int64_t>(known->second) / element_bytes_;
    }
    blocks_.emplace(hash, start);
    values_ += block.values;
    value_elements_ += block.value_elements;
  }
  elements_ = end;
  return offset;
}

}  // namespace systile::kernels
