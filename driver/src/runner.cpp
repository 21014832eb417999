#include <systile/base/parallel.h>
#include <systile/driver/bindings.h>
#include <systile/driver/runner.h>
#include <systile/isa/versions.h>

#include <atomic>
#include <mutex>

#include "examiner.h"
#include "range_checks.h"
#include "state.h"
#include "steps.h"
#include "stopwatch.h"
#include "turns.h"

namespace systile {
namespace {

using driver::Stopwatch;

constexpr int64_t kMostSubmitted = 4;

/// One inference under way.
struct Inference {
  int64_t sample = 0;
  Buffer* variables = nullptr;
  std::map<std::string, Tensor> values;
  size_t step = 0;
  int32_t launches = 0;
  RunReport report;
  /// Kept, in case saturation has to be examined.
  std::map<std::string, Tensor> inputs;
  driver::Findings findings;

  Stopwatch timing(HostWork work) { return {report.host, work, launches}; }
};

bool fits(const Shape& given, const TensorSpec& spec) {
  if (!spec.is_open()) return element_count(given) == element_count(spec.shape);
  return std::ranges::equal(given, spec.shape,
                            [](int64_t a, int64_t b) { return a == b || b == TensorSpec::kOpen; });
}

}  // namespace

class Runner::Loaded {
 public:
  Loaded(const Program& program, Device& device, const Deadline& deadline, OutOfRange out_of_range)
      : device_(device),
        deadline_(deadline),
        inputs_(program.inputs),
        outputs_(program.outputs),
        settings_(program.settings),
        variables_bytes_(program.variables_bytes),
        watched_(driver::watched_values(program)),
        steps_(driver::plan_steps(program)),
        constants_(upload(device, program.constants)),
        code_(upload_code()),
        out_of_range_(out_of_range),
        checks_(program),
        state_(program.states, variables(0)) {}
  Loaded(const Loaded&) = delete;
  Loaded& operator=(const Loaded&) = delete;
  ~Loaded() { wait(); }

  void wait() { turns_.wait_for(submitted_); }

  driver::StreamState& state() {
    wait();
    return state_;
  }

  void run_many(int64_t count, const SampleSource& source, const SampleSink& sink) {
    state().specs().empty() ? run_overlapped(count, source, sink) : run_steps(count, source, sink);
  }

  std::future<RunResult> submit(std::vector<Tensor> inputs) {
    turns_.wait_for(submitted_ + 1 - kMostSubmitted);
    std::future<RunResult> future =
        std::async(std::launch::async, [this, job = submitted_, inputs = std::move(inputs)] {
          std::packaged_task<RunResult()> work([&] { return run_beside_others(job, inputs); });
          work();
          turns_.end(job);
          return work.get_future().get();
        });
    ++submitted_;
    return future;
  }

 private:
  std::vector<std::unique_ptr<Buffer>> upload_code() {
    std::vector<std::unique_ptr<Buffer>> code;
    for (const driver::Step& step : steps_) {
      const auto* segment = std::get_if<AcceleratorSegment>(&step.work);
      code.push_back(segment != nullptr ? upload(device_, std::as_bytes(std::span(segment->code))) : nullptr);
    }
    return code;
  }

  void run_steps(int64_t count, const SampleSource& source, const SampleSink& sink) {
    // A stream may start in silence, and may fall silent for any time.
    driver::RunVerdict verdict(has_run_well_ ? 1 : count, true);
    for (int64_t sample = 0; sample < count; ++sample) {
      Inference inference = begin(sample, variables(0), source);
      state_.begin(inference.values);
      inference.inputs = inference.values;
      RunResult result;
      try {
        while (advance(inference)) {
          send(inference);
          state_.guard([&] { launch(inference, [] {}); });
          fetch(inference);
          collect(inference);
        }
        result = judge(inference, verdict);
        state_.commit(inference.values);
      } catch (...) {
        state_.abandon();
        throw;
      }
      sink(sample, std::move(result));
    }
    has_run_well_ |= verdict.conclude();
  }

