// Counts the bits that are set, in four cycles: a register, and then three sums of four terms.
`default_nettype none

module systile_bit_count #(
    parameter integer BITS = 16  // at most 64
) (
    input  wire             clk_i,
    input  wire  [BITS-1:0] bits_i,
    output logic [     6:0] count_o
);
  logic [BITS-1:0] bits_q;
  wire [63:0] bits = 64'(bits_q);
  always_ff @(posedge clk_i) bits_q <= bits_i;

  for (genvar i = 0; i < 16; i++) begin : g_four
    logic [2:0] sum_q;
    always_ff @(posedge clk_i) sum_q <= 3'(bits[4*i]) + 3'(bits[4*i+1]) + 3'(bits[4*i+2]) + 3'(bits[4*i+3]);
  end

  for (genvar i = 0; i < 4; i++) begin : g_sixteen
    logic [4:0] sum_q;
    always_ff @(posedge clk_i) begin
      sum_q <= 5'(g_four[4*i].sum_q) + 5'(g_four[4*i+1].sum_q) + 5'(g_four[4*i+2].sum_q) + 5'(g_four[4*i+3].sum_q);
    end
  end

  always_ff @(posedge clk_i) begin
    count_o <= 7'(g_sixteen[0].sum_q) + 7'(g_sixteen[1].sum_q) + 7'(g_sixteen[2].sum_q) + 7'(g_sixteen[3].sum_q);
  end
endmodule

`default_nettype wire
