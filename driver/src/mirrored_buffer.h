#pragma once

#include <systile/isa/device.h>

#include <algorithm>

namespace systile::driver {

/// A buffer whose device copy is in this process too. That copy starts poisoned, so that a missing sync gives
/// wrong numbers here as it would on a board.
class MirroredBuffer : public Buffer {
 public:
  static constexpr std::byte kPoison{0xa5};

  explicit MirroredBuffer(int64_t bytes) {
    try {
      host_.resize(bytes);
      device_.resize(bytes, kPoison);
    } catch (const std::bad_alloc&) {
      fail("cannot allocate {} bytes on the device: the host is out of memory", bytes);
    }
  }

  std::span<std::byte> bytes() override { return host_; }
  void sync_to_device(Interval bytes) override { copy(host_, device_, bytes); }
  void sync_from_device(Interval bytes) override { copy(device_, host_, bytes); }
  uint64_t address() const override { return 0; }

  std::span<std::byte> device_bytes() { return device_; }

 private:
  static void copy(const std::vector<std::byte>& from, std::vector<std::byte>& to, Interval bytes) {
    if (bytes.empty()) return;
    ensure(bytes.begin >= 0 && bytes.end <= std::ssize(from), "a sync reaches outside its buffer");
    std::copy_n(from.begin() + bytes.begin, bytes.size(), to.begin() + bytes.begin);
  }

  std::vector<std::byte> host_;
  std::vector<std::byte> device_;
};

}  // namespace systile::driver
