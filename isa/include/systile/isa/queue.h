#pragma once

#include <systile/isa/architecture.h>
#include <systile/isa/footprint.h>
#include <systile/isa/instructions.h>
#include <systile/isa/integers.h>

#include <array>
#include <deque>
#include <map>
#include <vector>

namespace systile::isa {

/// Takes instructions in the order that they should seem to run in, and gives each the tokens for that.
class InstructionQueue {
 public:
  explicit InstructionQueue(const Architecture& architecture);

  void push(const Action& action);
  size_t size() const { return instructions_.size(); }
  /// Ends a segment and starts an empty one.
  std::vector<Instruction> take();

 private:
  /// A number of instructions for each engine.
  using Counts = std::array<int64_t, kEngines>;

  /// For each stretch of a memory, how many instructions of each engine must finish before it is free.
  class Ledger {
   public:
    void read(Interval interval, size_t engine, int64_t count, Counts& needed);
    void write(Interval interval, size_t engine, int64_t count, Counts& needed);

   private:
    struct Use {
      Counts readers{};
      size_t writer = 0;
      int64_t written = 0;
    };
    /// Each entry lasts until the next.
    using Stretches = std::map<int64_t, Use>;

    Stretches::iterator split_at(int64_t address);

    Stretches stretches_{{INT64_MIN, Use{}}};
  };

  /// The activations of one operand, plane by plane.
  struct Operand {
    Operand(const Planes& planes, ChannelSet high);

    Planes planes;
    std::array<ChannelSet, 2> channels;
  };

  /// The activations that an instruction of the vector engine wrote, and the loads that had to finish first.
  struct VectorWrite {
    int64_t count = 0;
    Operand output;
    int64_t loads = 0;
  };

  void read_window(const Operand& input, size_t engine, int64_t count, Counts& needed);
  void read_plane(Interval interval, ChannelSet channels, size_t engine, int64_t count, Counts& needed);
  /// What the action must wait for, given that it is its engine's `count`th.
  Counts record(const Action& action, size_t engine, int64_t count);
  Counts record_vector(const Vector& vector, int64_t count);

  Interval in_elements(Interval rows) const;

  Architecture architecture_;
  Ledger variables_, activations_, weights_, parameters_, accumulator_banks_;
  /// The latest few.
  std::deque<VectorWrite> vector_writes_;
  Counts pushed_{};
  std::array<Counts, kEngines> taken_{};
  std::vector<Instruction> instructions_;
};

}  // namespace systile::isa
