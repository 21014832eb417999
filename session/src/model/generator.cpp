#include <systile/driver/bindings.h>
#include <systile/session/generator.h>

#include <algorithm>
#include <cstring>

namespace systile {
namespace {

using Values = std::map<std::string, Tensor>;
using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point begun) {
  return std::chrono::duration<double>(Clock::now() - begun).count();
}

}  // namespace

class Generator::Loaded {
 public:
  Loaded(Decoder given, const std::string& device, const DeviceOptions& options)
      : decoder(std::move(given)), device_(open_device(device, decoder.architecture, options)) {
    require_compatible(decoder.architecture, device_->identity());
    require(
        device_->identity().isa_version >= 2,
        "generation needs version 2 of the instruction set, and the core has {}; build its bitstream again",
        device_->identity().isa_version);
    constants_ = upload(*device_, std::exchange(decoder.constants, {}));
    variables_ = device_->allocate(decoder.variables_bytes);
    variables_->sync_to_device(variables_->whole());
  }

  const DecoderPass& pass_for_token(int64_t position) const {
    return position == 0 && decoder.first ? *decoder.first : decoder.token;
  }

  void catch_up() {
    if (done == std::ssize(tokens)) return;
    const Clock::time_point begun = Clock::now();
    report = {};
    waited_ = 0;
    try {
      while (done < std::ssize(tokens)) advance();
    } catch (...) {
      done = 0;  // The cache is undefined.
      throw;
    }
    report.seconds = seconds_since(begun);
    report.host_seconds = report.seconds - waited_;
  }

  Decoder decoder;
  Tokens tokens;
  /// So many of them are in the cache.
  int64_t done = 0;
  Tensor logits;
  GeneratorReport report;

 private:
  /// The last token goes alone, for its logits.
  void advance() {
    const DecoderPass& single = pass_for_token(done);
    const int64_t count = std::min(std::ssize(tokens) - 1 - done, decoder.block.tokens);
    if (&single == &decoder.token && count * single.cycles > decoder.block.cycles &&
        done + decoder.block.tokens <= decoder.capacity) {
      run(decoder.block, count);
    } else {
      logits = run(single, 1).at(DecoderPass::kLogits).cast(DType::Float32).reshaped({decoder.vocabulary});
    }
  }

  /// A short block repeats its last token. Nothing sees the repeats, and later tokens overwrite them.
  Values inputs_for(const DecoderPass& pass, int64_t count) const {
    Tokens ids;
    Tokens positions;
    std::vector<uint8_t> visible(pass.tokens * decoder.capacity);
    for (int64_t row = 0; row < pass.tokens; ++row) {
      const int64_t position = positions.emplace_back(done + std::min(row, count - 1));
      ids.push_back(tokens[position]);
      std::fill_n(visible.begin() + row * decoder.capacity, position + 1, 1);
    }
    return {{DecoderPass::kTokens, Tensor::of(DType::Int64, {1, pass.tokens}, ids)},
            {DecoderPass::kPositions, Tensor::of(DType::Int64, {1, pass.tokens}, positions)},
            {DecoderPass::kVisible, Tensor::of(DType::Bool, {1, 1, pass.tokens, decoder.capacity}, visible)}};
  }

  Values run(const DecoderPass& pass, int64_t count) {
    Values values = inputs_for(pass, count);
    for (const auto& step : pass.steps) {
      if (const auto* subgraph = std::get_if<host::Subgraph>(&step)) {
        host::run(*subgraph, values);
      } else {
        launch(pass, std::get<MovableSegment>(step), values);
      }
    }
    report.estimated_cycles += pass.cycles;
    done += count;
    return values;
  }

