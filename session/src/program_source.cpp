#include <algorithm>

#include "pictures.h"
#include "source.h"
#include "split.h"

namespace systile::session {
namespace {

std::vector<Declaration> declarations_of(const std::vector<TensorSpec>& specs) {
  std::vector<Declaration> declarations;
  declarations.reserve(specs.size());
  for (const TensorSpec& spec : specs) declarations.push_back({spec.name, spec.type, spec.shape});
  return declarations;
}

class CompiledProgram : public ProgramSource {
 public:
  CompiledProgram(std::shared_ptr<const Program> program, const SessionOptions& options)
      : program_(std::move(program)), options_(options) {}

  std::vector<Declaration> inputs() const override { return declarations_of(program_->inputs); }
  std::vector<Declaration> outputs() const override { return declarations_of(program_->outputs); }

  Samples samples(const Feed& feed) override {
    const std::vector<Column> columns = gather(feed, inputs(), options_);
    require_pictures(options_.preprocessing, has_pictures(columns));
    const std::vector<size_t> batched = places_of(program_->batch_inputs);
    const auto why_not_fill = [&](const std::vector<size_t>& partial) {
      if (!program_->states.empty()) return "they are steps of a stream";
      return partial == batched ? "" : "they were not proved to stay apart when the program was compiled";
    };
    const auto pictures = [&](size_t input) {
      return options_for_program(options_.preprocessing, program_->inputs[input], *program_);
    };
    return split(columns, program_->inputs, {why_not_fill, pictures, places_of(program_->whole_inputs)});
  }

  void warm_up(Executor& executor) override { executor.load(program_, out_of_fixed_range(options_)); }
  std::shared_ptr<const Program> prepare(const Samples& /*samples*/) override { return program_; }
  std::shared_ptr<const Program> fixed_program(const Samples& /*samples*/) override { return program_; }

  Outcome run(const Samples& samples, Executor& executor) override {
    warm_up(executor);
    return {executor.run(samples.stream()), program_};
  }

  int64_t compilations() const override { return 0; }

 private:
  std::vector<size_t> places_of(const std::vector<std::string>& names) const {
    std::vector<size_t> places;
    for (size_t index = 0; index < program_->inputs.size(); ++index) {
      if (std::count(names.begin(), names.end(), program_->inputs[index].name) > 0) places.push_back(index);
    }
    return places;
  }

  std::shared_ptr<const Program> program_;
  const SessionOptions& options_;
};

}  // namespace

std::unique_ptr<ProgramSource> open_program(std::shared_ptr<const Program> program,
                                            const SessionOptions& options) {
  require(program != nullptr, "a session was given no program");
  require(!program->assumes_ranges,
          "an estimate has no ranges, so it cannot run; compile the model with samples");
  require(!options.architecture && options.calibration.empty() && options.shapes.empty() &&
              options.stop_at.empty() && options.clip && options.tune && !options.min_sqnr_db,
          "the program is already compiled, so an architecture, calibration, shapes, stop_at, clip, tune and "
          "min_sqnr do not apply; give the model instead");
  require(options.state.empty() && options.signature.empty(),
          "the program is already compiled, so state and a signature do not apply; give the model instead");
  require(
      !options.preprocessing.frames,
      "the program is already compiled, and whether it takes frames was settled then; leave that option out");
  check(options.preprocessing);
  return std::make_unique<CompiledProgram>(std::move(program), options);
}

}  // namespace systile::session