  /// Two inferences take turns: while the device runs one, the host brings the other up to its next launch.
  void run_overlapped(int64_t count, const SampleSource& source, const SampleSink& sink) {
    std::array<std::optional<Inference>, 2> lanes;
    int64_t next_sample = 0;
    driver::RunVerdict verdict(count, has_run_well_);
    const auto prepare = [&](size_t lane) {
      std::optional<Inference>& inference = lanes[lane];
      if (inference) {
        fetch(*inference);
        collect(*inference);
      }
      while (inference || next_sample < count) {
        if (!inference) inference = begin(next_sample++, variables(lane), source);
        if (advance(*inference)) return send(*inference);
        sink(inference->sample, judge(*inference, verdict));
        inference.reset();
      }
    };
    prepare(0);
    for (size_t lane = 0; lanes[lane];) {
      const size_t other = 1 - lane;
      launch(*lanes[lane], [&] { prepare(other); });
      if (lanes[other]) {
        lane = other;
      } else {
        prepare(lane);
      }
    }
    has_run_well_ |= verdict.conclude();
  }

  /// Two jobs are under way at once, and take turns with the device.
  RunResult run_beside_others(int64_t job, const std::vector<Tensor>& inputs) {
    const SampleSource source = [&](int64_t /*sample*/) { return inputs; };
    RunResult result;
    if (!state_.specs().empty()) {
      turns_.wait_for(job);
      run_steps(1, source, [&](int64_t /*sample*/, RunResult finished) { result = std::move(finished); });
      return result;
    }
    turns_.wait_for(job - 1);
    const size_t lane = job % 2;
    if (!variables_[lane]) {
      const std::lock_guard lock(device_mutex_);
      variables(lane);
    }
    Inference inference = begin(0, variables(lane), source);
    for (; advance(inference); collect(inference)) {
      const std::lock_guard lock(device_mutex_);
      send(inference);
      launch(inference, [] {});
      fetch(inference);
    }
    turns_.wait_for(job);
    driver::RunVerdict verdict(1, has_run_well_);
    result = judge(inference, verdict);
    has_run_well_ |= verdict.conclude();
    return result;
  }

  Buffer& variables(size_t lane) {
    if (!variables_[lane]) {
      variables_[lane] = device_.allocate(variables_bytes_);
      variables_[lane]->sync_to_device(variables_[lane]->whole());
    }
    return *variables_[lane];
  }

  Inference begin(int64_t sample, Buffer& variables, const SampleSource& source) const {
    std::vector<Tensor> inputs = source(sample);
    driver::check_inputs(inputs_, inputs);
    driver::check_settings(settings_, inputs_, inputs);
    Inference inference;
    inference.sample = sample;
    inference.variables = &variables;
    for (size_t i = 0; i < inputs.size(); ++i)
      inference.values.insert_or_assign(inputs_[i].name, std::move(inputs[i]));
    inference.inputs = inference.values;
    return inference;
  }

  const AcceleratorSegment& segment_of(const Inference& inference) const {
    return std::get<AcceleratorSegment>(steps_[inference.step].work);
  }

  void end_step(Inference& inference) const {
    for (const std::string& name : steps_[inference.step++].dead) inference.values.erase(name);
  }

  /// Runs host nodes up to the next accelerator segment and writes its inputs. False if there is none.
  bool advance(Inference& inference) const {
    while (inference.step < steps_.size() &&
           std::holds_alternative<host::Subgraph>(steps_[inference.step].work)) {
      const Stopwatch stopwatch = inference.timing(HostWork::Nodes);
      host::run(std::get<host::Subgraph>(steps_[inference.step].work), inference.values);
      end_step(inference);
    }
    if (inference.step == steps_.size()) return false;
    const Stopwatch stopwatch = inference.timing(HostWork::Inputs);
    for (const Binding& binding : segment_of(inference).inputs) {
      const Tensor& value = inference.values.at(binding.value.name);
      const bool is_checked = out_of_range_ != OutOfRange::Saturate && checks_.check_of(binding) != nullptr;
      driver::Rounding rounding;
      driver::write_binding(binding, value, inference.variables->bytes(), is_checked ? &rounding : nullptr);
      if (is_checked)
        checks_.judge_binding(binding, value, rounding, inference.launches == 0, inference.findings);
    }
    // What follows would be wasted, and might fail for a reason that hides this one.
    if (out_of_range_ == OutOfRange::Refuse && !inference.findings.fit.spoiled.empty())
      throw RangeError(inference.sample, inference.findings.fit.spoiled);
    return true;
  }

  void send(Inference& inference) const {
    const Stopwatch stopwatch = inference.timing(HostWork::Inputs);
    for (const Interval& bytes : steps_[inference.step].sent) inference.variables->sync_to_device(bytes);
  }

