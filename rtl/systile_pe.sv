// One cell of the array: a multiplier with the weight in use and the next one behind it. The sum moves down two
// cycles after the activation came.
`default_nettype none

module systile_pe #(
    parameter integer ELEMENT_BITS = 8,
    parameter integer PACK_SHIFT   = 0,   // not 0: the weight is {upper (9 bits), lower (8 bits)}, this far apart
    parameter integer WEIGHT_BITS  = 8,
    parameter integer SUM_BITS     = 20
) (
    input wire clk_i,

    input wire                   load_i,    // take weight_i as the next weight
    input wire [WEIGHT_BITS-1:0] weight_i,
    input wire                   swap_i,    // use the next weight, from the next cycle's activation on

    input  wire  [ELEMENT_BITS-1:0] activation_i,
    input  wire  [    SUM_BITS-1:0] sum_i,
    output logic [    SUM_BITS-1:0] sum_o
);
  localparam integer FACTOR_BITS = PACK_SHIFT != 0 ? PACK_SHIFT + 9 : WEIGHT_BITS;

  logic [WEIGHT_BITS-1:0] next_weight_q;
  logic signed [FACTOR_BITS-1:0] factor_q;
  logic signed [SUM_BITS-1:0] product_q;
  wire [FACTOR_BITS-1:0] next_factor;

  if (PACK_SHIFT != 0) begin : g_packed
    assign next_factor = {next_weight_q[16:8], {(PACK_SHIFT - 8) {next_weight_q[7]}}, next_weight_q[7:0]};
  end else begin : g_single
    assign next_factor = next_weight_q;
  end

  always_ff @(posedge clk_i) begin
    sum_o <= sum_i + product_q;
    product_q <= factor_q * $signed(activation_i);
    if (swap_i) factor_q <= next_factor;
    if (load_i) next_weight_q <= weight_i;
  end
endmodule

`default_nettype wire
