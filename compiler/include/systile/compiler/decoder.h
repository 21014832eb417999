#pragma once

// From a language model to the code that generates with it. session/generator.h runs that, and
// docs/generation.md is the manual.

#include <systile/compiler/compile.h>
#include <systile/host/subgraph.h>

namespace systile {

using Tokens = std::vector<int64_t>;

struct DecoderOptions {
  Architecture architecture = load_architecture(std::string(kDefaultPreset));
  /// The most tokens in a sequence.
  int64_t context = 256;
  /// Ordinary text, each from the start of a sequence. One that is longer than the context is cut into
  /// pieces.
  std::vector<Tokens> calibration{};
  ProgressHandler progress{};
};

/// Code that is written for position 0.
struct MovableSegment {
  /// A word of the code, and what each position adds to it. These are the stores into the cache.
  struct Relocation {
    size_t word = 0;
    uint64_t step = 0;
  };

  AcceleratorSegment segment;
  std::vector<Relocation> relocations;
};

/// Takes so many tokens through the model, and appends their keys and values to the cache.
struct DecoderPass {
  /// Its inputs: 1 x tokens of int64, twice, and then 1 x 1 x tokens x Decoder::capacity of bool, which says
  /// what each token attends to.
  static constexpr const char* kTokens = "input_ids";
  static constexpr const char* kPositions = "position_ids";
  static constexpr const char* kVisible = "visible_keys";
  static constexpr const char* kLogits = "logits";

  int64_t tokens = 1;
  std::vector<std::variant<MovableSegment, host::Subgraph>> steps;
  int64_t cycles = 0;
  std::vector<HostOp> host_ops;
  /// The values from the host that have calibrated ranges.
  std::vector<std::string> checked_inputs;
};

/// Its passes share the constants, and the cache at the start of the variables.
struct Decoder {
  std::string source;
  Architecture architecture;
  int64_t context = 0;
  /// The positions that the cache has room for: the context, rounded up.
  int64_t capacity = 0;
  int64_t vocabulary = 0;
  std::vector<std::byte> constants;
  int64_t variables_bytes = 0;

  /// One token, with its logits.
  DecoderPass token;
  /// Several of a prompt's, without logits.
  DecoderPass block;
  /// As `token`, for position 0, if that has values which would leave the others no precision.
  std::optional<DecoderPass> first;
};

/// Throws Error, naming the file, unless it is a causal decoder with Optimum's names for its inputs and
/// outputs.
Decoder compile_decoder(const std::filesystem::path& model, const DecoderOptions& options);

}  // namespace systile
