#pragma once

// Runs a model or a program on data as its user has it:
//
//   Session session("model.onnx", {.device = "ref"});
//   const SessionResult result = session.run({{"photos/"}});
//   host::write_npy("scores.npy", result.outputs[0]);
//
// docs/sessions.md gives the rules for samples, batches, ranges and pictures.

#include <systile/driver/runner.h>
#include <systile/session/options.h>
#include <systile/session/samples.h>

namespace systile {

struct SessionResult {
  /// In the order of Session::outputs, with the samples stacked as the inputs' were.
  std::vector<Tensor> outputs;
  /// By an output's name, if its length varies: how much of its open axis is each sample's, in order.
  std::map<std::string, std::vector<int64_t>> lengths{};
  int64_t inferences = 0;
  /// The program that ran the first inference, and that inference's counters.
  std::shared_ptr<const Program> program;
  RunReport first;
  /// The mean wall-clock time of an inference.
  double seconds = 0;
  /// Values that saturated, in all the inferences.
  int64_t saturated = 0;
  /// Of the first sample's program: the host's work in its median inference.
  HostTimes host{};
  /// The part of `seconds` that was spent waiting for the device.
  double device_seconds = 0;
};

/// By the file's name or its first bytes.
bool is_program_file(const std::filesystem::path& path);
bool is_program(std::string_view bytes);

/// Threads may share a session, and take turns. Whatever a user can put right is thrown as Error, and leaves
/// the session usable. The same calls, in the same order, give the same bytes.
class Session {
 public:
  /// An ONNX, TFLite or .stp file. The runtime-only build takes only the last.
  explicit Session(const std::filesystem::path& file, const SessionOptions& options = {});
  explicit Session(ModelBytes contents, const SessionOptions& options = {});
  explicit Session(std::shared_ptr<const Program> program, const SessionOptions& options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  std::vector<Declaration> inputs() const;
  std::vector<Declaration> outputs() const;

  /// One inference for each sample, on every core for `ref` and `rtl`. Throws RangeError for a sample that
  /// the calibrated ranges would spoil, and DeviceFault. With state, the samples are the next steps of the
  /// session's stream; see Runner::run for a step that fails.
  SessionResult run(const Feed& feed);

  /// The same for a stream of frames: it reads the feed and returns, so the caller can fetch the next while
  /// the host and the device work on different ones. At most four are under way, and a fifth call waits. A
  /// feed is run before it returns if it has several samples, if ranges must follow it, or if the device is
  /// shared. The future throws what `run` would.
  [[nodiscard]] std::future<SessionResult> submit(const Feed& feed);

  /// Starts the stream again.
  void reset();

  /// The same in steps, for a caller that wants to see the samples or the program before the run.
  Samples samples(const Feed& feed);
  /// The program that the first sample will try, compiled if need be.
  std::shared_ptr<const Program> prepare(const Samples& samples);
  SessionResult run(const Samples& samples);

  /// Does now what the first run would wait for, as far as that needs no input: compiles, and opens the
  /// device.
  void warm_up();
  /// What the device holds, or null.
  std::shared_ptr<const Program> program() const;
  /// How many times the model has been compiled.
  int64_t compilations() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace systile
