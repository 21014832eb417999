// Exploring, verifying, measured tuning and accuracy.

#include <nanobind/stl/map.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <systile/isa/parts.h>
#include <systile/session/explore.h>
#include <systile/session/truth.h>
#include <systile/session/verify.h>

#include "bindings.h"

namespace systile::python {
namespace {

namespace fs = std::filesystem;

using TrialTuple =
    std::tuple<int64_t, int64_t, int64_t, std::optional<double>, std::string, std::optional<double>>;

nb::tuple trial_tuple(const CompileJob& job, const std::string& architecture, bool with_samples) {
  Trial trial;
  {
    const nb::gil_scoped_release released;
    trial = try_architecture(job, parse_architecture(architecture, "arch"), with_samples);
  }
  return nb::make_tuple(trial.cycles, trial.macs, trial.host_nodes, trial.sqnr_db, text(trial.refusal),
                        trial.host_seconds);
}

std::string explore_json(const std::vector<std::string>& bases, const std::vector<std::string>& parts,
                         const std::pair<std::optional<double>, std::optional<double>>& rate_and_clock,
                         bool has_samples, nb::handle run) {
  ExploreOptions options{{}, rate_and_clock.first, rate_and_clock.second, has_samples};
  for (const std::string& base : bases) options.bases.push_back(parse_architecture(base, "arch"));
  for (const std::string& part : parts) options.bases.push_back(part_or_board(part).base());
  return to_json(explore(options, [&](const std::vector<Architecture>& architectures, bool with_samples) {
    nb::list files;
    for (const Architecture& architecture : architectures) files.append(to_json(architecture));
    std::vector<Trial> trials;
    for (const auto& [cycles, macs, host_nodes, sqnr, refusal, host_seconds] :
         nb::cast<std::vector<TrialTuple>>(run(files, with_samples)))
      trials.push_back({cycles, macs, host_nodes, sqnr, refusal, host_seconds});
    return trials;
  }));
}

nb::tuple verification_tuple(Model& model, const Feed& feed, const SessionOptions& options) {
  Verification found;
  {
    const nb::gil_scoped_release released;
    found = verify(model, model.samples(feed), options);
  }
  nb::list layers;
  for (const LayerError& layer : found.layers) {
    layers.append(nb::make_tuple(text(layer.name), text(layer.op), text(layer.value), layer.sqnr_db,
                                 layer.loss_db, layer.largest, text(std::string(name_of(layer.format)))));
  }
  nb::list quality;
  for (const OutputQuality& output : found.quality)
    quality.append(nb::make_tuple(text(output.name), output.sqnr_db));
  return nb::make_tuple(layers, quality);
}

auto measure_tilings(CompileJob job, const SessionOptions& options, const fs::path& cache, int64_t candidates,
                     const std::pair<int64_t, int64_t>& share) {
  const std::unique_ptr<Device> device =
      open_device(options.device, job.options.architecture, {.notice = options.notice});
  job.options.tune_cache = cache;
  job.options.tuning = {stopwatch_on(*device), candidates, share.first, share.second};
  Compilation compilation = job.compile();
  return std::tuple(std::move(compilation.program), compilation.tuning.misses, compilation.tuning.hits);
}

void merge_measured(const fs::path& from, const fs::path& into, const SessionOptions& options) {
  const TuneCache source(from, options.warn);
  TuneCache cache(into, options.warn);
  for (const auto& [key, entry] : source.entries()) {
    if (entry.measured) cache.store(key, entry);
  }
  cache.save();
}

void bind_accuracy(nb::module_& module) {
  nb::class_<Accuracy>(module, "Accuracy")
      .def_ro("confusion", &Accuracy::confusion)
      .def_ro("total", &Accuracy::total)
      .def_ro("correct", &Accuracy::correct)
      .def_ro("mean_iou", &Accuracy::mean_iou)
      .def_ro("float_correct", &Accuracy::float_correct)
      .def_ro("float_mean_iou", &Accuracy::float_mean_iou);
  nb::class_<Truth>(module, "Truth")
      .def("__init__",
           [](Truth* self, const Truth::Source& source, const Program& program, const Samples& samples,
              const std::vector<std::string>& labels) {
             require(!program.outputs.empty(), "the model has no output to read classes from");
             Truth truth(source, program.outputs.front(), samples);
             if (!labels.empty()) truth.set_labels(labels);
             truth.classes();  // Subfolders that do not match are refused before the run.
             new (self) Truth(std::move(truth));
           })
      .def("class_count", &Truth::class_count)
      .def("judge", &Truth::judge, nb::arg(), nb::arg().none(), WithoutGil());
  module.def("float_scores", &float_scores, WithoutGil());
}

}  // namespace

void bind_studies(nb::module_& module) {
  nb::class_<CompileJob>(module, "Job")
      .def_static(
          "of", [](Model& model) { return model.estimate_job(); }, WithoutGil())
      .def("trial", &trial_tuple)
      .def("measure", &measure_tilings, WithoutGil());
  module.def("explore", &explore_json);
  module.def("verify", &verification_tuple);
  module.def("tune_cache_path", [] { return default_tune_cache_path().string(); });
  module.def("merge_measured", &merge_measured, WithoutGil());
  module.def("resources", [](const std::string& json) {
    const Architecture architecture = parse_architecture(json, "arch");
    const Resources used = estimate_resources(architecture);
    return nb::make_tuple(used.luts, used.dsps, used.block_rams, used.ultra_rams, fits_part(architecture));
  });
  bind_accuracy(module);
}

}  // namespace systile::python
