// What a vector lane keeps for the next two positions of a sliding window: a sum and a maximum for each. When a
// position opens, its total or its maximum starts from the near one, and the far one becomes the near.
// Inputs are listed with the cycle in which they count, the element being in cycle 0.
`default_nettype none

module systile_lane_slide #(
    parameter integer ELEMENT_BITS    = 8,   // 8 or 16
    parameter integer MULTIPLIER_BITS = 25,  // the wider input of the part's multipliers: 18, 25 or 27
    parameter integer SUM_BITS        = 22   // enough for two positions of 24 reads
) (
    input wire clk_i,

    input wire [4:0] read_index_i,  // cycle 0

    // Cycle 1
    input  wire  signed [ELEMENT_BITS:0] value_i,
    input  wire                          clears_peaks_i,
    input  wire                          opens_peak_i,
    input  wire                          serves_near_i,
    input  wire                          serves_far_i,
    output logic signed [ELEMENT_BITS:0] near_peak_o,

    // Cycle 2
    input wire [ELEMENT_BITS-1:0] weight_i,
    input wire [             4:0] weight_index_i,
    input wire                    stores_near_i,
    input wire                    stores_far_i,

    // Cycle 3
    input  wire                 clears_sums_i,
    input  wire                 opens_sum_i,
    output logic [SUM_BITS-1:0] near_sum_o
);
  localparam integer VALUE_BITS = ELEMENT_BITS + 1;
  localparam integer PRODUCT_BITS = 2 * ELEMENT_BITS;
  localparam logic signed [VALUE_BITS-1:0] LOWEST = {1'b1, ELEMENT_BITS'(0)};

  logic [ELEMENT_BITS-1:0] near_weights_q[0:31];
  logic [ELEMENT_BITS-1:0] far_weights_q[0:31];
  wire [ELEMENT_BITS-1:0] near_weight = near_weights_q[read_index_i];
  wire [ELEMENT_BITS-1:0] far_weight = far_weights_q[read_index_i];
  always_ff @(posedge clk_i) begin
    if (stores_near_i) near_weights_q[weight_index_i] <= weight_i;
    if (stores_far_i) far_weights_q[weight_index_i] <= weight_i;
  end

  // The far product is far + borrowed.
  wire [PRODUCT_BITS-1:0] near, far;
  wire borrowed;
  if (ELEMENT_BITS == 8 && MULTIPLIER_BITS >= 25) begin : g_packed
    logic [16:0] pair_q;
    wire [33:0] both;
    wire unused_sign = ^both[33:32];
    always_ff @(posedge clk_i) pair_q <= systile_pipeline_pkg::paired(far_weight, near_weight);
    systile_multiplier #(.A_BITS(25), .B_BITS(VALUE_BITS), .MULTIPLIER_BITS(MULTIPLIER_BITS)) u_multiplier (
        .clk_i, .a_i({pair_q[16:8], {8{pair_q[7]}}, pair_q[7:0]}), .b_i(value_i), .product_o(both));
    assign {far, near, borrowed} = {both[31:0], both[15]};
  end else begin : g_apart
    logic [ELEMENT_BITS-1:0] near_weight_q, far_weight_q;
    wire [1:0] unused_signs;
    always_ff @(posedge clk_i) {near_weight_q, far_weight_q} <= {near_weight, far_weight};
    systile_multiplier #(.A_BITS(ELEMENT_BITS), .B_BITS(VALUE_BITS), .MULTIPLIER_BITS(MULTIPLIER_BITS)) u_near (
        .clk_i, .a_i(near_weight_q), .b_i(value_i), .product_o({unused_signs[0], near}));
    systile_multiplier #(.A_BITS(ELEMENT_BITS), .B_BITS(VALUE_BITS), .MULTIPLIER_BITS(MULTIPLIER_BITS)) u_far (
        .clk_i, .a_i(far_weight_q), .b_i(value_i), .product_o({unused_signs[1], far}));
    assign borrowed = 1'b0;
  end

  logic [SUM_BITS-1:0] far_sum_q;
  logic signed [VALUE_BITS-1:0] far_peak_q;
  wire signed [VALUE_BITS-1:0] near_rival = opens_peak_i ? far_peak_q : near_peak_o;
  wire signed [VALUE_BITS-1:0] far_rival = opens_peak_i ? LOWEST : far_peak_q;

  wire [SUM_BITS-1:0] near_term = SUM_BITS'($signed(near)), far_term = SUM_BITS'($signed(far));
  wire [SUM_BITS-1:0] near_sum, far_sum;
  systile_adder #(.BITS(SUM_BITS)) u_near_sum (
      .plain_i(near_term), .chosen_i(opens_sum_i ? far_sum_q : near_sum_o), .carry_i(1'b0), .sum_o(near_sum));
  systile_adder #(.BITS(SUM_BITS)) u_far_sum (
      .plain_i(far_term), .chosen_i(far_sum_q & {SUM_BITS{!opens_sum_i}}), .carry_i(borrowed), .sum_o(far_sum));

  always_ff @(posedge clk_i) begin
    {near_sum_o, far_sum_q} <= {near_sum, far_sum};
    if (clears_sums_i) {near_sum_o, far_sum_q} <= '0;

    near_peak_o <= serves_near_i && value_i > near_rival ? value_i : near_rival;
    far_peak_q  <= serves_far_i && value_i > far_rival ? value_i : far_rival;
    if (clears_peaks_i) {near_peak_o, far_peak_q} <= {LOWEST, LOWEST};
  end
endmodule

`default_nettype wire
