#pragma once

// A model after quantisation and fusion, before anything has an address or a tile size.

#include <systile/host/subgraph.h>
#include <systile/isa/program.h>
#include <systile/kernels/operations.h>

#include <string>
#include <variant>
#include <vector>

namespace systile {

/// Storage that views refer to by its index. Operations may fill it piece by piece, and none overwrites an
/// element: reuse is the memory planner's business.
struct NetworkBuffer {
  int64_t elements = 0;
  /// Empty unless it is constant.
  std::vector<int16_t> constant;
  /// It holds state, so it has a place of its own in DRAM, and may be read before it is written.
  bool persists = false;
  /// If it is wide, where the second half of its elements begins.
  int64_t plane = 0;
};

/// One node of the model with all that was fused into it.
struct Layer {
  std::string name;
  std::string op;
  int64_t macs = 0;
  std::vector<kernels::Operation> operations;
  /// If it rounds onto a calibrated range.
  std::optional<RangeCheck> range_check{};
};

/// A binding whose offset counts from the start of `buffer`.
struct BufferBinding {
  int32_t buffer = 0;
  Binding binding;
};

struct AcceleratorStage {
  std::vector<BufferBinding> inputs;
  std::vector<BufferBinding> outputs;
  std::vector<Layer> layers;
};

/// The offsets of its bindings, if it has any, count from the starts of these buffers.
struct NetworkState {
  StateSpec spec;
  int32_t current = 0;
  int32_t previous = 0;
};

using Stage = std::variant<AcceleratorStage, host::Subgraph>;

struct Network {
  /// The model's file, for messages.
  std::string source;
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  std::vector<NetworkBuffer> buffers;
  std::vector<Stage> stages;
  std::vector<HostOp> host_ops;
  /// Those of the bindings.
  std::vector<RangeCheck> range_checks;
  std::vector<NetworkState> states{};
  /// As in Compilation.
  std::map<std::string, DType> formats{};
};

}  // namespace systile
