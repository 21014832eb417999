// The second half of a vector lane: scales, rounds and clamps a total, as isa/arithmetic.h defines it.
// Inputs are listed with the cycle in which they count, the total being in cycle 0.
`default_nettype none

module systile_lane_level #(
    parameter integer ELEMENT_BITS     = 8,   // 8 or 16
    parameter integer ACCUMULATOR_BITS = 32,  // 32 in int8, 48 in int16
    parameter integer OPERAND_BITS     = 25,  // of a total, into the scaling multiplier
    parameter integer MULTIPLIER_BITS  = 25   // the wider input of the part's multipliers: 18, 25 or 27
) (
    input wire clk_i,

    // The scale word shifts in from the top. It is read in cycle 0, and as a zero in cycle 5.
    input wire [ELEMENT_BITS-1:0] row_i,
    input wire                    loads_scale_i,

    input wire [ACCUMULATOR_BITS-1:0] total_i,
    input wire                        uses_scale_i,  // the shared scale stands in for the lane's
    input wire [                16:0] multiplier_i,
    input wire [                 5:0] shift_i,       // cycle 1; it is added
    input wire [                15:0] zero_i,        // cycle 5
    input wire                        own_zero_i,
    input wire [                15:0] low_i,         // cycle 6
    input wire [                15:0] high_i,
    input wire                        count_low_i,
    input wire                        count_high_i,
    input wire                        counts_far_i,

    // Cycle 7
    output logic [15:0] level_o,
    output logic        saturated_o
);
  localparam logic INT8 = ELEMENT_BITS == 8;
  localparam integer LEVEL_BITS = 16;
  localparam integer SCALE_BITS = INT8 ? 24 : 32;
  localparam integer PRODUCT_BITS = OPERAND_BITS + 18;
  // Twice the value, with room to tell that it is past either end whatever the zero.
  localparam integer DOUBLED_BITS = LEVEL_BITS + 2;
  localparam integer MIDDLE_BITS = DOUBLED_BITS + 15;

  logic [SCALE_BITS-1:0] scale_q;
  logic [16:0] multiplier_q;
  logic [5:0] shift_0_q, shift_1_q, shift_2_q;
  logic [3:0] fine_shift_q;
  wire shares = INT8 && uses_scale_i;
  wire coarse = scale_q[23] && !shares;
  wire [LEVEL_BITS-1:0] zero = INT8 && own_zero_i ? scale_q[LEVEL_BITS-1:0] : zero_i;

  logic signed [OPERAND_BITS-1:0] operand_q;
  wire signed [PRODUCT_BITS-1:0] product;
  wire negative_total = total_i[ACCUMULATOR_BITS-1];
  wire fits = total_i[ACCUMULATOR_BITS-1:OPERAND_BITS-1] == {(ACCUMULATOR_BITS - OPERAND_BITS + 1) {negative_total}};

  systile_multiplier #(.A_BITS(OPERAND_BITS), .B_BITS(18), .MULTIPLIER_BITS(MULTIPLIER_BITS)) u_multiplier (
      .clk_i, .a_i(operand_q), .b_i({1'b0, multiplier_q}), .product_o(product));

  // The shift goes by sixteens, fours and ones, and each step keeps only the bits that can still matter.
  logic signed [MIDDLE_BITS-1:0] middle_q;
  logic [DOUBLED_BITS-1:0] doubled_q;
  logic signed [DOUBLED_BITS-1:0] rounded_q;
  logic [2:0] negative_q, overflow_q;

  wire negative = product[PRODUCT_BITS-1];
  wire signed [PRODUCT_BITS:0] by_sixteens = $signed({product, 1'b0}) >>> {shift_2_q[5:4], 4'b0};
  wire signed [MIDDLE_BITS-1:0] by_fours = middle_q >>> {fine_shift_q[3:2], 2'b0};
  wire signed [DOUBLED_BITS+2:0] by_ones = $signed(by_fours[DOUBLED_BITS+2:0]) >>> fine_shift_q[1:0];
  wire below = overflow_q[2] ? negative_q[2] : rounded_q < DOUBLED_BITS'($signed(low_i));
  wire above = overflow_q[2] ? !negative_q[2] : rounded_q > DOUBLED_BITS'($signed(high_i));

  wire [DOUBLED_BITS-1:0] rounded;
  systile_adder #(.BITS(DOUBLED_BITS)) u_rounded (
      .plain_i({doubled_q[DOUBLED_BITS-1], doubled_q[DOUBLED_BITS-1:1]}), .chosen_i({{2{zero[LEVEL_BITS-1]}}, zero}),
      .carry_i(doubled_q[0]), .sum_o(rounded));

  always_ff @(posedge clk_i) begin
    level_o <= below ? low_i : above ? high_i : rounded_q[LEVEL_BITS-1:0];
    saturated_o <= (below ? count_low_i : above && count_high_i) && (overflow_q[2] || !(INT8 && counts_far_i));

    rounded_q <= rounded;
    doubled_q <= by_ones[DOUBLED_BITS-1:0];
    middle_q <= by_sixteens[MIDDLE_BITS-1:0];
    overflow_q <= {
      overflow_q[1],
      overflow_q[0] || by_fours[MIDDLE_BITS-1:DOUBLED_BITS+2] != {13{negative_q[0]}} ||
          by_ones[DOUBLED_BITS+2:DOUBLED_BITS-1] != {4{negative_q[0]}},
      by_sixteens[PRODUCT_BITS:MIDDLE_BITS-1] != {(PRODUCT_BITS - MIDDLE_BITS + 2) {negative}}
    };
    negative_q <= {negative_q[1:0], negative};

    if (coarse) operand_q <= total_i[ACCUMULATOR_BITS-1-:OPERAND_BITS];
    else if (fits) operand_q <= total_i[OPERAND_BITS-1:0];
    else operand_q <= {negative_total, {(OPERAND_BITS - 1) {!negative_total}}};

    fine_shift_q <= shift_2_q[3:0];
    shift_2_q <= shift_1_q;
    shift_1_q <= INT8 ? shift_0_q + shift_i : shift_0_q;
    shift_0_q <= shares ? '0 : scale_q[22:17];
    multiplier_q <= shares ? multiplier_i : scale_q[16:0];
    if (loads_scale_i) scale_q <= {row_i, scale_q[SCALE_BITS-1:ELEMENT_BITS]};
  end
endmodule

`default_nettype wire
