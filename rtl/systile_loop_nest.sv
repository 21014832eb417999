// The counters of nested loops; level 0 is the innermost. It needs no start: it rests at the first iteration,
// and returns there after the last, so one nest can follow another without a gap.
`default_nettype none

module systile_loop_nest #(
    parameter integer LEVELS = 2,
    parameter integer BITS   = 16
) (
    input wire clk_i,
    input wire rst_i,

    input wire [LEVELS*BITS-1:0] counts_m1_i,  // steady from the first iteration to the last
    input wire                   advance_i,

    output logic [LEVELS-1:0] first_o,
    output wire  [LEVELS-1:0] last_o
);
  for (genvar level = 0; level < LEVELS; level++) begin : g_level
    localparam logic [LEVELS-1:0] INNER = (1 << level) - 1;
    logic [BITS-1:0] index_q;

    wire moves = advance_i && (last_o & INNER) == INNER;
    assign last_o[level] = index_q == counts_m1_i[level*BITS+:BITS];

    always_ff @(posedge clk_i) begin
      if (moves) begin
        index_q <= last_o[level] ? '0 : index_q + 1'b1;
        first_o[level] <= last_o[level];
      end
      if (rst_i) begin
        index_q <= '0;
        first_o[level] <= 1'b1;
      end
    end
  end
endmodule

`default_nettype wire
