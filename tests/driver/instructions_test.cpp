// Small programs whose results are worked out by hand, on `ref` and `rtl` in both number formats.

#include "by_hand.h"

namespace systile::test {
namespace {

TEST_P(ByHand, ALoadGathersRowsAndPlanes) {
  constants_.resize(32);
  std::iota(constants_.begin(), constants_.end(), 0);
  queue_.push(isa::Load{
      isa::DramBuffer::Constants, ChipMemory::Activations, {1, kOutput + 2, 2, 2, 5, -2, 2, 20, 4}});
  EXPECT_EQ(run(8), (Numbers{6, 7, 1, 2, 26, 27, 21, 22}));
  EXPECT_EQ(report_.cycles.has_value(), device_->name() == "rtl");
  EXPECT_GT(report_.cycles.value_or(INT64_MAX),
            architecture_.dram_read_latency + architecture_.dram_write_latency);
}

TEST_P(ByHand, AMatrixProductTakesABiasAndCountsWhatIsClamped) {
  activations(0, {1, 2, 3, -4, 5, -6});
  rows(ChipMemory::Weights, 0, {{1, 0}, {10, -1}, {2, 3}});
  bias_and_scale({70, -1});
  queue_.push(isa::Matrix{.window = {.channels = 3, .columns = 2, .column_step = 3}});
  isa::Vector drain = vector_over({.channels = 2, .columns = 2}, TapMode::None);
  drain.low = -20;
  drain.high = 100;
  drain.count_high = true;
  queue_.push(drain);
  // The sums are 27, 7, 34 and -23.
  EXPECT_EQ(run(4), (Numbers{97, 6, 100, -20}));
  EXPECT_EQ(report_.saturated, 1);
}

TEST_P(ByHand, AConvolutionPadsWithItsPadValue) {
  activations(100, {1, 2, 3, 4, 5, 6});
  rows(ChipMemory::Weights, 0, {{1}, {1}, {1}, {1}, {10}, {1}, {1}, {1}, {1}});
  bias_and_scale();
  queue_.push(isa::Matrix{.pad_value = -1,
                          .window = {1, 3, 2, 100 - 3 - 1, 1, 3, 3, 3, 1, 3, true, -1, -1, 3, 2, 1, 1}});
  queue_.push(vector_over({.columns = 3, .rows = 2}, TapMode::None));
  // Nine times the centre, plus its 3 x 3 block, less one for each tap outside the 2 x 3 image.
  EXPECT_EQ(run(6), (Numbers{9 + 12 - 5, 18 + 21 - 3, 27 + 16 - 5, 36 + 12 - 5, 45 + 21 - 3, 54 + 16 - 5}));
}

TEST_P(ByHand, SumsAccumulateAndComeOutRaw) {
  activations(0, {-128, -128});
  rows(ChipMemory::Weights, 0, {{-128, 127}, {-128, 127}});
  bias_and_scale({1, 0});
  for (const bool accumulate : {false, true})
    queue_.push(isa::Matrix{.accumulate = accumulate, .window = {.channels = 2}});
  const Ints expected = elements_of(typed(DType::Int32, {2}, {65537, -65024}));
  isa::Vector drain = vector_over({.channels = std::ssize(expected)}, TapMode::None);
  drain.result = ResultMode::Raw;
  queue_.push(drain);
  EXPECT_EQ(elements_of(result(std::ssize(expected))), expected);
}

TEST_P(ByHand, RequantisingRoundsTiesUpwards) {
  activations(0, {-6, -3, -2, 1, 2, 6});
  bias_and_scale({0}, {.multiplier = 3 << 14, .shift = 16});
  isa::Vector scale = vector_over({.columns = 6, .column_step = 1});
  scale.output_zero = 10;
  queue_.push(scale);
  // Three quarters of each: -4.5, -2.25, -1.5, 0.75, 1.5 and 4.5.
  EXPECT_EQ(run(6), (Numbers{6, 8, 9, 11, 12, 15}));
}

TEST_P(ByHand, MaxPoolingIgnoresPadding) {
  activations(10, {-9, -7, -8, -128, -100});
  bias_and_scale();
  queue_.push(vector_over({1, 3, 1, 9, 2, 0, 3, 1, 1, 0, true, -1, 0, 5, 1}, TapMode::Max));
  EXPECT_EQ(run(3), (Numbers{-7, -7, -100}));
}

TEST_P(ByHand, DepthwiseAndLaneWeightsBelongToTheirChannels) {
  activations(0, {2, 3, 4, 5});
  const isa::Window window{.channels = 2, .taps_x = 2, .tap_x_step = 2};
  rows(ChipMemory::Parameters, bias_and_scale(), {{10, -1}, {1, -20}});
  isa::Vector depthwise = vector_over(window, TapMode::Depthwise);
  depthwise.input_zero = 1;
  queue_.push(depthwise);

  bias_and_scale({0}, {.shift = 12}, lane_values(20, lane_.weight_rows, {20 << 12, -(3 << 12)}));
  isa::Vector lane = vector_over(window, TapMode::Lane);
  lane.parameter_row = 20;
  lane.output.address += 2;
  queue_.push(lane);
  EXPECT_EQ(run(4), (Numbers{1 * 10 + 3 * 1, 2 * -1 + 4 * -20, 6 * 20, 8 * -3}));
}

TEST_P(ByHand, ASecondOperandIsAddedOrMultiplied) {
  activations(0, {3, -4, 12, 7});
  bias_and_scale();
  isa::Vector both = vector_over({.channels = 2});
  both.use_second = true;
  both.second = {2};
  both.second_zero = 2;
  both.second_weight = -3;
  queue_.push(both);
  both.taps = TapMode::Product;
  both.output.address += 2;
  queue_.push(both);
  EXPECT_EQ(run(4), (Numbers{3 - 30, -4 - 15, 3 * 10, -4 * 5}));
}

TEST_P(ByHand, ATableIsLookedUpInInt8AndInterpolatedInInt16) {
  activations(0, is_int8() ? Ints{-1, 0, 1} : Ints{-128, -32, 1});
  bias_and_scale();
  rows(ChipMemory::Parameters, 20, {is_int8() ? Ints{50, -60, 70} : Ints{1000, -200, 800, 64}});
  queue_.push(isa::Table{20, lane_.table_entries - 1, is_int8() ? 3 : 2});
  isa::Vector look_up = vector_over({.columns = 3, .column_step = 1});
  look_up.result = ResultMode::Table;
  look_up.low = is_int8() ? -1 : -128;
  look_up.high = 1;
  queue_.push(look_up);
  EXPECT_EQ(run(3), (is_int8() ? Numbers{50, -60, 70} : Numbers{1000, 850, 801}));
}

TEST_P(ByHand, FloorsFloatsOfBothWidths) {
  for (const DType type : {DType::Float32, DType::Float16}) {
    const Ints input = elements_of(typed(type, {6}, {2.75, -2.25, -0.0, -1e-7, 0.5, HUGE_VAL}));
    const int64_t width = std::ssize(input) / 6;
    activations(0, input);
    bias_and_scale();
    isa::Vector floor = vector_over({.channels = width, .columns = 6, .column_step = width});
    floor.result = type == DType::Float32 ? ResultMode::FloorFloat : ResultMode::FloorHalf;
    queue_.push(floor);
    EXPECT_EQ(elements_of(result(6 * width)), elements_of(typed(type, {6}, {2, -3, -0.0, -1, 0, HUGE_VAL})));
  }
}

TEST_P(ByHand, TransposesABlock) {
  activations(0, {1, 2, 3, 4, 5, 6});
  bias_and_scale();
  isa::Vector transpose = vector_over({.channels = 3, .taps_x = 2, .tap_x_step = 3});
  transpose.result = ResultMode::Transpose;
  transpose.transpose_step = 2;
  queue_.push(transpose);
  EXPECT_EQ(run(6), (Numbers{1, 4, 2, 5, 3, 6}));
}

TEST_P(ByHand, AWrongProgramStopsWithItsFaultAndTheNextRuns) {
  using enum isa::Fault;
  const int64_t variables = 64 / architecture_.element_bytes();
  const int64_t chip = architecture_.activation_elements();
  EXPECT_EQ(fault_of({}), None);
  EXPECT_EQ(fault_of(alone({isa::Load{.transfer = {0, chip - variables, variables}}})), None);
  EXPECT_EQ(fault_of(alone({isa::Load{.transfer = {1, 0, variables}}})), DramRange);
  EXPECT_EQ(fault_of(alone({isa::Store{{variables, 0, 1}}})), DramRange);
  EXPECT_EQ(fault_of(alone({isa::Load{.transfer = {0, chip - 1, 2}}})), ChipRange);
  EXPECT_EQ(fault_of(alone({isa::Load{.memory = ChipMemory::Weights, .transfer = {0, 0, 3}}})), ChipRange);
  EXPECT_EQ(fault_of(alone({isa::Load{}, {0, 1}})), Deadlock);
  EXPECT_EQ(fault_of({0x77}), IllegalInstruction);
  EXPECT_EQ(fault_of({0x1001}), IllegalInstruction);
  EXPECT_EQ(fault_of({0x201, 0}), IllegalInstruction);
}

TEST_P(ByHand, EitherDeadlineStopsARunAndTheNextRuns) {
  const auto endless = alone({isa::Load{.transfer = {0, 0, 1, isa::kMaxCount, 0, 0, isa::kMaxCount}}});
  EXPECT_EQ(fault_of(endless, {.cycles = 1000}), isa::Fault::Aborted);
  EXPECT_EQ(fault_of(endless, {.cycles = INT64_MAX, .time = {}}), isa::Fault::Aborted);
}

INSTANTIATE_TEST_SUITE_P(, ByHand,
                         testing::Combine(testing::Values("ref", "rtl"),
                                          testing::Values(int8_square(), int16_square())),
                         name_of_device);

TEST(Ref, RefusesAProgramWhoseResultDependsOnTiming) {
  const auto device = open_device("ref", int8_square());
  const auto run = [&](const std::vector<isa::Instruction>& program) {
    std::vector<std::byte> variables(64);
    run_code(*device, isa::encode(program), {}, variables);
  };
  EXPECT_NO_THROW(run({{isa::Load{}}, {isa::Store{{8}}, {1}}}));
  EXPECT_THROW(run({{isa::Load{}}, {isa::Store{{8}}}}), RaceError);
  EXPECT_THROW(run({{isa::Store{}}}), RaceError);
}

}  // namespace
}  // namespace systile::test
