// The vector engine: one lane for each column, one read a cycle. It can wait only before it reads; from there on
// nothing stalls, and each part of a step is delayed to meet the data at the stage that needs it.
`default_nettype none

module systile_vector_engine #(
    parameter integer COLUMNS             = 16,     // the array's outputs, and the lanes: a power of two, 4 to 64
    parameter integer ELEMENT_BITS        = 8,      // 8 or 16
    parameter integer ACCUMULATOR_BITS    = 32,     // 32 in int8, 48 in int16
    parameter integer ACTIVATION_ELEMENTS = 65536,  // in all the banks
    parameter integer ACCUMULATOR_ROWS    = 512,    // in each of two banks: a power of two, 16 to 4,096
    parameter integer WEIGHT_ROWS         = 4096,   // a power of two, 256 to 65,536
    parameter integer PARAMETER_ROWS      = 512,    // a power of two, 512 to 4,096
    parameter integer MULTIPLIER_BITS     = 25,     // the wider input of the part's multipliers: 18, 25 or 27
    parameter integer VECTOR_TAPS         = 1       // of a sliding window, in a cycle: 1 or 3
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
    output wire                            write_weights_o,  // a row of them, instead of activations
    output wire [                    23:0] write_address_o,
    output wire [       $clog2(COLUMNS):0] write_lanes_o,
    output wire [COLUMNS*ELEMENT_BITS-1:0] write_data_o
);
  localparam logic INT8 = ELEMENT_BITS == 8;
  localparam integer WEIGHT_BITS = INT8 ? systile_isa_pkg::INT8_WEIGHT_BITS : systile_isa_pkg::INT16_WEIGHT_BITS;
  localparam integer OPERAND_BITS = INT8 ? systile_isa_pkg::INT8_OPERAND_BITS : systile_isa_pkg::INT16_OPERAND_BITS;
  localparam integer FLOOR_LANES = COLUMNS < 128 / ELEMENT_BITS ? COLUMNS : 128 / ELEMENT_BITS;
  localparam integer BLOCK_LANES = COLUMNS < 16 ? COLUMNS : 16;
  localparam integer BITS = COLUMNS * ELEMENT_BITS;
  localparam integer COUNT_BITS = $clog2(COLUMNS) + 1;
  localparam integer PARAMETER_BITS = $clog2(PARAMETER_ROWS);
  localparam integer DRAIN_BITS = $clog2(ACCUMULATOR_ROWS);

  // Cycles after the read.
  localparam integer AT_STEP = 1;
  localparam integer AT_ELEMENT = systile_pipeline_pkg::SIDE_READ_LATENCY;
  localparam integer AT_FACTOR = AT_ELEMENT + systile_pipeline_pkg::SUM_FACTOR_CYCLE;
  localparam integer AT_BASE = AT_ELEMENT + systile_pipeline_pkg::SUM_BASE_CYCLE;
  localparam integer AT_OPEN = AT_ELEMENT + systile_pipeline_pkg::SUM_OPEN_CYCLE;
  localparam integer AT_TOTAL = AT_ELEMENT + systile_pipeline_pkg::SUM_LATENCY;
  localparam integer AT_ROUND = AT_TOTAL + systile_pipeline_pkg::LEVEL_ZERO_CYCLE;
  localparam integer AT_CLAMP = AT_TOTAL + systile_pipeline_pkg::LEVEL_CLAMP_CYCLE;
  localparam integer AT_LEVEL = AT_TOTAL + systile_pipeline_pkg::LEVEL_LATENCY;
  localparam integer AT_RESULT =
      AT_LEVEL + (INT8 ? systile_pipeline_pkg::LOOK_UP_LATENCY : systile_pipeline_pkg::INTERPOLATION_LATENCY);
  localparam integer AT_WRITE = AT_RESULT + systile_pipeline_pkg::OUTPUT_LATENCY;
  localparam integer AT_SUM = AT_RESULT + systile_pipeline_pkg::TREE_LATENCY + 4;
  localparam integer AT_PARAMETER_READ = AT_FACTOR - systile_pipeline_pkg::PARAMETER_LATENCY;
  localparam integer AT_DRAIN = AT_BASE - systile_pipeline_pkg::DRAIN_LATENCY;

  systile_pipeline_pkg::vector_step_t offered, step_q;
  wire offered_valid, read_outside;
  wire goes = offered_valid && (!offered.reads || read_ready_i);
  assign read_valid_o   = offered_valid && offered.reads;
  assign read_address_o = offered.read.address;

  systile_vector_sequencer #(
      .COLUMNS(COLUMNS), .ELEMENT_BITS(ELEMENT_BITS), .WEIGHT_BITS(WEIGHT_BITS), .VECTOR_TAPS(VECTOR_TAPS),
      .FLOOR_LANES(FLOOR_LANES), .BLOCK_LANES(BLOCK_LANES)
  ) u_sequencer (
      .clk_i, .rst_i, .valid_i, .ready_o, .is_table_i, .instruction_i, .illegal_o,
      .step_valid_o(offered_valid), .step_ready_i(goes), .step_o(offered));

  wire [COLUMNS-1:0] mask;
  systile_window_mask #(.LANES(COLUMNS), .ELEMENTS(ACTIVATION_ELEMENTS), .LATENCY(AT_ELEMENT)) u_mask (
      .clk_i, .valid_i(read_valid_o && read_ready_i), .read_i(offered.read), .mask_o(mask), .outside_o(read_outside));

  // A step of zeros adds nothing and writes nothing.
  logic row_outside_q;
  wire is_weight_row = step_q.out.address[COUNT_BITS-2:0] == '0 && step_q.out.address < 24'(WEIGHT_ROWS * COLUMNS);
  always_ff @(posedge clk_i) begin
    row_outside_q <= (step_q.reads_parameters && step_q.parameter_row >= 13'(PARAMETER_ROWS)) ||
        (|step_q.drains && step_q.accumulator_row >= 13'(ACCUMULATOR_ROWS)) || step_q.statistic_outside ||
        (step_q.out.writes_weights && !is_weight_row);
    step_q <= goes ? offered : '0;
  end
  assign outside_o = read_outside || row_outside_q;

  systile_pipeline_pkg::sum_step_t at_element, at_factor;
  systile_pipeline_pkg::level_step_t at_round, at_clamp, at_level;
  systile_pipeline_pkg::output_step_t parted, at_count, at_result, at_write;
  wire reads_parameters;
  wire [PARAMETER_BITS-1:0] parameter_row;
  wire [3:0] table_bytes;
  wire [8:0] table_word;
  wire [6:0] table_source;
  wire [1:0] raw_part;

  systile_delay #(.BITS(1 + PARAMETER_BITS), .CYCLES(AT_PARAMETER_READ - AT_STEP)) u_parameters (
      .clk_i, .data_i({step_q.reads_parameters, step_q.parameter_row[PARAMETER_BITS-1:0]}),
      .data_o({reads_parameters, parameter_row}));
  systile_delay #(.BITS($bits(at_element)), .CYCLES(AT_ELEMENT - AT_STEP)) u_element (
      .clk_i, .data_i(step_q.sum), .data_o(at_element));
  systile_delay #(.BITS($bits(at_element)), .CYCLES(AT_FACTOR - AT_ELEMENT)) u_factor (
      .clk_i, .data_i(at_element), .data_o(at_factor));
  systile_delay #(.BITS(7), .CYCLES(AT_FACTOR - AT_STEP)) u_source (
      .clk_i, .data_i(step_q.table_source), .data_o(table_source));
  systile_delay #(.BITS(2 + DRAIN_BITS), .CYCLES(AT_DRAIN - AT_STEP)) u_drain (
      .clk_i, .data_i({step_q.drains, step_q.accumulator_row[DRAIN_BITS-1:0]}), .data_o({drain_o, drain_row_o}));
  // This opens every lane's longest path. The reset keeps its last stage out of a slow shift-register LUT.
  wire will_open;
  logic opens_total;
  systile_delay #(.CYCLES(AT_OPEN - AT_FACTOR - 1)) u_opens (.clk_i, .data_i(at_factor.opens_total), .data_o(will_open));
  always_ff @(posedge clk_i) opens_total <= rst_i ? 1'b0 : will_open;
  systile_delay #(.BITS(2), .CYCLES(AT_TOTAL - AT_STEP)) u_raw_part (
      .clk_i, .data_i(step_q.raw_part), .data_o(raw_part));
  systile_delay #(.BITS($bits(at_round)), .CYCLES(AT_ROUND - AT_STEP)) u_round (
      .clk_i, .data_i(step_q.level), .data_o(at_round));
  systile_delay #(.BITS($bits(at_round)), .CYCLES(AT_CLAMP - AT_ROUND)) u_clamp (
      .clk_i, .data_i(at_round), .data_o(at_clamp));
  systile_delay #(.BITS($bits(at_round)), .CYCLES(AT_LEVEL - AT_CLAMP)) u_level (
      .clk_i, .data_i(at_clamp), .data_o(at_level));
  systile_delay #(.BITS(13), .CYCLES(AT_LEVEL - AT_STEP)) u_table (
      .clk_i, .data_i({step_q.table_bytes, step_q.table_word}), .data_o({table_bytes, table_word}));
  systile_wide_writes u_wide_writes (
      .clk_i, .step_i(step_q.out), .is_wide_i(step_q.level.is_wide), .plane_step_i(step_q.plane_step), .step_o(parted));
  systile_delay #(.BITS($bits(at_count)), .CYCLES(AT_LEVEL - AT_STEP - 2)) u_count (
      .clk_i, .data_i(parted), .data_o(at_count));
  systile_delay #(.BITS($bits(at_count)), .CYCLES(AT_RESULT - AT_LEVEL)) u_result (
      .clk_i, .data_i(at_count), .data_o(at_result));
  systile_delay #(.BITS($bits(at_count)), .CYCLES(AT_WRITE - AT_RESULT)) u_write (
      .clk_i, .data_i(at_result), .data_o(at_write));
  wire unused_fields = ^{step_q.reads, step_q.read, at_factor, at_level, at_write};

  systile_pipeline_pkg::slide_step_t slide_0, slide_1_q, slide_2_q, slide_3_q;
  systile_delay #(.BITS($bits(slide_0)), .CYCLES(AT_ELEMENT - AT_STEP)) u_slide (
      .clk_i, .data_i(step_q.slide), .data_o(slide_0));
  always_ff @(posedge clk_i) {slide_3_q, slide_2_q, slide_1_q} <= {slide_2_q, slide_1_q, slide_0};

  wire [BITS-1:0] parameters;
  logic [BITS-1:0] row_q;
  systile_ram #(.ROWS(PARAMETER_ROWS), .LANE_BITS(BITS)) u_parameter_memory (
      .clk_i, .write_i(parameter_write_i), .write_lanes_i(1'b1),
      .write_row_i(parameter_row_i), .write_data_i(parameter_data_i),
      .read_i(reads_parameters), .read_row_i(parameter_row), .read_data_o(parameters));
  always_ff @(posedge clk_i) row_q <= parameters;

  // A lone byte of a table is offered in every place of the word.
  wire [31:0] source_word;
  wire [1:0] source_byte;
  wire [31:0] table_data = &table_bytes ? source_word : {4{source_word[source_byte*8+:8]}};
  systile_delay #(.BITS(34), .CYCLES(AT_LEVEL - AT_FACTOR)) u_table_data (
      .clk_i, .data_i({table_source[1:0], row_q[32'(table_source[6:2])%(BITS/32)*32+:32]}),
      .data_o({source_byte, source_word}));

  wire [COLUMNS*32-1:0] raw_totals;
  wire [BITS-1:0] elements, raw;
  wire [COLUMNS*16-1:0] levels;
  wire [COLUMNS-1:0] clamped;

  wire [15:0] input_zero, output_zero;
  wire [16:0] multiplier;
  wire [5:0] shift;
  wire uses_scale, checks;
  if (INT8) begin : g_statistics
    wire gathered;
    wire [8:0] row;
    wire [47:0] sum;
    systile_gatherer #(
        .COLUMNS(COLUMNS), .AT_TOTAL(AT_TOTAL - AT_STEP), .AT_LEVEL(AT_LEVEL - AT_STEP),
        .AT_RESULT(AT_RESULT - AT_STEP), .AT_SUM(AT_SUM - AT_STEP)
    ) u_gatherer (
        .clk_i, .step_i(step_q.gather), .totals_i(raw_totals), .levels_i(levels), .bytes_i(elements),
        .valid_o(gathered), .row_o(row), .sum_o(sum));
    systile_statistics #(
        .AT_ELEMENT(AT_ELEMENT - AT_STEP), .AT_TOTAL(AT_TOTAL - AT_STEP), .AT_ROUND(AT_ROUND - AT_STEP),
        .AT_SUM(AT_SUM - AT_STEP)
    ) u_statistics (
        .clk_i, .checks_i(checks), .step_i(step_q.shared), .keep_i(step_q.keep),
        .gathered_i(gathered), .row_i(row), .sum_i(sum), .input_zero_o(input_zero),
        .uses_scale_o(uses_scale), .multiplier_o(multiplier), .shift_o(shift), .output_zero_o(output_zero));
  end else begin : g_no_statistics
    wire unused_statistics = ^{step_q.shared, step_q.gather, step_q.keep, levels, checks};
    systile_delay #(.BITS(16), .CYCLES(AT_ELEMENT - AT_STEP)) u_input_zero (
        .clk_i, .data_i(step_q.shared.input_zero), .data_o(input_zero));
    systile_delay #(.BITS(16), .CYCLES(AT_ROUND - AT_STEP)) u_output_zero (
        .clk_i, .data_i(step_q.shared.output_zero), .data_o(output_zero));
    assign {uses_scale, multiplier, shift} = '0;
  end

  for (genvar lane = 0; lane < COLUMNS; lane++) begin : g_lane
    wire [ELEMENT_BITS-1:0] row = row_q[lane*ELEMENT_BITS+:ELEMENT_BITS];
    wire [ACCUMULATOR_BITS-1:0] total;
    wire [15:0] level;

    systile_lane_sum #(
        .ELEMENT_BITS(ELEMENT_BITS), .ACCUMULATOR_BITS(ACCUMULATOR_BITS),
        .WEIGHT_BITS(WEIGHT_BITS), .MULTIPLIER_BITS(MULTIPLIER_BITS), .VECTOR_TAPS(VECTOR_TAPS)
    ) u_sum (
        .clk_i,
        .element_i(read_data_i[lane*ELEMENT_BITS+:ELEMENT_BITS]), .real_i(mask[lane]),
        .zero_i(input_zero), .pad_lowest_i(at_element.pad_lowest), .holds_i(at_element.holds),
        .takes_low_i(at_element.takes_low), .clears_low_i(at_element.clears_low),
        .takes_operand_i(at_factor.takes_operand), .keeps_larger_i(at_factor.keeps_larger),
        .factor_i(at_factor.factor), .factor_is_held_i(at_factor.factor_is_held),
        .scalar_i(at_factor.scalar[WEIGHT_BITS-1:0]), .row_i(row),
        .loads_weight_i(at_factor.loads_weight), .loads_bias_i(at_factor.loads_bias),
        .slide_0_i(slide_0), .slide_1_i(slide_1_q), .slide_2_i(slide_2_q), .slide_3_i(slide_3_q),
        .accumulator_i(drain_data_i[lane*ACCUMULATOR_BITS+:ACCUMULATOR_BITS]),
        .opens_total_i(opens_total), .total_o(total));
    systile_lane_level #(
        .ELEMENT_BITS(ELEMENT_BITS), .ACCUMULATOR_BITS(ACCUMULATOR_BITS), .OPERAND_BITS(OPERAND_BITS),
        .MULTIPLIER_BITS(MULTIPLIER_BITS)
    ) u_level (
        .clk_i, .row_i(row), .loads_scale_i(at_factor.loads_scale), .total_i(total),
        .uses_scale_i(uses_scale), .multiplier_i(multiplier), .shift_i(shift),
        .zero_i(output_zero), .own_zero_i(at_round.has_lane_zeros), .low_i(at_clamp.low), .high_i(at_clamp.high),
        .count_low_i(at_clamp.count_low), .count_high_i(at_clamp.count_high), .counts_far_i(at_clamp.counts_far),
        .level_o(level), .saturated_o(clamped[lane]));
    systile_lane_table #(.ELEMENT_BITS(ELEMENT_BITS)) u_table (
        .clk_i, .write_bytes_i(table_bytes), .write_word_i(table_word), .write_data_i(table_data),
        .use_i(at_level.uses_table), .indexes_i(at_level.indexes), .is_wide_i(at_level.is_wide),
        .level_i(level), .element_o(elements[lane*ELEMENT_BITS+:ELEMENT_BITS]));
    assign levels[lane*16+:16] = level;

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
  assign write_weights_o = at_write.writes_weights;
  assign write_address_o = at_write.address;
  assign write_lanes_o = at_write.lanes[COUNT_BITS-1:0];
  assign finished_o = at_write.closes_instruction;

  wire [COLUMNS-1:0] written = ~({COLUMNS{1'b1}} << at_count.lanes);
  systile_bit_count #(.BITS(COLUMNS)) u_saturated (.clk_i, .bits_i(clamped & written), .count_o(saturated_o));

`ifdef SYNTHESIS
  assign checks = 1'b0;
