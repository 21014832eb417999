#pragma once

// Opens the devices; docs/devices.md is their manual.

#include <systile/isa/device.h>

#include <filesystem>
#include <functional>

namespace systile {

/// Which versions of its hot loops `ref` runs. All give the same bytes.
enum class RefLoops : uint8_t { Plain, Portable, Avx2, Avx512 };

/// The fastest that this processor has. It has all the earlier ones too.
RefLoops fastest_ref_loops();

struct RefOptions {
  /// Throw RaceError for a race between instructions, or a read of on-chip memory that nothing has written.
  bool check_races = true;
  RefLoops loops = fastest_ref_loops();
};

struct SimulationOptions {
  uint64_t seed = 1;
  /// Random latency and back-pressure on every channel, in place of the reference memory's timing.
  bool random_stalls = false;
  /// Registers and RAMs start with random contents instead of zeros.
  bool random_state = false;
  /// If not empty, an FST file to write for `wave_cycles`, which count from the first run's start.
  std::filesystem::path waves{};
  Interval wave_cycles{0, 1'000'000};
};

/// Told, in one line, of anything that will take more than a moment, such as building a simulator.
using Notice = std::function<void(const std::string&)>;

struct DeviceOptions {
  RefOptions ref{};
  SimulationOptions rtl{};
  Notice notice{};
};

/// `name` is "rtl", "ref", "xrt" or "xrt:N". The first two model `architecture`. Any thread may call this.
std::unique_ptr<Device> open_device(const std::string& name, const Architecture& architecture,
                                    const DeviceOptions& options = {});

}  // namespace systile
