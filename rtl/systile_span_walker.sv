// Steps through the aligned units that a span of elements touches. Like a loop nest, it needs no start.
`default_nettype none

module systile_span_walker #(
    parameter integer UNIT = 8  // elements; a power of two
) (
    input wire clk_i,
    input wire rst_i,

    input wire [9:0] first_i,   // steady until the last unit is passed
    input wire [9:0] last_i,
    input wire       advance_i,

    output wire [9:0] position_o,  // the span's first element in this unit
    output wire [9:0] end_o,       // and its last
    output wire       is_last_o
);
  localparam logic [9:0] WITHIN = 10'(UNIT - 1);

  logic started_q;
  logic [9:0] position_q;

  assign position_o = started_q ? position_q : first_i;
  assign is_last_o = (position_o | WITHIN) == (last_i | WITHIN);
  assign end_o = is_last_o ? last_i : position_o | WITHIN;

  always_ff @(posedge clk_i) begin
    if (advance_i) begin
      started_q  <= !is_last_o;
      position_q <= (position_o & ~WITHIN) + 10'(UNIT);
    end
    if (rst_i) started_q <= 1'b0;
  end
endmodule

`default_nettype wire
