// The C runtime when things go wrong.

#include <systile/driver/runner.h>
#include <systile/isa/versions.h>

#include <cmath>

#include "board.h"
#include "support/architectures.h"
#include "support/small_network.h"

namespace systile::test {
namespace {

using driver::MemoryFault;

class Runtime : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(board_.load(), SYSTILE_OK); }

  systile_status run(const Tensor& input) {
    const systile_status status = board_.set(0, input);
    return status != SYSTILE_OK ? status : CALL(board_, systile_run);
  }

  void expect_a_right_run() {
    ASSERT_EQ(run(input_), SYSTILE_OK);
    EXPECT_EQ(board_.get(0), on_ref(input_).outputs.at(0));
  }

  RunResult on_ref(const Tensor& input) {
    const auto ref = open_device("ref", program_.architecture);
    return Runner(program_, *ref, std::nullopt, OutOfRange::Saturate).run({&input, 1});
  }

  const Program program_ = small_network(int8_square());
  const Tensor input_ = small_network_input(1);
  Board board_{program_};
};

TEST_F(Runtime, ChecksTheCoreAndTheMemory) {
  EXPECT_EQ(board_.exported.isa_version, isa::version_needed(program_));
  board_.exported.isa_version = isa::kIsaVersion;
  for (uint32_t* field :
       {&board_.exported.isa_version, &board_.exported.rows, &board_.exported.columns,
        &board_.exported.element_bits, &board_.exported.activation_bytes, &board_.exported.weight_rows,
        &board_.exported.accumulator_rows, &board_.exported.parameter_rows}) {
    ++*field;
    EXPECT_EQ(board_.load(), SYSTILE_WRONG_CORE);
    --*field;
  }
  EXPECT_EQ(run(input_), SYSTILE_BAD_ORDER);
  Buffer& memory = *board_.memory;
  const auto load = [&](const systile_hooks& hooks, int64_t bytes, uint64_t address) {
    return CALL(board_, systile_load, &hooks, &board_.exported, memory.bytes().data(), bytes, address);
  };
  EXPECT_EQ(load(board_.hooks, memory.size() - 1, memory.address()), SYSTILE_BAD_MEMORY);
  EXPECT_EQ(load(board_.hooks, memory.size(), memory.address() + 64), SYSTILE_BAD_MEMORY);
  systile_hooks hooks{};
  EXPECT_EQ(load(hooks, memory.size(), memory.address()), SYSTILE_BAD_ARGUMENT);
  hooks = board_.hooks;
  hooks.read = [](void*, uint32_t) { return ~0U; };
  EXPECT_EQ(load(hooks, memory.size(), memory.address()), SYSTILE_NO_CORE);

  board_.exported.weight_rows /= 2;
  ASSERT_EQ(board_.load(), SYSTILE_OK);
  expect_a_right_run();
}

TEST_F(Runtime, RefusesCallsOutOfOrderAndWrongSizes) {
  std::array<float, 10> scores{};
  const auto get = [&](uint32_t index, size_t bytes) {
    return CALL(board_, systile_get_output, index, scores.data(), bytes);
  };
  EXPECT_EQ(CALL(board_, systile_run), SYSTILE_BAD_ORDER);
  EXPECT_EQ(CALL(board_, systile_wait), SYSTILE_BAD_ORDER);
  EXPECT_EQ(get(0, sizeof scores), SYSTILE_BAD_ORDER);
  EXPECT_EQ(board_.set(1, input_), SYSTILE_BAD_ARGUMENT);
  EXPECT_EQ(board_.set(0, input_.cast(DType::Int8)), SYSTILE_BAD_ARGUMENT);
  expect_a_right_run();
  EXPECT_EQ(get(1, sizeof scores), SYSTILE_BAD_ARGUMENT);
  EXPECT_EQ(get(0, sizeof scores - 1), SYSTILE_BAD_ARGUMENT);
  EXPECT_EQ(CALL(board_, systile_run), SYSTILE_BAD_ORDER) << "the run may have overwritten its input";

  Tensor broken = input_;
  broken.mutable_values<float>()[5] = NAN;
  EXPECT_EQ(board_.set(0, input_), SYSTILE_OK);
  EXPECT_EQ(board_.set(0, broken), SYSTILE_NOT_A_NUMBER);
  EXPECT_EQ(CALL(board_, systile_run), SYSTILE_BAD_ORDER);
  EXPECT_EQ(get(0, sizeof scores), SYSTILE_BAD_ORDER);
}

