// Makes two writes of a wide result: its low bytes, and its high bytes in the next cycle, whose own step writes
// nothing. Any other step passes unchanged. It takes two cycles.
`default_nettype none

module systile_wide_writes (
    input wire clk_i,

    input  wire systile_pipeline_pkg::output_step_t step_i,
    input  wire                                     is_wide_i,
    input  wire [23:0]                              plane_step_i,  // zero unless it is wide
    output systile_pipeline_pkg::output_step_t      step_o
);
  systile_pipeline_pkg::output_step_t first, first_q, high_1_q, high_2_q;
  logic [2:1] is_wide_q;

  always_comb begin
    first = step_i;
    first.address = step_i.address + plane_step_i;
    first.closes_instruction = step_i.closes_instruction && !is_wide_i;
  end

  always_ff @(posedge clk_i) begin
    step_o <= is_wide_q[2] ? high_2_q : first_q;
    {first_q, high_1_q, high_2_q} <= {first, step_i, high_1_q};
    is_wide_q <= {is_wide_q[1], is_wide_i};
  end
endmodule

`default_nettype wire
