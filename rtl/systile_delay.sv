// Delays a value by a fixed number of cycles. It has no reset, so that it maps to shift-register LUTs: the
// core flushes every delay after a reset or a fault.
`default_nettype none

module systile_delay #(
    parameter integer BITS   = 1,
    parameter integer CYCLES = 1   // 0 is a wire
) (
    input  wire            clk_i,
    input  wire [BITS-1:0] data_i,
    output wire [BITS-1:0] data_o
);
  if (CYCLES == 0) begin : g_wire
    wire unused_clock = clk_i;
    assign data_o = data_i;
  end else if (CYCLES == 1) begin : g_register
    logic [BITS-1:0] data_q;
    always_ff @(posedge clk_i) data_q <= data_i;
    assign data_o = data_q;
  end else begin : g_shift
    logic [CYCLES*BITS-1:0] stages_q;
    always_ff @(posedge clk_i) stages_q <= {stages_q[(CYCLES-1)*BITS-1:0], data_i};
    assign data_o = stages_q[CYCLES*BITS-1-:BITS];
  end
endmodule

`default_nettype wire
