// A RAM with one write port, enabled lane by lane, and one registered read port. A read of the row being
// written returns the old contents.
`default_nettype none

module systile_ram #(
    parameter integer ROWS      = 512,  // a power of two
    parameter integer LANES     = 1,
    parameter integer LANE_BITS = 32,
    parameter integer ULTRA     = 0     // 1 asks for UltraRAM
) (
    input wire clk_i,

    input wire [          LANES-1:0] write_i,
    input wire [   $clog2(ROWS)-1:0] write_row_i,
    input wire [LANES*LANE_BITS-1:0] write_data_i,

    input  wire                        read_i,
    input  wire  [   $clog2(ROWS)-1:0] read_row_i,
    output logic [LANES*LANE_BITS-1:0] read_data_o
);
  // An attribute cannot portably depend on a parameter, hence the two copies.
  if (ULTRA != 0) begin : g_ultra
    (* ram_style = "ultra" *) logic [LANES*LANE_BITS-1:0] rows_q[0:ROWS-1];
    always_ff @(posedge clk_i) begin
      if (read_i) read_data_o <= rows_q[read_row_i];
      for (integer lane = 0; lane < LANES; lane++) begin
        if (write_i[lane]) rows_q[write_row_i][lane*LANE_BITS+:LANE_BITS] <= write_data_i[lane*LANE_BITS+:LANE_BITS];
      end
    end
  end else begin : g_inferred
    logic [LANES*LANE_BITS-1:0] rows_q[0:ROWS-1];
    always_ff @(posedge clk_i) begin
      if (read_i) read_data_o <= rows_q[read_row_i];
      for (integer lane = 0; lane < LANES; lane++) begin
        if (write_i[lane]) rows_q[write_row_i][lane*LANE_BITS+:LANE_BITS] <= write_data_i[lane*LANE_BITS+:LANE_BITS];
      end
    end
  end
endmodule

`default_nettype wire
