// Instructions as words and as text, and the hardware's view of them.

#include <systile/isa/file.h>
#include <systile/isa/instructions.h>

#include <sstream>

#include "host/helpers.h"
#include "support/architectures.h"
#include "support/random_program.h"

namespace systile::test {
namespace {

using isa::Instruction;
using Words = std::vector<uint64_t>;

Words words_of(const Instruction& instruction) { return isa::encode(std::span(&instruction, 1)); }

void expect_refused(const Words& code, const std::string& reason) {
  expect_error([&] { isa::decode(code); }, reason);
}

TEST(Encoding, PacksFieldsFromTheLowestBit) {
  // 5 | 3 << 12 | (2 - 1) << 22
  EXPECT_EQ(words_of({isa::Table{5, 3, 2}, {1, 0, 0, 0xABC}}), (Words{0xABC0'0000'0001'0122, 0x40'3005}));
  // The length less one, 0x123, starts at bit 56 and so crosses into the second word.
  EXPECT_EQ(words_of({isa::Store{{.dram_offset = 7, .chip_address = -1, .length = 0x124}}}),
            (Words{0x231, 0x23FF'FFFF'0000'0007, 0x1}));
}

TEST(Encoding, LeavesOutTrailingZeroWords) {
  EXPECT_EQ(isa::encode(std::vector<Instruction>{{isa::Load{}},
                                                 {isa::Matrix{}},
                                                 {isa::Vector{}},
                                                 {isa::Table{}},
                                                 {isa::Store{}},
                                                 {isa::Wait{isa::Engine::Matrix}}}),
            (Words{0x01, 0x11, 0x21, 0x22, 0x31, 0x1F}));
  EXPECT_EQ(isa::decode(Words{0x111, 0}), std::vector<Instruction>{{isa::Matrix{}}});
}

TEST(Encoding, RandomProgramsSurviveARoundTrip) {
  for (const Architecture& architecture : small_architectures()) {
    for (int64_t seed = 1; seed <= 10; ++seed) {
      const std::vector<Instruction> instructions = random_program(architecture, seed, 40).instructions;
      ASSERT_GE(instructions.size(), 40U);
      EXPECT_TRUE(isa::decode(isa::encode(instructions)) == instructions) << "seed " << seed;
    }
  }
}

TEST(Encoding, AFieldHoldsItsExtremesAndRefusesTheNextValue) {
  struct Range {
    int64_t isa::Transfer::*field;
    int64_t least;
    int64_t most;
  };
  for (const Range& range : {Range{&isa::Transfer::dram_offset, 0, UINT32_MAX},
                             Range{&isa::Transfer::chip_row_step, -(1 << 23), (1 << 23) - 1},
                             Range{&isa::Transfer::length, 1, isa::kMaxLength},
                             Range{&isa::Transfer::planes, 1, isa::kMaxCount}}) {
    const auto store = [&](int64_t value) {
      isa::Store action;
      action.transfer.*range.field = value;
      return Instruction{action};
    };
    for (const int64_t value : {range.least, range.most})
      EXPECT_EQ(isa::decode(words_of(store(value))), std::vector{store(value)}) << value;
    for (const int64_t value : {range.least - 1, range.most + 1})
      EXPECT_THROW(words_of(store(value)), InternalError) << value;
  }
  EXPECT_THROW(words_of({isa::Load{}, {0, isa::kMaxTake + 1}}), InternalError);
  EXPECT_THROW(words_of({isa::Load{}, {-1}}), InternalError);
}

TEST(Decoding, RefusesWhatTheHardwareDoes) {
  expect_refused({0x00}, "unknown opcode 0x00");
  expect_refused({0x02}, "unknown opcode 0x02");
  expect_refused({0x41}, "unknown opcode 0x41");
  expect_refused({0x01, 0x201, 0}, "ends inside instruction 1");
  expect_refused({0x1001}, "instruction 0 sets reserved bits");
  expect_refused({0x122, uint64_t{1} << 32}, "reserved bits");
  expect_refused({0x222, 0, 0}, "reserved bits");
  expect_refused({0x10F, 0}, "reserved bits");
  expect_refused({0x101, 2}, "'buffer' has the unknown value 2");
  expect_refused({0x101, 3 << 2}, "'memory' has the unknown value 3");
  expect_refused({0x121, 7}, "'taps' has the unknown value 7");
  Words offset =
      words_of({isa::Vector{.output = {}, .window = {}, .second = {}, .uses_offset = isa::OffsetUse::Input}});
  offset.back() *= 3;
  expect_refused(offset, "'uses_offset' has the unknown value 3");
}

TEST(Encoding, CodeNeedsVersion2IfItSetsABitThatVersion1Reserves) {
  struct Layout {
    uint64_t opcode;
    size_t old_bits;
    size_t bits;
  };
  for (const Layout& layout : {Layout{0x11, 375, 401}, Layout{0x21, 652, 773}}) {
    for (size_t bit = 0; bit <= layout.bits; ++bit) {
      Words code(2 + bit / 64);
      code.front() = layout.opcode | (code.size() - 1) << 8;
      code.back() = uint64_t{1} << bit % 64;
      if (bit == layout.bits) {
        expect_refused(code, "reserved bits");
      } else {
        EXPECT_EQ(isa::version_needed(code), bit < layout.old_bits ? 1U : 2U) << bit;
      }
    }
  }
}

TEST(Encoding, CodeNeedsTheNewestVersionOfAnyOfItsModes) {
  EXPECT_EQ(isa::version_needed({}), 1U);
  for (const uint64_t modes : {6, 6 << 3, 7 << 3})
    EXPECT_EQ(isa::version_needed(Words{0x121, modes, 0x01}), 2U);
  for (const int64_t version : {1, 2})
    EXPECT_EQ(isa::version_needed(isa::encode(random_program(int8_square(), 1, 40, version).instructions)),
              version);
}

TEST(Disassembler, ShowsOnlyWhatIsNotTheDefault) {
  EXPECT_EQ(isa::disassemble({isa::Matrix{}}), "matrix");
  EXPECT_EQ(isa::disassemble(
                {isa::Load{isa::DramBuffer::Constants, isa::ChipMemory::Weights, {64, 0, 16}}, {0, 2}}),
            "load buffer=constants memory=weights dram_offset=64 length=16 take.matrix=2");
  EXPECT_EQ(
      isa::disassemble({isa::Vector{.low = -128, .output = {8}, .window = {.address = 9}, .second = {7}}}),
      "vector low=-128 out.address=8 address=9 second.address=7");
  EXPECT_EQ(isa::disassemble({isa::Wait{isa::Engine::Store}, {4095}}), "wait engine=store take.load=4095");
  EXPECT_EQ(
      isa::disassemble({isa::Vector{.taps = isa::TapMode{7}, .output = {}, .window = {}, .second = {}}}),
      "vector taps=7");
}

void expect_stored_instructions(uint32_t version, int expected_count) {
  std::istringstream lines(
      read_file(fmt::format("{}/tests/fixtures/v{}/instructions.tsv", SYSTILE_SOURCE_DIR, version), 1 << 20));
  int count = 0;
  for (std::string hex, text; std::getline(lines, hex, '\t') && std::getline(lines, text); ++count) {
    std::istringstream digits(hex);
    Words words;
    for (uint64_t word = 0; digits >> std::hex >> word;) words.push_back(word);
    const std::vector<Instruction> decoded = isa::decode(words);
    ASSERT_EQ(decoded.size(), 1U) << text;
    EXPECT_EQ(isa::disassemble(decoded[0]), text);
    EXPECT_EQ(isa::encode(decoded), words) << text;
    EXPECT_EQ(isa::version_needed(words), version) << text;
  }
  EXPECT_EQ(count, expected_count);
}

TEST(StoredFormats, InstructionsOfVersion1KeepTheirMeaning) { expect_stored_instructions(1, 18); }
TEST(StoredFormats, InstructionsOfVersion2KeepTheirMeaning) { expect_stored_instructions(2, 12); }

TEST(SystemVerilogPackage, IsCurrent) {
  EXPECT_EQ(read_file(SYSTILE_SOURCE_DIR "/rtl/systile_isa_pkg.sv", 1 << 20), isa::systemverilog_package())
      << "run: cmake --build build --target update_isa_package";
}

}  // namespace
}  // namespace systile::test
