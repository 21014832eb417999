#pragma once

// Loads a program on a device once, and runs it many times:
//
//   const systile::Program program = systile::load_program("net.stp");
//   const auto device = systile::open_device("rtl", program.architecture);
//   systile::Runner runner(program, *device);
//
//   const systile::TensorSpec& spec = program.inputs[0];
//   std::vector<systile::Tensor> inputs{{spec.type, spec.shape}};
//   inputs[0].mutable_values<float>()[0] = 1;
//   const systile::RunResult result = runner.run(inputs);
//   std::cout << result.outputs[0].values<float>()[0] << " in " << *result.report.cycles << " cycles\n";
//
// If the program has state, the runner holds one stream, and each sample is its next step.
//
// A runner, and its device with every other runner on it, belong to one thread at a time. Any number of
// threads may share a Program and input tensors that none of them changes, each with a device of its own.

#include <systile/driver/devices.h>
#include <systile/driver/host_times.h>
#include <systile/isa/program.h>
#include <systile/isa/samples.h>

#include <future>
#include <limits>

namespace systile {

/// The counters are sums over the program's accelerator segments.
struct RunReport : DeviceReport {
  /// Wall-clock time, host work included. Time that overlaps another sample's is counted for only one of
  /// them.
  double seconds = 0;
  /// Its two parts: the host's work, and the wait for the device.
  HostTimes host;
  double device_seconds = 0;
};

/// What to do with a sample that does not fit the program's calibrated ranges.
enum class OutOfRange : uint8_t {
  /// Throw RangeError.
  Refuse,
  /// Say so in RunResult::fit, for a caller that will recalibrate.
  Report,
  /// Clamp, and check nothing.
  Saturate,
};

/// How well one sample fitted the calibrated ranges.
struct RangeFit {
  /// If saturation spoiled the sample: the tensor, the value and the range. Otherwise empty.
  std::string spoiled;
  /// The least, over the tensors, of the ratio of signal to what saturation cut off.
  double clipping_db = std::numeric_limits<double>::infinity();
  /// The fewest levels that an input's largest magnitude spans. Inputs that lose nothing, such as zeros, and
  /// those that are not rounded, do not count.
  double input_steps = std::numeric_limits<double>::infinity();
  /// If an input shrank to a step or two: which, and how far. Otherwise empty.
  std::string shrunk;
};

/// Saturation spoiled a sample, or every sample of a run shrank to a step or two. The runner stays usable.
class RangeError : public Error {
 public:
  RangeError(std::optional<int64_t> sample, std::string cause);

  /// Its number in the run; none if all of them are at fault.
  std::optional<int64_t> sample() const { return sample_; }
  /// The message, less the sample's number.
  const std::string& cause() const { return cause_; }

 private:
  std::optional<int64_t> sample_;
  std::string cause_;
};

struct RunResult {
  /// In the order of Program::outputs.
  std::vector<Tensor> outputs;
  RunReport report;
  RangeFit fit{};
};

using SampleSink = std::function<void(int64_t sample, RunResult result)>;

/// For each accelerator segment: many times the program's estimate.
Deadline default_deadline(const Program& program);

class Runner {
 public:
  /// The device must outlive the runner; the program need not. Throws Error if the program is inconsistent or
  /// does not fit the device.
  Runner(const Program& program, Device& device, std::optional<Deadline> deadline = std::nullopt,
         OutOfRange out_of_range = OutOfRange::Refuse);
  Runner(Runner&&) noexcept;
  Runner& operator=(Runner&&) noexcept;
  ~Runner();

  /// Throws Error for an input of the wrong type or shape, RangeError and DeviceFault. The runner stays
  /// usable. A step that fails leaves the state as it was before, unless the device failed: the state is then
  /// lost, and every step is refused until `reset` or `set_state`.
  RunResult run(std::span<const Tensor> inputs);

  /// Runs samples 0 to `count` - 1, in order. The host's work on one overlaps the device's work on another,
  /// unless they are steps.
  void run_many(int64_t count, const SampleSource& source, const SampleSink& sink);

  /// Starts an inference on a thread of its own, whose work on the host overlaps the device's on the ones
  /// before and after it, unless they are steps. The future gives or throws what `run` would, in order. It
  /// returns at once, unless four are under way. Until they end, the device belongs to them, and every other
  /// method waits.
  [[nodiscard]] std::future<RunResult> submit(std::vector<Tensor> inputs);
  void wait();

  /// Starts the stream again.
  void reset();
  /// Takes back the latest step. Throws Error if there is none, or if it has been taken back already.
  void undo();
  /// Copies the state to or from the host, in the order of Program::states.
  std::vector<Tensor> state();
  void set_state(std::span<const Tensor> state);

 private:
  class Loaded;
  std::unique_ptr<Loaded> loaded_;
};

/// Opens the device and runs `count` samples: on `rtl` and `ref`, with one device on each core. `source` and
/// `sink` are then called from several threads, never at the same time, and results may come in any order.
/// With state, the samples are one stream from its start, on one device.
void run_samples(const Program& program, const std::string& device, const DeviceOptions& options,
                 int64_t count, const SampleSource& source, const SampleSink& sink,
                 std::optional<Deadline> deadline = std::nullopt,
                 OutOfRange out_of_range = OutOfRange::Refuse);

}  // namespace systile
