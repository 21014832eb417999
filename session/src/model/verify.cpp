#include <systile/base/parallel.h>
#include <systile/compiler/interpret.h>
#include <systile/driver/runner.h>
#include <systile/session/verify.h>

#include <algorithm>
#include <cmath>
#include <mutex>

namespace systile {
namespace {

/// One value's error against float, over all samples.
struct Deviation {
  double signal = 0;
  double noise = 0;
  double largest = 0;

  void add(const Tensor& got, const Tensor& expected);
  double sqnr() const {
    return noise == 0 ? HUGE_VAL : std::isinf(noise) ? -HUGE_VAL : 10 * std::log10(signal / noise);
  }
};

void Deviation::add(const Tensor& got, const Tensor& expected) {
  ensure(got.size() == expected.size(), "a layer's result has another size than its float value");
  const Tensor wide_got = got.cast(DType::Float64);
  const Tensor wide_expected = expected.cast(DType::Float64);
  const std::span<const double> ours = wide_got.values<double>();
  const std::span<const double> exact = wide_expected.values<double>();
  for (size_t index = 0; index < ours.size(); ++index) {
    if (std::isfinite(exact[index])) signal += exact[index] * exact[index];
    if (ours[index] == exact[index] || (std::isnan(ours[index]) && std::isnan(exact[index]))) continue;
    const double difference = std::abs(ours[index] - exact[index]);
    const double error = std::isnan(difference) ? HUGE_VAL : difference;
    noise += error * error;
    largest = std::max(largest, error);
  }
}

std::map<std::string, Deviation> compare(const Graph& graph, const Samples& samples, const Program& program,
                                         Device& device, const ProgressHandler& progress) {
  // What saturation costs is among the things to be shown.
  Runner runner(program, device, std::nullopt, OutOfRange::Saturate);
  std::map<std::string, size_t> places;
  for (size_t index = 0; index < program.outputs.size(); ++index)
    places.emplace(program.outputs[index].name, index);
  std::map<std::string, Deviation> deviations;
  Stream stream(graph);
  for (int64_t sample = 0; sample < samples.count(); ++sample) {
    if (progress) progress("comparing", sample, samples.count());
    const Sample inputs = samples.read(sample);
    const RunResult result = runner.run(inputs);
    InterpretOptions options;
    options.observe = [&](const std::string& name, const Tensor& value) {
      if (places.contains(name)) deviations[name].add(result.outputs[places.at(name)], value);
    };
    stream.step(inputs, options);
  }
  return deviations;
}

std::vector<LayerError> layers_of(const Graph& graph, const std::map<std::string, Deviation>& deviations) {
  std::vector<LayerError> layers;
  std::map<std::string, double> quality;
  for (const host::Node& node : graph.nodes) {
    double before = HUGE_VAL;
    for (const std::string& input : node.inputs) {
      if (quality.contains(input)) before = std::min(before, quality.at(input));
    }
    for (const std::string& output : node.outputs) {
      const auto measured = deviations.find(output);
      const double sqnr = quality[output] = measured == deviations.end() ? before : measured->second.sqnr();
      if (measured == deviations.end()) continue;
      layers.push_back({node.name, node.source_op, host::describe(node), output, sqnr,
                        std::isfinite(before) ? std::optional(before - sqnr) : std::nullopt,
                        measured->second.largest});
    }
  }
  return layers;
}

std::vector<OutputQuality> quality_of(const Graph& graph,
                                      const std::map<std::string, Deviation>& deviations) {
  std::vector<OutputQuality> quality;
  for (const std::string& name : graph.returned_outputs()) {
    if (deviations.contains(name))
      quality.push_back({name, std::min(deviations.at(name).sqnr(), OutputQuality::kExactDb)});
  }
  return quality;
}

}  // namespace

const LayerError& Verification::worst() const {
  return *std::ranges::min_element(layers, {}, &LayerError::sqnr_db);
}

const LayerError* Verification::largest_loss() const {
  const LayerError& layer = *std::ranges::max_element(layers, std::less(), &LayerError::loss_db);
  return layer.loss_db > 0 ? &layer : nullptr;
}

Verification verify(Model& model, const Samples& samples, const SessionOptions& options) {
  CompileJob job = model.job(samples.inputs());
  if (job.lacks_samples) {
    if (options.notice) {
      options.notice(fmt::format("calibrating on the {} sample{} of --input; --calibrate gives other data",
                                 samples.count(), samples.count() == 1 ? "" : "s"));
    }
    job.options.calibration_stream = samples.stream();
  }
  job.options.expose_layers = true;
  const Compilation compilation = job.compile();
  const Program& program = compilation.program;
  const std::unique_ptr<Device> device =
      open_device(options.device, program.architecture, {.notice = options.notice});
  const std::map<std::string, Deviation> deviations =
      compare(*job.graph, samples, program, *device, options.progress);
  Verification verification{layers_of(*job.graph, deviations), quality_of(*job.graph, deviations)};
  for (LayerError& layer : verification.layers) {
    if (compilation.formats.contains(layer.value)) layer.format = compilation.formats.at(layer.value);
  }
  require(!verification.layers.empty(), "{}: computes nothing, so there is nothing to verify",
          job.graph->source);
  return verification;
}

Tensor float_scores(Model& model, const Samples& samples) {
  constexpr int64_t kSamplesAtOnce = 64;
  model.adopt_settings(samples);
  const CompileJob job = model.job(samples.inputs());
  require(!job.graph->tail,
          "{}: ends in a selection, which has no classes to score; end it earlier with --stop-at",
          job.graph->source);
  std::vector<Tensor> scores(samples.count());
  Stream stream(*job.graph);
  const int64_t step = job.graph->states.empty() ? kSamplesAtOnce : 1;
  std::mutex reading;
  const auto read = [&](int64_t sample) {
    const std::scoped_lock lock(reading);
    return samples.read(sample);
  };
  for (int64_t first = 0; first < samples.count(); first += step) {
    if (job.options.progress) job.options.progress("running in float", first, samples.count());
    if (step == 1) {
      scores[first] = stream.step(read(first)).at(0);
      continue;
    }
    parallel_for(std::min(step, samples.count() - first), [&](int64_t index) {
      scores[first + index] = interpret(*job.graph, read(first + index)).at(0);
    });
  }
  return samples.stack(scores);
}

}  // namespace systile
