#pragma once

// The instruction set; docs/isa.md is its manual. Addresses, lengths and steps count elements (one byte in
// int8, two in int16). A program means what it would if its instructions ran one after another: the tokens
// only tell the four engines how far they may overlap.

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace systile::isa {

inline constexpr uint32_t kIsaVersion = 2;

enum class Engine : uint8_t { Load, Matrix, Vector, Store };
inline constexpr size_t kEngines = 4;
inline constexpr std::array<std::string_view, kEngines> kEngineNames{"load", "matrix", "vector", "store"};

/// On-chip addresses and x wrap at kAddressBits, y at kRowBits, DRAM offsets at 32 bits.
inline constexpr int kAddressBits = 24;
inline constexpr int kRowBits = 16;
/// The most that one loop counts, the longest run of elements, and the most tokens taken at once.
inline constexpr int64_t kMaxCount = int64_t{1} << 16;
inline constexpr int64_t kMaxLength = int64_t{1} << 22;
inline constexpr int64_t kMaxTake = 4095;
/// The positions for which the vector engine keeps an offset and a scale.
inline constexpr int64_t kStatisticRows = 512;

enum class DramBuffer : uint8_t { Variables, Constants };
enum class ChipMemory : uint8_t { Activations, Weights, Parameters };

/// `planes` times `rows` runs of `length` elements. Runs that overlap at the destination are a race.
struct Transfer {
  int64_t dram_offset = 0;
  int64_t chip_address = 0;
  int64_t length = 1;
  int64_t rows = 1;
  int64_t dram_row_step = 0;
  int64_t chip_row_step = 0;
  int64_t planes = 1;
  int64_t dram_plane_step = 0;
  int64_t chip_plane_step = 0;

  bool operator==(const Transfer&) const = default;
};

/// DRAM to chip. Into weights or parameters, every run's offset, address and length is a multiple of
/// `columns`, or the program stops with Fault::ChipRange.
struct Load {
  DramBuffer buffer = DramBuffer::Variables;
  ChipMemory memory = ChipMemory::Activations;
  Transfer transfer;

  bool operator==(const Load&) const = default;
};

/// The activation memory to the variables buffer.
struct Store {
  Transfer transfer;

  bool operator==(const Store&) const = default;
};

/// A sliding window over the activation memory. For position (row, column), tap (ty, tx) and channel c:
///   dx = column * column_step + tx * tap_x_step + c
///   the element is at  address + row * row_step + ty * tap_y_step + dx
/// If `padded`, it is padding, and is not read, unless
///   0 <= x + dx < width  and  0 <= y + row * stride_y + ty * dilation_y < height.
struct Window {
  int64_t channels = 1;
  int64_t columns = 1;
  int64_t rows = 1;
  int64_t address = 0;
  int64_t column_step = 0;
  int64_t row_step = 0;
  int64_t taps_x = 1;
  int64_t taps_y = 1;
  int64_t tap_x_step = 0;
  int64_t tap_y_step = 0;
  bool padded = false;
  int64_t x = 0;
  int64_t y = 0;
  int64_t width = 0;
  int64_t height = 0;
  int64_t stride_y = 0;
  int64_t dilation_y = 0;

  int64_t positions() const { return rows * columns; }
  int64_t taps() const { return taps_x * taps_y; }
  bool operator==(const Window&) const = default;
};

/// For each group, position and array column: the sum over (ty, tx, c) of element * weight, wrapping at the
/// accumulator's width. Padding reads as `pad_value`. Weight rows run on from `weight_row` in the order
/// (group, ty, tx, c), and accumulator rows from `accumulator_row` in the order (group, row, column).
struct Matrix {
  int64_t weight_row = 0;
  int64_t groups = 1;
  int64_t accumulator_bank = 0;
  int64_t accumulator_row = 0;
  /// Add to what the accumulators hold instead of replacing it.
  bool accumulate = false;
  int64_t pad_value = 0;
  Window window;

  // Version 2, in int8 only.
  /// Each element has a low byte at `plane_step` from it, which is 0 in padding. For each tile (a tap, and up
  /// to `rows` channels), the sum of low byte * weight is divided by 256, rounded with ties upwards, and
  /// added.
  bool wide = false;
  /// The weights have four bits: see arithmetic.h. The channels are a multiple of packed_block().
  bool packed = false;
  int64_t plane_step = 0;

  bool operator==(const Matrix&) const = default;
};

/// What a window's taps add to a lane's total, where v is element - input_zero, or 0 for padding.
enum class TapMode : uint8_t {
  None,       ///< Nothing: the window gives only the counts, and its taps are ignored.
  Scalar,     ///< The sum of v * weight.
  Lane,       ///< The sum of v * the lane's own weight.
  Depthwise,  ///< The sum of v * the tap's parameter row.
  Max,        ///< The largest v, times weight. Padding counts as -2^element_bits.
  Product,    ///< The sum of v * (second element - second_zero). It needs `use_second`, and ignores
              ///< second_weight.
  Square,     ///< The sum of v * v, as a Product of two wide elements gives it. Version 2.
};

/// What is written. `level` is the requantised total (see arithmetic.h).
enum class ResultMode : uint8_t {
  Level,       ///< The low element_bits of the level.
  Table,       ///< The table's value for the level.
  Raw,         ///< The totals of part `raw_part` of the lanes, saturated to int32, laid across the vector.
  FloorFloat,  ///< The levels read as float32 values, each floored. At most floor_lanes() channels.
  FloorHalf,   ///< The same for float16.
  Transpose,   ///< Each tap gives a vector of levels of its own. Then channel c of all taps is written as one
               ///< run at the output address + c * transpose_step. At most transpose_lanes() channels and
               ///< taps_x; taps_y is 1; the tap mode is Scalar, with no accumulators and no second operand.
  None,        ///< Nothing; only a statistic is kept. Version 2.
  Weights,     ///< The low bytes of all lanes' levels, past the last channel too, as a row of the weight
               ///< memory. The address is a multiple of `columns`. Version 2.
};

/// What is gathered over all the channels of each position.
enum class Reduction : uint8_t {
  None,
  Totals,    ///< The sum of the totals, wrapping at 48 bits.
  Largest,   ///< The largest level.
  Elements,  ///< The sum of the bytes that are written; a high byte counts 256 times. Only with Level or
             ///< Table.
};

/// What a position's statistic row keeps of that: see arithmetic.h.
enum class Statistic : uint8_t { Offset, Mean, Reciprocal, ReciprocalRoot };

/// What a position's offset stands in for.
enum class OffsetUse : uint8_t {
  None,
  Input,   ///< The input's zero point, in 256ths as a wide one is.
  Output,  ///< Negated, wrapping at 16 bits: output_zero, and the zero of a wide table's index.
};

/// A run of elements for each position, at address + row * row_step + column * column_step.
struct Stream {
  int64_t address = 0;
  int64_t column_step = 0;
  int64_t row_step = 0;

  bool operator==(const Stream&) const = default;
};

/// Works through the window's channels in groups of `columns` lanes; the order is (group, row, column).
///   total = bias + accumulator + taps + (second element - second_zero) * second_weight
/// wrapping at the accumulator's width. Each group reads its own parameter rows (see arithmetic.h), which run
/// on from `parameter_row`; accumulator rows run on from `accumulator_row`. Lanes past the last channel read
/// as padding and are not written. An instruction may overwrite what it has read, but not read what it wrote.
struct Vector {
  TapMode taps = TapMode::None;
  ResultMode result = ResultMode::Level;
  bool use_accumulators = false;
  bool use_second = false;
  /// Whether a written lane whose level was clamped from below, or from above, counts as saturated.
  bool count_low = false;
  bool count_high = false;
  int64_t raw_part = 0;
  int64_t accumulator_bank = 0;
  int64_t accumulator_row = 0;
  int64_t parameter_row = 0;
  int64_t output_zero = 0;
  int64_t low = 0;
  int64_t high = 0;
  int64_t input_zero = 0;
  int64_t weight = 0;
  Stream output;
  Window window;
  int64_t second_zero = 0;
  int64_t second_weight = 0;
  Stream second;
  int64_t transpose_step = 0;

  // Version 2, in int8 only, and not with a raw, floored or transposed result.
  /// A wide operand's low bytes lie a plane step after its high bytes: see arithmetic.h. A wide second
  /// operand needs `use_second`, a wide input needs taps, and a wide output needs Level or Table.
  bool wide_input = false;
  bool wide_second = false;
  bool wide_output = false;
  /// Every group reads the first group's parameter rows.
  bool shares_parameters = false;
  /// A clamped level counts as saturated only if it is far out: see arithmetic.h.
  bool counts_far = false;
  /// Statistic rows run on from `statistic_row`, in the order (row, column). An instruction that reduces may
  /// use only the half of a row, the offset or the scale, that it does not keep.
  Reduction reduces = Reduction::None;
  Statistic keeps = Statistic::Offset;
  OffsetUse uses_offset = OffsetUse::None;
  /// The position's scale stands in for every lane's. With TapMode::Lane, the low 16 bits of a lane's scale
  /// word then stand in for output_zero, and the result is Level and the offset is not Output.
  bool uses_scale = false;
  int64_t statistic_row = 0;
  /// For a wide table.
  int64_t table_shift = 0;
  /// A kept reciprocal is multiplied by gain / 2^gain_shift.
  int64_t gain = 0;
  int64_t gain_shift = 0;
  int64_t output_plane_step = 0;
  int64_t input_plane_step = 0;
  int64_t second_plane_step = 0;

  bool operator==(const Vector&) const = default;
};

/// Copies `entries` table entries, packed from the start of `parameter_row`, into every lane's table from
/// `first_entry` on, wrapping at its end.
struct Table {
  int64_t parameter_row = 0;
  int64_t first_entry = 0;
  int64_t entries = 1;

  bool operator==(const Table&) const = default;
};

/// Only takes tokens, for an engine that needs more than kMaxTake. It gives none.
struct Wait {
  Engine engine = Engine::Load;

  bool operator==(const Wait&) const = default;
};

using Action = std::variant<Load, Matrix, Vector, Table, Store, Wait>;

/// An engine starts its instructions in order and finishes them in order, and on finishing one gives a token
/// to every engine, itself included. An instruction starts once it can take `take[e]` tokens from engine e.
/// Without a token between them, only these may touch the same memory: two reads; two Matrix instructions;
/// two instructions of the vector engine, unless the later reads activations that the earlier writes; and two
/// Stores. A Matrix and a Vector instruction clash if they use the same accumulator bank at all.
struct Instruction {
  Action action;
  std::array<int64_t, kEngines> take{};

  bool operator==(const Instruction&) const = default;
};

Engine engine_of(const Action& action);

/// Instructions are 64-bit little-endian words: a header, then the fields, less any trailing zero words.
/// Throws InternalError if a value does not fit its field.
void encode(const Instruction& instruction, std::vector<uint64_t>& code);
std::vector<uint64_t> encode(std::span<const Instruction> instructions);
/// Throws Error for what the hardware refuses on any architecture: an unknown opcode or mode, a reserved bit
/// that is set, or code that ends inside an instruction.
std::vector<Instruction> decode(std::span<const uint64_t> code);
/// The oldest IsaVersion that has all that the code uses.
uint32_t version_needed(std::span<const uint64_t> code);
/// One line, without the fields that have their default values.
std::string disassemble(const Instruction& instruction);

/// The text of rtl/systile_isa_pkg.sv: the hardware's view of the fields and registers.
std::string systemverilog_package();

}  // namespace systile::isa
