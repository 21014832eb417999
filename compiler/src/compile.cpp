#include <systile/compiler/assemble.h>
#include <systile/compiler/compile.h>
#include <systile/compiler/import.h>
#include <systile/compiler/lower.h>
#include <systile/compiler/simplify.h>

#include "ir/graph_text.h"
#include "quality/quantize.h"
#include "simplify/passes.h"
#include "tail_segment.h"

namespace systile {
namespace {

Graph simplified(Graph graph, const CompileOptions& options) {
  simplify(graph, IrLog(options.dump_ir));
  return graph;
}

/// Only an int8 core runs attention whole. On others its products stay apart, so that the array has them.
Graph for_architecture(Graph graph, const Architecture& architecture) {
  if (architecture.format == NumberFormat::Int8) fuse_attention(graph);
  return graph;
}

SampleStream calibration_samples(const CompileOptions& options) {
  require(options.calibration.empty() || options.calibration_stream.count == 0,
          "give calibration samples or a stream of them, not both");
  if (options.calibration.empty()) return options.calibration_stream;
  return {std::ssize(options.calibration), [&](int64_t sample) { return options.calibration[sample]; }};
}

Compilation assemble_tuned(Network network, const CompileOptions& options, const IrLog& log) {
  TuneCache cache(options.tune_cache, options.warn);
  Tuner tuner(cache, options.tuning);
  const auto progress = [&](int64_t done, int64_t total) {
    if (options.progress) options.progress("tuning", done, total);
  };
  Program program = assemble_tuned(std::move(network), options.architecture, tuner, progress, log);
  return {std::move(program), tuner.report()};
}

}  // namespace

Compilation compile(const Graph& given, const CompileOptions& options) {
  validate(options.architecture);
  const Graph graph = for_architecture(given, options.architecture);
  require(options.headroom >= 1, "the headroom must be at least 1, not {}", options.headroom);
  const SampleStream samples = calibration_samples(options);
  const bool calibrates = needs_ranges(graph, options.architecture);
  const bool assumes_ranges = calibrates && samples.count == 0;
  require(!assumes_ranges || options.estimate_only,
          "{}: is a float model, and needs sample inputs to find its ranges; give some with --calibrate FILE",
          graph.source);
  // A model that is too large is refused now, and not after hours of calibration.
  if (calibrates && !assumes_ranges) lower(graph, {}, options.architecture, {.assume_ranges = true});
  const IrLog log(options.dump_ir);
  quality::Quantized quantized = calibrates && !assumes_ranges ? quality::quantize(graph, samples, options)
                                                               : quality::Quantized{graph, {}, {}, {}};
  ir::log_graph(log, "quantize", quantized.graph);
  Network network = lower(quantized.graph, quantized.ranges, options.architecture,
                          {assumes_ranges, options.expose_layers, quantized.remedies}, log);
  std::map<std::string, DType> formats = std::move(network.formats);
  Compilation compilation =
      options.tune
          ? assemble_tuned(std::move(network), options, log)
          : Compilation{assemble(std::move(network), options.architecture, kernels::default_tiling, log), {}};
  if (!options.expose_layers) compilation.program.quality = std::move(quantized.quality);
  compilation.formats = std::move(formats);
  if (!options.expose_layers && graph.tail) append_tail(*graph.tail, compilation.program);
  compilation.program.assumes_ranges = assumes_ranges;
  for (const auto& [input, value] : graph.settings) compilation.program.settings.push_back({input, value});
  return compilation;
}

Compilation compile(const std::filesystem::path& model, const CompileOptions& options) {
  return compile(simplified(import_model(model, options.import), options), options);
}

Compilation compile(std::span<const std::byte> model, const std::string& source,
                    const CompileOptions& options) {
  return compile(simplified(import_model(model, source, options.import), options), options);
}

}  // namespace systile
