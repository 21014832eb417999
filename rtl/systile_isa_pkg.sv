// Generated from isa/src/fields.h and the headers of isa/ by the build target update_isa_package. Do not edit.
// A field whose name ends in _m1 holds its count less one.
`default_nettype none

// The whole instruction set is here, whether or not the hardware names each value.
/* verilator lint_off UNUSEDPARAM */
package systile_isa_pkg;
  localparam integer ISA_VERSION = 2;
  localparam integer CHIP_ADDRESS_BITS = 24;
  localparam integer Y_BITS = 16;
  localparam integer HEADER_WORDS_SHIFT = 8;
  localparam integer HEADER_WORDS_BITS = 4;
  localparam integer HEADER_TAKE_SHIFT = 16;
  localparam integer TAKE_BITS = 12;

  typedef enum logic [3:0] {
    OPERATION_WORK = 4'h1,
    OPERATION_TABLE = 4'h2,
    OPERATION_WAIT = 4'hf
  } operation_e;

  typedef enum logic [1:0] {
    ENGINE_LOAD = 2'h0,
    ENGINE_MATRIX = 2'h1,
    ENGINE_VECTOR = 2'h2,
    ENGINE_STORE = 2'h3
  } engine_e;

  typedef enum logic [1:0] {
    BUFFER_VARIABLES = 2'h0,
    BUFFER_CONSTANTS = 2'h1
  } buffer_e;

  typedef enum logic [1:0] {
    MEMORY_ACTIVATIONS = 2'h0,
    MEMORY_WEIGHTS = 2'h1,
    MEMORY_PARAMETERS = 2'h2
  } memory_e;

  typedef enum logic [2:0] {
    TAPS_NONE = 3'h0,
    TAPS_SCALAR = 3'h1,
    TAPS_LANE = 3'h2,
    TAPS_DEPTHWISE = 3'h3,
    TAPS_MAX = 3'h4,
    TAPS_PRODUCT = 3'h5,
    TAPS_SQUARE = 3'h6
  } taps_e;

  typedef enum logic [2:0] {
    RESULT_LEVEL = 3'h0,
    RESULT_TABLE = 3'h1,
    RESULT_RAW = 3'h2,
    RESULT_FLOOR_FLOAT = 3'h3,
    RESULT_FLOOR_HALF = 3'h4,
    RESULT_TRANSPOSE = 3'h5,
    RESULT_NONE = 3'h6,
    RESULT_WEIGHTS = 3'h7
  } result_e;

  typedef enum logic [1:0] {
    REDUCES_NONE = 2'h0,
    REDUCES_TOTALS = 2'h1,
    REDUCES_LARGEST = 2'h2,
    REDUCES_ELEMENTS = 2'h3
  } reduces_e;

  typedef enum logic [1:0] {
    KEEPS_OFFSET = 2'h0,
    KEEPS_MEAN = 2'h1,
    KEEPS_RECIPROCAL = 2'h2,
    KEEPS_RECIPROCAL_ROOT = 2'h3
  } keeps_e;

  typedef enum logic [1:0] {
    USES_OFFSET_NONE = 2'h0,
    USES_OFFSET_INPUT = 2'h1,
    USES_OFFSET_OUTPUT = 2'h2
  } uses_offset_e;

  typedef struct packed {
    logic [23:0] chip_plane_step;
    logic [31:0] dram_plane_step;
    logic [15:0] planes_m1;
    logic [23:0] chip_row_step;
    logic [31:0] dram_row_step;
    logic [15:0] rows_m1;
    logic [21:0] length_m1;
    logic [23:0] chip_address;
    logic [31:0] dram_offset;
  } transfer_t;
  localparam integer TRANSFER_BITS = 222;

  typedef struct packed {
    logic [15:0] dilation_y;
    logic [15:0] stride_y;
    logic [14:0] height;
    logic [22:0] width;
    logic [15:0] y;
    logic [23:0] x;
    logic padded;
    logic [23:0] tap_y_step;
    logic [23:0] tap_x_step;
    logic [15:0] taps_y_m1;
    logic [15:0] taps_x_m1;
    logic [23:0] row_step;
    logic [23:0] column_step;
    logic [23:0] address;
    logic [15:0] rows_m1;
    logic [15:0] columns_m1;
    logic [21:0] channels_m1;
  } window_t;
  localparam integer WINDOW_BITS = 317;

  typedef struct packed {
    logic [23:0] row_step;
    logic [23:0] column_step;
    logic [23:0] address;
  } stream_t;
  localparam integer STREAM_BITS = 72;

  typedef struct packed {
    transfer_t transfer;
    memory_e memory;
    buffer_e buffer;
  } load_t;
  localparam integer LOAD_BITS = 226;

  typedef struct packed {
    logic [23:0] plane_step;
    logic packed_weights;
    logic wide;
    window_t window;
    logic [15:0] pad_value;
    logic accumulate;
    logic [11:0] accumulator_row;
    logic accumulator_bank;
    logic [11:0] groups_m1;
    logic [15:0] weight_row;
  } matrix_t;
  localparam integer MATRIX_BITS = 401;

  typedef struct packed {
    logic [23:0] second_plane_step;
    logic [23:0] input_plane_step;
    logic [23:0] output_plane_step;
    logic [6:0] gain_shift;
    logic [16:0] gain;
    logic [3:0] table_shift;
    logic [8:0] statistic_row;
    logic uses_scale;
    uses_offset_e uses_offset;
    keeps_e keeps;
    reduces_e reduces;
    logic counts_far;
    logic shares_parameters;
    logic wide_output;
    logic wide_second;
    logic wide_input;
    logic [23:0] transpose_step;
    stream_t second;
    logic [24:0] second_weight;
    logic [15:0] second_zero;
    window_t window;
    stream_t out;
    logic [24:0] weight;
    logic [15:0] input_zero;
    logic [15:0] high;
    logic [15:0] low;
    logic [15:0] output_zero;
    logic [11:0] parameter_row;
    logic [11:0] accumulator_row;
    logic accumulator_bank;
    logic [1:0] raw_part;
    logic count_high;
    logic count_low;
    logic use_second;
    logic use_accumulators;
    result_e result;
    taps_e taps;
  } vector_t;
  localparam integer VECTOR_BITS = 773;

  typedef struct packed {
    logic [9:0] entries_m1;
    logic [9:0] first_entry;
    logic [11:0] parameter_row;
  } table_t;
  localparam integer TABLE_BITS = 32;

  localparam integer INT8_ACCUMULATOR_BITS = 32;
  localparam integer INT8_WEIGHT_BITS = 24;
  localparam integer INT8_OPERAND_BITS = 25;
  localparam integer INT8_LEVEL_BITS = 10;
  localparam integer INT8_WEIGHT_ROWS = 3;
  localparam integer INT8_BIAS_ROWS = 4;
  localparam integer INT8_SCALE_ROWS = 3;

  localparam integer INT16_ACCUMULATOR_BITS = 48;
  localparam integer INT16_WEIGHT_BITS = 25;
  localparam integer INT16_OPERAND_BITS = 34;
  localparam integer INT16_LEVEL_BITS = 16;
  localparam integer INT16_WEIGHT_ROWS = 2;
  localparam integer INT16_BIAS_ROWS = 3;
  localparam integer INT16_SCALE_ROWS = 2;

  localparam integer WIDE_FRACTION_BITS = 8;
  localparam integer WIDE_TABLE_ENTRIES = 512;
  localparam integer STATISTIC_ROWS = 512;
  localparam integer MEAN_SHIFT = 15;
  localparam integer LONGEST_PACKED_BLOCK = 32;
  // From the top: 1 / sqrt(2 x), 1 / sqrt(x) and 1 / x, each from x = 2 down to 1.
  localparam logic [3*65*17-1:0] RECIPROCAL_KNOTS = {
    17'd32768, 17'd32897, 17'd33027, 17'd33159, 17'd33292,
    17'd33427, 17'd33564, 17'd33703, 17'd33843, 17'd33985,
    17'd34128, 17'd34274, 17'd34421, 17'd34571, 17'd34722,
    17'd34875, 17'd35030, 17'd35188, 17'd35347, 17'd35509,
    17'd35673, 17'd35840, 17'd36008, 17'd36179, 17'd36353,
    17'd36529, 17'd36708, 17'd36889, 17'd37073, 17'd37260,
    17'd37449, 17'd37642, 17'd37837, 17'd38036, 17'd38238,
    17'd38443, 17'd38651, 17'd38863, 17'd39078, 17'd39297,
    17'd39520, 17'd39746, 17'd39977, 17'd40211, 17'd40450,
    17'd40693, 17'd40940, 17'd41192, 17'd41449, 17'd41710,
    17'd41977, 17'd42248, 17'd42525, 17'd42808, 17'd43096,
    17'd43390, 17'd43691, 17'd43997, 17'd44310, 17'd44630,
    17'd44957, 17'd45292, 17'd45633, 17'd45983, 17'd46341,
    17'd46341, 17'd46523, 17'd46707, 17'd46894, 17'd47082,
    17'd47273, 17'd47467, 17'd47663, 17'd47861, 17'd48061,
    17'd48265, 17'd48470, 17'd48679, 17'd48890, 17'd49104,
    17'd49321, 17'd49541, 17'd49763, 17'd49989, 17'd50218,
    17'd50450, 17'd50685, 17'd50923, 17'd51165, 17'd51411,
    17'd51660, 17'd51912, 17'd52169, 17'd52429, 17'd52693,
    17'd52961, 17'd53233, 17'd53510, 17'd53791, 17'd54076,
    17'd54366, 17'd54661, 17'd54960, 17'd55265, 17'd55574,
    17'd55889, 17'd56210, 17'd56535, 17'd56867, 17'd57205,
    17'd57548, 17'd57898, 17'd58254, 17'd58617, 17'd58987,
    17'd59364, 17'd59748, 17'd60140, 17'd60540, 17'd60947,
    17'd61363, 17'd61788, 17'd62222, 17'd62664, 17'd63117,
    17'd63579, 17'd64052, 17'd64535, 17'd65030, 17'd65536,
    17'd32768, 17'd33026, 17'd33288, 17'd33554, 17'd33825,
    17'd34100, 17'd34380, 17'd34664, 17'd34953, 17'd35246,
    17'd35545, 17'd35849, 17'd36158, 17'd36472, 17'd36792,
    17'd37118, 17'd37449, 17'd37787, 17'd38130, 17'd38480,
    17'd38836, 17'd39199, 17'd39569, 17'd39946, 17'd40330,
    17'd40721, 17'd41121, 17'd41528, 17'd41943, 17'd42367,
    17'd42799, 17'd43240, 17'd43691, 17'd44151, 17'd44620,
    17'd45100, 17'd45590, 17'd46091, 17'd46603, 17'd47127,
    17'd47663, 17'd48210, 17'd48771, 17'd49345, 17'd49932,
    17'd50534, 17'd51150, 17'd51782, 17'd52429, 17'd53092,
    17'd53773, 17'd54471, 17'd55188, 17'd55924, 17'd56680,
    17'd57456, 17'd58254, 17'd59075, 17'd59919, 17'd60787,
    17'd61681, 17'd62602, 17'd63550, 17'd64528, 17'd65536
  };

  localparam logic [11:0] REGISTER_CONTROL = 12'h0;
  localparam logic [11:0] REGISTER_GLOBAL_INTERRUPT = 12'h4;
  localparam logic [11:0] REGISTER_INTERRUPT_ENABLE = 12'h8;
  localparam logic [11:0] REGISTER_INTERRUPT_STATUS = 12'hc;
  localparam logic [11:0] REGISTER_CODE_ADDRESS = 12'h10;
  localparam logic [11:0] REGISTER_CONSTANTS_ADDRESS = 12'h18;
  localparam logic [11:0] REGISTER_VARIABLES_ADDRESS = 12'h20;
  localparam logic [11:0] REGISTER_CODE_BYTES = 12'h28;
  localparam logic [11:0] REGISTER_CONSTANTS_BYTES = 12'h2c;
  localparam logic [11:0] REGISTER_VARIABLES_BYTES = 12'h30;
  localparam logic [11:0] REGISTER_MAGIC = 12'h100;
  localparam logic [11:0] REGISTER_ISA_VERSION = 12'h104;
  localparam logic [11:0] REGISTER_ROWS = 12'h108;
  localparam logic [11:0] REGISTER_COLUMNS = 12'h10c;
  localparam logic [11:0] REGISTER_ELEMENT_BITS = 12'h110;
  localparam logic [11:0] REGISTER_ACTIVATION_BANKS = 12'h114;
  localparam logic [11:0] REGISTER_ACTIVATION_BANK_BYTES = 12'h118;
  localparam logic [11:0] REGISTER_WEIGHT_ROWS = 12'h11c;
  localparam logic [11:0] REGISTER_ACCUMULATOR_ROWS = 12'h120;
  localparam logic [11:0] REGISTER_PARAMETER_ROWS = 12'h124;
  localparam logic [11:0] REGISTER_PORT_BITS = 12'h128;
  localparam logic [11:0] REGISTER_FAULT = 12'h140;
  localparam logic [11:0] REGISTER_ENGINE_STATES = 12'h144;
  localparam logic [11:0] REGISTER_SATURATED = 12'h148;
  localparam logic [11:0] REGISTER_FINISHED = 12'h150;
  localparam logic [11:0] REGISTER_CYCLES = 12'h160;
  localparam logic [11:0] REGISTER_BUSY_CYCLES = 12'h180;
  localparam logic [11:0] REGISTER_STALL_CYCLES = 12'h1a0;

  typedef enum logic [3:0] {
    FAULT_NONE = 4'h0,
    FAULT_ILLEGAL_INSTRUCTION = 4'h1,
    FAULT_DRAM_RANGE = 4'h2,
    FAULT_CHIP_RANGE = 4'h3,
    FAULT_DEADLOCK = 4'h4,
    FAULT_SLAVE_ERROR = 4'h5,
    FAULT_DECODE_ERROR = 4'h6,
    FAULT_ABORTED = 4'h7,
    FAULT_BAD_ARGUMENTS = 4'h8
  } fault_e;

  typedef enum logic [1:0] {
    STATE_IDLE = 2'h0,
    STATE_STALLED = 2'h1,
    STATE_BUSY = 2'h2
  } state_e;

  localparam logic [31:0] SYSTILE_MAGIC = 32'h53595354;
  localparam integer CONTROL_ABORT_BIT = 8;
  localparam integer BUFFER_ALIGNMENT = 4096;
  localparam integer SIZE_ALIGNMENT = 64;
  localparam integer SETTLING_CYCLES = 256;
endpackage
/* verilator lint_on UNUSEDPARAM */

`default_nettype wire
