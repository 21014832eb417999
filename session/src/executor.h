#pragma once

#include <systile/driver/runner.h>
#include <systile/session/options.h>

namespace systile::session {

/// A device, which is opened on first use, and a runner for the latest program.
class Executor {
 public:
  /// The options must outlive it.
  explicit Executor(const SessionOptions& options) : options_(options) {}

  /// A stream that is under way goes on in the new program.
  void load(const std::shared_ptr<const Program>& program, OutOfRange out_of_range);
  const std::shared_ptr<const Program>& program() const { return program_; }

  /// Runs the loaded program on each sample.
  std::vector<RunResult> run(const SampleStream& samples);
  /// As Runner::submit.
  std::future<RunResult> submit(Sample sample);

  /// Whether a program with state has taken a step since the last reset.
  bool is_in_stream() const { return is_in_stream_; }
  void reset();
  /// That of the loaded program.
  Runner& runner() { return runner_.value(); }

 private:
  /// The sample that has spanned most of the loaded program's input levels.
  struct Fullest {
    Sample sample;
    double steps = 0;
  };

  void remember_fullest(const SampleStream& samples, const std::vector<RunResult>& results);

  const SessionOptions& options_;
  std::shared_ptr<Device> device_;
  std::shared_ptr<const Program> program_;
  OutOfRange out_of_range_ = OutOfRange::Refuse;
  std::optional<Runner> runner_;
  std::optional<Fullest> fullest_;
  bool is_in_stream_ = false;
};

}  // namespace systile::session
