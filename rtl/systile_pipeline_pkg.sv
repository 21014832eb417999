// What the parts of an engine hand to each other. Counts of lanes have room for the largest array.
`default_nettype none

package systile_pipeline_pkg;
  // From an accepted read of the activation memory to its data, on each of its two read ports.
  localparam integer ARRAY_READ_LATENCY = 6;
  localparam integer SIDE_READ_LATENCY = 7;
  // From the address of an accumulator row, and of a parameter row, to its data.
  localparam integer DRAIN_LATENCY = 2;
  localparam integer PARAMETER_LATENCY = 2;

  // The cycles in which systile_lane_sum takes its inputs and gives its total, counted from the element.
  localparam integer SUM_FACTOR_CYCLE = 1;
  localparam integer SUM_BASE_CYCLE = 3;
  localparam integer SUM_OPEN_CYCLE = 4;
  localparam integer SUM_LATENCY = 5;
  // The same for systile_lane_level, counted from the total.
  localparam integer LEVEL_ZERO_CYCLE = 5;
  localparam integer LEVEL_CLAMP_CYCLE = 6;
  localparam integer LEVEL_LATENCY = 7;
  // Through systile_lane_table, and systile_vector_output.
  localparam integer LOOK_UP_LATENCY = 2;
  localparam integer INTERPOLATION_LATENCY = 4;
  localparam integer OUTPUT_LATENCY = 2;
  // Through systile_reduction_tree, for any number of lanes; and through systile_reciprocal, whose gain comes late.
  localparam integer TREE_LATENCY = 7;
  localparam integer RECIPROCAL_GAIN_CYCLE = 8;
  localparam integer RECIPROCAL_LATENCY = 10;
  // From a row of the weight memory to its weights, through systile_unpacker.
  localparam integer UNPACK_LATENCY = 5;

  // The most negative product of two int8 values is -128 * 127. A packed sum starts that far up for each of its rows,
  // so that its lower half never borrows.
  localparam integer PRODUCT_BIAS = 128 * 127;

  // Simulators lack AMD's primitives, and take the portable cells, which are equal to them cycle by cycle.
`ifdef SYNTHESIS
  `define SYSTILE_HAS_PRIMITIVES
`endif
`ifdef SYSTILE_HAS_PRIMITIVES
  localparam logic HAS_PRIMITIVES = 1'b1;
`else
  localparam logic HAS_PRIMITIVES = 1'b0;
