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
// A runner, and its device with every other runner on it, belong to one thread at a time. Any number of
// threads may share a Program and input tensors that none of them changes, each with a device of its own.

#include <systile/driver/devices.h>
#include <systile/isa/program.h>

namespace systile {

/// The counters are sums over the program's accelerator segments.
struct RunReport : DeviceReport {
  /// Wall-clock time, host work included. Time that overlaps another sample's is counted for only one of
  /// them.
  double seconds = 0;
};

struct RunResult {
  /// In the order of Program::outputs.
  std::vector<Tensor> outputs;
  RunReport report;
};

/// Gives a sample's inputs, in the order of Program::inputs.
using SampleSource = std::function<std::vector<Tensor>(int64_t sample)>;
using SampleSink = std::function<void(int64_t sample, RunResult result)>;

/// For each accelerator segment: many times the program's estimate.
Deadline default_deadline(const Program& program);

class Runner {
 public:
  /// The device must outlive the runner; the program need not. Throws Error if the program is inconsistent or
  /// does not fit the device.
  Runner(const Program& program, Device& device, std::optional<Deadline> deadline = std::nullopt);
  Runner(Runner&&) noexcept;
  Runner& operator=(Runner&&) noexcept;
  ~Runner();

  /// Throws Error for an input of the wrong type or shape, and DeviceFault. The runner stays usable.
  RunResult run(std::span<const Tensor> inputs);

  /// Runs samples 0 to `count` - 1, in order. The host's work on one overlaps the device's work on another.
  void run_many(int64_t count, const SampleSource& source, const SampleSink& sink);

 private:
  class Loaded;
  std::unique_ptr<Loaded> loaded_;
};

/// Opens the device and runs `count` samples: on `rtl` and `ref`, with one device on each core. `source` and
/// `sink` are then called from several threads, never at the same time, and results may come in any order.
void run_samples(const Program& program, const std::string& device, const DeviceOptions& options,
                 int64_t count, const SampleSource& source, const SampleSink& sink,
                 std::optional<Deadline> deadline = std::nullopt);

}  // namespace systile
