#include <systile/kernels/operations.h>

#include <algorithm>

namespace systile::kernels {

ConstantWeights::ConstantWeights(std::vector<int16_t> values)
    : values_(std::make_shared<const std::vector<int16_t>>(std::move(values))) {
  for (const int16_t value : *values_) {
    least_ = std::min(least_, value);
    greatest_ = std::max(greatest_, value);
  }
}

const ImageView& output_of(const Operation& operation) {
  return std::visit([](const auto& op) -> const ImageView& { return op.output; }, operation);
}

std::vector<ImageView> inputs_of(const Operation& operation) {
  std::vector<ImageView> views;
  for_each_view(operation, [&](const ImageView& view) { views.push_back(view); });
  views.pop_back();
  return views;
}

// A row of scores fills a bank at most. Past 2^13, even wide weights would have under 12 bits.
int64_t most_keys(int64_t accumulator_rows, int64_t columns) {
  return std::min<int64_t>(accumulator_rows * columns, 1 << 13);
}

// Half a square takes all of a total but what the mean's own share of the largest element leaves.
double largest_epsilon(int64_t channels) {
  return 65536.0 / static_cast<double>(std::max<int64_t>(channels, 4));
}

}  // namespace systile::kernels
