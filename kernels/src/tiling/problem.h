#pragma once

// An operation without its values, in the simplest terms that give the same result. All tiling works on this.

#include <systile/kernels/tiling.h>

#include <optional>

namespace systile::kernels {

/// Part of some images. It may reach into the padding.
struct Box {
  Interval y;
  Interval x;
  Interval channels;
  Interval images{0, 1};

  static Box whole(const ImageView& view) {
    return {{0, view.height}, {0, view.width}, {0, view.channels}, {0, view.images}};
  }
  Box image(int64_t index) const { return {y, x, channels, {index, index + 1}}; }
  bool empty() const { return y.empty() || x.empty() || channels.empty(); }
  bool operator==(const Box&) const = default;
};

Box clipped(const Box& box, const ImageView& view);
ImageView slice(const ImageView& view, const Box& box);
/// The input pixels that the output pixels of `tile` read, before clipping.
Box reach_of(const Box& tile, const Geometry& geometry);

struct Problem {
  enum class Kind : uint8_t { Matrix, Vector, Floor, Transpose, Softmax, Normalization, Attention };

  /// What an AttentionOp has beside its queries.
  struct Head {
    int64_t keys = 0;
    /// Of the exponentials.
    int64_t planes = 1;
    std::optional<ImageView> mask{};
    bool stages_mask = false;
    /// The keys or the values.
    bool stages_weights = false;
  };

  Kind kind = Kind::Matrix;
  /// A grouped convolution runs as several dense ones, each of a few groups. The views are one part's.
  ImageView input{};
  ImageView output{};
  /// The residual or the second operand.
  std::optional<ImageView> side{};
  Geometry geometry{};
  /// Elements of the output for each sum: more than one if it is raw.
  int64_t output_width = 1;
  int64_t groups = 1;
  int64_t groups_per_part = 1;
  /// How often the array goes through the input.
  int64_t passes = 1;
  isa::TapMode taps = isa::TapMode::None;
  /// Whether its one weight is wider than an element, which keeps a window from sliding.
  bool has_wide_weight = false;
  int64_t table_entries = 0;
  /// Whether each operand is in DRAM, and so needs room in the scratch.
  bool stages_input = false;
  bool stages_output = false;
  bool stages_side = false;
  /// Whether a Normalization first finds the mean.
  bool centres = false;
  Head head{};

  /// Whether a tile must have all the channels.
  bool takes_whole_rows() const { return kind >= Kind::Softmax; }
  int64_t outputs() const { return output.channels / output_width; }
  int64_t image_pixels() const { return output.height * output.width; }
  int64_t pixels() const { return output.images * image_pixels(); }
  /// The products in each sum of a Matrix.
  int64_t depth() const { return geometry.taps() * input.channels; }
  int64_t parts() const { return ceil_div(groups, groups_per_part); }
  /// Only for the first part.
  Problem part(int64_t index) const;
};

/// For a valid operation. It gives the first part.
Problem problem_of(const Operation& operation, const Architecture& architecture,
                   std::span<const Placement> placements);

/// What the lanes spend on a tile of a vector operation, taking so many pixels as one.
int64_t lane_cycles(const Problem& problem, const Box& tile, int64_t packed_pixels,
                    const Architecture& architecture);

/// The same for the drain of each of a product's accumulator rows.
int64_t drain_steps(const Problem& problem);

/// Elements that add up to `value`: none for zero.
std::vector<int16_t> element_terms(int64_t value, const Architecture& architecture);
/// How many sets of weights within the element's range it takes to add up to these.
int64_t weight_planes(const ConstantWeights& weights, const Architecture& architecture);

}  // namespace systile::kernels
