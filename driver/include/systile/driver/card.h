#pragma once

// The seam between the register-level driver and whatever holds the core: a simulator or a board.

#include <systile/isa/device.h>

namespace systile::driver {

/// Only the card's owner can reset it. The message says how.
class CannotReset : public Error {
 public:
  using Error::Error;
};

class Card {
 public:
  virtual ~Card() = default;

  virtual uint32_t read(uint32_t offset) = 0;
  virtual void write(uint32_t offset, uint32_t value) = 0;
  /// `bytes` is a multiple of isa::kSizeAlignment. Throws Error, saying how many bytes were needed.
  virtual std::unique_ptr<Buffer> allocate(int64_t bytes) = 0;
  /// Lets the core work between two polls, for at most about `cycles`, and says how many have passed since
  /// the last call or register write.
  virtual int64_t pause(int64_t cycles) = 0;
  /// Resets a core that does not answer an abort, keeping the buffers. May throw CannotReset.
  virtual void reset() = 0;
};

/// The driver for a card. Throws Error unless the card holds a Systile core.
std::unique_ptr<Device> drive(std::shared_ptr<Card> card, std::string name);

}  // namespace systile::driver
