// The statistic rows: keeps an offset or a scale of what was gathered, and puts them in place of the zeros and the
// scale that the lanes share. A row is written late and read early, so an instruction that keeps one must rest.
`default_nettype none

module systile_statistics #(
    parameter integer AT_ELEMENT = 6,   // cycles from the step to input_zero_o,
    parameter integer AT_TOTAL   = 11,  // to uses_scale_o and multiplier_o, and one more to shift_o,
    parameter integer AT_ROUND   = 16,  // to output_zero_o,
    parameter integer AT_SUM     = 31   // and to sum_i
) (
    input wire clk_i,
    input wire checks_i,  // the delay lines have run empty

    input wire systile_pipeline_pkg::shared_step_t step_i,
    input wire systile_pipeline_pkg::keep_step_t   keep_i,

    input wire        gathered_i,
    input wire [ 8:0] row_i,
    input wire [47:0] sum_i,

    output logic [15:0] input_zero_o,
    output logic        uses_scale_o,
    output logic [16:0] multiplier_o,
    output logic [ 5:0] shift_o,
    output logic [15:0] output_zero_o
);
  localparam integer ROWS = systile_isa_pkg::STATISTIC_ROWS;
  localparam integer MEAN_SHIFT = systile_isa_pkg::MEAN_SHIFT;

  wire [1:0] keeps;
  wire [16:0] gain;
  wire [6:0] gain_shift;
  systile_delay #(.BITS(2), .CYCLES(AT_SUM)) u_keeps (.clk_i, .data_i(keep_i.keeps), .data_o(keeps));
  systile_delay #(.BITS(24), .CYCLES(AT_SUM + systile_pipeline_pkg::RECIPROCAL_GAIN_CYCLE)) u_gain (
      .clk_i, .data_i({keep_i.gain, keep_i.gain_shift}), .data_o({gain, gain_shift}));
  wire is_scale = keeps == systile_isa_pkg::KEEPS_RECIPROCAL || keeps == systile_isa_pkg::KEEPS_RECIPROCAL_ROOT;

  logic writes_offset_q;
  logic [8:0] offset_row_q;
  logic [15:0] new_offset_q;
  always_ff @(posedge clk_i) begin
    writes_offset_q <= gathered_i && !is_scale;
    offset_row_q <= row_i;
    new_offset_q <=
        keeps == systile_isa_pkg::KEEPS_MEAN ? sum_i[MEAN_SHIFT+:16] + 16'(sum_i[MEAN_SHIFT-1]) : sum_i[15:0];
  end

  wire writes_scale;
  wire [8:0] scale_row;
  wire [22:0] new_scale;
  systile_reciprocal u_reciprocal (
      .clk_i, .sum_i, .root_i(keeps == systile_isa_pkg::KEEPS_RECIPROCAL_ROOT),
      .gain_i(gain), .gain_shift_i(gain_shift), .multiplier_o(new_scale[16:0]), .shift_o(new_scale[22:17]));
  systile_delay #(.BITS(10), .CYCLES(systile_pipeline_pkg::RECIPROCAL_LATENCY)) u_scale_row (
      .clk_i, .data_i({gathered_i && is_scale, row_i}), .data_o({writes_scale, scale_row}));

  // Each RAM is read three cycles before the lanes need it, and its choice is made two cycles after that.
  systile_pipeline_pkg::shared_step_t at_offset, at_input, at_scale, at_multiplier, at_output;
  localparam integer BITS = $bits(step_i);
  systile_delay #(.BITS(BITS), .CYCLES(AT_ELEMENT - 3)) u_offset (.clk_i, .data_i(step_i), .data_o(at_offset));
  systile_delay #(.BITS(BITS), .CYCLES(2)) u_input (.clk_i, .data_i(at_offset), .data_o(at_input));
  systile_delay #(.BITS(BITS), .CYCLES(AT_TOTAL - AT_ELEMENT - 2)) u_scale (
      .clk_i, .data_i(at_input), .data_o(at_scale));
  systile_delay #(.BITS(BITS), .CYCLES(2)) u_multiplier (.clk_i, .data_i(at_scale), .data_o(at_multiplier));
  systile_delay #(.BITS(BITS), .CYCLES(AT_ROUND - AT_TOTAL)) u_output (
      .clk_i, .data_i(at_multiplier), .data_o(at_output));
  wire reads_offset = at_offset.offsets_input || at_offset.offsets_output;
  wire unused_fields = ^{at_output, checks_i};

  wire [15:0] offset, negated;
  wire [22:0] scale;
  logic [15:0] offset_q, negated_q;
  logic [22:0] scale_q;
  logic [5:0] shift_q;
  systile_ram #(.ROWS(ROWS), .LANE_BITS(16)) u_offsets (
      .clk_i, .write_i(writes_offset_q), .write_lanes_i(1'b1), .write_row_i(offset_row_q), .write_data_i(new_offset_q),
      .read_i(reads_offset), .read_row_i(at_offset.row), .read_data_o(offset));
  systile_ram #(.ROWS(ROWS), .LANE_BITS(23)) u_scales (
      .clk_i, .write_i(writes_scale), .write_lanes_i(1'b1), .write_row_i(scale_row), .write_data_i(new_scale),
      .read_i(at_scale.uses_scale), .read_row_i(at_scale.row), .read_data_o(scale));
  systile_delay #(.BITS(16), .CYCLES(AT_ROUND - AT_ELEMENT - 1)) u_negated (
      .clk_i, .data_i(negated_q), .data_o(negated));

  always_ff @(posedge clk_i) begin
    {offset_q, scale_q} <= {offset, scale};
    negated_q <= -offset_q;
    input_zero_o <= at_input.offsets_input ? offset_q : at_input.input_zero;
    output_zero_o <= at_output.offsets_output ? negated : at_output.output_zero;

    uses_scale_o <= at_multiplier.uses_scale;
    multiplier_o <= scale_q[16:0];
    shift_q <= (at_multiplier.uses_scale ? scale_q[22:17] : '0) + 6'(at_multiplier.extra_shift);
    shift_o <= shift_q;
  end

`ifndef SYNTHESIS
  always_ff @(posedge clk_i) begin
    if (checks_i) begin
      offsets_are_kept_before_use : assert (!(writes_offset_q && reads_offset));
      scales_are_kept_before_use : assert (!(writes_scale && at_scale.uses_scale));
    end
  end
`endif
endmodule

`default_nettype wire