  Buffer& code_at_position(const MovableSegment& movable) {
    const std::vector<uint64_t>& words = movable.segment.code;
    std::unique_ptr<Buffer>& code = code_[&movable];
    if (!code) code = upload(*device_, std::as_bytes(std::span(words)));
    constexpr auto kWordBytes = static_cast<int64_t>(sizeof(uint64_t));
    for (const auto& [index, step] : movable.relocations) {
      const uint64_t word = words[index] + step * static_cast<uint64_t>(done);
      const Interval bytes = Interval::sized(static_cast<int64_t>(index) * kWordBytes, kWordBytes);
      std::memcpy(&code->bytes()[bytes.begin], &word, kWordBytes);
      code->sync_to_device(bytes);
      report.host_bytes += kWordBytes;
    }
    return *code;
  }

  void launch(const DecoderPass& pass, const MovableSegment& movable, Values& values) {
    const AcceleratorSegment& segment = movable.segment;
    for (const Binding& binding : segment.inputs) {
      const Interval bytes = byte_range(binding);
      // The gaps in a binding may hold what the device left there, which the sync must not undo.
      variables_->sync_from_device(bytes);
      driver::Rounding rounding;
      driver::write_binding(binding, values.at(binding.value.name), variables_->bytes(), &rounding);
      variables_->sync_to_device(bytes);
      if (rounding.saturated) report.saturated += std::ranges::count(pass.checked_inputs, binding.value.name);
      report.host_bytes += bytes.size();
    }
    Buffer& code = code_at_position(movable);
    Program estimated;
    estimated.stats.cycles = pass.cycles;
    const Clock::time_point begun = Clock::now();
    device_->start(
        {&code, std::ssize(std::as_bytes(std::span(segment.code))), constants_.get(), variables_.get()});
    report += device_->wait(default_deadline(estimated));
    waited_ += seconds_since(begun);
    ++report.launches;
    for (const Binding& binding : segment.outputs) {
      variables_->sync_from_device(byte_range(binding));
      values.insert_or_assign(binding.value.name, driver::read_binding(binding, variables_->bytes()));
      report.host_bytes += byte_range(binding).size();
    }
  }

  std::unique_ptr<Device> device_;
  std::unique_ptr<Buffer> constants_;
  std::unique_ptr<Buffer> variables_;
  std::map<const MovableSegment*, std::unique_ptr<Buffer>> code_;
  double waited_ = 0;
};

Generator::Generator(Decoder decoder, const std::string& device, const DeviceOptions& options)
    : loaded_(std::make_unique<Loaded>(std::move(decoder), device, options)) {}
Generator::Generator(Generator&&) noexcept = default;
Generator& Generator::operator=(Generator&&) noexcept = default;
Generator::~Generator() = default;

void Generator::append(std::span<const int64_t> tokens) {
  for (const int64_t token : tokens) {
    require(token >= 0 && token < decoder().vocabulary,
            "{}: has no token {}, since its vocabulary is 0 to {}; use the model's own tokenizer",
            decoder().source, token, decoder().vocabulary - 1);
  }
  require(
      position() + std::ssize(tokens) <= decoder().context,
      "the context is full: it holds {} of {} tokens, and has no room for {} more; start a new sequence, or "
      "make the context longer",
      position(), decoder().context, tokens.size());
  loaded_->tokens.insert(loaded_->tokens.end(), tokens.begin(), tokens.end());
}

const Tensor& Generator::logits() {
  require(position() > 0, "a sequence needs at least one token to go on from");
  loaded_->catch_up();
  return loaded_->logits;
}

const Tensor& Generator::step(std::span<const int64_t> tokens) {
  append(tokens);
  return logits();
}

int64_t Generator::next(Sampler& sampler) {
  const int64_t token = sampler.pick(logits().values<float>());
  append({&token, 1});
  return token;
}

void Generator::reset() {
  loaded_->tokens.clear();
  loaded_->done = 0;
}

int64_t Generator::position() const { return std::ssize(loaded_->tokens); }

int64_t Generator::estimate(int64_t position) const {
  require(position >= 0 && position < decoder().context, "the context's positions are 0 to {}, and not {}",
          decoder().context - 1, position);
  return loaded_->pass_for_token(position).cycles;
}

const Decoder& Generator::decoder() const { return loaded_->decoder; }
const GeneratorReport& Generator::last_run() const { return loaded_->report; }

}  // namespace systile