  void fetch(Inference& inference) const {
    const Stopwatch stopwatch = inference.timing(HostWork::Outputs);
    for (const Interval& bytes : steps_[inference.step].fetched) inference.variables->sync_from_device(bytes);
  }

  void launch(Inference& inference, const std::function<void()>& meanwhile) {
    const auto code_bytes = static_cast<int64_t>(std::span(segment_of(inference).code).size_bytes());
    {
      const Stopwatch stopwatch(inference.report.device_seconds);
      device_.start({code_[inference.step].get(), code_bytes, constants_.get(), inference.variables});
    }
    std::exception_ptr host_failure;
    try {
      meanwhile();
    } catch (...) {
      host_failure = std::current_exception();  // The device must be waited for all the same.
    }
    const Stopwatch stopwatch(inference.report.device_seconds);
    inference.report += device_.wait(deadline_);
    ++inference.launches;
    if (host_failure) std::rethrow_exception(host_failure);
  }

  void collect(Inference& inference) const {
    const Stopwatch stopwatch = inference.timing(HostWork::Outputs);
    for (const Binding& binding : segment_of(inference).outputs) {
      inference.values.insert_or_assign(
          binding.value.name,
          driver::read_output(steps_[inference.step], binding, inference.variables->bytes()));
    }
    end_step(inference);
  }

  void examine(Inference& inference) {
    const auto rerun = [&](bool mirrors) {
      const Stopwatch stopwatch = inference.timing(HostWork::Checks);
      if (!examiner_)
        examiner_.emplace(checks_, steps_, state_.specs(), constants_->bytes(), variables_bytes_);
      state_.fetch(inference.inputs, inference.values);
      return examiner_->examine(inference.inputs, mirrors);
    };
    driver::Findings& findings = inference.findings;
    if (findings.fit.spoiled.empty() && inference.report.saturated > 0 && checks_.watches_layers())
      checks_.judge_layers(rerun(false).layers, findings);
    if (!findings.fit.spoiled.empty() || findings.suspicion.empty()) return;
    const std::map<std::string, Tensor> mirrored = rerun(true).values;
    const auto compare = [&](const std::string& name) {
      if (checks_.has_moved(driver::reals_of(steps_, name, inference.values.at(name)),
                            driver::reals_of(steps_, name, mirrored.at(name))))
        findings.fit.spoiled = findings.suspicion;
    };
    for (const std::string& name : watched_) compare(name);
    for (const StateSpec& state : state_.specs()) compare(state.next);
  }

  RunResult judge(Inference& inference, driver::RunVerdict& verdict) {
    if (out_of_range_ != OutOfRange::Saturate) examine(inference);
    RunResult result = finish(inference);
    if (out_of_range_ == OutOfRange::Refuse) verdict.add(inference.sample, result.fit);
    return result;
  }

  RunResult finish(const Inference& inference) const {
    RunResult result{{}, inference.report, inference.findings.fit};
    result.report.seconds = result.report.host.seconds() + result.report.device_seconds;
    for (const TensorSpec& spec : outputs_) {
      const Tensor& value = inference.values.at(spec.name);
      if (value.type() != spec.type || !fits(value.shape(), spec)) {
        fail(
            "output '{}' came out as {} of shape {}, but the program promises {} of shape {}; compile the "
            "model again",
            spec.name, name_of(value.type()), to_string(value.shape()), name_of(spec.type),
            to_string(spec.shape));
      }
      result.outputs.push_back(spec.is_open() ? value : value.reshaped(spec.shape));
    }
    return result;
  }

