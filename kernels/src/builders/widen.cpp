#include <systile/isa/integers.h>
#include <systile/kernels/widen.h>

namespace systile::kernels {
namespace {

constexpr int64_t kMostPixels = 8;
/// The wider kernel has more weights to load, so it must save this share of the array's cycles.
constexpr double kLeastGain = 0.15;
constexpr double kNegligible = 0.03;

int64_t kernel_width(const MatrixOp& op, int64_t pixels) {
  return op.geometry.kernel_width + (pixels - 1) * op.geometry.stride_x;
}

double array_cycles(const MatrixOp& op, int64_t pixels, const Architecture& architecture) {
  const int64_t width = kernel_width(op, pixels);
  const int64_t depth = op.input.pixel_pitch == op.input.channels
                            ? ceil_div(width * op.input.channels, architecture.rows)
                            : width * ceil_div(op.input.channels, architecture.rows);
  const int64_t load = ceil_div(architecture.rows * architecture.columns * architecture.element_bytes(),
                                architecture.dram_bytes_per_cycle);
  const int64_t positions =
      std::max({op.output.size() / op.output.channels / pixels, architecture.rows, load});
  return static_cast<double>(depth * ceil_div(pixels * op.output.channels, architecture.columns)) *
         static_cast<double>(positions + load);
}

int64_t best_pixels(const MatrixOp& op, const Architecture& architecture) {
  const auto is_dense = [](const ImageView& view) { return view.pixel_pitch == view.channels; };
  if (!std::holds_alternative<ConstantWeights>(op.weights) || op.groups != 1 || op.epilogue.raw ||
      op.input.plane != 0 || op.geometry.dilation_x != 1 || op.geometry.stride_x > kMostPixels ||
      op.input.pixel_pitch < op.input.channels || !is_dense(op.output) ||
      (op.residual && !is_dense(op.residual->view))) {
    return 1;
  }
  int64_t best = 1;
  for (int64_t pixels = 2; pixels <= kMostPixels; ++pixels) {
    if (op.output.width % pixels == 0 &&
        array_cycles(op, pixels, architecture) < (1 - kLeastGain) * array_cycles(op, best, architecture)) {
      best = pixels;
    }
  }
  // Draining fewer, fuller rows of accumulators leaves the lanes free for other layers.
  const double affordable = (1 + kNegligible) * array_cycles(op, best, architecture);
  const auto drains = [&](int64_t pixels) {
    return static_cast<double>(ceil_div(pixels * op.output.channels, architecture.columns)) /
           static_cast<double>(pixels);
  };
  for (int64_t pixels = best + 1; pixels <= kMostPixels; ++pixels) {
    if (op.output.width % pixels == 0 && array_cycles(op, pixels, architecture) <= affordable &&
        drains(pixels) < (1 - kLeastGain) * drains(best)) {
      best = pixels;
    }
  }
  return best;
}

/// Each pixel's kernel rows lie one stride further along a row of zeros.
ConstantWeights shifted_weights(const MatrixOp& op, int64_t pixels) {
  const std::vector<int16_t>& weights = std::get<ConstantWeights>(op.weights).values();
  const int64_t narrow = op.geometry.kernel_width * op.input.channels;
  const int64_t wide = kernel_width(op, pixels) * op.input.channels;
  const int64_t rows = op.output.channels * op.geometry.kernel_height;
  std::vector<int16_t> shifted(pixels * rows * wide);
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    const int64_t shift = pixel * op.geometry.stride_x * op.input.channels;
    for (int64_t row = 0; row < rows; ++row)
      std::copy_n(weights.begin() + row * narrow, narrow,
                  shifted.begin() + (pixel * rows + row) * wide + shift);
  }
  return ConstantWeights(std::move(shifted));
}

template <typename T>
void repeat(PerChannel<T>& values, int64_t times) {
  if (values.size() == 1) return;
  const PerChannel<T> once = values;
  while (--times > 0) values.insert(values.end(), once.begin(), once.end());
}

void merge_pixels(ImageView& view, int64_t pixels) {
  view.width /= pixels;
  view.channels *= pixels;
  view.pixel_pitch *= pixels;
}

}  // namespace

void widen_outputs(MatrixOp& op, const Architecture& architecture) {
  const int64_t pixels = best_pixels(op, architecture);
  if (pixels == 1) return;
  op.weights = shifted_weights(op, pixels);
  op.geometry.kernel_width = kernel_width(op, pixels);
  op.geometry.stride_x *= pixels;
  merge_pixels(op.output, pixels);
  repeat(op.epilogue.bias, pixels);
  repeat(op.epilogue.scale, pixels);
  if (!op.residual) return;
  merge_pixels(op.residual->view, pixels);
  repeat(op.residual->weight, pixels);
}

}  // namespace systile::kernels
