#pragma once

// Text from a language model, as tokens:
//
//   systile::Generator generator(systile::compile_decoder("decoder.onnx", {.calibration = text}), "ref");
//   systile::Sampler sampler({.temperature = 0.7});
//   generator.append(prompt);
//   for (int count = 0; count < 20; ++count) std::cout << generator.next(sampler) << '\n';
//
// A generator belongs to one thread at a time.

#include <systile/compiler/decoder.h>
#include <systile/driver/runner.h>

#include <random>

namespace systile {

struct SamplingOptions {
  /// 0 always takes the likeliest token.
  double temperature = 0;
  /// Draws among the fewest likeliest tokens that have this share of the probability.
  double top_p = 1;
  uint64_t seed = 0;
};

class Sampler {
 public:
  /// Throws Error for options out of range.
  explicit Sampler(const SamplingOptions& options = {});
  int64_t pick(std::span<const float> logits);

 private:
  SamplingOptions options_;
  std::mt19937_64 random_;
};

/// What it took to get some logits.
struct GeneratorReport : RunReport {
  int64_t launches = 0;
  int64_t estimated_cycles = 0;
  /// The part of `seconds` that was not spent waiting for the device, and what the host sent and fetched.
  double host_seconds = 0;
  int64_t host_bytes = 0;
};

class Generator {
 public:
  /// The code changes with the position, so `ref` would check it for races at every token, if asked to.
  Generator(Decoder decoder, const std::string& device,
            const DeviceOptions& options = {.ref = {.check_races = false}});
  Generator(Generator&&) noexcept;
  Generator& operator=(Generator&&) noexcept;
  ~Generator();

  /// They run when logits are next needed. Throws Error, and appends none, if one is not in the vocabulary or
  /// the context has no room for them all.
  void append(std::span<const int64_t> tokens);
  /// Those after the last token. After a DeviceFault, the next call runs the whole sequence again.
  const Tensor& logits();
  const Tensor& step(std::span<const int64_t> tokens);
  /// Picks a token, and appends it.
  int64_t next(Sampler& sampler);
  /// Starts a new sequence.
  void reset();

  /// The tokens so far.
  int64_t position() const;
  /// The cycles for one token there.
  int64_t estimate(int64_t position) const;
  /// Without its constants, which are on the device.
  const Decoder& decoder() const;
  /// For the latest logits.
  const GeneratorReport& last_run() const;

 private:
  class Loaded;
  std::unique_ptr<Loaded> loaded_;
};

}  // namespace systile
