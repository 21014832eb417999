#include <systile/session/model.h>

#include <algorithm>

#include "model/following_stream.h"
#include "pictures.h"

namespace systile::session {
namespace {

constexpr size_t kMostShapes = 32;

class CompiledOnDemand : public ProgramSource {
 public:
  CompiledOnDemand(Model model, const SessionOptions& options)
      : model_(std::move(model)), options_(options) {}

  std::vector<Declaration> inputs() const override { return model_.inputs(); }
  std::vector<Declaration> outputs() const override { return model_.outputs(); }
  Samples samples(const Feed& feed) override { return model_.samples(feed); }

  void warm_up(Executor& executor) override {
    const std::optional<std::vector<TensorSpec>> inputs = model_.likely_inputs();
    if (!inputs) return;
    if (const std::shared_ptr<const Program> program = entry_for(*inputs).program)
      executor.load(program, out_of_fixed_range(options_));
  }

  std::shared_ptr<const Program> prepare(const Samples& samples) override {
    const Entry& entry = settled_entry(samples);
    if (entry.program) return entry.program;
    return entry.has_state ? following().stream.prepare(samples) : following().samples.prepare(samples);
  }

  std::shared_ptr<const Program> fixed_program(const Samples& samples) override {
    return settled_entry(samples).program;
  }

  Outcome run(const Samples& samples, Executor& executor) override {
    const Entry& entry = settled_entry(samples);
    const std::shared_ptr<const Program> program = entry.program;
    if (!program)
      return entry.has_state ? following().stream.run(samples, executor)
                             : following().samples.run(samples, executor);
    executor.load(program, out_of_fixed_range(options_));
    return {executor.run(samples.stream()), program};
  }

  int64_t compilations() const override { return compilations_; }

 private:
  struct Entry {
    Shapes shapes;
    Settings settings;
    /// Null if the model needs ranges, and has no samples.
    std::shared_ptr<const Program> program;
    bool has_state = false;
  };

  struct Following {
    FollowingRanges samples;
    FollowingStream stream;
  };

  /// For the model's present settings.
  Following& following() {
    if (const auto found = following_.find(model_.settings()); found != following_.end())
      return found->second;
    if (following_.size() == kMostShapes) following_.clear();
    const Compiler compiler = [this](const auto& inputs, const Recipe& recipe) {
      return compile_from(inputs, recipe);
    };
    const int64_t bits = options_.architecture.value_or(CompileOptions().architecture).element_bits();
    return following_.emplace(model_.settings(), Following{{compiler, bits}, {compiler, bits}}).first->second;
  }

  std::shared_ptr<const Program> compile(const CompileJob& job) {
    auto program = std::make_shared<const Program>(job.compile().program);
    ++compilations_;
    return program;
  }

  std::shared_ptr<const Program> compile_from(const std::vector<TensorSpec>& inputs, const Recipe& recipe) {
    CompileJob job = model_.job(inputs);
    job.options.calibration = recipe.calibration;
    job.options.calibration_stream = recipe.stream;
    job.options.headroom = recipe.headroom;
    job.options.clip = job.options.clip && recipe.may_clip;
    return compile(job);
  }

  Entry& entry_for(const std::vector<TensorSpec>& inputs) {
    const Shapes shapes = shapes_of(inputs);
    const auto found = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& entry) {
      return entry.shapes == shapes && entry.settings == model_.settings();
    });
    if (found != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, found);
    } else {
      const CompileJob job = model_.job(inputs);
      entries_.push_front({shapes, model_.settings(), job.lacks_samples ? nullptr : compile(job),
                           !job.graph->states.empty()});
      if (entries_.size() > kMostShapes) entries_.pop_back();
    }
    return entries_.front();
  }

  /// It has no program if the ranges are to follow the data.
  const Entry& settled_entry(const Samples& samples) {
    model_.adopt_settings(samples);
    Entry& entry = entry_for(samples.inputs());
    if (!entry.program && options_.saturate) {
      CompileJob job = model_.job(samples.inputs());
      job.options.calibration_stream = samples.stream();
      entry.program = compile(job);
    }
    if (entry.program && !options_.calibration.empty() && !options_.preprocessing.sets_values()) {
      for (size_t input = 0; input < samples.inputs().size(); ++input) {
        if (samples.has_pictures(input)) require_default_suits(*entry.program, samples.inputs()[input]);
      }
    }
    return entry;
  }

  Model model_;
  const SessionOptions& options_;
  std::map<Settings, Following> following_;
  /// The most recently used first.
  std::list<Entry> entries_;
  int64_t compilations_ = 0;
};

}  // namespace

std::unique_ptr<ProgramSource> open_model(const std::filesystem::path& file, const SessionOptions& options) {
  return std::make_unique<CompiledOnDemand>(Model(file, options), options);
}

std::unique_ptr<ProgramSource> open_model(ModelBytes contents, const SessionOptions& options) {
  return std::make_unique<CompiledOnDemand>(Model(std::move(contents), options), options);
}

}  // namespace systile::session
