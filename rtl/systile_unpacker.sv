// Makes one column's weights from the bytes of the weight memory: (nibble * scale + 4) >> 3, from adders alone.
// A byte that is not packed passes as a scale, times eight. It takes UNPACK_LATENCY cycles.
//
// A block's scale comes in the turn of its first weight, and each pair of nibbles in the turn of the second of them.
// Inputs are listed with the cycle in which they count, the turn's byte being in cycle 0.
`default_nettype none

module systile_unpacker (
    input wire clk_i,

    input wire [7:0] byte_i,

    // Cycle 1
    input wire takes_scale_i,
    input wire is_odd_i,
    input wire is_packed_i,

    input  wire        subtracts_i,  // cycle 3; the same as is_packed_i
    input  wire        is_filler_i,  // cycle 4
    output logic [7:0] weight_o      // cycle 5
);
  logic [7:0] byte_q, scale_q;
  logic [3:0] skips_q;  // the nibble, inverted to be the resets of its four products
  logic signed [7:0] ones_q, twos_q, fours_q, eights_q;
  logic signed [8:0] lower_q;  // the products of 1 and 2, in twos
  logic [8:0] upper_q;  // those of 4 and 8, in fours; only the bits that reach the weight

  wire [7:0] eights;
  systile_adder #(.BITS(8)) u_eights (
      .plain_i({fours_q[7], fours_q[7:1]}), .chosen_i(eights_q ^ {8{subtracts_i}}), .carry_i(subtracts_i),
      .sum_o(eights));
  wire [9:0] sum = {lower_q[8], lower_q[8:1], 1'b1} + {upper_q, 1'b1};
  wire unused_bits = ^{ones_q[0], lower_q[0], sum[1:0]};

  always_ff @(posedge clk_i) begin
    weight_o <= is_filler_i ? '0 : sum[9:2];

    lower_q <= 9'($signed(ones_q[7:1])) + 9'(twos_q);
    upper_q <= {eights, fours_q[0]};

    ones_q <= skips_q[0] ? '0 : scale_q;
    twos_q <= skips_q[1] ? '0 : scale_q;
    fours_q <= skips_q[2] ? '0 : scale_q;
    eights_q <= skips_q[3] ? '0 : scale_q;

    skips_q <= !is_packed_i ? 4'b0111 : is_odd_i ? ~byte_q[7:4] : ~byte_i[3:0];
    if (takes_scale_i) scale_q <= byte_q;
    byte_q <= byte_i;
  end
endmodule

`default_nettype wire
