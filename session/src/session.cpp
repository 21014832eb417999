#include <systile/base/spelling.h>
#include <systile/host/evaluate.h>
#include <systile/isa/file.h>
#include <systile/session/session.h>

#include <algorithm>
#include <mutex>

#include "source.h"

namespace systile {
namespace {

constexpr std::string_view kProgramSignature = "\x89STP";

/// Along the open axis, since such outputs cannot be stacked.
Tensor join(const TensorSpec& spec, const std::vector<Tensor>& tensors, std::vector<int64_t>& lengths) {
  const int64_t axis = std::ranges::find(spec.shape, TensorSpec::kOpen) - spec.shape.begin();
  std::vector<const Tensor*> parts;
  for (const Tensor& tensor : tensors) {
    parts.push_back(&tensor);
    lengths.push_back(tensor.shape()[axis]);
  }
  require(parts.size() == 1 || std::ranges::count(spec.shape, TensorSpec::kOpen) == 1,
          "several axes of the output '{}' vary, so samples cannot be joined; run each by itself", spec.name);
  return host::evaluate({spec.name, "Concat", "Concat", {}, {spec.name}, {{"axis", axis}}}, parts)[0];
}

HostTimes median_host_times(const std::vector<RunResult>& results) {
  const auto launches = [](const RunResult& result) {
    return result.report.host.spans.empty() ? 0 : result.report.host.spans.back().launches;
  };
  // Samples that ran in another program may have other segments.
  std::vector<const HostTimes*> times;
  for (const RunResult& result : results) {
    if (launches(result) == launches(results.front())) times.push_back(&result.report.host);
  }
  const auto median = times.begin() + (std::ssize(times) - 1) / 2;
  std::ranges::nth_element(times, median, {}, [](const HostTimes* one) { return one->seconds(); });
  return **median;
}

SessionResult combine(const Samples& samples, session::Outcome outcome) {
  SessionResult all{.outputs = {},
                    .inferences = samples.count(),
                    .program = outcome.program,
                    .first = outcome.results.front().report,
                    .host = median_host_times(outcome.results)};
  for (const RunResult& result : outcome.results) {
    all.seconds += result.report.seconds / static_cast<double>(samples.count());
    all.device_seconds += result.report.device_seconds / static_cast<double>(samples.count());
    all.saturated += result.report.saturated;
  }
  for (size_t output = 0; output < outcome.program->outputs.size(); ++output) {
    const TensorSpec& spec = outcome.program->outputs[output];
    std::vector<Tensor> tensors;
    tensors.reserve(outcome.results.size());
    for (RunResult& result : outcome.results) tensors.push_back(std::move(result.outputs[output]));
    all.outputs.push_back(spec.is_open() ? join(spec, tensors, all.lengths[spec.name] = {})
                                         : samples.stack(tensors));
  }
  return all;
}

/// A RangeError that calls its sample by the file's name.
class NamedRangeError : public RangeError {
 public:
  NamedRangeError(const RangeError& error, const std::string& name)
      : RangeError(error), message_(fmt::format("sample {}: {}", name, error.cause())) {}

  const char* what() const noexcept override { return message_.what(); }

 private:
  Error message_;
};

SessionResult result_of(const Samples& samples, const std::function<session::Outcome()>& run) {
  try {
    return combine(samples, run());
  } catch (const RangeError& error) {
    const std::optional<int64_t> sample = error.sample();
    if (!sample) throw;
    throw NamedRangeError(error, samples.name(*sample));
  }
}

}  // namespace

bool is_program(std::string_view bytes) { return bytes.starts_with(kProgramSignature); }

bool is_program_file(const std::filesystem::path& path) {
  return lower_case(path.extension().string()) == ".stp" ||
         is_program(first_bytes(path, std::ssize(kProgramSignature)));
}

struct Session::State {
  explicit State(SessionOptions given) : options(std::move(given)) {}

  void open(Program program) {
    source = session::open_program(std::make_shared<const Program>(std::move(program)), options);
  }

  SessionOptions options;
  std::unique_ptr<session::ProgramSource> source;
  session::Executor executor{options};
  std::mutex turn;
};

Session::Session(const std::filesystem::path& file, const SessionOptions& options)
    : state_(std::make_unique<State>(options)) {
  if (is_program_file(file)) {
    state_->open(load_program(file));
  } else {
    state_->source = session::open_model(file, state_->options);
  }
}

Session::Session(ModelBytes contents, const SessionOptions& options)
    : state_(std::make_unique<State>(options)) {
  if (is_program(contents.bytes)) {
    state_->open(parse_program(contents.bytes, contents.name));
  } else {
    state_->source = session::open_model(std::move(contents), state_->options);
  }
}

Session::Session(std::shared_ptr<const Program> program, const SessionOptions& options)
    : state_(std::make_unique<State>(options)) {
  state_->source = session::open_program(std::move(program), state_->options);
}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

std::vector<Declaration> Session::inputs() const { return state_->source->inputs(); }
std::vector<Declaration> Session::outputs() const { return state_->source->outputs(); }

SessionResult Session::run(const Feed& feed) { return run(samples(feed)); }

Samples Session::samples(const Feed& feed) {
  const std::lock_guard lock(state_->turn);
  return state_->source->samples(feed);
}

std::shared_ptr<const Program> Session::prepare(const Samples& samples) {
  const std::lock_guard lock(state_->turn);
  return state_->source->prepare(samples);
}

SessionResult Session::run(const Samples& samples) {
  const std::lock_guard lock(state_->turn);
  return result_of(samples, [&] { return state_->source->run(samples, state_->executor); });
}

std::future<SessionResult> Session::submit(const Feed& feed) {
  const std::lock_guard lock(state_->turn);
  std::promise<SessionResult> at_once;
  try {
    const Samples samples = state_->source->samples(feed);
    const bool may_overlap = samples.count() == 1 && !state_->options.open_device;
    if (const std::shared_ptr<const Program> program =
            may_overlap ? state_->source->fixed_program(samples) : nullptr) {
      state_->executor.load(program, session::out_of_fixed_range(state_->options));
      return std::async(std::launch::async, [samples, program,
                                             running = state_->executor.submit(samples.read(0))]() mutable {
        return result_of(samples, [&] { return session::Outcome{{running.get()}, program}; });
      });
    }
    at_once.set_value(result_of(samples, [&] { return state_->source->run(samples, state_->executor); }));
  } catch (const Error&) {
    at_once.set_exception(std::current_exception());
  }
  return at_once.get_future();
}

void Session::reset() {
  const std::lock_guard lock(state_->turn);
  state_->executor.reset();
}

void Session::warm_up() {
  const std::lock_guard lock(state_->turn);
  state_->source->warm_up(state_->executor);
}

std::shared_ptr<const Program> Session::program() const {
  const std::lock_guard lock(state_->turn);
  return state_->executor.program();
}

int64_t Session::compilations() const {
  const std::lock_guard lock(state_->turn);
  return state_->source->compilations();
}

}  // namespace systile
