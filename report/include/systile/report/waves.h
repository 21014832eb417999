#pragma once

// Records the RTL's signals for part of one inference.

#include <systile/driver/devices.h>
#include <systile/isa/program.h>

namespace systile {

/// Cycles of one accelerator segment, counted from its start.
struct WaveWindow {
  /// Among the accelerator's segments, from 0.
  int64_t segment = 0;
  Interval cycles;
};

/// The layer's estimated cycles, with a margin for the estimate's error. `layer` is its name or, failing
/// that, its number from 1. Throws Error if it is neither.
WaveWindow window_of_layer(const Program& program, const std::string& layer);
/// `cycles` count as the report's timeline does. The window lies in the segment in which they begin.
WaveWindow window_of_cycles(const Program& program, Interval cycles);

/// Writes an FST file, in which a cycle takes two units of time, and returns the cycles that it holds: fewer
/// than the window's if the segment ends first. Earlier segments run on `ref`, and later ones not at all.
Interval write_waves(const Program& program, std::span<const Tensor> inputs, const WaveWindow& window,
                     const std::filesystem::path& file, const Notice& notice = {});

}  // namespace systile
