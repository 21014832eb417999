#include <systile/isa/arithmetic.h>
#include <systile/isa/error.h>

#include "fields.h"

namespace systile::isa {
namespace {

constexpr uint64_t low_bits(uint64_t value, int bits) { return value & ((uint64_t{1} << bits) - 1); }

/// The words after a header, with one spare so that a field may always touch two.
using Body = std::array<uint64_t, (1 << kWordsBits) + 1>;

class Packer : public FieldVisitor {
 public:
  Body body{};

 private:
  void field(std::string_view name, int64_t& value, Field format, Names /*names*/) override {
    const int64_t stored = format.kind == Field::Count ? value - 1 : value;
    const uint64_t bits = low_bits(stored, format.bits);
    const int64_t kept =
        format.kind == Field::Signed ? sign_extend(stored, format.bits) : static_cast<int64_t>(bits);
    if (kept != stored) throw InternalError(fmt::format("{} does not fit the field '{}'", value, name));
    body[at_ / 64] |= bits << at_ % 64;
    if (at_ % 64 != 0) body[at_ / 64 + 1] |= bits >> (64 - at_ % 64);
    at_ += format.bits;
  }

  int at_ = 0;
};

class Unpacker : public FieldVisitor {
 public:
  explicit Unpacker(std::span<const uint64_t> words) : size_(words.size()) {
    std::copy(words.begin(), words.end(), body_.begin());
  }

  /// Whether the fields read so far account for every word and every set bit.
  bool exhausted() const {
    return size_ <= static_cast<size_t>(at_ + 63) / 64 && body_[at_ / 64] >> at_ % 64 == 0;
  }

 private:
  void field(std::string_view name, int64_t& value, Field format, Names names) override {
    uint64_t bits = body_[at_ / 64] >> at_ % 64;
    if (at_ % 64 != 0) bits |= body_[at_ / 64 + 1] << (64 - at_ % 64);
    at_ += format.bits;
    bits = low_bits(bits, format.bits);
    require(names.empty() || bits < names.size(), "an instruction's '{}' has the unknown value {}", name,
            bits);
    value = static_cast<int64_t>(bits);
    if (format.kind == Field::Signed) value = sign_extend(value, format.bits);
    if (format.kind == Field::Count) ++value;
  }

  Body body_{};
  size_t size_;
  int at_ = 0;
};

uint64_t opcode_of(const Action& action) {
  const uint64_t operation = std::holds_alternative<Wait>(action)    ? kWaitOperation
                             : std::holds_alternative<Table>(action) ? kTableOperation
                                                                     : kWorkOperation;
  return static_cast<uint64_t>(engine_of(action)) << 4 | operation;
}

Action action_with(uint64_t opcode) {
  static const std::array<Action, 9> actions{Load{},
                                             Matrix{},
                                             Vector{},
                                             Table{},
                                             Store{},
                                             Wait{Engine::Load},
                                             Wait{Engine::Matrix},
                                             Wait{Engine::Vector},
                                             Wait{Engine::Store}};
  for (const Action& action : actions) {
    if (opcode_of(action) == opcode) return action;
  }
  fail("an instruction has the unknown opcode {:#04x}", opcode);
}

}  // namespace

Engine engine_of(const Action& action) {
  if (const auto* wait = std::get_if<Wait>(&action)) return wait->engine;
  if (std::holds_alternative<Load>(action)) return Engine::Load;
  if (std::holds_alternative<Matrix>(action)) return Engine::Matrix;
  return std::holds_alternative<Store>(action) ? Engine::Store : Engine::Vector;
}

void encode(const Instruction& instruction, std::vector<uint64_t>& code) {
  Packer packer;
  Action action = instruction.action;
  packer.visit(action);
  size_t words = packer.body.size();
  while (words > 0 && packer.body[words - 1] == 0) --words;

  uint64_t header = opcode_of(action) | words << kOpcodeBits;
  for (size_t engine = 0; engine < kEngines; ++engine) {
    const int64_t take = instruction.take[engine];
    ensure(take >= 0 && take <= kMaxTake, "an instruction takes too many tokens");
    header |= static_cast<uint64_t>(take) << (kTakeShift + kTakeBits * engine);
  }
  code.push_back(header);
  code.insert(code.end(), packer.body.begin(), packer.body.begin() + words);
}

std::vector<uint64_t> encode(std::span<const Instruction> instructions) {
  std::vector<uint64_t> code;
  for (const Instruction& instruction : instructions) encode(instruction, code);
  return code;
}

std::vector<Instruction> decode(std::span<const uint64_t> code) {
  std::vector<Instruction> instructions;
  while (!code.empty()) {
    const uint64_t header = code.front();
    const size_t words = low_bits(header >> kOpcodeBits, kWordsBits);
    require(words < code.size(), "the code ends inside instruction {}", instructions.size());
    Instruction instruction{action_with(low_bits(header, kOpcodeBits))};
    for (size_t engine = 0; engine < kEngines; ++engine) {
      instruction.take[engine] = low_bits(header >> (kTakeShift + kTakeBits * engine), kTakeBits);
    }
    Unpacker unpacker(code.subspan(1, words));
    unpacker.visit(instruction.action);
    require(unpacker.exhausted() && low_bits(header, kTakeShift) >> (kOpcodeBits + kWordsBits) == 0,
            "instruction {} sets reserved bits", instructions.size());
    instructions.push_back(instruction);
    code = code.subspan(1 + words);
  }
  return instructions;
}

}  // namespace systile::isa
