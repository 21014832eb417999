#pragma once

// From a model to a program:
//
//   CompileOptions options{.architecture = load_architecture("kv260"), .calibration = samples};
//   save_program(compile("net.onnx", options).program, "net.stp");

#include <systile/compiler/import_options.h>
#include <systile/compiler/ir_log.h>
#include <systile/compiler/tuner.h>
#include <systile/isa/program.h>
#include <systile/isa/samples.h>

#include <filesystem>
#include <optional>
#include <span>
#include <string_view>

namespace systile {

struct Graph;

/// Told how many steps of a stage, such as "calibrating", are done. It may be empty.
using ProgressHandler = std::function<void(std::string_view stage, int64_t done, int64_t total)>;

inline double default_min_sqnr_db(const Architecture& architecture) {
  return architecture.format == NumberFormat::Int8 ? 20 : 40;
}

struct CompileOptions {
  Architecture architecture = load_architecture(std::string(kDefaultPreset));
  /// Not used by the overload that takes a graph.
  ImportOptions import{};
  /// A float model needs at least one sample, unless only an estimate is wanted.
  /// With state they are the steps of one stream, and one that has the state after its inputs starts from
  /// that.
  std::vector<Sample> calibration{};
  /// In place of `calibration`, for more samples than should be in memory.
  SampleStream calibration_stream{};
  /// Each output is repaired to this signal-to-noise ratio against float: 20 dB on int8 and 40 on int16
  /// unless given.
  std::optional<double> min_sqnr_db{};
  /// Ranges are this many times what the samples need, for data that is expected to go further.
  double headroom = 1;
  /// Whether ranges may leave out rare extremes and wild samples, where that lowers the error at the outputs.
  bool clip = true;
  /// Makes up the ranges if there are no samples. The stats are then right, and the program's results are
  /// not.
  bool estimate_only = false;
  /// The program also outputs each layer's result (see LowerOptions).
  bool expose_layers = false;

  /// Without tuning, the heuristic picks each tiling and the cache is not touched.
  bool tune = true;
  /// An empty path keeps the cache in memory.
  std::filesystem::path tune_cache = default_tune_cache_path();
  TuneOptions tuning{};

  ProgressHandler progress{};
  WarningHandler warn{};
  /// Sees the IR after each pass.
  IrHandler dump_ir{};
};

struct Compilation {
  Program program;
  TuningReport tuning;
  /// The type in which the accelerator holds each value that it computes.
  std::map<std::string, DType> formats{};
};

/// The same model, options and tune cache give the same program. Throws Error, naming the file and the node.
Compilation compile(const std::filesystem::path& model, const CompileOptions& options = {});
/// `source` names the model in messages.
Compilation compile(std::span<const std::byte> model, const std::string& source,
                    const CompileOptions& options = {});
/// For a graph that is already imported and simplified.
Compilation compile(const Graph& graph, const CompileOptions& options = {});

}  // namespace systile
