#include <systile/isa/error.h>
#include <systile/kernels/builders.h>

#include <algorithm>
#include <cmath>

namespace systile::kernels {
namespace {

constexpr int kMantissaBits = 24;
/// A level less its zero, times a mantissa, is below 2^40, so a longer shift only ever gives 0 or -1 too.
constexpr int kLongestShift = 41;
/// Any level but zero saturates when multiplied by this.
constexpr double kLargestFactor = 1 << 17;

/// factor = mantissa / 2^shift
struct Binary {
  int32_t mantissa;
  int shift;
};

Binary to_binary(float factor) {
  int exponent = 0;
  const float fraction = std::frexp(factor, &exponent);
  return {static_cast<int32_t>(std::ldexp(fraction, kMantissaBits)), kMantissaBits - exponent};
}

double floored(const LevelGrid& grid, int32_t level) {
  return std::floor(grid.scale * static_cast<float>(level - grid.zero));
}

double reach(const LevelGrid& grid) {
  return std::max(std::abs(floored(grid, grid.low)), std::abs(floored(grid, grid.high)));
}

void append_over(const Builder& builder, VectorOp op, const std::vector<ViewPair>& pairs) {
  for (const ViewPair& pair : pairs) {
    op.input = pair.input;
    op.output = pair.output;
    builder.operations.emplace_back(op);
  }
}

/// Multiplies level - from.zero by a factor of 24 bits, onto the grid `to`.
VectorOp multiplication(const LevelGrid& from, Binary factor, const LevelGrid& to) {
  VectorOp op;
  op.input_zero = from.zero;
  op.weights = {factor.mantissa};
  op.epilogue.scale = {std::ldexp(1.0, -factor.shift)};
  op.epilogue.zero = to.zero;
  op.epilogue.low = to.low;
  op.epilogue.high = to.high;
  op.epilogue.count_low = true;
  op.epilogue.count_high = true;
  return op;
}

/// Moves values from one grid to another, and adds `steps` of the first.
VectorOp regrid(const LevelGrid& from, const LevelGrid& to, double steps = 0) {
  const double ratio = std::clamp(double{from.scale} / to.scale, 1 / kLargestFactor / 2, kLargestFactor);
  const Binary factor = to_binary(static_cast<float>(ratio));
  VectorOp op = multiplication(from, factor, to);
  op.epilogue.bias = {std::llround(steps * factor.mantissa)};
  return op;
}

/// Dequantising rounds to float32, which lifts a product that is just under an integer onto it. This is what
/// to add to the exact products to lift the same ones, or 0 if no one number does.
int64_t float_rounding_allowance(const LevelGrid& grid, Binary scale) {
  const int64_t one = int64_t{1} << scale.shift;
  int64_t least = 0;
  int64_t most = one - 1;
  for (int32_t level = grid.low; level <= grid.high; ++level) {
    const int64_t lift =
        static_cast<int64_t>(floored(grid, level)) * one - int64_t{level - grid.zero} * scale.mantissa;
    least = std::max(least, lift);
    most = std::min(most, lift + one - 1);
  }
  return least <= most ? least : 0;
}

/// `integers` has a scale of 1. Rounding with ties upwards, after half a step is taken off, is flooring.
VectorOp floor_to_integers(const LevelGrid& from, const LevelGrid& integers) {
  Binary scale = to_binary(from.scale);
  scale.shift = std::min(scale.shift, kLongestShift);
  VectorOp op = multiplication(from, scale, integers);
  op.epilogue.bias = {float_rounding_allowance(from, scale) - (int64_t{1} << (scale.shift - 1))};
  return op;
}

VectorOp floor_by_table(const LevelGrid& from, const LevelGrid& to) {
  VectorOp op;
  op.epilogue.low = from.low;
  op.epilogue.high = from.high;
  for (int32_t level = from.low; level <= from.high; ++level) {
    const double rounded =
        std::nearbyint(static_cast<float>(floored(from, level)) / to.scale) + double(to.zero);
    op.epilogue.table.push_back(static_cast<int16_t>(std::clamp<double>(rounded, to.low, to.high)));
  }
  return op;
}

}  // namespace

void append_float_floor(const Builder& builder, const Shape& extents, const Layout& source,
                        const Layout& destination, FloatFloor type) {
  ensure(type != FloatFloor::None, "a float floor needs a type");
  const Architecture& architecture = builder.architecture;
  const int64_t width = (type == FloatFloor::Float32 ? 4 : 2) / architecture.element_bytes();
  VectorOp op;
  op.floor = type;
  append_over(builder, op,
              elementwise_views(extents, source, destination, architecture.floor_lanes(), width));
}

void append_quantized_floor(const Builder& builder, const Shape& extents, const Layout& source,
                            const LevelGrid& source_grid, const Layout& destination,
                            const LevelGrid& destination_grid) {
  for (const float scale : {source_grid.scale, destination_grid.scale}) {
    require(std::isfinite(scale) && scale > 0, "a floor's scales must be positive and finite, and one is {}",
            scale);
  }
  const Architecture& architecture = builder.architecture;
  const auto append = [&](const VectorOp& op, const Layout& from, const Layout& to) {
    append_over(builder, op, elementwise_views(extents, from, to, architecture.columns));
  };
  if (architecture.format == NumberFormat::Int8) {
    return append(floor_by_table(source_grid, destination_grid), source, destination);
  }
  if (std::floor(source_grid.scale) == source_grid.scale) {
    return append(regrid(source_grid, destination_grid), source, destination);
  }
  if (destination_grid.scale == 1) {
    return append(floor_to_integers(source_grid, destination_grid), source, destination);
  }
  const LevelGrid integers{1, 0, INT16_MIN, INT16_MAX};
  if (std::min(reach(source_grid), reach(destination_grid)) > integers.high) {
    return append(regrid(source_grid, destination_grid, -0.5 / source_grid.scale), source, destination);
  }
  const Layout between = Layout::dense(builder.allocator.temporary(element_count(extents)), extents);
  append(floor_to_integers(source_grid, integers), source, between);
  append(regrid(integers, destination_grid), between, destination);
}

}  // namespace systile::kernels
