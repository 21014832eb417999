// The scale that divides by a sum or by its root, as isa/arithmetic.h defines it: the sum is normalised, and its
// reciprocal interpolated between knots. It takes a sum a cycle, and RECIPROCAL_LATENCY cycles.
`default_nettype none

module systile_reciprocal (
    input wire clk_i,

    input wire [47:0] sum_i,
    input wire        root_i,

    // RECIPROCAL_GAIN_CYCLE cycles later.
    input wire [16:0] gain_i,
    input wire [ 6:0] gain_shift_i,

    output wire  [16:0] multiplier_o,
    output logic [ 5:0] shift_o
);
  // Which of four is the highest that is set. None counts as the lowest, which makes a sum of 0 a sum of 1.
  function automatic logic [1:0] highest(input logic [3:1] set);
    highest = set[3] ? 2'd3 : set[2] ? 2'd2 : set[1] ? 2'd1 : 2'd0;
  endfunction

  // The leading one is found by sixteens, fours and ones, and each step keeps the 16 bits after it.
  logic [47:0] positive_q;
  logic [31:0] sixteens_q;
  logic [19:0] fours_q;
  logic [15:0] fraction_q;
  logic [1:0] exponent_2_q;
  logic [3:0] exponent_3_q;
  logic [5:0] exponent_q, halved_q;
  logic [3:0] roots_q;
  wire [63:0] padded = {positive_q, 16'b0};
  wire [1:0] sixteens = highest({1'b0, |positive_q[47:32], |positive_q[31:16]});
  wire [1:0] fours = highest({|sixteens_q[31:28], |sixteens_q[27:24], |sixteens_q[23:20]});
  wire [1:0] ones = highest(fours_q[19:17]);
  wire root = roots_q[3];

  always_ff @(posedge clk_i) begin
    positive_q <= sum_i[47] ? '0 : sum_i;
    {exponent_2_q, sixteens_q} <= {sixteens, 32'(padded >> {sixteens, 4'b0})};
    {exponent_3_q, fours_q} <= {exponent_2_q, fours, 20'(sixteens_q >> {fours, 2'b0})};
    {exponent_q, fraction_q} <= {exponent_3_q, ones, 16'(fours_q >> ones)};
    halved_q <= root ? exponent_q >> 1 : exponent_q;
    roots_q <= {roots_q[2:0], root_i};
  end

  // Each interval's left knot, and how far below it the right one lies.
  wire [256*32-1:0] intervals;
  for (genvar index = 0; index < 256; index++) begin : g_interval
    localparam integer KNOT = (index < 128 ? 0 : index / 64 - 1) * 65 + index % 64;
    localparam logic [16:0] LEFT = systile_isa_pkg::RECIPROCAL_KNOTS[KNOT*17+:17];
    localparam logic [16:0] DROP = LEFT - systile_isa_pkg::RECIPROCAL_KNOTS[(KNOT+1)*17+:17];
    assign intervals[index*32+:32] = {5'b0, DROP[9:0], LEFT};
  end

  logic [16:0] left_q, inverse_q;
  logic [9:0] drop_q, along_q;
  logic [7:0] shift_q;
  wire [16:0] left;
  wire [21:0] fallen;
  wire [35:0] product;
  wire [5:0] exponent;
  wire unused_bits = ^{fallen, product};

  systile_multiplier #(.A_BITS(11), .B_BITS(11)) u_fall (
      .clk_i, .a_i({1'b0, drop_q}), .b_i({1'b0, along_q}), .product_o(fallen));
  systile_delay #(.BITS(17), .CYCLES(2)) u_left (.clk_i, .data_i(left_q), .data_o(left));
  systile_multiplier #(.A_BITS(18), .B_BITS(18)) u_gain (
      .clk_i, .a_i({1'b0, inverse_q}), .b_i({1'b0, gain_i}), .product_o(product));
  systile_delay #(.BITS(6), .CYCLES(3)) u_exponent (.clk_i, .data_i(halved_q), .data_o(exponent));
  assign multiplier_o = product[32:16];

  always_ff @(posedge clk_i) begin
    {drop_q, left_q} <= intervals[{root, exponent_q[0], fraction_q[15:10], 5'b0}+:27];
    along_q <= fraction_q[9:0];
    inverse_q <= left - 17'(fallen[19:10]);
    shift_q <= {gain_shift_i[6], gain_shift_i} + 8'(exponent);
    shift_o <= shift_q[7] ? '0 : shift_q[6] ? '1 : shift_q[5:0];
  end
endmodule

`default_nettype wire
