#include <fmt/ranges.h>
#include <systile/isa/arithmetic.h>
#include <systile/isa/registers.h>

#include <bit>
#include <cctype>

#include "fields.h"

namespace systile::isa {
namespace {

/// "FloorHalf" and "floor_half" both become "FLOOR_HALF".
std::string shout(std::string_view name) {
  std::string result;
  for (const char letter : name) {
    if (std::isupper(letter) != 0 && !result.empty()) result += '_';
    result += static_cast<char>(std::toupper(letter));
  }
  return result;
}

std::string integer(std::string_view name, int64_t value) {
  return fmt::format("  localparam integer {} = {};\n", name, value);
}

std::string constant(std::string_view prefix, std::string_view name, int bits, uint64_t value) {
  return fmt::format("  localparam logic [{}:0] {}_{} = {}'h{:x};\n", bits - 1, prefix, shout(name), bits,
                     value);
}

/// Members are named TYPE_NAME, and the type is type_e.
std::string enumeration(std::string_view type, int bits,
                        std::span<const std::pair<std::string_view, uint64_t>> members) {
  std::vector<std::string> lines;
  for (const auto& [name, value] : members)
    lines.push_back(fmt::format("    {}_{} = {}'h{:x}", shout(type), shout(name), bits, value));
  return fmt::format("\n  typedef enum logic [{}:0] {{\n{}\n  }} {}_e;\n", bits - 1, fmt::join(lines, ",\n"),
                     type);
}

std::string enumeration(std::string_view type, int bits, Names names) {
  std::vector<std::pair<std::string_view, uint64_t>> members;
  for (const std::string_view name : names) members.emplace_back(name, members.size());
  return enumeration(type, bits, members);
}

std::string lane_widths(std::string_view prefix, NumberFormat format) {
  const LaneFormat lane = lane_format(format);
  const auto width = [&](std::string_view name, int64_t value) {
    return integer(fmt::format("{}_{}", prefix, name), value);
  };
  return "\n" +
         width("ACCUMULATOR_BITS",
               Architecture{.format = format, .part = {}, .energy = {}}.accumulator_bits()) +
         width("WEIGHT_BITS", lane.weight_bits) + width("OPERAND_BITS", lane.operand_bits) +
         width("LEVEL_BITS", lane.level_bits) + width("WEIGHT_ROWS", lane.weight_rows) +
         width("BIAS_ROWS", lane.bias_rows) + width("SCALE_ROWS", lane.scale_rows);
}

/// The lowest bits of the constant are the first knot of 1 / x.
std::string reciprocal_knots() {
  constexpr int64_t kKnots = 65;
  constexpr int64_t kInALine = 5;
  std::vector<std::string> lines;
  for (const auto& [root, doubled] : {std::pair{true, true}, {true, false}, {false, false}}) {
    for (int64_t end = kKnots; end > 0; end -= kInALine) {
      std::vector<int64_t> knots;
      for (int64_t i = 1; i <= kInALine; ++i) knots.push_back(reciprocal_knot(root, doubled, end - i));
      lines.push_back(fmt::format("    17'd{}", fmt::join(knots, ", 17'd")));
    }
  }
  return fmt::format(
      "  // From the top: 1 / sqrt(2 x), 1 / sqrt(x) and 1 / x, each from x = 2 down to 1.\n"
      "  localparam logic [3*{}*17-1:0] RECIPROCAL_KNOTS = {{\n{}\n  }};\n",
      kKnots, fmt::join(lines, ",\n"));
}

std::string wide_arithmetic() {
  return "\n" + integer("WIDE_FRACTION_BITS", kWideFractionBits) +
         integer("WIDE_TABLE_ENTRIES", kWideTableEntries) + integer("STATISTIC_ROWS", kStatisticRows) +
         integer("MEAN_SHIFT", kMeanShift) + integer("LONGEST_PACKED_BLOCK", packed_block(kMaxCount)) +
         reciprocal_knots();
}

/// Gathers a packed struct's members, whose first is the most significant.
class StructWriter : public FieldVisitor {
 public:
  template <typename T>
  static std::string write(std::string_view type) {
    StructWriter writer;
    T fields;
    writer.walk(fields);
    return fmt::format("\n  typedef struct packed {{\n{}  }} {}_t;\n{}", writer.members_, type,
                       integer(shout(type) + "_BITS", writer.bits_));
  }

