#include "executor.h"

#include <systile/driver/bridge.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace systile::session {

void Executor::load(const std::shared_ptr<const Program>& program, OutOfRange out_of_range) {
  if (program == program_ && out_of_range == out_of_range_) return;
  std::vector<Tensor> state;
  if (is_in_stream_) {
    require(std::ranges::equal(program_->states, program->states, {}, &StateSpec::value, &StateSpec::value),
            "these inputs give the model another state than the stream so far has; reset it first");
    state = runner().state();
  } else {
    program_.reset();
    runner_.reset();
  }
  fullest_.reset();
  if (!device_ && options_.open_device) device_ = options_.open_device(program->architecture);
  if (!device_ && is_bridge(options_.device)) device_ = open_bridge(options_.device, options_.progress);
  if (!device_) device_ = open_device(options_.device, program->architecture, {.notice = options_.notice});
  Runner next(*program, *device_, std::nullopt, out_of_range);
  if (is_in_stream_) next.set_state(state);
  runner_ = std::move(next);
  program_ = program;
  out_of_range_ = out_of_range;
}

void Executor::reset() {
  if (runner_) runner_->reset();
  is_in_stream_ = false;
}

std::vector<RunResult> Executor::run(const SampleStream& samples) {
  Runner& runner = runner_.value();
  runner.wait();
  std::vector<RunResult> results(samples.count);
  int64_t done = 0;
  const SampleSink sink = [&](int64_t sample, RunResult result) {
    results[sample] = std::move(result);
    if (options_.progress) options_.progress("running", ++done, samples.count);
  };
  is_in_stream_ = !program_->states.empty();
  const bool spreads =
      !is_in_stream_ && samples.count > 1 && (options_.device == "ref" || options_.device == "rtl");
  try {
    if (spreads) {
      run_samples(*program_, options_.device, {}, samples.count, samples.read, sink, std::nullopt,
                  out_of_range_);
      remember_fullest(samples, results);
    } else {
      runner.run_many(samples.count, samples.read, sink);
    }
  } catch (const RangeError& error) {
    // A runner allows a few quiet samples after a full one, but run_samples has runners of its own.
    if (error.sample() || (!fullest_ && !spreads)) throw;
    if (fullest_) runner.run(std::exchange(fullest_, std::nullopt)->sample);
    done = 0;
    runner.run_many(samples.count, samples.read, sink);
  }
  return results;
}

std::future<RunResult> Executor::submit(Sample sample) {
  is_in_stream_ = !program_->states.empty();
  // As in `run`: this one may be quiet.
  if (fullest_) runner().run(std::exchange(fullest_, std::nullopt)->sample);
  return runner().submit(std::move(sample));
}

void Executor::remember_fullest(const SampleStream& samples, const std::vector<RunResult>& results) {
  std::optional<int64_t> best;
  double most = fullest_ ? fullest_->steps : 0;
  for (int64_t sample = 0; sample < samples.count; ++sample) {
    const double steps = results[sample].fit.input_steps;
    if (!std::isfinite(steps) || steps <= most) continue;
    best = sample;
    most = steps;
  }
  if (best) fullest_ = {samples.read(*best), most};
}

}  // namespace systile::session
