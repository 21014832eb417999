// A vector lane's activation table. In int8 it is a plain look-up that takes two cycles; in int16 it
// interpolates, and takes four. A level that does not use it takes just as long.
`default_nettype none

module systile_lane_table #(
    parameter integer ELEMENT_BITS = 8,
    parameter integer LEVEL_BITS   = 10,
    parameter integer ENTRY_BITS   = 8
) (
    input wire clk_i,

    input wire                  write_i,
    input wire [           9:0] write_entry_i,
    input wire [ENTRY_BITS-1:0] write_data_i,

    input  wire                     use_i,
    input  wire  [  LEVEL_BITS-1:0] level_i,
    output logic [ELEMENT_BITS-1:0] element_o
);
  localparam integer INDEX_BITS = ELEMENT_BITS == 8 ? 10 : 9;

  wire [ENTRY_BITS-1:0] entry;
  logic [ELEMENT_BITS-1:0] level_q;
  logic use_q;
  wire unused_entry = write_entry_i[9];

  systile_ram #(.ROWS(1 << INDEX_BITS), .LANE_BITS(ENTRY_BITS)) u_ram (
      .clk_i, .write_i, .write_lanes_i(1'b1), .write_row_i(write_entry_i[INDEX_BITS-1:0]), .write_data_i,
      .read_i(use_i), .read_row_i(level_i[LEVEL_BITS-1-:INDEX_BITS]), .read_data_o(entry));

  always_ff @(posedge clk_i) begin
    use_q   <= use_i;
    level_q <= level_i[ELEMENT_BITS-1:0];
  end

  if (ELEMENT_BITS == 8) begin : g_look_up
    always_ff @(posedge clk_i) element_o <= use_q ? entry : level_q;
  end else begin : g_interpolate
    logic [15:0] base_q, late_base_q;
    logic signed [15:0] slope_q;
    logic signed [7:0] fraction_q;
    logic signed [22:0] rise_q;
    wire [16:0] doubled = {late_base_q, 1'b1} + rise_q[22:6];
    wire unused_bits = ^{rise_q[5:0], doubled[0]};

    always_ff @(posedge clk_i) begin
      element_o <= doubled[16:1];
      rise_q <= slope_q * fraction_q;
      late_base_q <= base_q;
      {slope_q, base_q} <= use_q ? entry : {16'b0, level_q};
      fraction_q <= {1'b0, level_q[6:0]};
    end
  end
endmodule

`default_nettype wire
