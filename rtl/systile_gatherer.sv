// Gathers a position's totals, levels or written bytes over the lanes, and then over the groups of an instruction.
// A row may come again after four cycles, which is less than a group's parameter rows take.
`default_nettype none

module systile_gatherer #(
    parameter integer COLUMNS   = 16,  // the array's outputs, and the lanes: a power of two, 4 to 64
    parameter integer AT_TOTAL  = 11,  // cycles from the step to its totals,
    parameter integer AT_LEVEL  = 18,  // to its levels,
    parameter integer AT_RESULT = 20,  // to its first bytes,
    parameter integer AT_SUM    = 31   // and to sum_o: at least AT_RESULT + TREE_LATENCY + 4
) (
    input wire clk_i,

    input wire systile_pipeline_pkg::gather_step_t step_i,
    input wire [COLUMNS*32-1:0]                    totals_i,
    input wire [COLUMNS*16-1:0]                    levels_i,
    input wire [ COLUMNS*8-1:0]                    bytes_i,

    output logic        valid_o,  // after the last group
    output logic [ 8:0] row_o,
    output logic [47:0] sum_o
);
  localparam integer LANE_BITS = $clog2(COLUMNS);
  localparam integer TREE = systile_pipeline_pkg::TREE_LATENCY;
  localparam integer AT_CHOICE = AT_SUM - 2;

  systile_pipeline_pkg::gather_step_t to_totals, to_levels, to_bytes, to_high_q, at_read, at_choice_q, at_add_q;
  systile_delay #(.BITS($bits(step_i)), .CYCLES(AT_TOTAL - 1)) u_to_totals (
      .clk_i, .data_i(step_i), .data_o(to_totals));
  systile_delay #(.BITS($bits(step_i)), .CYCLES(AT_LEVEL - AT_TOTAL)) u_to_levels (
      .clk_i, .data_i(to_totals), .data_o(to_levels));
  systile_delay #(.BITS($bits(step_i)), .CYCLES(AT_RESULT - AT_LEVEL)) u_to_bytes (
      .clk_i, .data_i(to_levels), .data_o(to_bytes));
  systile_delay #(.BITS($bits(step_i)), .CYCLES(AT_CHOICE - 1 - AT_RESULT)) u_read (
      .clk_i, .data_i(to_high_q), .data_o(at_read));
  always_ff @(posedge clk_i) {to_high_q, at_choice_q, at_add_q} <= {to_bytes, at_read, at_choice_q};
  wire unused_fields = ^at_add_q;

  wire signed [LANE_BITS+31:0] early_total, total;
  wire signed [15:0] early_largest, largest;
  wire signed [LANE_BITS+7:0] early_bytes, bytes;
  wire takes_high = to_high_q.reduces == systile_isa_pkg::REDUCES_ELEMENTS && to_high_q.is_wide;

  systile_reduction_tree #(.LANES(COLUMNS), .BITS(32)) u_totals (
      .clk_i, .valid_i(to_totals.reduces == systile_isa_pkg::REDUCES_TOTALS), .lanes_i(to_totals.lanes),
      .values_i(totals_i), .result_o(early_total));
  systile_reduction_tree #(.LANES(COLUMNS), .BITS(16), .LARGEST(1)) u_levels (
      .clk_i, .valid_i(to_levels.reduces == systile_isa_pkg::REDUCES_LARGEST), .lanes_i(to_levels.lanes),
      .values_i(levels_i), .result_o(early_largest));
  systile_reduction_tree #(.LANES(COLUMNS), .BITS(8)) u_bytes (
      .clk_i, .valid_i(to_bytes.reduces == systile_isa_pkg::REDUCES_ELEMENTS || takes_high),
      .lanes_i(takes_high ? to_high_q.lanes : to_bytes.lanes), .values_i(bytes_i), .result_o(early_bytes));

  systile_delay #(.BITS(LANE_BITS + 32), .CYCLES(AT_CHOICE - AT_TOTAL - TREE)) u_total (
      .clk_i, .data_i(early_total), .data_o(total));
  systile_delay #(.BITS(16), .CYCLES(AT_CHOICE - AT_LEVEL - TREE)) u_largest (
      .clk_i, .data_i(early_largest), .data_o(largest));
  systile_delay #(.BITS(LANE_BITS + 8), .CYCLES(AT_CHOICE - 2 - AT_RESULT - TREE)) u_late_bytes (
      .clk_i, .data_i(early_bytes), .data_o(bytes));

  logic signed [LANE_BITS+7:0] first_bytes_q;
  logic signed [LANE_BITS+16:0] elements_q;
  logic signed [47:0] part_q, old_q;
  logic writes_q;
  wire [47:0] stored;
  wire [LANE_BITS+16:0] high_bytes = at_read.is_wide ? {bytes[LANE_BITS+7], bytes, 8'b0} : '0;
  wire is_larger = at_add_q.opens || $signed(part_q[15:0]) > $signed(old_q[15:0]);

  systile_ram #(.ROWS(systile_isa_pkg::STATISTIC_ROWS), .LANE_BITS(48)) u_rows (
      .clk_i, .write_i(writes_q), .write_lanes_i(1'b1), .write_row_i(row_o), .write_data_i(sum_o),
      .read_i(at_read.reduces != systile_isa_pkg::REDUCES_NONE), .read_row_i(at_read.row), .read_data_o(stored));

  always_ff @(posedge clk_i) begin
    sum_o <= at_add_q.reduces != systile_isa_pkg::REDUCES_LARGEST ? old_q + part_q :
        48'($signed(is_larger ? part_q[15:0] : old_q[15:0]));
    row_o <= at_add_q.row;
    writes_q <= at_add_q.reduces != systile_isa_pkg::REDUCES_NONE;
    valid_o <= at_add_q.reduces != systile_isa_pkg::REDUCES_NONE && at_add_q.closes;

    old_q <= at_choice_q.opens ? '0 : stored;
    case (at_choice_q.reduces)
      systile_isa_pkg::REDUCES_TOTALS: part_q <= 48'(total);
      systile_isa_pkg::REDUCES_LARGEST: part_q <= 48'(largest);
      default: part_q <= 48'(elements_q);
    endcase

    elements_q <= (LANE_BITS + 17)'(first_bytes_q) + high_bytes;
    first_bytes_q <= bytes;
  end
endmodule

`default_nettype wire
