#pragma once

// A network as the scheduler sees it: a list of operations, and who uses each buffer.

#include <systile/compiler/network.h>
#include <systile/kernels/tiling.h>

namespace systile::schedule {

struct Buffer {
  int64_t elements = 1;
  /// Set unless the allocator may choose.
  std::optional<kernels::Space> space{};
  /// The positions that read or write it, in order.
  std::vector<int64_t> uses{};
  int64_t writers = 0;
  /// As in NetworkBuffer.
  bool persists = false;
  /// Two if it is wide. `elements` counts both.
  int64_t planes = 1;

  bool is_within(Interval positions) const {
    return !space && uses.front() >= positions.begin && uses.back() < positions.end;
  }
};

struct Dataflow {
  const Architecture* architecture = nullptr;
  /// By position. Null at each end of a segment, where the host writes its inputs or reads its outputs.
  std::vector<const kernels::Operation*> operations{};
  std::vector<Buffer> buffers{};
  /// Of the activation memory, from its start.
  int64_t chip_elements = 0;
  /// For messages: the model's file, and each position's layer. An excerpt has neither.
  std::string_view source{};
  std::vector<const Layer*> layers{};

  const kernels::Operation& at(int64_t position) const { return *operations[position]; }
};

/// It borrows the network's operations and the architecture.
Dataflow dataflow_of(const Network& network, const Architecture& architecture);

/// Some neighbouring operations as a segment of their own, with their buffers numbered from 0.
class Excerpt {
 public:
  /// A buffer that other operations use too stays in DRAM if `placements` has it there. `chip_elements` is
  /// what they have on chip at the first position.
  Excerpt(const Dataflow& whole, Interval positions, std::span<const kernels::Placement> placements,
          int64_t chip_elements);
  Excerpt(const Excerpt&) = delete;
  Excerpt& operator=(const Excerpt&) = delete;

  const Dataflow& dataflow() const { return dataflow_; }
  Interval positions() const { return Interval::sized(1, std::ssize(operations_)); }
  /// On chip unless it must be in DRAM, and all at address 0.
  const std::vector<kernels::Placement>& placements() const { return placements_; }
  /// Equal for excerpts that take equally long.
  std::string signature() const;

 private:
  std::vector<kernels::Operation> operations_;
  Dataflow dataflow_;
  std::vector<kernels::Placement> placements_;
};

/// Null unless the operation's weights are computed.
const kernels::ComputedWeights* computed_weights(const kernels::Operation& operation);
/// Empty unless it has one.
std::span<const int16_t> table_of(const kernels::Operation& operation);
/// Those of inputs_of of which each output element reads only its own counterpart, by their index there.
std::vector<size_t> pointwise_operands(const kernels::Operation& operation);

}  // namespace systile::schedule
