// Steps through the aligned units that a span of elements touches. Like a loop nest, it needs no start.
`default_nettype none

module systile_span_walker #(
    parameter integer UNIT = 8  // elements; a power of two
) (
    input wire clk_i,
    input wire rst_i,

    input wire [9:0] first_i,   // steady until the last unit is passed
    input wire [9:0] last_i,
    input wire       single_i,  // both lie in one unit; the caller finds that out a cycle early
    input wire       advance_i,

    output wire [9:0] position_o,  // the span's first element in this unit
    output wire [9:0] end_o,       // and its last
    output wire       is_last_o
);
  localparam logic [9:0] WITHIN = 10'(UNIT - 1);

  logic started_q, is_last_q;
  logic [9:0] position_q;
  wire [9:0] next_position = (position_o & ~WITHIN) + 10'(UNIT);

  assign position_o = started_q ? position_q : first_i;
  assign is_last_o = started_q ? is_last_q : single_i;
  assign end_o = is_last_o ? last_i : position_o | WITHIN;

  always_ff @(posedge clk_i) begin
    if (advance_i) begin
      started_q  <= !is_last_o;
      is_last_q  <= next_position == (last_i & ~WITHIN);
      position_q <= next_position;
    end
    if (rst_i) started_q <= 1'b0;
  end

`ifndef SYNTHESIS
  always_ff @(posedge clk_i) begin
    if (!rst_i && advance_i) single_matches_span : assert (single_i == ((first_i ^ last_i) <= WITHIN));
  end
`endif
endmodule

`default_nettype wire
