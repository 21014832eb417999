// The weight-stationary systolic array. It never stalls: it takes a vector every cycle, and while one tile of
// weights works, the next enters behind it, one row a cycle.
//
// A cell holds PACK columns. With two, one multiplier forms (upper * 2^PACK_SHIFT + lower) * activation, and
// the two sums must be parted every CHAIN rows, before the lower one grows into the upper.
//
// The sums of cell column j leave CHAIN + ROWS / CHAIN + 2 + j cycles after their vector came. A swap may
// follow its load after (ROWS / CHAIN - 1) * (CHAIN - 1) + 1 cycles, and the next load may come with the swap.
`default_nettype none

module systile_array #(
    parameter integer ROWS         = 16,
    parameter integer COLUMNS      = 16,
    parameter integer ELEMENT_BITS = 8,
    parameter integer PACK_SHIFT   = 16,  // 0, or with 8-bit elements 16 or 18
    parameter integer CHAIN        = 2,   // ROWS unpacked; at most 2^(PACK_SHIFT - 15) packed
    parameter integer SUM_BITS     = 2 * ELEMENT_BITS + $clog2(ROWS)
) (
    input wire clk_i,

    input wire [ROWS*ELEMENT_BITS-1:0] activations_i,
    input wire                         swap_i,         // with the first vector of a tile

    input wire                            load_i,    // with row 0 of a tile; the other rows follow without a gap
    input wire [COLUMNS*ELEMENT_BITS-1:0] weights_i,

    output wire [COLUMNS*SUM_BITS-1:0] sums_o
);
  localparam integer PACK = PACK_SHIFT != 0 ? 2 : 1;
  localparam integer CELLS = COLUMNS / PACK;
  localparam integer WEIGHT_BITS = PACK == 2 ? 17 : ELEMENT_BITS;
  localparam integer CHAIN_BITS = PACK_SHIFT + 2 * ELEMENT_BITS + $clog2(CHAIN);
  // The most negative product is -128 * 127. Starting that far up keeps the lower sum from borrowing.
  localparam integer ROW_BIAS = PACK == 2 ? 128 * 127 : 0;

  logic [ROWS-1:1] loads_q;
  wire [ROWS-1:0] loads = {loads_q, load_i};
  always_ff @(posedge clk_i) loads_q <= loads[ROWS-2:0];

  for (genvar row = 0; row < ROWS; row++) begin : g_skew
    wire [ELEMENT_BITS-1:0] activation;
    wire swap;
    // Within a chain each row is a cycle behind the one above, and so is each chain.
    systile_delay #(.BITS(ELEMENT_BITS + 1), .CYCLES(row % CHAIN + row / CHAIN)) u_delay (
        .clk_i, .data_i({swap_i, activations_i[row*ELEMENT_BITS+:ELEMENT_BITS]}), .data_o({swap, activation}));
  end

  for (genvar column = 0; column < CELLS; column++) begin : g_column
    wire [PACK*ELEMENT_BITS-1:0] plain_weights;
    wire [WEIGHT_BITS-1:0] weight;
    systile_delay #(.BITS(PACK * ELEMENT_BITS), .CYCLES(column)) u_weight_skew (
        .clk_i, .data_i(weights_i[column*PACK*ELEMENT_BITS+:PACK*ELEMENT_BITS]), .data_o(plain_weights));

    if (PACK == 2) begin : g_pack
      // The lower weight's sign extension borrows one from the upper.
      assign weight = {{plain_weights[15], plain_weights[15:8]} - 9'(plain_weights[7]), plain_weights[7:0]};
    end else begin : g_plain
      assign weight = plain_weights;
    end

    for (genvar row = 0; row < ROWS; row++) begin : g_row
      wire [ELEMENT_BITS-1:0] activation_in, activation;
      wire load_in, swap_in, load, swap;
      wire [CHAIN_BITS-1:0] sum_in, sum;

      if (column == 0) begin : g_edge
        assign {activation_in, load_in, swap_in} = {g_skew[row].activation, loads[row], g_skew[row].swap};
      end else begin : g_inner
        assign activation_in = g_column[column-1].g_row[row].activation;
        assign load_in = g_column[column-1].g_row[row].load;
        assign swap_in = g_column[column-1].g_row[row].swap;
      end
      if (column == CELLS - 1) begin : g_far_edge
        wire unused_outputs = ^{activation, load, swap};
      end
      if (row % CHAIN == 0) begin : g_chain_start
        assign sum_in = CHAIN_BITS'(CHAIN * ROW_BIAS);
      end else begin : g_chain
        assign sum_in = g_row[row-1].sum;
      end

      systile_pe #(
          .ELEMENT_BITS(ELEMENT_BITS), .PACK_SHIFT(PACK_SHIFT), .WEIGHT_BITS(WEIGHT_BITS), .SUM_BITS(CHAIN_BITS)
      ) u_pe (
          .clk_i, .activation_i(activation_in), .load_i(load_in), .swap_i(swap_in),
          .activation_o(activation), .load_o(load), .swap_o(swap), .weight_i(weight), .sum_i(sum_in), .sum_o(sum));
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
      assign sums_o[2*column*SUM_BITS+:2*SUM_BITS] = {g_chain[ROWS/CHAIN-1].upper_q, g_chain[ROWS/CHAIN-1].lower_q};
    end else begin : g_whole
      logic [SUM_BITS-1:0] sum_q;
      always_ff @(posedge clk_i) sum_q <= g_row[ROWS-1].sum;
      assign sums_o[column*SUM_BITS+:SUM_BITS] = sum_q;
    end
  end
endmodule

`default_nettype wire
