#include <systile/compiler/lower.h>
#include <systile/isa/error.h>
#include <systile/session/model.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/batch.h"
#include "model/shapes.h"
#include "pictures.h"
#include "split.h"

namespace systile {
namespace {

using namespace session;

/// A frame's pixels have steps of 1 whatever the model is.
bool arrived_quantised(const Graph& graph, bool takes_frames) {
  return std::ranges::any_of(graph.values, [&](const auto& entry) {
    const std::optional<Quantization>& given = entry.second.quantization;
    return given && !(takes_frames && given->scales == std::vector<float>{1});
  });
}

}  // namespace

Compilation CompileJob::compile() const {
  require(!lacks_samples || options.estimate_only || !options.calibration.empty() ||
              options.calibration_stream.count > 0,
          "{}: is a float model, and needs sample inputs to find its ranges; give some with --calibrate FILE "
          "(calibrate= in Python)",
          graph->source);
  Compilation compilation = systile::compile(*graph, options);
  compilation.program.preprocessing = preprocessing;
  compilation.program.batch_inputs = batch_inputs;
  compilation.program.whole_inputs = whole_inputs;
  return compilation;
}

class Model::State {
 public:
  template <typename Source>
  State(Source&& source, const SessionOptions& options)
      : options_(options), file_(std::forward<Source>(source), options) {
    check(options.preprocessing);
    require(std::isfinite(options.min_sqnr_db.value_or(0)), "the least signal-to-noise ratio must be finite");
    if (!options.calibration.empty()) calibration_ = gather(options.calibration, file_.inputs(), options);
    if (!calibration_.empty()) adopt_settings(calibration_);
  }

  const ModelFile& file() const { return file_; }

  /// What the calibration samples settle.
  Settled default_shapes() { return settler_.settle(calibration_); }

  std::vector<TensorSpec> default_inputs() {
    const Settled settled = default_shapes();
    explain(settled);
    return file_.specs(settled.shapes);
  }

  bool has_default_shapes() const { return !calibration_.empty() || !is_left_to_data(); }

  /// A setting that has one value in all the data is folded in. `values_of` gives an input's.
  void adopt_settings(const std::function<std::vector<Tensor>(size_t input)>& values_of) {
    Settings settings;
    for (const size_t input : file_.setting_inputs()) {
      std::set<int64_t> seen;
      for (const Tensor& values : values_of(input)) {
        const Tensor wide = values.cast(file_.inputs()[input].type).cast(DType::Int64);
        seen.insert(wide.values<int64_t>().begin(), wide.values<int64_t>().end());
      }
      if (seen.size() == 1) settings[file_.inputs()[input].name] = *seen.begin();
    }
    file_.set_settings(std::move(settings));
  }

  /// Options for pictures need some, here or among the calibration samples.
  void require_pictures_among(const std::vector<Column>& columns) const {
    require_pictures(options_.preprocessing, has_pictures(columns) || has_pictures(calibration_));
  }

  Samples samples(const Feed& feed) {
    const std::vector<Column> columns = gather(feed, file_.inputs(), options_);
    require_pictures_among(columns);
    adopt_settings(columns);
    const Settled settled = settler_.settle(columns);
    explain(settled);
    const std::vector<TensorSpec> inputs = file_.specs(settled.shapes);
    const auto why_not_fill = [&](const std::vector<size_t>& partial) {
      std::set<std::string> names;
      for (const size_t input : partial) names.insert(inputs[input].name);
      return why_no_batch(*file_.graph(settled.shapes), names);
    };
    return split(columns, inputs,
                 {why_not_fill, [&](size_t input) { return pictures(inputs, input); }, settled.whole});
  }

