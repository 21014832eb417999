#pragma once

// The lanes' parameters and tables: from an epilogue to rows of constants, and from there onto the chip.

#include <systile/kernels/operations.h>

#include "emit/machine.h"

namespace systile::kernels {

/// What each lane of an operation needs. Lane i takes the values of channel first_channel + i % channels.
struct LaneValues {
  const Epilogue& epilogue;
  isa::TapMode mode = isa::TapMode::None;
  /// For TapMode::Lane and TapMode::Depthwise.
  std::span<const int32_t> weights{};
  int64_t taps = 1;
  int64_t first_channel = 0;
  int64_t channels = 1;
  int64_t lanes = 1;
  /// If set, it gives what to add to a channel's bias.
  std::function<int64_t(int64_t channel)> extra_bias{};
  /// If set, it gives each channel's output zero, which takes the place of its scale.
  std::function<int64_t(int64_t channel)> own_zero{};
};

/// Loads the parameters of an operation's groups of lanes as they are needed.
class ParameterFeed {
 public:
  /// If it `keeps` them, they stay on chip from one tile to the next.
  ParameterFeed(Machine& machine, const LaneValues& values, bool keeps);

  /// The first group's row.
  int64_t load(Interval groups);
  int64_t rows_per_group() const { return rows_per_group_; }

 private:
  Machine& machine_;
  int64_t rows_per_group_;
  int64_t offset_;
  std::optional<ResidentBlock> kept_;
};

/// Keeps an epilogue's table in the lanes, if it has one.
class TableFeed {
 public:
  TableFeed(Machine& machine, const Epilogue& epilogue);

  /// Before each tile, since another operation's table may have replaced it.
  void load();

 private:
  bool is_held() const;

  Machine& machine_;
  std::vector<int16_t> table_;
  int64_t first_entry_ = 0;
  std::optional<int64_t> offset_;
  /// ChipState::tables_loaded when it was last known to be there.
  int64_t seen_ = -1;
};

/// The epilogue in the hardware's own levels for that output. `wide` is then set only if those are wide.
Epilogue in_levels(Epilogue epilogue, const ImageView& output);
/// The zero point as the hardware takes it.
int64_t zero_level(int64_t zero, const ImageView& view);

/// An instruction with the levels of an epilogue from in_levels.
isa::Vector instruction_for(const Epilogue& epilogue);
/// These give an instruction its operands, which are on chip.
void read_pixels(isa::Vector& vector, const ImageView& input, int64_t zero);
void write_pixels(isa::Vector& vector, const ImageView& output);
/// After an instruction that wrote only the first plane of a wide output, this writes zeros to the second.
void clear_second_plane(Machine& machine, const isa::Vector& written, const ImageView& output);

}  // namespace systile::kernels
