// The engines take the cycles that isa/pace.h and docs/hardware.md give, on which the compiler's estimates
// rest.

#include <systile/isa/integers.h>
#include <systile/isa/pace.h>

#include "bench.h"

namespace systile::test {
namespace {

class Pace : public Bench {
 protected:
  Pace() : Bench(false) {}

  int64_t busy_cycles(const isa::Action& action, isa::Engine engine) {
    Job job = job_of(std::vector<isa::Instruction>{{action}});
    return run_code(*rtl_, job.code, job.constants, job.variables).engines[static_cast<size_t>(engine)].busy;
  }

  int64_t latency_of(const isa::Vector& vector) {
    const int64_t rest = isa::tail_cycles(vector);
    const int64_t groups = ceil_div(vector.window.channels, a_.columns);
    const int64_t last_high_bytes = vector.wide_output && rest == 0 ? 1 : 0;
    return busy_cycles(vector, isa::Engine::Vector) - groups * isa::group_pace(vector, a_).cycles - rest -
           last_high_bytes;
  }
};

TEST_P(Pace, OfEveryVectorInstructionIsAsCounted) {
  const int64_t latency = latency_of({});
  int64_t vectors = 0;
  for (int64_t seed = seeds(60).begin; seed < seeds(60).end; ++seed) {
    Job job = random_program(a_, seed, 20);
    for (const isa::Instruction& instruction : isa::decode(job.code)) {
      const auto* vector = std::get_if<isa::Vector>(&instruction.action);
      if (vector == nullptr) continue;
      ASSERT_EQ(latency_of(*vector), latency) << isa::disassemble(instruction);
      ++vectors;
    }
  }
  EXPECT_GT(vectors, 0);
}

TEST_P(Pace, OfATileIsItsPassesOrItsRows) {
  const int64_t modes = a_.format == NumberFormat::Int8 ? 4 : 1;
  for (int64_t mode = 0; mode < modes; ++mode) {
    for (const int64_t positions : {1, 3, 4, 5, 20}) {
      isa::Matrix matrix{.window = {.channels = 2 * a_.rows, .columns = positions},
                         .wide = mode % 2 != 0,
                         .packed = mode / 2 != 0};
      const int64_t two_tiles = busy_cycles(matrix, isa::Engine::Matrix);
      matrix.window.channels += 5 * a_.rows;
      const int64_t pass = positions + (positions <= 3 ? 3 : 0);
      EXPECT_EQ(busy_cycles(matrix, isa::Engine::Matrix) - two_tiles,
                5 * std::max((matrix.wide ? 2 : 1) * pass, a_.rows))
          << isa::disassemble({matrix});
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Pace, testing::ValuesIn(small_architectures()), name_of_case);

}  // namespace
}  // namespace systile::test