`endif

  // Where a run's buffers lie.
  typedef struct packed {
    logic [63:0] code_base;
    logic [63:0] constants_base;
    logic [63:0] variables_base;
    logic [31:0] code_bytes;
    logic [31:0] constants_bytes;
    logic [31:0] variables_bytes;
  } arguments_t;

  // What the host reads after a run. The engines' counts lie side by side.
  typedef struct packed {
    logic [7:0] states;
    logic [47:0] cycles;
    logic [4*48-1:0] busy_cycles;
    logic [4*48-1:0] stall_cycles;
    logic [4*24-1:0] finished;
    logic [31:0] saturated;
  } counters_t;

  // One read of a window, with all that decides which of its lanes are padding.
  typedef struct packed {
    logic [23:0] address;
    logic [6:0] lanes;
    logic padded;
    logic [23:0] x;
    logic [15:0] y;
    logic [22:0] width;
    logic [14:0] height;
  } read_t;

  // One vector for the array.
  typedef struct packed {
    read_t read;
    logic [15:0] pad_value;
    logic [11:0] accumulator_row;  // of the instruction
    logic accumulator_bank;
    logic accumulate;
    logic needs_gap;  // its accumulator row may be that of one of the last three vectors
    logic is_low;  // the low bytes of wide elements, which pass over the tile after all the high ones
    logic opens_pass;
    logic opens_tile;
    logic opens_group;
    logic opens_instruction;
    logic closes_instruction;
  } matrix_step_t;

  // What a Vector instruction asks of its sequencer.
  typedef struct packed {
    logic has_taps;
    logic is_depthwise;
    logic is_max;
    logic is_product;
    logic transposes;
    logic has_tail;  // a position ends with steps that read nothing: a block's columns, or one for a wide result
    logic has_second_step;  // a position begins with a step for its second operand
    logic holds_second;  // only a group's first position does, since all have the same
    logic reads_only_second;  // there are no taps, so the second operand takes their step
    logic [4:0] single;  // for each loop, whether its count is one
    logic [15:0] reads_x_m1;  // in a row of the kernel
    logic [16:0] columns_m1;  // with the warm-ups
    logic [23:0] read_x_step;
    logic [23:0] address;  // of the first warm-up
    logic [23:0] x;

    // If the window slides, each read is a tap of its own position, of the next (near) and of the one after (far).
    logic slides;
    logic strides;  // positions are two taps apart, not one
    logic [1:0] warm_ups;  // positions before each row's first, which only read for those that follow
    logic first_serves_near;  // the first read in a row of the kernel; the others all do
    logic first_serves_far;
    logic rest_serve_far;
    logic [2:0] rows_to_first;  // in the parameters, from one row of the kernel to the next
    logic [1:0] rows_to_next;  // and within one

    // All zero in int16.
    logic is_square;
    logic wide_input;
    logic wide_second;
    logic wide_taps;  // whichever of the two takes the taps' steps
    logic wide_output;
    logic wide_table;
    logic wide_levels;  // the zero and the bounds have 16 bits
    logic writes_nothing;
    logic writes_weights;
    logic shares_parameters;
    logic counts_far;
    logic reduces;
    logic offsets_input;
    logic offsets_output;
    logic uses_scale;
    logic has_lane_zeros;  // in the lanes' scale words
    logic rests;  // after its last position
  } vector_plan_t;

  typedef enum logic [1:0] {
    FACTOR_SCALAR = 2'd0,
    FACTOR_LANE = 2'd1,
    FACTOR_ELEMENT = 2'd2,  // of the parameter row, or the held one
    FACTOR_WIDE = 2'd3  // the held wide element
  } factor_e;

  // What one element gives to the next two positions of a sliding window.
  typedef struct packed {
    logic [4:0] index;  // of the read, within its position
    logic stores_near;  // this step's factor is that read's weight for the next position
    logic stores_far;
    logic clears;
    logic opens_sum;  // the position's first read, in a sum
    logic opens_peak;  // or in a maximum
    logic serves_near;
    logic serves_far;
  } slide_step_t;

  // How the lanes add one element to their totals.
  typedef struct packed {
    logic pad_lowest;
    logic takes_low;  // the element is the low byte of the next
    logic clears_low;
    logic takes_operand;
    logic keeps_larger;
    logic holds;  // the element is this or a later step's factor
    factor_e factor;
    logic factor_is_held;
    logic [24:0] scalar;
    logic loads_weight;
    logic loads_bias;
    logic loads_scale;
    logic opens_total;
  } sum_step_t;

  // How the lanes turn totals into levels.
  typedef struct packed {
    logic has_lane_zeros;
    logic [15:0] low;
    logic [15:0] high;
    logic count_low;
    logic count_high;
    logic counts_far;
    logic uses_table;
    logic indexes;  // a wide table, for the level of the next cycle
    logic is_wide;
  } level_step_t;

  // The zeros and the scale that all lanes share, and which of them come from a statistic row.
  typedef struct packed {
    logic [8:0] row;
    logic [15:0] input_zero;
    logic [15:0] output_zero;
    logic [3:0] extra_shift;
    logic offsets_input;
    logic offsets_output;
    logic uses_scale;
  } shared_step_t;

  // What one group of lanes gives to a statistic row.
  typedef struct packed {
    logic [1:0] reduces;  // a reduces_e
    logic [6:0] lanes;
    logic is_wide;
    logic [8:0] row;
    logic opens;  // the first group
    logic closes;  // the last
  } gather_step_t;

  // What the row keeps of that.
  typedef struct packed {
    logic [1:0] keeps;  // a keeps_e
    logic [16:0] gain;
    logic [6:0] gain_shift;
  } keep_step_t;

  // What becomes of the levels.
  typedef struct packed {
    logic [2:0] result;  // a result_e, which Yosys cannot name from another package
    logic fills_block;  // of the transposer
    logic [3:0] block_index;
    logic writes;
    logic writes_weights;
    logic [23:0] address;
    logic [6:0] lanes;
    logic closes_instruction;
  } output_step_t;

  // One cycle of the vector engine.
  typedef struct packed {
    logic reads;
    read_t read;
    logic reads_parameters;
    logic [12:0] parameter_row;
    logic [1:0] drains;  // one-hot accumulator bank
    logic [12:0] accumulator_row;
    logic [3:0] table_bytes;  // those that it writes of a 32-bit word of the tables
    logic [8:0] table_word;
    logic [6:0] table_source;  // the first of those bytes, in the parameter row
    logic [1:0] raw_part;
    logic statistic_outside;
    logic [23:0] plane_step;  // of a wide result
    shared_step_t shared;
    gather_step_t gather;
    keep_step_t keep;
    sum_step_t sum;
    slide_step_t slide;
    level_step_t level;
    output_step_t out;
  } vector_step_t;

  // Part of a run that lies within one aligned block of DRAM. Positions count elements.
  typedef struct packed {
    logic [31:0] block;  // DRAM offset of the block
    logic [23:0] chip_block;  // where the block's first element would lie on chip
    logic [9:0] first;  // within the block
    logic [9:0] last;
    logic [1:0] buffer;
    logic [1:0] memory;
    logic closes_instruction;
  } burst_t;

  // Whether two positions in a block lie in the same aligned unit, whose size is a power of two.
  function automatic logic in_one_unit(input logic [9:0] first, input logic [9:0] last, input logic [9:0] unit);
    in_one_unit = ((first ^ last) & ~(unit - 1'b1)) == '0;
  endfunction

  // Two int8 weights as one factor, less the bits between them. The lower's sign extension borrows from the upper.
  function automatic logic [16:0] paired(input logic [7:0] upper, input logic [7:0] lower);
    paired = {{upper[7], upper} - 9'(lower[7]), lower};
  endfunction
endpackage

`default_nettype wire