`else
  // The delay lines hold anything until they have run empty.
  localparam integer AT_LAST = AT_SUM + systile_pipeline_pkg::RECIPROCAL_LATENCY;
  logic [AT_LAST:0] running_q;
  logic [AT_TOTAL:AT_STEP+1] writes_q;
  logic [AT_ROUND-1:AT_STEP+1] lane_zeros_q;
  logic was_index_q, was_wide_q;
  assign checks = !rst_i && running_q[AT_LAST];
  always_ff @(posedge clk_i) begin
    running_q <= rst_i ? '0 : {running_q[AT_LAST-1:0], 1'b1};
    writes_q  <= {writes_q[AT_TOTAL-1:AT_STEP+1], step_q.out.writes};
    lane_zeros_q <= {lane_zeros_q[AT_ROUND-2:AT_STEP+1], step_q.level.has_lane_zeros};
    {was_index_q, was_wide_q} <= {step_q.level.indexes, step_q.level.is_wide};
    if (checks) begin
      drains_one_bank : assert (drain_o != 2'b11);
      table_is_not_read_while_written : assert (!(|table_bytes && (at_level.uses_table || at_level.indexes)));
      scale_outlasts_its_totals : assert (!(at_factor.loads_scale && |writes_q[AT_TOTAL:AT_FACTOR+1]));
      scale_outlasts_its_zeros : assert (!(at_factor.loads_scale && |lane_zeros_q[AT_ROUND-1:AT_FACTOR+1]));
      level_follows_its_index : assert (!was_index_q || step_q.level.is_wide);
      high_bytes_have_their_cycle : assert (!(was_wide_q && step_q.out.writes));
      weights_are_stored_before_use :
        assert (!(slide_0.opens_sum && (slide_1_q.stores_near || slide_2_q.stores_near)));
      sliding_total_has_no_accumulator : assert (!(step_q.slide.opens_sum && |step_q.drains));
      write_has_lanes : assert (!write_valid_o || at_write.lanes != '0);
    end
  end
`endif
endmodule

`default_nettype wire
