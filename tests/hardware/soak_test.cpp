// Many inferences on one loaded program. SYSTILE_SOAK_INFERENCES says how many.

#include <malloc.h>
#include <systile/driver/runner.h>
#include <unistd.h>

#include <fstream>

#include "bench.h"
#include "support/small_network.h"

namespace systile::test {
namespace {

struct MemoryUse {
  int64_t heap = 0;
  int64_t resident = 0;
};

MemoryUse memory_in_use() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  const struct mallinfo2 heap = mallinfo2();
  return {static_cast<int64_t>(heap.uordblks + heap.hblkhd), pages * sysconf(_SC_PAGESIZE)};
}

TEST(Soak, EveryInferenceMatchesRefInTheSameCyclesAndMemoryStaysFlat) {
  constexpr int64_t kWarmUp = 50;
  const int64_t inferences = number_from_environment("SYSTILE_SOAK_INFERENCES", 300);
  ASSERT_GT(inferences, kWarmUp);
  const Program program = small_network(int8_square());
  ASSERT_TRUE(program.host_ops.empty());
  const auto ref = open_device("ref", program.architecture);
  const auto rtl = open_device("rtl", program.architecture, {.rtl = {.random_state = true}});
  Runner expected(program, *ref);
  Runner actual(program, *rtl);

  MemoryUse warm;
  std::optional<int64_t> cycles;
  std::vector<std::byte> previous;
  for (int64_t i = 0; i < inferences; ++i) {
    if (i == kWarmUp) warm = memory_in_use();
    const std::vector<Tensor> inputs{small_network_input(i)};
    const RunResult result = actual.run(inputs);
    const std::vector<std::byte> got(result.outputs[0].bytes().begin(), result.outputs[0].bytes().end());
    const Tensor wanted = expected.run(inputs).outputs[0];
    ASSERT_EQ(got, std::vector(wanted.bytes().begin(), wanted.bytes().end())) << "inference " << i;
    ASSERT_NE(got, std::exchange(previous, got)) << "the output does not follow the input";
    if (!cycles) cycles = result.report.cycles;
    ASSERT_EQ(result.report.cycles, cycles) << "inference " << i;
  }

  const MemoryUse last = memory_in_use();
  fmt::print("{} inferences of {} cycles: heap {} to {} bytes, resident {} to {} bytes\n", inferences,
             *cycles, warm.heap, last.heap, warm.resident, last.resident);
  // The allocator counts the chunks that it keeps for reuse, which vary a little.
  EXPECT_LE(last.heap - warm.heap, 8192);
  // AddressSanitizer has a heap of its own, which holds freed memory back on purpose.
  if (last.heap != 0) {
    EXPECT_LE(last.resident - warm.resident, 1 << 20);
  }
}

}  // namespace
}  // namespace systile::test
