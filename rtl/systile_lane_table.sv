// A vector lane's activation table. In int8 it is a plain look-up that takes two cycles; in int16 it
// interpolates, and takes four. A level that does not use it takes just as long.
// A wide level leaves a byte a cycle, the low one first, with the entry that was indexed in the cycle before added.
`default_nettype none

module systile_lane_table #(
    parameter integer ELEMENT_BITS = 8  // 8 or 16
) (
    input wire clk_i,

    // A word is four entries in int8, and one in int16.
    input wire [ 3:0] write_bytes_i,
    input wire [ 8:0] write_word_i,
    input wire [31:0] write_data_i,

    input  wire                     use_i,
    input  wire                     indexes_i,
    input  wire                     is_wide_i,
    input  wire  [            15:0] level_i,
    output logic [ELEMENT_BITS-1:0] element_o
);
  localparam integer INDEX_BITS = ELEMENT_BITS == 8 ? 8 : 9;

  wire [31:0] word;
  wire [INDEX_BITS-1:0] index;
  logic [ELEMENT_BITS-1:0] level_q;
  logic use_q;
  wire unused_word = write_word_i[8];

  systile_ram #(.ROWS(1 << INDEX_BITS), .LANES(4), .LANE_BITS(8)) u_ram (
      .clk_i, .write_i(|write_bytes_i), .write_lanes_i(write_bytes_i),
      .write_row_i(write_word_i[INDEX_BITS-1:0]), .write_data_i,
      .read_i(use_i || indexes_i), .read_row_i(index), .read_data_o(word));

  always_ff @(posedge clk_i) use_q <= use_i;

  if (ELEMENT_BITS == 8) begin : g_look_up
    logic [7:0] upper_q, entry_q;
    logic [1:0] byte_q, indexed_q;
    logic is_low_q, carry_q;
    wire [7:0] found = word[byte_q*8+:8];
    wire [9:0] sum = {1'b0, level_q, 1'b1} + {1'b0, entry_q, carry_q};
    wire unused_bit = sum[0];
    assign index = indexes_i ? level_i[8:1] : level_i[9:2];

    always_ff @(posedge clk_i) begin
      element_o <= use_q ? found : sum[8:1] ^ {is_low_q, 7'b0};
      carry_q <= is_low_q && sum[9];
      entry_q <= indexed_q == '0 ? '0 : found;
      level_q <= is_low_q ? upper_q : level_i[7:0];
      upper_q <= level_i[15:8];
      byte_q <= indexes_i ? {level_i[0], 1'b0} : is_wide_i ? {byte_q[1], 1'b1} : level_i[1:0];
      indexed_q <= {indexed_q[0], indexes_i};
      is_low_q <= is_wide_i;
    end
  end else begin : g_interpolate
    logic [15:0] base_q, late_base_q;
    logic signed [15:0] slope_q;
    logic signed [7:0] fraction_q;
    logic signed [22:0] rise_q;
    wire [16:0] doubled = {late_base_q, 1'b1} + rise_q[22:6];
    wire unused_bits = ^{rise_q[5:0], doubled[0], is_wide_i};
    assign index = level_i[15:7];

    always_ff @(posedge clk_i) begin
      element_o <= doubled[16:1];
      rise_q <= slope_q * fraction_q;
      late_base_q <= base_q;
      {slope_q, base_q} <= use_q ? word : {16'b0, level_q};
      fraction_q <= {1'b0, level_q[6:0]};
      level_q <= level_i;
    end
  end
endmodule

`default_nettype wire
