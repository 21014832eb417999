#include <systile/isa/arithmetic.h>
#include <systile/isa/integers.h>
#include <systile/isa/pace.h>
#include <systile/isa/versions.h>

#include <optional>

namespace systile::isa {
namespace {

constexpr int64_t kLeastSlidingColumns = 3;
constexpr int64_t kMostSlidingTapsY = 8;
/// After the weights for the next two positions have been written, and before they can be read.
constexpr int64_t kSlidingWeightsDelay = 2;
/// Until the last statistic has been kept, and until the lanes' own zeros have been used.
constexpr int64_t kReducingTail = 28;
constexpr int64_t kLaneZerosTail = 4;

/// Each read serves its own position and the next two in the row.
struct Slide {
  int64_t reads_for_each_position = 0;
  /// The positions before a row's first, which only read for those that follow.
  int64_t warm_ups = 0;
};

std::optional<Slide> slide_of(const Vector& vector, const Architecture& a) {
  const Window& w = vector.window;
  const int64_t weight = sign_extend(vector.weight, lane_format(a.format).weight_bits);
  const bool has_narrow_weights =
      vector.taps == TapMode::Depthwise || vector.taps == TapMode::Max ||
      (vector.taps == TapMode::Scalar && weight >= a.element_min() && weight <= a.element_max());
  if (a.vector_taps == 1 || !has_narrow_weights || vector.use_second || vector.use_accumulators ||
      vector.result == ResultMode::Transpose || w.columns < kLeastSlidingColumns ||
      w.taps_y > kMostSlidingTapsY || has_version_2_modes(vector)) {
    return std::nullopt;
  }
  if (w.column_step == w.tap_x_step) {
    if (w.taps_x < 2 || w.taps_x > 9) return std::nullopt;
    return Slide{ceil_div(w.taps_x, 3) * w.taps_y, w.taps_x > 2 ? 2 : 1};
  }
  if (w.column_step != 2 * w.tap_x_step || w.taps_x < 3 || w.taps_x > 6) return std::nullopt;
  return Slide{2 * w.taps_y, w.taps_x > 4 ? 2 : 1};
}

}  // namespace

GroupPace group_pace(const Vector& vector, const Architecture& architecture) {
  const Window& window = vector.window;
  const int64_t setup = 1 + setup_rows(architecture.format, vector.taps);
  if (const std::optional<Slide> slide = slide_of(vector, architecture)) {
    const int64_t reads = window.rows * (window.columns + slide->warm_ups) * slide->reads_for_each_position;
    const int64_t weights =
        vector.taps == TapMode::Max ? 0 : 2 * slide->reads_for_each_position + kSlidingWeightsDelay;
    return {setup + weights + reads, reads};
  }
  const bool holds_second =
      vector.taps == TapMode::Product && vector.second.column_step == 0 && vector.second.row_step == 0;
  const int64_t second_reads = !vector.use_second ? 0 : vector.wide_second ? 2 : 1;
  const int64_t held_reads = holds_second ? second_reads : 0;
  const int64_t tap_reads = vector.taps == TapMode::None ? 0 : window.taps() * (vector.wide_input ? 2 : 1);
  const int64_t reads = tap_reads + second_reads - held_reads;
  int64_t steps = std::max<int64_t>(reads, 1);
  if (vector.wide_output && (vector.result == ResultMode::Table || steps == 1)) ++steps;
  // A transposed block leaves a column at a time.
  if (vector.result == ResultMode::Transpose) steps += window.channels;
  return {setup + held_reads + window.positions() * steps, held_reads + window.positions() * reads};
}

int64_t tail_cycles(const Vector& vector) {
  if (vector.reduces != Reduction::None) return kReducingTail;
  return vector.uses_scale && vector.taps == TapMode::Lane ? kLaneZerosTail : 0;
}

int64_t table_cycles(const Table& table, NumberFormat format) {
  const bool is_wide = format == NumberFormat::Int8 && table.first_entry % kTableEntriesAtOnce == 0 &&
                       table.entries % kTableEntriesAtOnce == 0;
  return 1 + table.entries / (is_wide ? kTableEntriesAtOnce : 1);
}

}  // namespace systile::isa