  CompileJob job(const std::vector<TensorSpec>& inputs) {
    CompileJob job;
    job.graph = file_.graph(shapes_of(inputs), options_.dump_ir);
    job.preprocessing = stored_preprocessing(inputs);
    job.options.min_sqnr_db = options_.min_sqnr_db;
    job.options.clip = options_.clip;
    job.options.tune = options_.tune;
    job.options.progress = options_.progress;
    job.options.warn = options_.warn;
    job.options.dump_ir = options_.dump_ir;
    if (options_.architecture) job.options.architecture = *options_.architecture;
    const bool is_calibrated = needs_ranges(*job.graph, job.options.architecture);
    if (!is_calibrated && arrived_quantised(*job.graph, options_.preprocessing.frames.has_value()))
      refuse_options_for_ranges();
    classify_first_axes(inputs, job);
    job.lacks_samples = is_calibrated && calibration_.empty();
    if (!calibration_.empty()) job.options.calibration_stream = calibration_samples(inputs).stream();
    return job;
  }

  /// A program that outlives its model may be given more rows than the one that it was compiled for.
  CompileJob job_to_keep() {
    const std::vector<TensorSpec> inputs = default_inputs();
    CompileJob kept = job(inputs);
    for (const size_t input : settler_.mixing_inputs(shapes_of(inputs)))
      kept.whole_inputs.push_back(inputs[input].name);
    return kept;
  }

 private:
  void adopt_settings(const std::vector<Column>& columns) {
    adopt_settings([&](size_t input) {
      std::vector<Tensor> values;
      for (const Piece& piece : columns[input]) {
        if (piece.array) values.push_back(piece.array->read(0, element_count(piece.array->shape)));
      }
      return values;
    });
  }

  /// Whether the file leaves shapes or settings open.
  bool is_left_to_data() const {
    return std::ranges::any_of(file_.inputs(), needs_data) || !file_.setting_inputs().empty();
  }

  void explain(const Settled& settled) {
    if (settled.whole.empty() || !options_.notice || std::exchange(has_explained_, true)) return;
    const size_t input = settled.whole.front();
    options_.notice(
        fmt::format("the first axis of '{}' is not taken for a batch, because {}; compiling for {}",
                    file_.inputs()[input].name, settled.reason, to_string(settled.shapes[input])));
  }

  /// Tries the inputs that have the first one's number of rows together, and then that one alone.
  void classify_first_axes(const std::vector<TensorSpec>& inputs, CompileJob& job) const {
    std::set<std::string> alike;
    const TensorSpec* first = nullptr;
    for (const TensorSpec& input : inputs) {
      if (input.shape.empty() || input.shape[0] < 2) continue;
      if (first == nullptr) first = &input;
      if (input.shape[0] == first->shape[0]) alike.insert(input.name);
    }
    if (first == nullptr || !job.graph->states.empty()) return;
    for (const std::set<std::string>& names : {alike, {first->name}}) {
      if (job.batch_inputs.empty() && why_no_batch(*job.graph, names).empty())
        job.batch_inputs.assign(names.begin(), names.end());
    }
    for (size_t index = 0; index < inputs.size(); ++index) {
      const Shape declared = file_.inputs()[index].shape.value_or(Shape{Declaration::kOpen});
      const TensorSpec& input = inputs[index];
      // An open axis is 1 if it is a batch.
      if (!input.shape.empty() && input.shape[0] > 1 && declared.at(0) == Declaration::kOpen &&
          std::count(job.batch_inputs.begin(), job.batch_inputs.end(), input.name) == 0) {
        job.whole_inputs.push_back(input.name);
      }
    }
  }

  void refuse_options_for_ranges() const {
    require(calibration_.empty() || is_left_to_data(),
            "{}: is already quantised, so calibration samples would be ignored; leave them out",
            file_.name());
    require(
        !options_.min_sqnr_db,
        "{}: is already quantised, so there is no float model to hold it to a signal-to-noise ratio; leave "
        "that option out",
        file_.name());
  }

  /// Any stretch of the data gives fair ranges, so it is cut and filled whether or not the axis is a batch.
  Samples calibration_samples(const std::vector<TensorSpec>& inputs) {
    try {
      return split(calibration_, inputs,
                   {[](const std::vector<size_t>&) { return ""; },
                    [&](size_t input) { return pictures(inputs, input); }});
    } catch (const Error& error) {
      fail("cannot calibrate: {}", error.what());
    }
  }