TEST_F(Runtime, SaysWhenValuesLeaveTheirRanges) {
  Tensor wild = input_;
  wild.mutable_values<float>()[0] = 100;
  wild.mutable_values<float>()[1] = -INFINITY;
  board_.core.saturation_limit = UINT32_MAX;
  EXPECT_EQ(run(wild), SYSTILE_OUT_OF_RANGE);
  EXPECT_EQ(board_.core.report.clipped, 2U);
  EXPECT_EQ(board_.get(0), on_ref(wild).outputs.at(0));

  // Inside the input's range, but far larger than any sample that set the layers'.
  Tensor loud = input_;
  for (uint32_t seed = 0; on_ref(loud).report.saturated <= board_.exported.saturation_limit; ++seed) {
    ASSERT_LT(seed, 100U);
    loud = small_network_input(seed);
    for (float& value : loud.mutable_values<float>()) value = std::copysign(0.95F, value);
  }
  EXPECT_EQ(run(loud), SYSTILE_OK);
  EXPECT_EQ(board_.core.report.clipped, 0U);
  EXPECT_EQ(board_.core.report.saturated, on_ref(loud).report.saturated);
  ASSERT_EQ(board_.load(), SYSTILE_OK);
  EXPECT_EQ(run(loud), SYSTILE_OUT_OF_RANGE);
  expect_a_right_run();
}

TEST_F(Runtime, TakesAndGivesLevels) {
  const systile_layout& in = *board_.exported.inputs[0].layouts;
  const systile_layout& out = *board_.exported.outputs[0].layouts;
  std::vector<int8_t> levels;
  for (const float value : input_.values<float>())
    levels.push_back(
        static_cast<int8_t>(std::clamp<long>(std::lrint(value / *in.scales) + in.zero_point, -128, 127)));
  ASSERT_EQ(CALL(board_, systile_set_levels, 0, levels.data(), levels.size()), SYSTILE_OK);
  ASSERT_EQ(CALL(board_, systile_run), SYSTILE_OK);
  Tensor results(out.stored == SYSTILE_INT32 ? DType::Int32 : DType::Int8, {10});
  ASSERT_EQ(CALL(board_, systile_get_levels, 0, results.mutable_bytes().data(), results.bytes().size()),
            SYSTILE_OK);
  results = results.cast(DType::Int32);
  std::vector<float> values;
  for (const int32_t level : results.values<int32_t>())
    values.push_back(static_cast<float>(level - out.zero_point) *
                     out.scales[values.size() % out.scale_count]);
  EXPECT_EQ(Tensor::of(DType::Float32, {1, 10}, values), on_ref(input_).outputs.at(0));
}

TEST_F(Runtime, RecoversFromAFaultADeadlineAndAReset) {
  board_.card->inject({MemoryFault::Kind::SlaveError, false, 1});
  EXPECT_EQ(run(input_), SYSTILE_FAULT);
  EXPECT_EQ(static_cast<isa::Fault>(board_.core.report.fault), isa::Fault::SlaveError);
  expect_a_right_run();

  board_.core.deadline_cycles = board_.core.report.cycles / 2;
  EXPECT_EQ(run(input_), SYSTILE_TIMEOUT);
  board_.core.deadline_cycles = board_.exported.deadline_cycles;
  expect_a_right_run();

  ASSERT_EQ(board_.set(0, input_), SYSTILE_OK);
  ASSERT_EQ(CALL(board_, systile_start), SYSTILE_OK);
  board_.card->pause(100);
  board_.card->reset();
  EXPECT_EQ(CALL(board_, systile_wait), SYSTILE_FAULT);
  expect_a_right_run();
}

TEST_F(Runtime, LoadingStopsARunThatWasLeftBehind) {
  ASSERT_EQ(board_.set(0, input_), SYSTILE_OK);
  ASSERT_EQ(CALL(board_, systile_start), SYSTILE_OK);
  ASSERT_EQ(board_.load(), SYSTILE_OK);
  expect_a_right_run();
}

TEST_F(Runtime, GivesUpOnAMemoryThatNeverAnswers) {
  board_.card->inject({MemoryFault::Kind::Hang, false, 1});
  board_.core.deadline_cycles = 2000;
  EXPECT_EQ(run(input_), SYSTILE_STUCK);
  EXPECT_EQ(run(input_), SYSTILE_BAD_ORDER);
  board_.card->reset();
  ASSERT_EQ(board_.load(), SYSTILE_OK);
  expect_a_right_run();
}

}  // namespace
}  // namespace systile::test
