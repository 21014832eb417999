#pragma once

#include <systile/isa/architecture.h>
#include <systile/isa/image_options.h>
#include <systile/isa/integers.h>
#include <systile/isa/tensor.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace systile {

/// The names are those of the JSON keys; docs/command-line.md gives each meaning.
struct CompilerStats {
  int64_t constsUsedSize = 0;
  int64_t varsUsedSize = 0;
  int64_t layersNumber = 0;
  int64_t programSizeBytes = 0;
  int64_t constsScalarSize = 0;
  double constsUtilization = 0;
  int64_t cycles = 0;
  double energy = 0;
  int64_t macs = 0;
  double macEfficiency = 0;
};

/// The estimate for one layer on the accelerator. The layers' cycles add up to the program's.
struct LayerStats {
  std::string name;
  std::string op;
  int64_t cycles = 0;
  int64_t macs = 0;
  int64_t dram_bytes = 0;
  /// Activation memory that holds tensors while it runs.
  int64_t chip_bytes = 0;
  /// Its descriptor, as text.
  std::string tile;
  /// What limits it: "array", "vector", "memory" or "latency".
  std::string bound;
};

/// A node that computes on the host, with `op` as the model's file spells it.
struct HostOp {
  std::string name;
  std::string op;
  std::string reason;
};

/// An output's signal-to-noise ratio against float, as the compiler measured it on calibration samples.
struct OutputQuality {
  /// What an exact output is given: float32 itself is no better.
  static constexpr double kExactDb = 150;

  std::string name;
  double sqnr_db = 0;
};

/// A tensor whose range came from calibration, so that saturating it is no part of the model.
struct RangeCheck {
  static constexpr int32_t kOnHost = -1;

  std::string tensor;
  /// The index of the layer that rounds it, or kOnHost if the input binding of that name does.
  int32_t layer = kOnHost;
  /// What one level is worth; 0 if that is not known.
  float step = 0;
  /// The extremes of the calibration samples, which may lie beyond the range.
  float seen_min = 0;
  float seen_max = 0;
  /// Whether one value can decide an output, as through a global maximum.
  bool keeps_peaks = false;
};

struct TensorSpec {
  /// In the shape of a program's output: an extent that depends on the data, such as a number of boxes.
  static constexpr int64_t kOpen = -1;

  std::string name;
  DType type = DType::Float32;
  Shape shape;

  bool is_open() const;
  bool operator==(const TensorSpec&) const = default;
};

/// Where a host value lies in the variables buffer, and how its numbers are kept there:
///   stored = saturate(round_to_even(value / scale) + zero_point),  value = (stored - zero_point) * scale.
/// A stored type that is a float, or int32, is the value's own type, and its bits are copied.
struct Binding {
  TensorSpec value;
  DType stored_type = DType::Int8;
  float scale = 1;
  int32_t zero_point = 0;
  /// The value, reshaped to `extents`, has element i at byte `offset` + size_of(stored_type) * (i . strides).
  int64_t offset = 0;
  Shape extents;
  std::vector<int64_t> strides;
};

/// The host writes `inputs`, the accelerator runs `code`, and the host reads `outputs`. The variables buffer
/// keeps its contents from one segment to the next; on-chip memories do not.
struct AcceleratorSegment {
  std::vector<Binding> inputs;
  std::vector<Binding> outputs;
  std::vector<uint64_t> code;
  /// For each instruction, its index in Program::layers.
  std::vector<int32_t> layer_of;
};

/// Nodes for the host, as host::serialize writes them.
struct HostSegment {
  std::string subgraph;
};

using Segment = std::variant<AcceleratorSegment, HostSegment>;

/// A tensor that lasts from one inference to the next.
struct StateSpec {
  /// What an inference starts from, and the name of the value that it leaves in its place.
  TensorSpec value;
  std::string next;
  /// The bytes of `value` after a reset.
  std::vector<std::byte> initial;
  /// Its place in the variables buffer. An inference first copies it to `previous`, and later overwrites it.
  /// If the host keeps the state, it has neither, and segments read and write it by name.
  std::optional<Binding> current{};
  std::optional<Binding> previous{};

  Tensor initial_value() const { return {value.type, value.shape, initial}; }
};

/// An integer input that picks branches or counts a loop, and the one value that was compiled for.
struct Setting {
  std::string input;
  int64_t value = 0;

  auto operator<=>(const Setting&) const = default;
};

/// All that is needed to run a model. Segments run in order and pass values to each other by name.
struct Program {
  Architecture architecture;
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  std::vector<Segment> segments;
  std::vector<std::byte> constants;
  int64_t variables_bytes = 0;

  CompilerStats stats;
  std::vector<LayerStats> layers;
  std::vector<HostOp> host_ops;

  /// One for each output, or none if nothing was calibrated.
  std::vector<OutputQuality> quality;
  std::vector<RangeCheck> range_checks;
  /// How pictures become inputs, if the compiler was told.
  std::optional<ImageOptions> preprocessing;
  /// Only an estimate: its ranges are made up, and data might move nodes to the host.
  bool assumes_ranges = false;
  /// Inputs whose first axis is proved to be a batch, so that a short one may be filled with repeats.
  std::vector<std::string> batch_inputs;
  /// Inputs whose first axis the model left open and is no batch, so that data is never cut along it.
  std::vector<std::string> whole_inputs;
  /// With any, samples are the steps of one stream.
  std::vector<StateSpec> states;
  std::vector<Setting> settings;
  /// If the last segment selects, as a detector's does: the values that it selects from, and the other
  /// outputs. The least change may reorder a selection, so these stand in for it when saturation is judged.
  std::vector<std::string> dense_outputs;
};

/// The least stretch of the variables buffer that holds the value, for a binding that `validate` accepts.
Interval byte_range(const Binding& binding);

/// Throws Error unless the architecture, the sizes and the bindings are consistent and within their limits.
void validate(const Program& program);

/// The bytes of a .stp file. Equal programs give equal bytes.
std::string serialize(const Program& program);
/// Throws Error, naming `source`, unless the bytes are a whole, consistent program.
Program parse_program(std::string_view bytes, const std::string& source);

void save_program(const Program& program, const std::filesystem::path& path);
Program load_program(const std::filesystem::path& path);

}  // namespace systile