  std::optional<Quantization> quantization(const std::vector<TensorSpec>& inputs, size_t input) {
    return quantization_of(*file_.graph(shapes_of(inputs)), inputs[input].name);
  }

  ImageOptions pictures(const std::vector<TensorSpec>& inputs, size_t input) {
    if (file_.takes_frames(input)) return options_for_frames(options_.preprocessing);
    const std::optional<ImageOptions> options =
        options_for_model(options_.preprocessing, inputs[input], quantization(inputs, input));
    if (!options) refuse_pictures(inputs[input], quantization(inputs, input));
    return *options;
  }

  /// For the inputs that pictures calibrate, or else for the largest that could take one.
  std::optional<ImageOptions> stored_preprocessing(const std::vector<TensorSpec>& inputs) {
    std::optional<ImageOptions> stored;
    std::optional<size_t> largest;
    for (size_t index = 0; index < inputs.size(); ++index) {
      const int64_t size = element_count(inputs[index].shape);
      if (takes_pictures(inputs[index]) && (!largest || size > element_count(inputs[*largest].shape)))
        largest = index;
      if (calibration_.empty() || !has_pictures(calibration_[index])) continue;
      const ImageOptions own = pictures(inputs, index);
      require(stored.value_or(own) == own,
              "{}: its inputs need pictures scaled in different ways, and a program stores one; give arrays",
              file_.name());
      stored = own;
    }
    if (stored) return stored;
    require_pictures(options_.preprocessing, largest.has_value());
    if (!largest) return std::nullopt;
    if (!options_.preprocessing.empty()) return pictures(inputs, *largest);
    // A program does not keep an input's quantisation, so it keeps what the quantisation tells.
    const std::optional<Quantization> told = quantization(inputs, *largest);
    return told ? options_for_model({}, inputs[*largest], told) : std::nullopt;
  }

  SessionOptions options_;
  ModelFile file_;
  ShapeSettler settler_{file_};
  std::vector<Column> calibration_;
  bool has_explained_ = false;
};

Model::Model(const std::filesystem::path& file, const SessionOptions& options)
    : state_(std::make_unique<State>(file, options)) {}
Model::Model(ModelBytes contents, const SessionOptions& options)
    : state_(std::make_unique<State>(std::move(contents), options)) {}
Model::Model(Model&&) noexcept = default;
Model& Model::operator=(Model&&) noexcept = default;
Model::~Model() = default;

const std::vector<Declaration>& Model::inputs() const { return state_->file().inputs(); }
std::vector<Declaration> Model::outputs() const { return state_->file().outputs(); }

Compilation Model::compile() { return state_->job_to_keep().compile(); }
Compilation Model::estimate() { return estimate_job().compile(); }

CompileJob Model::estimate_job() {
  state_->require_pictures_among({});
  CompileJob estimating = job(state_->default_inputs());
  estimating.options.estimate_only = true;
  return estimating;
}

Samples Model::samples(const Feed& feed) { return state_->samples(feed); }
CompileJob Model::job(const std::vector<TensorSpec>& inputs) { return state_->job(inputs); }

const Settings& Model::settings() const { return state_->file().settings(); }

void Model::adopt_settings(const Samples& samples) {
  state_->adopt_settings([&](size_t input) {
    std::vector<Tensor> values;
    values.reserve(samples.count());
    for (int64_t sample = 0; sample < samples.count(); ++sample)
      values.push_back(samples.read(sample)[input]);
    return values;
  });
}

std::optional<std::vector<TensorSpec>> Model::likely_inputs() {
  if (!state_->has_default_shapes()) return std::nullopt;
  const Settled settled = state_->default_shapes();
  return settled.whole.empty() ? std::optional(state_->file().specs(settled.shapes)) : std::nullopt;
}

}  // namespace systile
