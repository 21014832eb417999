#pragma once

// What a descriptor comes to for one problem at one context: the tiles' real sizes, and where they are
// staged.

#include "tiling/problem.h"

namespace systile::kernels {

/// How much of an input in DRAM is on chip at once.
enum class Staging : uint8_t {
  None,   ///< It lives on chip.
  Whole,  ///< All of it, loaded as the tiles advance.
  Tile,   ///< All that a tile of output pixels reads.
  Piece,  ///< Only the taps and channels that one Matrix instruction reads.
};

/// Taps and channels of a sum. Its products are consecutive in the order (ty, tx, channel).
struct Piece {
  Interval taps_y;
  Interval taps_x;
  Interval channels;

  int64_t size() const { return taps_y.size() * taps_x.size() * channels.size(); }
};

struct Plan {
  /// A tile of the output: pixels, and groups of lanes. Whole images share each piece of weights.
  int64_t images = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t groups = 1;
  /// This many neighbouring pixels go through the vector engine as one, to fill its lanes.
  int64_t packed_pixels = 1;

  /// Whether a row of the kernel is read as one run of channels.
  bool folds = false;
  /// The first piece of each sum, which is the largest.
  Piece piece{};
  bool keeps_weights = false;
  bool keeps_parameters = false;
  bool keeps_output = false;

  Staging staging = Staging::None;
  /// Whether an input that is a slice of channels is loaded in whole rows, with the other channels between
  /// its pixels.
  bool loads_gaps = false;
  /// Elements of scratch for one tile's input, and for the side operand and output of one of its images.
  int64_t input_elements = 0;
  int64_t side_elements = 0;
  /// For an output that is kept; or in attention, for the exponentials, the mask and the staged weights.
  int64_t kept_elements = 0;
  /// The parts of the scratch that each cycles through.
  Interval input_region{};
  Interval side_region{};
  Interval kept_region{};

  int64_t pixels() const { return images * rows * columns; }
  int64_t least_scratch() const { return input_elements + side_elements + kept_elements; }
};

/// Fills in `plan` as far as it can, and says why if the tiles do not fit.
Status make_plan(const Problem& problem, const Tiling& tiling, const TilingContext& context, Plan& plan);

/// The tiles of one part, in the order in which they run: groups of lanes within pixels, so that the next
/// layer can start on the first rows while the last are computed.
class TileOrder {
 public:
  TileOrder(const Problem& problem, const Plan& plan, const Architecture& architecture);

  int64_t size() const { return counts_[0] * counts_[1] * counts_[2] * counts_[3]; }
  int64_t channel_tiles() const { return counts_[3]; }
  /// Its channels count sums.
  Box operator[](int64_t index) const;

 private:
  /// Images, rows, columns and channels.
  std::array<int64_t, 4> extents_;
  std::array<int64_t, 4> steps_;
  std::array<int64_t, 4> counts_{};
};

/// A whole sum, as the plan's instructions see it.
Piece whole_sum(const Problem& problem, bool folds);
/// Whether the kernel's rows can fold when the input is read a whole tile at a time.
bool can_fold(const Problem& problem);
/// A tile of attention runs as two halves, one in each bank of accumulators. Each has at most this many
/// queries.
int64_t most_queries(const Problem& problem, const Architecture& architecture);
/// Keys and values enter the weight memory in pieces of at most this many rows.
int64_t head_piece_rows(const Architecture& architecture);
/// The elements that one image takes when it is staged, in all its planes. An axis that repeats is staged
/// once.
int64_t staged_elements(const ImageView& view);
/// Of the parameter memory.
int64_t rows_per_group(const Problem& problem, const Architecture& architecture);
/// Where a view of a buffer on chip lies.
Interval chip_interval(const ImageView& view, const TilingContext& context);

}  // namespace systile::kernels
