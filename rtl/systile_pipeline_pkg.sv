// What the parts of an engine hand to each other. Counts of lanes have room for the largest array.
`default_nettype none

package systile_pipeline_pkg;
  // From an accepted read of the activation memory to its data, on each of its two read ports.
  localparam integer ARRAY_READ_LATENCY = 6;
  localparam integer SIDE_READ_LATENCY = 7;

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
    logic opens_tile;
    logic opens_group;
    logic opens_instruction;
    logic closes_instruction;
  } matrix_step_t;

  localparam logic [1:0] FACTOR_SCALAR = 2'd0;
  localparam logic [1:0] FACTOR_LANE = 2'd1;
  localparam logic [1:0] FACTOR_ROW = 2'd2;
  localparam logic [1:0] FACTOR_HELD = 2'd3;

  // How the lanes add one element to their totals.
  typedef struct packed {
    logic [15:0] zero;
    logic pad_lowest;
    logic takes_operand;
    logic keeps_larger;
    logic holds;  // the element is a later step's factor
    logic [1:0] factor;
    logic [24:0] scalar;
    logic loads_weight;
    logic loads_bias;
    logic loads_scale;
    logic opens_total;
  } sum_step_t;

  // How the lanes turn totals into levels.
  typedef struct packed {
    logic [15:0] zero;
    logic [15:0] low;
    logic [15:0] high;
    logic count_low;
    logic count_high;
    logic uses_table;
  } level_step_t;

  // What becomes of the levels.
  typedef struct packed {
    logic [2:0] result;
    logic fills_block;  // of the transposer
    logic [3:0] block_index;
    logic writes;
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
    logic writes_table;
    logic [9:0] table_entry;
    logic [5:0] table_slot;  // the entry's place in its parameter row
    logic [1:0] raw_part;
    sum_step_t sum;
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
endpackage

`default_nettype wire
