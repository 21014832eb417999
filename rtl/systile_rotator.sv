// Rotates a vector towards lane 0 by whole lanes, in two cycles.
`default_nettype none

module systile_rotator #(
    parameter integer LANES     = 16,  // a power of two, at least 4
    parameter integer LANE_BITS = 8
) (
    input  wire                        clk_i,
    input  wire  [LANES*LANE_BITS-1:0] data_i,
    input  wire  [  $clog2(LANES)-1:0] amount_i,
    output logic [LANES*LANE_BITS-1:0] data_o
);
  localparam integer BITS = LANES * LANE_BITS;
  localparam integer AMOUNT_BITS = $clog2(LANES);

  // Two bits of the amount at a time, because a four-way choice fills one six-input LUT.
  function automatic logic [BITS-1:0] rotate(input logic [BITS-1:0] data, input logic [1:0] digit, input integer unit);
    case (digit)
      2'd0: rotate = data;
      2'd1: rotate = data >> (unit % BITS) | data << (BITS - unit % BITS);
      2'd2: rotate = data >> (2 * unit % BITS) | data << (BITS - 2 * unit % BITS);
      default: rotate = data >> (3 * unit % BITS) | data << (BITS - 3 * unit % BITS);
    endcase
  endfunction

  wire [5:0] amount = 6'(amount_i[AMOUNT_BITS-1:0]);
  logic [BITS-1:0] coarse_q;
  logic [3:0] fine_q;

  always_ff @(posedge clk_i) begin
    coarse_q <= rotate(data_i, amount[5:4], 16 * LANE_BITS);
    fine_q   <= amount[3:0];
    data_o   <= rotate(rotate(coarse_q, fine_q[3:2], 4 * LANE_BITS), fine_q[1:0], LANE_BITS);
  end
endmodule

`default_nettype wire
