// The vector engine: one lane for each column, one tap a cycle. It can wait only before it reads; from there on
// nothing stalls, and each part of a step is delayed to meet the data at the stage that needs it.
`default_nettype none

module systile_vector_engine #(
    parameter integer COLUMNS             = 16,
    parameter integer ELEMENT_BITS        = 8,
    parameter integer ACCUMULATOR_BITS    = 32,
    parameter integer ACTIVATION_ELEMENTS = 65536,
    parameter integer ACCUMULATOR_ROWS    = 512,
    parameter integer PARAMETER_ROWS      = 512,
    parameter integer MULTIPLIER_BITS     = 25
) (
    input wire clk_i,
    input wire rst_i,

    input  wire                           valid_i,
    output wire                           ready_o,
    input  wire                           is_table_i,
    input  wire systile_isa_pkg::vector_t instruction_i,
    output wire                           finished_o,
    output wire                           illegal_o,
    output wire                           outside_o,      // an address lies outside its memory
    output wire [                    6:0] saturated_o,    // how many values, this cycle

    input wire                              parameter_write_i,
    input wire [$clog2(PARAMETER_ROWS)-1:0] parameter_row_i,
    input wire [  COLUMNS*ELEMENT_BITS-1:0] parameter_data_i,

    output wire                            read_valid_o,
    input  wire                            read_ready_i,
    output wire [                    23:0] read_address_o,
    input  wire [COLUMNS*ELEMENT_BITS-1:0] read_data_i,

    output wire [                         1:0] drain_o,
    output wire [$clog2(ACCUMULATOR_ROWS)-1:0] drain_row_o,
    input  wire [COLUMNS*ACCUMULATOR_BITS-1:0] drain_data_i,

    // Never refused.
    output wire                            write_valid_o,
    output wire [                    23:0] write_address_o,
    output wire [       $clog2(COLUMNS):0] write_lanes_o,
    output wire [COLUMNS*ELEMENT_BITS-1:0] write_data_o
);
  // As in isa/arithmetic.h and architecture.h.
  localparam integer WEIGHT_BITS = ELEMENT_BITS == 8 ? 24 : 25;
  localparam integer OPERAND_BITS = ELEMENT_BITS == 8 ? 25 : 34;
  localparam integer LEVEL_BITS = ELEMENT_BITS == 8 ? 10 : 16;
  localparam integer ENTRY_BITS = ELEMENT_BITS == 8 ? 8 : 32;
  localparam integer FLOOR_LANES = COLUMNS < 128 / ELEMENT_BITS ? COLUMNS : 128 / ELEMENT_BITS;
  localparam integer BLOCK_LANES = COLUMNS < 16 ? COLUMNS : 16;
  localparam integer BITS = COLUMNS * ELEMENT_BITS;
  localparam integer COUNT_BITS = $clog2(COLUMNS) + 1;
  localparam integer PARAMETER_BITS = $clog2(PARAMETER_ROWS);
  localparam integer DRAIN_BITS = $clog2(ACCUMULATOR_ROWS);

  // Cycles after the read.
  localparam integer AT_ELEMENT = systile_pipeline_pkg::SIDE_READ_LATENCY;
  localparam integer AT_TOTAL = AT_ELEMENT + 5;
  localparam integer AT_LEVEL = AT_TOTAL + 7;
  localparam integer AT_RESULT = AT_LEVEL + (ELEMENT_BITS == 8 ? 2 : 4);
  localparam integer AT_WRITE = AT_RESULT + 2;

  systile_pipeline_pkg::vector_step_t offered, step_q;
  wire offered_valid, read_outside;
  wire goes = offered_valid && (!offered.reads || read_ready_i);
  assign read_valid_o   = offered_valid && offered.reads;
  assign read_address_o = offered.read.address;

  systile_vector_sequencer #(
      .COLUMNS(COLUMNS), .ELEMENT_BITS(ELEMENT_BITS), .FLOOR_LANES(FLOOR_LANES), .BLOCK_LANES(BLOCK_LANES)
  ) u_sequencer (
      .clk_i, .rst_i, .valid_i, .ready_o, .is_table_i, .instruction_i, .illegal_o,
      .step_valid_o(offered_valid), .step_ready_i(goes), .step_o(offered));

  wire [COLUMNS-1:0] mask;
  systile_window_mask #(.LANES(COLUMNS), .ELEMENTS(ACTIVATION_ELEMENTS), .LATENCY(AT_ELEMENT)) u_mask (
      .clk_i, .valid_i(read_valid_o && read_ready_i), .read_i(offered.read), .mask_o(mask), .outside_o(read_outside));

  // A step of zeros adds nothing and writes nothing. step_q is in cycle 1.
  logic row_outside_q;
  always_ff @(posedge clk_i) begin
    row_outside_q <= (step_q.reads_parameters && step_q.parameter_row >= 13'(PARAMETER_ROWS)) ||
        (|step_q.drains && step_q.accumulator_row >= 13'(ACCUMULATOR_ROWS));
    step_q <= goes ? offered : '0;
  end
  assign outside_o = read_outside || row_outside_q;

  systile_pipeline_pkg::sum_step_t at_element, at_factor;
  systile_pipeline_pkg::level_step_t at_round, at_clamp, at_level;
  systile_pipeline_pkg::output_step_t at_count, at_result, at_write;
  wire opens_total, reads_parameters, writes_table;
  wire [PARAMETER_BITS-1:0] parameter_row;
  wire [9:0] table_entry;
  wire [5:0] table_slot;
  wire [1:0] raw_part;

  systile_delay #(.BITS(1 + PARAMETER_BITS), .CYCLES(AT_ELEMENT - 2)) u_parameters (
      .clk_i, .data_i({step_q.reads_parameters, step_q.parameter_row[PARAMETER_BITS-1:0]}),
      .data_o({reads_parameters, parameter_row}));
  systile_delay #(.BITS($bits(at_element)), .CYCLES(AT_ELEMENT - 1)) u_element (
      .clk_i, .data_i(step_q.sum), .data_o(at_element));
  systile_delay #(.BITS($bits(at_element))) u_factor (.clk_i, .data_i(at_element), .data_o(at_factor));
  systile_delay #(.BITS(6), .CYCLES(AT_ELEMENT)) u_slot (.clk_i, .data_i(step_q.table_slot), .data_o(table_slot));
  systile_delay #(.BITS(2 + DRAIN_BITS), .CYCLES(AT_ELEMENT)) u_drain (
      .clk_i, .data_i({step_q.drains, step_q.accumulator_row[DRAIN_BITS-1:0]}), .data_o({drain_o, drain_row_o}));
  systile_delay #(.CYCLES(3)) u_opens (.clk_i, .data_i(at_factor.opens_total), .data_o(opens_total));
  systile_delay #(.BITS(2), .CYCLES(AT_TOTAL - 1)) u_raw_part (.clk_i, .data_i(step_q.raw_part), .data_o(raw_part));
  systile_delay #(.BITS($bits(at_round)), .CYCLES(AT_LEVEL - 3)) u_round (
      .clk_i, .data_i(step_q.level), .data_o(at_round));
  systile_delay #(.BITS($bits(at_round))) u_clamp (.clk_i, .data_i(at_round), .data_o(at_clamp));
  systile_delay #(.BITS($bits(at_round))) u_level (.clk_i, .data_i(at_clamp), .data_o(at_level));
  systile_delay #(.BITS(11), .CYCLES(AT_LEVEL - 1)) u_table (
      .clk_i, .data_i({step_q.writes_table, step_q.table_entry}), .data_o({writes_table, table_entry}));
  systile_delay #(.BITS($bits(at_count)), .CYCLES(AT_LEVEL - 1)) u_count (
      .clk_i, .data_i(step_q.out), .data_o(at_count));
  systile_delay #(.BITS($bits(at_count)), .CYCLES(AT_RESULT - AT_LEVEL)) u_result (
      .clk_i, .data_i(at_count), .data_o(at_result));
  systile_delay #(.BITS($bits(at_count)), .CYCLES(AT_WRITE - AT_RESULT)) u_write (
      .clk_i, .data_i(at_result), .data_o(at_write));
  wire unused_fields = ^{step_q.reads, step_q.read, at_factor, at_level, at_write};

  wire [BITS-1:0] parameters;
  wire [ENTRY_BITS-1:0] table_data;
  logic [BITS-1:0] row_q;
  systile_ram #(.ROWS(PARAMETER_ROWS), .LANE_BITS(BITS)) u_parameter_memory (
      .clk_i, .write_i(parameter_write_i), .write_lanes_i(1'b1),
      .write_row_i(parameter_row_i), .write_data_i(parameter_data_i),
      .read_i(reads_parameters), .read_row_i(parameter_row), .read_data_o(parameters));
  always_ff @(posedge clk_i) row_q <= parameters;

  localparam integer SLOT_BITS = $clog2(BITS / ENTRY_BITS);
  wire unused_slot = ^table_slot;
  systile_delay #(.BITS(ENTRY_BITS), .CYCLES(AT_LEVEL - AT_ELEMENT - 1)) u_table_data (
      .clk_i, .data_i(row_q[table_slot[SLOT_BITS-1:0]*ENTRY_BITS+:ENTRY_BITS]), .data_o(table_data));

  wire [COLUMNS*32-1:0] raw_totals;
  wire [BITS-1:0] elements, raw;
  wire [COLUMNS-1:0] below, above;

  for (genvar lane = 0; lane < COLUMNS; lane++) begin : g_lane
    wire [ELEMENT_BITS-1:0] row = row_q[lane*ELEMENT_BITS+:ELEMENT_BITS];
    wire [ACCUMULATOR_BITS-1:0] total;
    wire [LEVEL_BITS-1:0] level;

    systile_lane_sum #(
        .ELEMENT_BITS(ELEMENT_BITS), .ACCUMULATOR_BITS(ACCUMULATOR_BITS),
        .WEIGHT_BITS(WEIGHT_BITS), .MULTIPLIER_BITS(MULTIPLIER_BITS)
    ) u_sum (
        .clk_i,
        .element_i(read_data_i[lane*ELEMENT_BITS+:ELEMENT_BITS]), .real_i(mask[lane]),
        .zero_i(at_element.zero[ELEMENT_BITS-1:0]), .pad_lowest_i(at_element.pad_lowest),
        .takes_operand_i(at_factor.takes_operand), .keeps_larger_i(at_factor.keeps_larger), .holds_i(at_factor.holds),
        .factor_i(at_factor.factor), .scalar_i(at_factor.scalar[WEIGHT_BITS-1:0]), .row_i(row),
        .loads_weight_i(at_factor.loads_weight), .loads_bias_i(at_factor.loads_bias),
        .accumulator_i(drain_data_i[lane*ACCUMULATOR_BITS+:ACCUMULATOR_BITS]),
        .opens_total_i(opens_total), .total_o(total));
    systile_lane_level #(
        .ELEMENT_BITS(ELEMENT_BITS), .ACCUMULATOR_BITS(ACCUMULATOR_BITS), .OPERAND_BITS(OPERAND_BITS),
        .LEVEL_BITS(LEVEL_BITS), .MULTIPLIER_BITS(MULTIPLIER_BITS)
    ) u_level (
        .clk_i, .row_i(row), .loads_scale_i(at_factor.loads_scale), .total_i(total),
        .zero_i(at_round.zero[LEVEL_BITS-1:0]),
        .low_i(at_clamp.low[LEVEL_BITS-1:0]), .high_i(at_clamp.high[LEVEL_BITS-1:0]),
        .level_o(level), .below_o(below[lane]), .above_o(above[lane]));
    systile_lane_table #(.ELEMENT_BITS(ELEMENT_BITS), .LEVEL_BITS(LEVEL_BITS), .ENTRY_BITS(ENTRY_BITS)) u_table (
        .clk_i, .write_i(writes_table), .write_entry_i(table_entry), .write_data_i(table_data),
        .use_i(at_level.uses_table), .level_i(level), .element_o(elements[lane*ELEMENT_BITS+:ELEMENT_BITS]));

    wire negative = total[ACCUMULATOR_BITS-1];
    wire fits = total[ACCUMULATOR_BITS-1:31] == {(ACCUMULATOR_BITS - 31) {negative}};
    assign raw_totals[lane*32+:32] = fits ? total[31:0] : {negative, {31{!negative}}};
  end

  localparam integer PART_BITS = $clog2(32 / ELEMENT_BITS);
  wire unused_part = ^raw_part;
  systile_delay #(.BITS(BITS), .CYCLES(AT_RESULT - AT_TOTAL)) u_raw (
      .clk_i, .data_i(raw_totals[raw_part[PART_BITS-1:0]*BITS+:BITS]), .data_o(raw));
  systile_vector_output #(
      .COLUMNS(COLUMNS), .ELEMENT_BITS(ELEMENT_BITS), .FLOOR_LANES(FLOOR_LANES), .BLOCK_LANES(BLOCK_LANES)
  ) u_output (
      .clk_i, .result_i(at_result.result), .fills_block_i(at_result.fills_block),
      .block_index_i(at_result.block_index[$clog2(BLOCK_LANES)-1:0]),
      .elements_i(elements), .raw_i(raw), .data_o(write_data_o));

  assign write_valid_o = at_write.writes;
  assign write_address_o = at_write.address;
  assign write_lanes_o = at_write.lanes[COUNT_BITS-1:0];
  assign finished_o = at_write.closes_instruction;

  wire [COLUMNS-1:0] written = ~({COLUMNS{1'b1}} << at_count.lanes);
  wire [COLUMNS-1:0] clamped = (at_level.count_low ? below : '0) | (at_level.count_high ? above : '0);
  systile_bit_count #(.BITS(COLUMNS)) u_saturated (.clk_i, .bits_i(clamped & written), .count_o(saturated_o));
endmodule

`default_nettype wire
