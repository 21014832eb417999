#pragma once

// Where a session's programs come from: a file, or a model that is compiled as the data asks.

#include <systile/session/samples.h>

#include "executor.h"

namespace systile::session {

struct Outcome {
  /// For each sample.
  std::vector<RunResult> results;
  /// That of the first sample.
  std::shared_ptr<const Program> program;
};

/// The methods are those of Session.
class ProgramSource {
 public:
  virtual ~ProgramSource() = default;

  virtual std::vector<Declaration> inputs() const = 0;
  virtual std::vector<Declaration> outputs() const = 0;
  virtual Samples samples(const Feed& feed) = 0;
  virtual void warm_up(Executor& executor) = 0;
  virtual std::shared_ptr<const Program> prepare(const Samples& samples) = 0;
  /// The one that runs these samples whatever they hold. Null if ranges follow them.
  virtual std::shared_ptr<const Program> fixed_program(const Samples& samples) = 0;
  virtual Outcome run(const Samples& samples, Executor& executor) = 0;
  virtual int64_t compilations() const = 0;
};

/// What a program whose ranges are fixed does with a sample that leaves them.
inline OutOfRange out_of_fixed_range(const SessionOptions& options) {
  return options.saturate ? OutOfRange::Saturate : OutOfRange::Refuse;
}

/// The options must outlive the result.
std::unique_ptr<ProgramSource> open_program(std::shared_ptr<const Program> program,
                                            const SessionOptions& options);
/// These need the compiler. In the runtime-only build they throw Error.
std::unique_ptr<ProgramSource> open_model(const std::filesystem::path& file, const SessionOptions& options);
std::unique_ptr<ProgramSource> open_model(ModelBytes contents, const SessionOptions& options);

}  // namespace systile::session
