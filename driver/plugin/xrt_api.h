#pragma once

// What the driver asks of XRT. It is implemented in a library of its own, so that Systile starts without XRT
// and does not pay for loading it. Failures are XRT's own exceptions.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace systile::xrt_api {

class Memory {
 public:
  virtual ~Memory() = default;

  virtual std::byte* host_copy() = 0;
  virtual uint64_t address() const = 0;
  virtual void sync(bool to_device, size_t offset, size_t size) = 0;
};

class Board {
 public:
  virtual ~Board() = default;

  /// Empty if XRT does not say.
  virtual std::string name() const = 0;
  /// The 16 bytes that name the xclbin that the board holds; zeros if it holds none.
  virtual std::string loaded_uuid() const = 0;
  /// The bytes must have been checked. Loading what the board already holds leaves it as it is.
  virtual void load(const std::string& xclbin) = 0;
  /// Takes a core of the loaded xclbin, for this process alone.
  virtual void open_core(const std::string& name) = 0;
  virtual uint32_t read(uint32_t offset) = 0;
  virtual void write(uint32_t offset, uint32_t value) = 0;
  virtual std::unique_ptr<Memory> allocate(size_t bytes, int32_t bank, bool cacheable) = 0;
};

}  // namespace systile::xrt_api

/// The library's only symbol. Its number changes with the classes above. The caller owns the board.
extern "C" __attribute__((visibility("default"))) systile::xrt_api::Board* systile_xrt_open_1(unsigned index);
