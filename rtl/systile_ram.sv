// A RAM with one write port and one registered read port. With several lanes, a row may be read while some of its
// lanes are written, and gives its old contents. With one lane, such a read is undefined on an FPGA.
`default_nettype none

module systile_ram #(
    parameter integer ROWS      = 512,  // a power of two
    parameter integer LANES     = 1,
    parameter integer LANE_BITS = 32,
    parameter integer ULTRA     = 0     // 1 asks for UltraRAM
) (
    input wire clk_i,

    input wire                       write_i,
    input wire [          LANES-1:0] write_lanes_i,
    input wire [   $clog2(ROWS)-1:0] write_row_i,
    input wire [LANES*LANE_BITS-1:0] write_data_i,

    input  wire                        read_i,
    input  wire  [   $clog2(ROWS)-1:0] read_row_i,
    output logic [LANES*LANE_BITS-1:0] read_data_o
);
  // An attribute cannot portably depend on a parameter, hence the three declarations.
  case (ULTRA != 0 ? 0 : LANES)
    0: begin : g_storage
      (* ram_style = "ultra" *) logic [LANES*LANE_BITS-1:0] rows_q[0:ROWS-1];
    end
    1: begin : g_storage
      (* no_rw_check *) logic [LANES*LANE_BITS-1:0] rows_q[0:ROWS-1];
    end
    default: begin : g_storage
      logic [LANES*LANE_BITS-1:0] rows_q[0:ROWS-1];
    end
  endcase

  // The write is blocking, which is safe because the only read comes before it. A non-blocking one would make
  // a simulator queue and test every lane in every cycle.
  /* verilator lint_off BLKSEQ */
  always_ff @(posedge clk_i) begin
    if (read_i) read_data_o <= g_storage.rows_q[read_row_i];
    if (write_i) begin
      for (integer lane = 0; lane < LANES; lane++) begin
        if (write_lanes_i[lane]) begin
          g_storage.rows_q[write_row_i][lane*LANE_BITS+:LANE_BITS] = write_data_i[lane*LANE_BITS+:LANE_BITS];
        end
      end
    end
  end
  /* verilator lint_on BLKSEQ */
endmodule

`default_nettype wire
