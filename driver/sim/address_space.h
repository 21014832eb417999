#pragma once

#include <cstdint>
#include <map>

namespace systile::sim {

/// The buffers that the core may reach. They lie far apart, and each straddles a multiple of 4 GiB after its
/// first page, so that a lost carry or a stray burst hits nothing.
class AddressSpace {
 public:
  uint64_t map(void* bytes, int64_t size) {
    const uint64_t address = (++mapped_ << 33) - 4096;
    regions_[address] = {static_cast<uint8_t*>(bytes), static_cast<uint64_t>(size)};
    return address;
  }

  void unmap(uint64_t address) { regions_.erase(address); }

  /// Null unless one buffer holds all of it.
  uint8_t* find(uint64_t address, uint64_t size) const {
    auto region = regions_.upper_bound(address);
    if (region == regions_.begin()) return nullptr;
    --region;
    const uint64_t offset = address - region->first;
    const bool inside = offset <= region->second.size && size <= region->second.size - offset;
    return inside ? region->second.bytes + offset : nullptr;
  }

 private:
  struct Region {
    uint8_t* bytes;
    uint64_t size;
  };

  std::map<uint64_t, Region> regions_;
  uint64_t mapped_ = 0;
};

}  // namespace systile::sim
