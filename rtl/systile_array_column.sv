// One column of cells of the array, and the adders that part its packed sums. The activations and the flags come
// already skewed, a row to a lane, and move on to the next column after one cycle.
`default_nettype none

module systile_array_column #(
    parameter integer ROWS         = 16,
    parameter integer ELEMENT_BITS = 8,
    parameter integer PACK_SHIFT   = 16,  // as on systile_array
    parameter integer CHAIN        = 2,
    parameter integer PACK         = 2,
    parameter integer WEIGHT_BITS  = 17,
    parameter integer SUM_BITS     = 20
) (
    input wire clk_i,

    input  wire  [ROWS*ELEMENT_BITS-1:0] activations_i,
    input  wire  [             ROWS-1:0] loads_i,
    input  wire  [             ROWS-1:0] swaps_i,
    output logic [ROWS*ELEMENT_BITS-1:0] activations_o,
    output logic [             ROWS-1:0] loads_o,
    output logic [             ROWS-1:0] swaps_o,

    input  wire [  WEIGHT_BITS-1:0] weight_i,
    output wire [PACK*SUM_BITS-1:0] sums_o
);
  localparam integer CHAIN_BITS = PACK_SHIFT + 2 * ELEMENT_BITS + $clog2(CHAIN);
  // The most negative product is -128 * 127. Starting that far up keeps the lower sum from borrowing.
  localparam integer ROW_BIAS = PACK == 2 ? 128 * 127 : 0;

  always_ff @(posedge clk_i) begin
    activations_o <= activations_i;
    loads_o <= loads_i;
    swaps_o <= swaps_i;
  end

  for (genvar row = 0; row < ROWS; row++) begin : g_row
    wire [CHAIN_BITS-1:0] sum_in, sum;

    if (row % CHAIN == 0) begin : g_chain_start
      assign sum_in = CHAIN_BITS'(CHAIN * ROW_BIAS);
    end else begin : g_chain
      assign sum_in = g_row[row-1].sum;
    end

    systile_pe #(
        .ELEMENT_BITS(ELEMENT_BITS), .PACK_SHIFT(PACK_SHIFT), .WEIGHT_BITS(WEIGHT_BITS), .SUM_BITS(CHAIN_BITS)
    ) u_pe (
        .clk_i, .load_i(loads_i[row]), .weight_i, .swap_i(swaps_i[row]),
        .activation_i(activations_o[row*ELEMENT_BITS+:ELEMENT_BITS]), .sum_i(sum_in), .sum_o(sum));
  end

  if (PACK == 2) begin : g_part
    for (genvar chain = 0; chain < ROWS / CHAIN; chain++) begin : g_chain
      wire [CHAIN_BITS-1:0] both = g_row[chain*CHAIN+CHAIN-1].sum;
      wire [SUM_BITS-1:0] lower_in, upper_in;
      logic [SUM_BITS-1:0] lower_q, upper_q;

      if (chain == 0) begin : g_first
        assign {upper_in, lower_in} = {SUM_BITS'(0), SUM_BITS'(-ROWS * ROW_BIAS)};
      end else begin : g_later
        assign {upper_in, lower_in} = {g_chain[chain-1].upper_q, g_chain[chain-1].lower_q};
      end
      always_ff @(posedge clk_i) begin
        lower_q <= lower_in + SUM_BITS'(both[PACK_SHIFT-1:0]);
        upper_q <= upper_in + SUM_BITS'($signed(both[CHAIN_BITS-1:PACK_SHIFT]));
      end
    end
    assign sums_o = {g_chain[ROWS/CHAIN-1].upper_q, g_chain[ROWS/CHAIN-1].lower_q};
  end else begin : g_whole
    logic [SUM_BITS-1:0] sum_q;
    always_ff @(posedge clk_i) sum_q <= g_row[ROWS-1].sum;
    assign sums_o = sum_q;
  end
endmodule

`default_nettype wire
