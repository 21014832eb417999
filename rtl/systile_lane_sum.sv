// The first half of a vector lane: total = bias + accumulator + the sum of (element - zero) * factor.
// In int8 a value has eight bits of fraction, which only a wide element or a wide zero fills, and a product drops.
// Inputs are listed with the cycle in which they count, the element being in cycle 0.
`default_nettype none

module systile_lane_sum #(
    parameter integer ELEMENT_BITS     = 8,   // 8 or 16
    parameter integer ACCUMULATOR_BITS = 32,  // 32 in int8, 48 in int16
    parameter integer WEIGHT_BITS      = 24,  // of a lane's factor
    parameter integer MULTIPLIER_BITS  = 25,  // the wider input of the part's multipliers: 18, 25 or 27
    parameter integer VECTOR_TAPS      = 1    // of a sliding window, in a cycle: 1 or 3
) (
    input wire clk_i,

    // Cycle 0
    input wire [ELEMENT_BITS-1:0] element_i,
    input wire                    real_i,
    input wire [            15:0] zero_i,
    input wire                    pad_lowest_i,
    input wire                    takes_low_i,
    input wire                    clears_low_i,
    input wire                    holds_i,

    // Cycle 1. Parameters shift in from the top, a row at a time.
    input wire                    takes_operand_i,
    input wire                    keeps_larger_i,
    input wire [             1:0] factor_i,
    input wire                    factor_is_held_i,
    input wire [ WEIGHT_BITS-1:0] scalar_i,
    input wire [ELEMENT_BITS-1:0] row_i,
    input wire                    loads_weight_i,
    input wire                    loads_bias_i,

    // The same step in cycles 0 to 3.
    input wire systile_pipeline_pkg::slide_step_t slide_0_i,
    input wire systile_pipeline_pkg::slide_step_t slide_1_i,
    input wire systile_pipeline_pkg::slide_step_t slide_2_i,
    input wire systile_pipeline_pkg::slide_step_t slide_3_i,

    input  wire  [ACCUMULATOR_BITS-1:0] accumulator_i,  // cycle 3, when the bias is read too
    input  wire                         opens_total_i,  // cycle 4
    output logic [ACCUMULATOR_BITS-1:0] total_o         // cycle 5
);
  localparam integer VALUE_BITS = 17;
  localparam integer FRACTION_BITS = 16 - ELEMENT_BITS;
  localparam integer WEIGHT_WORD_BITS = (WEIGHT_BITS + ELEMENT_BITS - 1) / ELEMENT_BITS * ELEMENT_BITS;

  logic signed [VALUE_BITS-1:0] value_q, operand_q, held_q;
  logic signed [WEIGHT_BITS-1:0] factor_q;
  logic [WEIGHT_WORD_BITS-1:0] weight_q;
  logic [ACCUMULATOR_BITS-1:0] bias_q, base_q;
  wire signed [WEIGHT_BITS+VALUE_BITS-1:0] product;
  wire [ACCUMULATOR_BITS-1:0] term = ACCUMULATOR_BITS'($signed(product[WEIGHT_BITS+VALUE_BITS-1:FRACTION_BITS]));

  systile_multiplier #(.A_BITS(WEIGHT_BITS), .B_BITS(VALUE_BITS), .MULTIPLIER_BITS(MULTIPLIER_BITS)) u_multiplier (
      .clk_i, .a_i(factor_q), .b_i(operand_q), .product_o(product));

  wire [15:0] element;
  if (ELEMENT_BITS == 8) begin : g_two_bytes
    logic [7:0] low_q;
    always_ff @(posedge clk_i) begin
      if (takes_low_i) low_q <= element_i ^ 8'h80;
      if (clears_low_i) low_q <= '0;
    end
    assign element = {element_i, low_q};
  end else begin : g_whole
    wire unused_low = takes_low_i ^ clears_low_i;
    assign element = element_i;
  end
  wire [VALUE_BITS-1:0] value = VALUE_BITS'($signed(element)) - VALUE_BITS'($signed(zero_i));
  wire signed [ELEMENT_BITS:0] short_factor =
      factor_is_held_i ? held_q[VALUE_BITS-1:FRACTION_BITS] : {row_i[ELEMENT_BITS-1], row_i};

  // A sliding position starts from what the two before it have read. It has no accumulator.
  wire [ACCUMULATOR_BITS-1:0] start;
  wire signed [VALUE_BITS-1:0] rival;
  wire unused_slide = ^{slide_0_i, slide_1_i, slide_2_i, slide_3_i};
  if (VECTOR_TAPS == 3) begin : g_slide
    localparam integer SUM_BITS = 2 * ELEMENT_BITS + 6;
    wire [SUM_BITS-1:0] sum;
    wire [ELEMENT_BITS:0] peak;
    systile_lane_slide #(.ELEMENT_BITS(ELEMENT_BITS), .MULTIPLIER_BITS(MULTIPLIER_BITS), .SUM_BITS(SUM_BITS)) u_slide (
        .clk_i, .read_index_i(slide_0_i.index),
        .value_i(value_q[VALUE_BITS-1:FRACTION_BITS]),
        .clears_peaks_i(slide_1_i.clears), .opens_peak_i(slide_1_i.opens_peak),
        .serves_near_i(slide_1_i.serves_near), .serves_far_i(slide_1_i.serves_far), .near_peak_o(peak),
        .weight_i(factor_q[ELEMENT_BITS-1:0]), .weight_index_i(slide_2_i.index),
        .stores_near_i(slide_2_i.stores_near), .stores_far_i(slide_2_i.stores_far),
        .clears_sums_i(slide_3_i.clears), .opens_sum_i(slide_3_i.opens_sum), .near_sum_o(sum));
    assign start = slide_3_i.opens_sum ? ACCUMULATOR_BITS'($signed(sum)) : accumulator_i;
    assign rival = slide_1_i.opens_peak ? VALUE_BITS'(peak) << FRACTION_BITS : operand_q;
  end else begin : g_still
    assign {start, rival} = {accumulator_i, operand_q};
  end

  wire [ACCUMULATOR_BITS-1:0] base, total;
  systile_adder #(.BITS(ACCUMULATOR_BITS)) u_base (.plain_i(bias_q), .chosen_i(start), .carry_i(1'b0), .sum_o(base));
  systile_adder #(.BITS(ACCUMULATOR_BITS)) u_total (
      .plain_i(term), .chosen_i(opens_total_i ? base_q : total_o), .carry_i(1'b0), .sum_o(total));

  always_ff @(posedge clk_i) begin
    total_o <= total;
    base_q  <= base;

    case (factor_i)
      systile_pipeline_pkg::FACTOR_SCALAR: factor_q <= scalar_i;
      systile_pipeline_pkg::FACTOR_LANE: factor_q <= weight_q[WEIGHT_BITS-1:0];
      systile_pipeline_pkg::FACTOR_ELEMENT: factor_q <= WEIGHT_BITS'(short_factor);
      systile_pipeline_pkg::FACTOR_WIDE: factor_q <= ELEMENT_BITS == 8 ? WEIGHT_BITS'({held_q, 7'b0}) : '0;
    endcase
    if (takes_operand_i) operand_q <= keeps_larger_i && rival > value_q ? rival : value_q;
    if (loads_weight_i) weight_q <= {row_i, weight_q[WEIGHT_WORD_BITS-1:ELEMENT_BITS]};
    if (loads_bias_i) bias_q <= {row_i, bias_q[ACCUMULATOR_BITS-1:ELEMENT_BITS]};

    value_q <= real_i ? value : {pad_lowest_i, 16'b0};
    if (holds_i) held_q <= real_i ? value : '0;
  end
  wire unused_product = ^product;
endmodule

`default_nettype wire
