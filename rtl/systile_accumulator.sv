// The two accumulator banks under one cell column of the array. The array adds into one while the vector
// engine drains the other; if both use the same bank, the array wins. The same row may be added to every fourth cycle.
`default_nettype none

module systile_accumulator #(
    parameter integer LANES            = 2,    // columns in a cell: 1 or 2
    parameter integer ROWS             = 512,  // in each bank: a power of two
    parameter integer SUM_BITS         = 20,   // of a column's sum
    parameter integer ACCUMULATOR_BITS = 32,   // 32 in int8, 48 in int16
    parameter integer HAS_WIDE         = 1     // 0 ignores is_low_i
) (
    input wire clk_i,

    // One addition in four cycles: read, choose, add, write. Each one-hot choice of bank may be empty.
    input wire [               1:0] read_i,
    input wire [  $clog2(ROWS)-1:0] read_row_i,
    input wire [               1:0] keep_i,
    input wire [LANES*SUM_BITS-1:0] sums_i,
    input wire                      is_low_i,  // the sums are of low bytes, and count in 256ths
    input wire [               1:0] write_i,
    input wire [  $clog2(ROWS)-1:0] write_row_i,

    // The data comes two cycles later, and is zero if no bank was chosen.
    input  wire  [                       1:0] drain_i,
    input  wire  [          $clog2(ROWS)-1:0] drain_row_i,
    output logic [LANES*ACCUMULATOR_BITS-1:0] drain_data_o
);
  localparam integer BITS = LANES * ACCUMULATOR_BITS;

  logic [BITS-1:0] old_q, new_q;
  logic [1:0] drain_q;

  for (genvar bank = 0; bank < 2; bank++) begin : g_bank
    wire [BITS-1:0] data;
    systile_ram #(.ROWS(ROWS), .LANE_BITS(BITS)) u_ram (
        .clk_i, .write_i(write_i[bank]), .write_lanes_i(1'b1), .write_row_i, .write_data_i(new_q),
        .read_i(read_i[bank] || drain_i[bank]),
        .read_row_i(read_i[bank] ? read_row_i : drain_row_i), .read_data_o(data));
  end

  // Each addend has one bit of fraction, which rounds by its carry.
  wire [BITS-1:0] added;
  for (genvar lane = 0; lane < LANES; lane++) begin : g_lane
    wire signed [ACCUMULATOR_BITS:0] sum = (ACCUMULATOR_BITS + 1)'($signed({sums_i[lane*SUM_BITS+:SUM_BITS], 1'b0}));
    wire signed [ACCUMULATOR_BITS:0] addend =
        HAS_WIDE != 0 && is_low_i ? sum >>> systile_isa_pkg::WIDE_FRACTION_BITS : sum;
    systile_adder #(.BITS(ACCUMULATOR_BITS)) u_adder (
        .plain_i(old_q[lane*ACCUMULATOR_BITS+:ACCUMULATOR_BITS]), .chosen_i(addend[ACCUMULATOR_BITS:1]),
        .carry_i(addend[0]), .sum_o(added[lane*ACCUMULATOR_BITS+:ACCUMULATOR_BITS]));
  end

  always_ff @(posedge clk_i) begin
    new_q <= added;
    old_q <= keep_i == '0 ? '0 : keep_i[1] ? g_bank[1].data : g_bank[0].data;
    drain_data_o <= drain_q == '0 ? '0 : drain_q[1] ? g_bank[1].data : g_bank[0].data;
    drain_q <= drain_i;
  end
endmodule

`default_nettype wire