 private:
  void field(std::string_view name, int64_t& /*value*/, Field format, Names names) override {
    bits_ += format.bits;
    if (nested_) return;
    const std::string range = format.bits > 1 ? fmt::format(" [{}:0]", format.bits - 1) : "";
    const std::string type = names.empty() ? "logic" + range : fmt::format("{}_e", name);
    members_.insert(0, fmt::format("    {} {}{};\n", type, name, format.kind == Field::Count ? "_m1" : ""));
  }
  void enter(std::string_view name, std::string_view type) override {
    members_.insert(0, fmt::format("    {}_t {};\n", type, name));
    nested_ = true;
  }
  void leave() override { nested_ = false; }

  std::string members_;
  int bits_ = 0;
  bool nested_ = false;
};

std::string header_layout() {
  constexpr std::pair<std::string_view, uint64_t> kOperations[] = {
      {"work", kWorkOperation}, {"table", kTableOperation}, {"wait", kWaitOperation}};
  return integer("ISA_VERSION", kIsaVersion) + integer("CHIP_ADDRESS_BITS", kAddressBits) +
         integer("Y_BITS", kRowBits) + integer("HEADER_WORDS_SHIFT", kOpcodeBits) +
         integer("HEADER_WORDS_BITS", kWordsBits) + integer("HEADER_TAKE_SHIFT", kTakeShift) +
         integer("TAKE_BITS", kTakeBits) + enumeration("operation", 4, kOperations) +
         enumeration("engine", 2, kEngineNames);
}

std::string register_map() {
  std::string text = "\n";
#define SYSTILE_REGISTER(name, offset) text += constant("REGISTER", #name, 12, offset);
#define SYSTILE_FAULT(name, code) {#name, code},
  SYSTILE_REGISTERS(SYSTILE_REGISTER)
  constexpr std::pair<std::string_view, uint64_t> kFaults[] = {SYSTILE_FAULTS(SYSTILE_FAULT)};
  constexpr std::array<std::string_view, 3> kStates{"idle", "stalled", "busy"};
  return text + enumeration("fault", 4, kFaults) + enumeration("state", 2, kStates) + "\n" +
         constant("SYSTILE", "magic", 32, kMagic) +
         integer("CONTROL_ABORT_BIT", std::countr_zero(kControlAbort)) +
         integer("BUFFER_ALIGNMENT", kBufferAlignment) + integer("SIZE_ALIGNMENT", kSizeAlignment) +
         integer("SETTLING_CYCLES", kSettlingCycles);
}

}  // namespace

std::string systemverilog_package() {
  return "// Generated from isa/src/fields.h and the headers of isa/ by the build target update_isa_package. "
         "Do not "
         "edit.\n"
         "// A field whose name ends in _m1 holds its count less one.\n"
         "`default_nettype none\n\n"
         "// The whole instruction set is here, whether or not the hardware names each value.\n"
         "/* verilator lint_off UNUSEDPARAM */\n"
         "package systile_isa_pkg;\n" +
         header_layout() + enumeration("buffer", 2, kDramBufferNames) +
         enumeration("memory", 2, kChipMemoryNames) + enumeration("taps", 3, kTapModeNames) +
         enumeration("result", 3, kResultModeNames) + enumeration("reduces", 2, kReductionNames) +
         enumeration("keeps", 2, kStatisticNames) + enumeration("uses_offset", 2, kOffsetUseNames) +
         StructWriter::write<Transfer>("transfer") + StructWriter::write<Window>("window") +
         StructWriter::write<Stream>("stream") + StructWriter::write<Load>("load") +
         StructWriter::write<Matrix>("matrix") + StructWriter::write<Vector>("vector") +
         StructWriter::write<Table>("table") + lane_widths("INT8", NumberFormat::Int8) +
         lane_widths("INT16", NumberFormat::Int16) + wide_arithmetic() + register_map() +
         "endpackage\n/* verilator lint_on UNUSEDPARAM */\n\n`default_nettype wire\n";
}

}  // namespace systile::isa
