// A worked program for each mode of version 2, against plain integers or float64, on `ref` and `rtl`.

#include <cmath>

#include "by_hand.h"

namespace systile::test {
namespace {

using isa::OffsetUse;
using isa::Reduction;
using isa::Statistic;

constexpr int64_t kPlane = 500;

int64_t floored(double value) { return static_cast<int64_t>(std::floor(value)); }

class WideByHand : public ByHand {
 protected:
  void wide_activations(int64_t address, const Ints& values) {
    Ints high;
    Ints low;
    for (const int64_t value : values) {
      high.push_back(floored(static_cast<double>(value) / 256));
      low.push_back(value - 256 * high.back() - 128);
    }
    activations(address, high);
    activations(address + kPlane, low);
  }

  /// With a wide output, and a wide input if it has taps.
  isa::Vector wide_over(const isa::Window& window, TapMode taps = TapMode::Scalar) const {
    isa::Vector v = vector_over(window, taps);
    v.low = INT16_MIN;
    v.high = INT16_MAX;
    v.weight = 256;
    v.wide_input = taps != TapMode::None;
    v.wide_output = true;
    v.input_plane_step = v.second_plane_step = v.output_plane_step = kPlane;
    return v;
  }

  static isa::Vector only_keeping(isa::Vector v, Reduction reduction, Statistic statistic) {
    v.result = ResultMode::None;
    v.wide_output = false;
    v.reduces = reduction;
    v.keeps = statistic;
    return v;
  }

  Ints run_wide(int64_t count) {
    activations(kOutput + count, Ints(kPlane - count));
    const Ints bytes = elements_of(result(kPlane + count));
    Ints values(count);
    for (int64_t i = 0; i < count; ++i) values[i] = 256 * bytes[i] + bytes[kPlane + i] + 128;
    return values;
  }

  void wide_table(const std::function<int64_t(int64_t)>& entry) {
    Ints bytes;
    for (int64_t i = 0; i < 512; ++i) {
      const int64_t value = entry(i < 256 ? i : i - 512);
      bytes.insert(bytes.end(), {static_cast<int8_t>(value), value >> 8});
    }
    rows(ChipMemory::Parameters, 100, {bytes});
    queue_.push(isa::Table{100, 0, 1024});
  }

