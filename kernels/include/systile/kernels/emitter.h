#pragma once

#include <systile/isa/instructions.h>
#include <systile/kernels/tiling.h>

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace systile::kernels {

/// Turns operations into instructions with their tokens, and gathers the constants that they read.
class Emitter {
 public:
  /// Without values, it emits instructions that take the same time but packs no constants: for cost models.
  enum class Values : uint8_t { Packed, Skipped };

  explicit Emitter(const Architecture& architecture, Values values = Values::Packed);
  Emitter(Emitter&&) noexcept;
  Emitter& operator=(Emitter&&) noexcept;
  ~Emitter();

  /// Throws Error if the tiling does not fit. Equal constants are stored once.
  void emit(const Operation& operation, const Tiling& tiling, const Site& site);
  /// Makes a buffer of constant elements.
  Placement add_constant(std::span<const int16_t> elements);

  /// Instructions emitted since the last take_instructions.
  size_t instruction_count() const;
  /// Ends a segment: what follows relies on nothing that is on chip.
  std::vector<isa::Instruction> take_instructions();

  /// The constants buffer, how many values it holds, and how many of its bytes are not padding.
  const std::vector<std::byte>& constants() const;
  int64_t constant_values() const;
  int64_t constant_value_bytes() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace systile::kernels
