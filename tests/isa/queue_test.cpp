// What instructions touch, and the tokens that follow from it.

#include <gmock/gmock.h>
#include <systile/isa/footprint.h>
#include <systile/isa/queue.h>

#include <random>

#include "support/architectures.h"

namespace systile::test {
namespace {

using isa::ChipMemory;
using isa::DramBuffer;
using isa::ResultMode;
/// From load, matrix, vector and store.
using Take = std::array<int64_t, isa::kEngines>;

isa::Load load(int64_t address, int64_t length, ChipMemory memory = ChipMemory::Activations) {
  return {DramBuffer::Constants, memory, {0, address, length}};
}
isa::Store store(int64_t offset, int64_t address, int64_t length) { return {{offset, address, length}}; }
isa::Matrix matrix(int64_t address, int64_t bank = 0) {
  return {.accumulator_bank = bank, .window = {.channels = 8, .address = address}};
}
isa::Vector copy(int64_t from, int64_t to) {
  return {
      .taps = isa::TapMode::Scalar, .output = {to}, .window = {.channels = 8, .address = from}, .second = {}};
}
isa::Vector drain(int64_t bank, int64_t to) {
  return {.use_accumulators = true,
          .accumulator_bank = bank,
          .output = {to},
          .window = {.channels = 8},
          .second = {}};
}

std::vector<isa::Instruction> queued(const std::vector<isa::Action>& actions) {
  isa::InstructionQueue queue(int8_square());
  for (const isa::Action& action : actions) queue.push(action);
  return queue.take();
}

Take last_take(const std::vector<isa::Action>& actions) { return queued(actions).back().take; }

TEST(InstructionQueue, AReadWaitsForTheLatestWriteThatItOverlaps) {
  EXPECT_EQ(last_take({load(0, 8), load(8, 8), load(16, 8), store(0, 7, 2)}), (Take{2, 0, 0, 0}));
  EXPECT_EQ(last_take({load(0, 8), load(16, 8), store(0, 8, 8)}), Take{});
  EXPECT_EQ(last_take({load(56, 8, ChipMemory::Weights), load(64, 8, ChipMemory::Weights), matrix(0)}),
            (Take{1, 0, 0, 0}));
  // A group of int8 reads seven parameter rows.
  EXPECT_EQ(last_take({load(48, 8, ChipMemory::Parameters), load(56, 8, ChipMemory::Parameters), copy(0, 8)}),
            (Take{1, 0, 0, 0}));
  EXPECT_EQ(last_take({load(8, 8, ChipMemory::Parameters), isa::Table{0, 0, 9}}), (Take{1, 0, 0, 0}));
  EXPECT_EQ(last_take({load(8, 8, ChipMemory::Parameters), isa::Table{0, 0, 8}}), Take{});
  EXPECT_EQ(last_take({store(100, 0, 8), isa::Load{.transfer = {107, 64, 1}}}), (Take{0, 0, 0, 1}));
}

TEST(InstructionQueue, AReadDoesNotWaitForOtherChannelsOfItsPixels) {
  // Four pixels of 16 channels, written in two halves.
  const auto write_half = [](int64_t first) {
    return isa::Vector{.output = {first, 16}, .window = {.channels = 8, .columns = 4}, .second = {}};
  };
  const auto read = [](int64_t first, int64_t channels) {
    return isa::Matrix{.window = {.channels = channels, .columns = 4, .address = first, .column_step = 16}};
  };
  EXPECT_EQ(last_take({write_half(0), write_half(8), read(0, 8)}), (Take{0, 0, 1, 0}));
  EXPECT_EQ(last_take({write_half(0), write_half(8), read(0, 9)}), (Take{0, 0, 2, 0}));
  EXPECT_EQ(last_take({load(0, 64), write_half(8), read(0, 8)}), (Take{1, 0, 0, 0}));
}

TEST(InstructionQueue, AWideOperandIsItsTwoPlanesAndNothingBetween) {
  isa::Matrix product = matrix(0);
  product.wide = true;
  product.plane_step = 1000;
  isa::Vector input = copy(1000, 2000);
  input.wide_input = true;
  input.input_plane_step = -1000;
  isa::Vector second = copy(2000, 2000);
  second.use_second = second.wide_second = true;
  second.second_plane_step = 1000;
  isa::Vector output = copy(2000, 0);
  output.wide_output = true;
  output.output_plane_step = 1000;
  for (const isa::Action& action : std::vector<isa::Action>{product, input, second, output}) {
    for (const int64_t address : {7, 1000, 1007})
      EXPECT_EQ(last_take({load(address, 1), action}), (Take{1, 0, 0, 0})) << address;
    EXPECT_EQ(last_take({load(8, 992), load(1008, 8), action}), Take{});
    EXPECT_NE(last_take({action, load(1007, 1)}), Take{});
  }
}

TEST(InstructionQueue, AWideReadWaitsOnlyForItsOwnChannelsOfEitherPlane) {
  const auto write_half = [](int64_t first, int64_t plane_step) {
    return isa::Vector{.output = {first, 16},
                       .window = {.channels = 8, .columns = 4},
                       .second = {},
                       .wide_output = true,
                       .output_plane_step = plane_step};
  };
  const auto read = [](int64_t first, int64_t plane_step) {
    return isa::Matrix{.window = {.channels = 8, .columns = 4, .address = first, .column_step = 16},
                       .wide = plane_step != 0,
                       .plane_step = plane_step};
  };
  EXPECT_EQ(last_take({write_half(0, 1001), write_half(8, 1001), read(0, 1001)}), (Take{0, 0, 1, 0}));
  EXPECT_EQ(last_take({write_half(0, 1001), write_half(8, 1001), read(0, 1002)}), (Take{0, 0, 2, 0}));
  EXPECT_EQ(last_take({load(1001, 64), write_half(8, 1001), read(0, 1001)}), (Take{1, 0, 0, 0}));
  // Here each pixel holds its high bytes and then its low bytes.
  for (const int64_t first : {0, 8})
    EXPECT_EQ(last_take({write_half(0, 8), read(first, 0)}), (Take{0, 0, 1, 0}));
}

TEST(InstructionQueue, TheLanesWriteWholeWeightRowsAndNoActivations) {
  isa::Vector weights = copy(100, 56);
  weights.result = ResultMode::Weights;
  weights.window.channels = 1;
  EXPECT_EQ(last_take({weights, matrix(0)}), (Take{0, 0, 1, 0}));
  EXPECT_EQ(last_take({matrix(0), weights}), (Take{0, 1, 0, 0}));
  EXPECT_EQ(last_take({load(63, 1, ChipMemory::Weights), weights}), (Take{1, 0, 0, 0}));
  EXPECT_EQ(last_take({weights, store(0, 56, 8)}), Take{});
  weights.output.address = 64;
  EXPECT_EQ(last_take({weights, matrix(0)}), Take{});
}

TEST(InstructionQueue, PackedWeightsAndSharedParametersAreFewerRows) {
  isa::Matrix packed = matrix(0);
  packed.packed = true;
  EXPECT_EQ(last_take({load(32, 8, ChipMemory::Weights), load(40, 8, ChipMemory::Weights), packed}),
            (Take{1, 0, 0, 0}));
  isa::Vector shared = copy(0, 100);
  shared.window.channels = 16;
  shared.shares_parameters = true;
  EXPECT_EQ(last_take({load(48, 8, ChipMemory::Parameters), load(56, 8, ChipMemory::Parameters), shared}),
            (Take{1, 0, 0, 0}));
}

TEST(InstructionQueue, StatisticsNeedNoToken) {
  isa::Vector keep = copy(0, 8);
  keep.result = ResultMode::None;
  keep.reduces = isa::Reduction::Totals;
  isa::Vector use = copy(8, 16);
  use.uses_offset = isa::OffsetUse::Input;
  EXPECT_EQ(last_take({keep, use}), Take{});
}

TEST(InstructionQueue, AWriteWaitsForEveryReader) {
  EXPECT_EQ(last_take({matrix(0), copy(0, 64), store(0, 0, 8), load(7, 1)}), (Take{0, 1, 1, 1}));
  EXPECT_EQ(last_take({isa::Load{.transfer = {0, 64, 8}}, store(0, 0, 8)}), (Take{1, 0, 0, 0}));
}

TEST(InstructionQueue, AnEngineWaitsForItselfOnlyWhereItKeepsNoOrder) {
  EXPECT_EQ(last_take({load(0, 8), load(4, 8)}), (Take{1, 0, 0, 0}));
  EXPECT_EQ(last_take({copy(0, 8), copy(8, 16)}), (Take{0, 0, 1, 0}));
  EXPECT_EQ(last_take({copy(0, 8), copy(16, 8)}), Take{});
  EXPECT_EQ(last_take({copy(0, 8), copy(16, 0)}), Take{});
  EXPECT_EQ(last_take({matrix(0), matrix(0)}), Take{});
  EXPECT_EQ(last_take({store(0, 0, 8), store(0, 8, 8)}), Take{});
}

TEST(InstructionQueue, OneAccumulatorBankFillsWhileTheOtherDrains) {
  EXPECT_EQ(last_take({matrix(0, 0), matrix(0, 1), drain(0, 64)}), (Take{0, 1, 0, 0}));
  EXPECT_EQ(last_take({matrix(0, 0), drain(0, 64), matrix(0, 1)}), Take{});
  EXPECT_EQ(last_take({matrix(0, 0), drain(0, 64), matrix(0, 0)}), (Take{0, 0, 1, 0}));
}

TEST(InstructionQueue, NoTokenIsTakenTwice) {
  EXPECT_EQ(last_take({load(0, 8), load(8, 8), matrix(8), matrix(0)}), Take{});
  EXPECT_EQ(last_take({load(0, 8), load(8, 8), load(16, 8), matrix(0), matrix(16)}), (Take{2, 0, 0, 0}));
}

TEST(InstructionQueue, WaitsCarryWhatOneHeaderCannot) {
  std::vector<isa::Action> actions(2 * isa::kMaxTake + 5, matrix(0));
  actions.emplace_back(drain(0, 64));
  const std::vector<isa::Instruction> all = queued(actions);
  const isa::Instruction wait{isa::Wait{isa::Engine::Vector}, {0, isa::kMaxTake}};
  ASSERT_EQ(all.size(), actions.size() + 2);
  EXPECT_EQ(std::vector(all.end() - 3, all.end()), (std::vector{wait, wait, {drain(0, 64), {0, 5}}}));
}

TEST(InstructionQueue, ASegmentOwesNothingToTheLast) {
  isa::InstructionQueue queue(int8_square());
  queue.push(load(0, 8));
  queue.push(matrix(0));
  EXPECT_EQ(queue.take().size(), 2U);
  queue.push(store(0, 0, 8));
  queue.push(load(0, 8));
  queue.push(matrix(0));
  EXPECT_EQ(queue.take(), (std::vector<isa::Instruction>{
                              {store(0, 0, 8)}, {load(0, 8), {0, 0, 0, 1}}, {matrix(0), {1, 0, 0, 0}}}));
}

TEST(Footprint, OfATransferFollowsItsStepsEitherWay) {
  const isa::Transfer transfer{100, 500, 4, 3, 10, -8, 2, 1000, 64};
  EXPECT_EQ(isa::dram_footprint(transfer), (Interval{100, 1124}));
  EXPECT_EQ(isa::chip_footprint(transfer), (Interval{484, 568}));
}

TEST(Footprint, OfAPaddedConvolutionIsItsImage) {
  // 3 x 3 taps with a border of 1, on a 5 x 6 image of 4 channels at address 1000.
  isa::Window window{4, 6, 5, 1000 - 24 - 4, 4, 24, 3, 3, 4, 24, true, -4, -1, 24, 5, 1, 1};
  EXPECT_EQ(isa::footprint(window), (Interval{1000, 1120}));
  window.y = 5;
  EXPECT_TRUE(isa::footprint(window).empty());
  window.padded = false;
  EXPECT_EQ(isa::footprint(window), (Interval{972, 1148}));
}

TEST(Footprint, OfATransposeHasARunForEachChannel) {
  isa::Vector vector{
      .output = {100}, .window = {.channels = 3, .taps_x = 5}, .second = {}, .transpose_step = 20};
  EXPECT_EQ(isa::output_footprint(vector), (Interval{100, 103}));
  vector.result = isa::ResultMode::Transpose;
  EXPECT_EQ(isa::output_footprint(vector), (Interval{100, 145}));
}

/// From the first element that the window reads to the last, found by visiting each.
Interval walked(const isa::Window& w) {
  Interval seen{INT64_MAX, INT64_MIN};
  for (int64_t position = 0; position < w.positions(); ++position) {
    for (int64_t tap = 0; tap < w.taps(); ++tap) {
      for (int64_t channel = 0; channel < w.channels; ++channel) {
        const int64_t row = position / w.columns;
        const int64_t ty = tap / w.taps_x;
        const int64_t dx = position % w.columns * w.column_step + tap % w.taps_x * w.tap_x_step + channel;
        const int64_t y = w.y + row * w.stride_y + ty * w.dilation_y;
        if (w.padded && (w.x + dx < 0 || w.x + dx >= w.width || y < 0 || y >= w.height)) continue;
        const int64_t address = w.address + row * w.row_step + ty * w.tap_y_step + dx;
        seen = {std::min(seen.begin, address), std::max(seen.end, address + 1)};
      }
    }
  }
  return seen;
}

TEST(Footprint, OfAWindowHoldsAllThatItReads) {
  std::mt19937 random(1);
  const auto from = [&](int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  };
  for (int trial = 0; trial < 20000; ++trial) {
    isa::Window w{from(1, 4),  from(1, 4),  from(1, 4),  1000,          from(-5, 5),     from(-30, 30),
                  from(1, 3),  from(1, 3),  from(-5, 5), from(-30, 30), from(0, 3) != 0, from(-6, 6),
                  from(-3, 3), from(1, 16), from(1, 6),  from(-2, 2),   from(-2, 2)};
    if (trial % 2 == 0) {
      const int64_t pitch = from(-4, 20);
      w.row_step = pitch * w.stride_y;
      w.tap_y_step = pitch * w.dilation_y;
    }
    const Interval read = walked(w);
    const Interval claimed = isa::footprint(w);
    const bool holds = read.empty() || (claimed.begin <= read.begin && read.end <= claimed.end);
    ASSERT_TRUE(w.padded ? holds : claimed == read) << isa::disassemble({isa::Matrix{.window = w}});
  }
}

}  // namespace
}  // namespace systile::test
