#pragma once

// The Verilated RTL behind the reference memory, as a card.

#include <systile/driver/card.h>
#include <systile/driver/devices.h>

namespace systile::driver {

struct SourceFile {
  std::string name;
  std::string text;
};

/// The RTL in compilation order: the built-in copy, or the folder that SYSTILE_RTL_DIR names.
std::vector<SourceFile> rtl_sources();

/// The simulator's shared library: the one installed beside the program, the cached one, or one built now.
/// Threads and processes may call this at once.
std::filesystem::path find_simulator(const Architecture& architecture, bool waves, const Notice& notice);

/// Builds a simulator where a program in `folder`/../../bin will find it, and removes those of older sources.
std::filesystem::path install_simulator(const Architecture& architecture,
                                        const std::filesystem::path& folder);

/// The RTL broke a rule of AXI, reached outside its buffers, failed an assertion or did not answer.
class SimulationError : public Error {
 public:
  using Error::Error;
};

/// What goes wrong with one burst. A hang stops the whole memory, until `hang_cycles` pass or a reset.
struct MemoryFault {
  enum class Kind : uint8_t { SlaveError, DecodeError, Hang };

  Kind kind = Kind::SlaveError;
  bool on_write = false;
  /// Bursts of that direction that pass unharmed first.
  int64_t after_bursts = 0;
  int64_t hang_cycles = INT64_MAX;
};

/// Its clock runs only inside its calls. A SimulationError leaves it in need of a reset.
class SimulatedCard : public Card {
 public:
  virtual void inject(const MemoryFault& fault) = 0;
};

std::shared_ptr<SimulatedCard> open_simulator(const Architecture& architecture,
                                              const SimulationOptions& options = {},
                                              const Notice& notice = {});

}  // namespace systile::driver
