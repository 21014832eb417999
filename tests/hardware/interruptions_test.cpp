// Good programs that the memory or the host cuts short. The core says why, and runs the next one rightly.

#include "bench.h"

namespace systile::test {
namespace {

using driver::MemoryFault;
using isa::Fault;

class Interruption : public Bench {
 protected:
  /// Fails each burst of a copy in turn: the code's, the first and the last among them.
  void fail_each_burst(MemoryFault::Kind kind, bool on_write, Fault fault) {
    const Job copy = job_of({{isa::Load{.buffer = isa::DramBuffer::Constants, .transfer = {3, 0, 600}}},
                             {isa::Store{{5, 0, 600}}, {1}}});
    int64_t burst = 0;
    for (;; ++burst) {
      SCOPED_TRACE(fmt::format("{} burst {}", on_write ? "write" : "read", burst));
      card_->inject({kind, on_write, burst});
      const Fault found = fault_of(*rtl_, copy);
      if (found == Fault::None) break;
      ASSERT_EQ(found, fault);
      ASSERT_EQ(next_program(), "");
    }
    EXPECT_GE(burst, 5);
    EXPECT_EQ(fault_of(*rtl_, copy), fault) << "the error was given, and went unnoticed";
  }

  /// Starts a random program that never ends, calls `interrupt` at a random cycle, and waits.
  template <typename Interrupt>
  Fault interrupted(int64_t seed, Interrupt interrupt) {
    RandomProgram program = random_program(a_, seed, 20);
    program.instructions.push_back({kEndlessLoad});
    const UploadedJob job(*rtl_, program);
    rtl_->start(job.launch);
    card_->pause(seed % 4 == 0 ? seed / 4 % 100 : RandomFields(seed).between(0, 12'000));
    interrupt();
    return fault_in([&] { rtl_->wait({.cycles = 1000}); });
  }
};

TEST_P(Interruption, ASlaveErrorOnAnyBurst) {
  for (const bool on_write : {false, true})
    fail_each_burst(MemoryFault::Kind::SlaveError, on_write, Fault::SlaveError);
}

TEST_P(Interruption, ADecodeErrorOnAnyBurst) {
  for (const bool on_write : {false, true})
    fail_each_burst(MemoryFault::Kind::DecodeError, on_write, Fault::DecodeError);
}

TEST_P(Interruption, AnAbortAtAnyCycle) {
  for (int64_t seed = seeds(12).begin; seed < seeds(12).end; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    const auto abort = [&] {
      write(isa::Register::Control, isa::kControlAbort);
      for (int i = 0; i < 5000 && read(isa::Register::Fault) == 0; ++i) card_->pause(1);
      EXPECT_EQ(static_cast<Fault>(read(isa::Register::Fault)), Fault::Aborted);
    };
    ASSERT_EQ(interrupted(seed, abort), Fault::Aborted);
    ASSERT_EQ(next_program(), "");
  }
}

/// A reset clears the fault register too, so it is the driver that reports the lost run.
TEST_P(Interruption, AResetAtAnyCycle) {
  for (int64_t seed = seeds(12).begin; seed < seeds(12).end; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    const auto reset = [&] {
      card_->reset();
      EXPECT_EQ(read(isa::Register::Control), isa::kControlIdle);
    };
    ASSERT_EQ(interrupted(seed, reset), Fault::Aborted);
    // This time the next start comes while the pipelines are still running empty.
    ASSERT_EQ(interrupted(seed,
                          [&] {
                            card_->reset();
                            const Job job = random_program(a_, seed, 6);
                            EXPECT_EQ(difference(job, *ref_, *driver::drive(card_, "rtl")), "");
                          }),
              Fault::Aborted);
  }
}

TEST_P(Interruption, ASlowMemoryIsNoDeadlock) {
  for (const bool on_write : {false, true}) {
    card_->inject({MemoryFault::Kind::Hang, on_write, 0, 5000});
    EXPECT_EQ(next_program(), "");
  }
}

TEST_P(Interruption, AMemoryThatNeverAnswers) {
  card_->inject({MemoryFault::Kind::Hang, a_.format == NumberFormat::Int8, 3});
  EXPECT_EQ(fault_of(*rtl_, random_program(a_, 1, 6), 20'000), Fault::Aborted);
  EXPECT_EQ(next_program(), "");
}

INSTANTIATE_TEST_SUITE_P(, Interruption, both_formats(), name_of_case);

}  // namespace
}  // namespace systile::test