  /// Over the whole range of a wide element, in no order.
  static Ints noise(int64_t count) {
    Ints values;
    for (int64_t i = 1; i <= count; ++i) values.push_back(i * i * 7919 % 65536 - 32768);
    return values;
  }
};

TEST_P(WideByHand, AWideProductRoundsItsLowBytesOnceForEachTile) {
  const int64_t channels = architecture_.rows + 1;
  // The two tiles' low bytes times the weights are 128 each, and -128 and -129: each tie goes upwards.
  Ints input(2 * channels, 256 * 3 + 128);
  input[0] += 64;
  input[channels - 1] += 64;
  input[channels] -= 64;
  input[2 * channels - 1] -= 65;
  wide_activations(0, input);
  rows(ChipMemory::Weights, 0, std::vector<Ints>(channels, {2}));
  bias_and_scale();
  // The third position is padding.
  queue_.push(isa::Matrix{.pad_value = -5,
                          .window = {.channels = channels,
                                     .columns = 3,
                                     .column_step = channels,
                                     .padded = true,
                                     .width = 2 * channels,
                                     .height = 1},
                          .wide = true,
                          .plane_step = kPlane});
  queue_.push(wide_over({.columns = 3}, TapMode::None));
  EXPECT_EQ(run_wide(3), (Ints{6 * channels + 2, 6 * channels - 1, -10 * channels}));
}

TEST_P(WideByHand, PackedWeightsAreNibblesTimesTheirBlocksScale) {
  const int64_t block = std::min<int64_t>(architecture_.rows, 32);
  const Ints scales{127, -20};
  Ints expected;
  std::vector<Ints> stored;
  for (const int64_t scale : scales) {
    stored.push_back({scale});
    for (int64_t row = 0; row < block; row += 2) {
      const int64_t earlier = (row * 5) % 16 - 8;
      const int64_t later = 7 - (row * 3) % 16;
      stored.push_back({16 * later + (earlier + 16) % 16});
      for (const int64_t nibble : {earlier, later})
        expected.push_back(floored(static_cast<double>(nibble * scale) / 8 + 0.5));
    }
  }
  rows(ChipMemory::Weights, 3, stored);
  // A window that slides backwards over a single 1 picks out each weight in turn.
  Ints impulse(4 * block);
  impulse[2 * block] = 1;
  activations(0, impulse);
  bias_and_scale();
  queue_.push(isa::Matrix{
      .weight_row = 3,
      .window = {.channels = 2 * block, .columns = 2 * block, .address = 2 * block, .column_step = -1},
      .packed = true});
  queue_.push(vector_over({.columns = 2 * block}, TapMode::None));
  EXPECT_EQ(elements_of(result(2 * block)), expected);
}

TEST_P(WideByHand, EachTermIsFlooredOnItsOwn) {
  wide_activations(0, {1000, -1000, 301, -32768});
  activations(10, {-7, 9});
  bias_and_scale();
  isa::Vector sum = wide_over({.channels = 2, .taps_x = 2, .tap_x_step = 2});
  sum.input_zero = 300;
  sum.weight = 100;
  sum.use_second = true;
  sum.second = {10};
  sum.second_zero = 2;
  sum.second_weight = 3;
  queue_.push(sum);
  sum.output.address += 2;
  sum.wide_second = true;
  sum.second = {0};
  sum.second_zero = -1001;
  queue_.push(sum);
  const int64_t first = floored(700 * 100 / 256.0) + floored(1 * 100 / 256.0);
  const int64_t second = floored(-1300 * 100 / 256.0) + floored(-33068 * 100 / 256.0);
  EXPECT_EQ(run_wide(4), (Ints{first - 27, second + 21, first + floored(2001 * 3 / 256.0), second}));
}

TEST_P(WideByHand, WideProductsAndSquaresAreHalved) {
  wide_activations(0, {201, -101, 3, 55});
  activations(10, {100, -3});
  bias_and_scale();
  isa::Vector product = wide_over({.channels = 2}, TapMode::Product);
  product.use_second = true;
  product.second = {10};
  queue_.push(product);
  product.output.address += 2;
  product.wide_second = true;
  product.second = {2};
  queue_.push(product);
  isa::Vector square = wide_over({.channels = 2}, TapMode::Square);
  square.output.address += 4;
  queue_.push(square);
  // 201 * 100 / 256 is 78.5, and -101 * -3 / 256 is 1.2.
  EXPECT_EQ(run_wide(6), (Ints{78, 1, 201 * 3 / 2, -(101 * 55 + 1) / 2, 201 * 201 / 2, 101 * 101 / 2}));
}

TEST_P(WideByHand, MaxPoolingSeesLowBytesAndPadsBelowEveryValue) {
  wide_activations(0, {-32768, -32767, -32700});
  bias_and_scale({0}, {.shift = 1});
  isa::Vector pool = wide_over({1, 3, 1, 0, 2, 0, 2, 1, 1, 0, true, 0, 0, 3, 1}, TapMode::Max);
  pool.input_zero = 32767;
  queue_.push(pool);
  // Halves of -65534, of -65467 and of the padding.
  EXPECT_EQ(run_wide(3), (Ints{-32767, -32733, -32768}));
}

TEST_P(WideByHand, AWideTableAddsToTheLevelAndCountsOnlyTheLevel) {
  wide_activations(0, {-9000, -24, 23, 24, 4088, 20000});
  bias_and_scale();
  wide_table([](int64_t index) { return 100 * index + 7; });
  isa::Vector look_up = wide_over({.columns = 6, .column_step = 1});
  look_up.result = ResultMode::Table;
  look_up.table_shift = 4;
  look_up.output_zero = 5;
  look_up.low = 0;
  look_up.count_low = look_up.count_high = true;
  queue_.push(look_up);
  EXPECT_EQ(run_wide(6), (Ints{-25593, -93, 28 + 107, 29 + 207, 4093 + 25507, 20005 + 25507 - 65536}));
  EXPECT_EQ(report_.saturated, 2);
}

TEST_P(WideByHand, OnlyFarLevelsCountIfThatIsAsked) {
  bias_and_scale({65535, 65536, -65536, -65537, 200});
  isa::Vector copy = vector_over({.channels = 5}, TapMode::None);
  copy.use_accumulators = false;
  copy.count_low = copy.count_high = copy.counts_far = true;
  queue_.push(copy);
  EXPECT_EQ(run(5), (Numbers{127, 127, -128, -128, 127}));
  EXPECT_EQ(report_.saturated, 2);
}

TEST_P(WideByHand, GroupsShareTheFirstGroupsParameters) {
  const int64_t channels = architecture_.columns + 2;
  activations(0, Ints(channels, 1));
  bias_and_scale({10, 20});
  isa::Vector add = vector_over({.channels = channels});
  add.shares_parameters = true;
  queue_.push(add);
  Numbers expected(channels, 1);
  expected[0] = expected[channels - 2] = 11;
  expected[1] = expected[channels - 1] = 21;
  EXPECT_EQ(run(channels), expected);
}

TEST_P(WideByHand, TheLanesWriteWeightsForAProductOfTwoTensors) {
  activations(0, {1, 2, 3, -4});
  activations(10, {10, 1});
  bias_and_scale({0, 0, 5});
  isa::Vector weights = vector_over({.channels = 2, .columns = 2, .column_step = 2});
  weights.result = ResultMode::Weights;
  weights.output = {7 * architecture_.columns, architecture_.columns};
  queue_.push(weights);
  queue_.push(isa::Matrix{.weight_row = 7, .window = {.channels = 2, .address = 10}});
  queue_.push(vector_over({.channels = 3}, TapMode::None));
  // The third lane lies past the last channel, so its weights are its bias.
  EXPECT_EQ(run(3), (Numbers{13, 16, 55 + 5}));
}

TEST_P(WideByHand, EachReductionKeepsItsOffset) {
  const int64_t channels = architecture_.columns + 1;
  Ints input(channels, -300);
  input.back() = -20;
  wide_activations(0, input);
  // Were the idle lanes of the last group gathered, their levels of 0 would be the largest.
  bias_and_scale();
  isa::Vector source = wide_over({.channels = channels});
  source.shares_parameters = true;
  source.output.address = 200;
  queue_.push(only_keeping(source, Reduction::Totals, Statistic::Offset));
  source.statistic_row = 1;
  queue_.push(only_keeping(source, Reduction::Largest, Statistic::Offset));
  source.statistic_row = 2;
  source.reduces = Reduction::Elements;
  queue_.push(source);
  source.statistic_row = 3;
  source.wide_output = false;
  source.low = -128;
  source.high = 127;
  queue_.push(source);
  isa::Vector negated = wide_over({.columns = 4}, TapMode::None);
  negated.use_accumulators = false;
  negated.uses_offset = OffsetUse::Output;
  queue_.push(negated);
  const int64_t sum = 300 * (channels - 1) + 20;
  EXPECT_EQ(run_wide(4), (Ints{sum, 20, sum + 128 * channels, 128 * (channels - 1) + 20}));
}

TEST_P(WideByHand, NormalisesRowsInThreePasses) {
  constexpr int64_t kRows = 3;
  const int64_t channels = 2 * architecture_.columns;
  Ints input = noise(kRows * channels);
  for (int64_t i = 0; i < std::ssize(input); ++i) input[i] = (input[i] >> (1 + 2 * (i / channels))) + 9000;
  wide_activations(0, input);
  bias_and_scale();
  isa::Vector pass = wide_over({.channels = channels, .columns = kRows, .column_step = channels});
  pass.shares_parameters = true;
  pass.statistic_row = isa::kStatisticRows - kRows;
  pass.weight = 256 * 32768 / channels;
  queue_.push(only_keeping(pass, Reduction::Totals, Statistic::Mean));
  // With the halved squares, this makes the scale 2^12 / (16 * the deviation).
  pass.taps = TapMode::Square;
  pass.uses_offset = OffsetUse::Input;
  pass.gain = std::llround(std::sqrt(static_cast<double>(channels) / 2) * 16384);
  pass.gain_shift = 14 - 8;
  queue_.push(only_keeping(pass, Reduction::Totals, Statistic::ReciprocalRoot));

  // Even lanes have a gamma of 1 and a beta of 100, and odd ones -1/2 and -3000.
  Ints weights;
  Ints zeros;
  for (int64_t lane = 0; lane < architecture_.columns; ++lane) {
    weights.push_back(lane % 2 == 0 ? 16 * 256 : -8 * 256);
    zeros.push_back(lane % 2 == 0 ? 100 : -3000);
  }
  lane_values(lane_values(lane_values(20, lane_.weight_rows, weights), lane_.bias_rows, {0}),
              lane_.scale_rows, zeros);
  pass.taps = TapMode::Lane;
  pass.parameter_row = 20;
  pass.uses_scale = true;
  queue_.push(pass);

  const Ints output = run_wide(kRows * channels);
  for (int64_t first = 0; first < kRows * channels; first += channels) {
    const auto count = static_cast<double>(channels);
    const double mean = std::accumulate(&input[first], &input[first] + channels, 0.0) / count;
    double variance = 0;
    for (int64_t i = first; i < first + channels; ++i)
      variance += std::pow(static_cast<double>(input[i]) - mean, 2) / count;
    const double gain = 4096 / std::sqrt(variance);
    for (int64_t i = first; i < first + channels; ++i) {
      const double normal = (static_cast<double>(input[i]) - mean) * gain;
      // The mean is rounded to a whole number.
      EXPECT_NEAR(output[i], i % 2 == 0 ? normal + 100 : -normal / 2 - 3000, gain / 2 + 1.5) << i;
    }
  }
}

TEST_P(WideByHand, TakesASoftmaxInThreePasses) {
  const Ints scores{9000, 8990, 8900, -20000, 8950, -700, -700, -640, -801, -900};
  constexpr int64_t kChannels = 5;
  const auto power = [](int64_t below) { return std::exp(static_cast<double>(below) / 40); };
  wide_activations(0, scores);
  bias_and_scale();
  Ints table;
  for (int64_t level = -255; level <= 0; ++level) table.push_back(std::llround(127 * power(level)));
  rows(ChipMemory::Parameters, 100, {table});
  queue_.push(isa::Table{100, 1024 - 255, 256});

  isa::Vector pass = wide_over({.channels = kChannels, .columns = 2, .column_step = kChannels});
  queue_.push(only_keeping(pass, Reduction::Largest, Statistic::Offset));
  pass.result = ResultMode::Table;
  pass.wide_output = false;
  pass.low = -255;
  pass.high = 0;
  pass.output.address = 200;
  pass.uses_offset = OffsetUse::Output;
  pass.reduces = Reduction::Elements;
  pass.keeps = Statistic::Reciprocal;
  pass.gain = 120'000;
  pass.gain_shift = 2;
  queue_.push(pass);
  isa::Vector divide =
      wide_over({.channels = kChannels, .columns = 2, .address = 200, .column_step = kChannels});
  divide.wide_input = false;
  divide.weight = 1;
  divide.uses_scale = true;
  queue_.push(divide);

  const Ints output = run_wide(std::ssize(scores));
  for (const int64_t first : {int64_t{0}, kChannels}) {
    const auto row = std::span(scores).subspan(first, kChannels);
    const auto rounded = [&](int64_t score) {
      return std::round(127 * power(score - std::ranges::max(row)));
    };
    double sum = 0;
    for (const int64_t score : row) sum += rounded(score);
    for (int64_t i = 0; i < kChannels; ++i)
      EXPECT_NEAR(output[first + i], 30'000 * rounded(row[i]) / sum, 2.5) << i;
  }
}

TEST_P(WideByHand, AReciprocalTooSmallForItsShiftGivesZero) {
  wide_activations(0, {20'000});
  bias_and_scale();
  isa::Vector pass = wide_over({});
  pass.gain = 120'000;
  pass.gain_shift = 55;
  queue_.push(only_keeping(pass, Reduction::Totals, Statistic::Reciprocal));
  isa::Vector divide = wide_over({});
  divide.uses_scale = true;
  queue_.push(divide);
  EXPECT_EQ(run_wide(1), Ints{0});
}

TEST_P(WideByHand, AnOffsetStandsInForANarrowZeroAndAWideTablesIndex) {
  wide_activations(0, {640, 700});
  activations(10, {3, 5});
  bias_and_scale();
  queue_.push(only_keeping(wide_over({}), Reduction::Largest, Statistic::Offset));
  isa::Vector centred = wide_over({.address = 10});
  centred.wide_input = false;
  centred.uses_offset = OffsetUse::Input;
  centred.use_second = true;
  centred.second = {11};
  centred.second_zero = 1;
  centred.second_weight = 1000;
  queue_.push(centred);
  wide_table([](int64_t index) { return 100 * index; });
  isa::Vector look_up = wide_over({.address = 1});
  look_up.output.address += 1;
  look_up.result = ResultMode::Table;
  look_up.uses_offset = OffsetUse::Output;
  queue_.push(look_up);
  EXPECT_EQ(run_wide(2), (Ints{3 * 256 - 640 + 4000, 60 + 6000}));
}

INSTANTIATE_TEST_SUITE_P(, WideByHand,
                         testing::Combine(testing::Values("ref", "rtl"),
                                          testing::Values(int8_square(), int8_tall())),
                         name_of_device);

}  // namespace
}  // namespace systile::test