  Device& device_;
  Deadline deadline_;
  std::vector<TensorSpec> inputs_;
  std::vector<TensorSpec> outputs_;
  std::vector<Setting> settings_;
  int64_t variables_bytes_;
  std::vector<std::string> watched_;
  std::vector<driver::Step> steps_;
  std::unique_ptr<Buffer> constants_;
  /// For each step; null for the host's.
  std::vector<std::unique_ptr<Buffer>> code_;
  /// The second is allocated when two inferences first overlap.
  std::array<std::unique_ptr<Buffer>, 2> variables_;
  OutOfRange out_of_range_;
  driver::RangeChecks checks_;
  driver::StreamState state_;
  /// Made when it is first needed.
  std::optional<driver::Examiner> examiner_;
  /// Whether any sample so far has had an input of a fair size.
  bool has_run_well_ = false;
  /// For `submit`.
  std::mutex device_mutex_;
  driver::Turns turns_;
  int64_t submitted_ = 0;
};

RangeError::RangeError(std::optional<int64_t> sample, std::string cause)
    : Error(sample ? fmt::format("sample {}: {}", *sample, cause) : cause),
      sample_(sample),
      cause_(std::move(cause)) {}

Deadline default_deadline(const Program& program) {
  // Room for a memory far slower than the reference, and for a program that carries no estimate.
  constexpr int64_t kMargin = 50;
  constexpr int64_t kLargestEstimate = int64_t{1} << 50;
  Deadline deadline;
  deadline.cycles += kMargin * std::clamp<int64_t>(program.stats.cycles, 0, kLargestEstimate);
  return deadline;
}

Runner::Runner(const Program& program, Device& device, std::optional<Deadline> deadline,
               OutOfRange out_of_range) {
  validate(program);
  require_compatible(program, device.identity());
  loaded_ =
      std::make_unique<Loaded>(program, device, deadline.value_or(default_deadline(program)), out_of_range);
}

Runner::Runner(Runner&&) noexcept = default;
Runner& Runner::operator=(Runner&&) noexcept = default;
Runner::~Runner() = default;

RunResult Runner::run(std::span<const Tensor> inputs) {
  RunResult result;
  run_many(
      1, [&](int64_t) { return std::vector(inputs.begin(), inputs.end()); },
      [&](int64_t, RunResult finished) { result = std::move(finished); });
  return result;
}

void Runner::run_many(int64_t count, const SampleSource& source, const SampleSink& sink) {
  loaded_->run_many(count, source, sink);
}

std::future<RunResult> Runner::submit(std::vector<Tensor> inputs) {
  return loaded_->submit(std::move(inputs));
}
void Runner::wait() { loaded_->wait(); }

void Runner::reset() { loaded_->state().reset(); }
void Runner::undo() { loaded_->state().undo(); }
std::vector<Tensor> Runner::state() { return loaded_->state().get(); }
void Runner::set_state(std::span<const Tensor> state) { loaded_->state().set(state); }

void run_samples(const Program& program, const std::string& device, const DeviceOptions& options,
                 int64_t count, const SampleSource& source, const SampleSink& sink,
                 std::optional<Deadline> deadline, OutOfRange out_of_range) {
  // Opened before any thread starts, so that a simulator is built, and announced, once.
  std::unique_ptr<Device> first = open_device(device, program.architecture, options);
  const bool spreads =
      program.states.empty() && (device == "ref" || (device == "rtl" && options.rtl.waves.empty()));
  if (!spreads) return Runner(program, *first, deadline, out_of_range).run_many(count, source, sink);

  std::atomic<int64_t> next = 0;
  std::mutex calling;
  const auto locked = [&](const auto& callback, auto... arguments) {
    const std::lock_guard lock(calling);
    return callback(std::move(arguments)...);
  };
  // A worker sees only some of the samples, so the run is judged here.
  const bool refuses = out_of_range == OutOfRange::Refuse;
  driver::RunVerdict verdict(count, false);
  std::optional<RangeError> first_refusal;
  const auto deliver = [&](int64_t sample, RunResult result) {
    try {
      if (refuses) verdict.add(sample, result.fit);
    } catch (const RangeError& error) {
      // Every earlier sample is under way, so the first to be spoiled is found whatever the timing.
      next = count;
      if (!first_refusal || error.sample() < first_refusal->sample()) first_refusal = error;
      return;
    }
    sink(sample, std::move(result));
  };
  const auto work = [&](int64_t worker) {
    const std::unique_ptr<Device> own =
        worker == 0 ? std::move(first) : open_device(device, program.architecture, options);
    Runner runner(program, *own, deadline, refuses ? OutOfRange::Report : out_of_range);
    for (int64_t sample = next++; sample < count; sample = next++) {
      locked(deliver, sample, runner.run(locked(source, sample)));
    }
  };
  parallel_for(count, [&](int64_t worker) {
    try {
      if (next < count) work(worker);
    } catch (...) {
      next = count;
      throw;
    }
  });
  if (first_refusal) throw RangeError(*first_refusal);
  verdict.conclude();
}

}  // namespace systile
