// Whatever the instructions and the buffers' sizes, no burst leaves its buffer or its block. The assertions are the
// splitter's own; this only obeys its two rules, that an instruction stays until taken and the sizes until reset.
`default_nettype none

module burst_range_proof #(
    parameter integer BLOCK_ELEMENTS = 128
) (
    input wire                                  clk_i,
    input wire                                  rst_i,
    input wire                                  valid_i,
    input wire [systile_isa_pkg::LOAD_BITS-1:0] instruction_i,
    input wire [                          63:0] sizes_i,
    input wire                                  burst_ready_i
);
  logic begun_q = 1'b0;
  logic valid_q;
  logic [systile_isa_pkg::LOAD_BITS-1:0] instruction_q;
  logic [63:0] sizes_q;
  wire rst = rst_i || !begun_q;
  wire ready, unused_outside, unused_valid;
  systile_pipeline_pkg::burst_t unused_burst;

  systile_burst_splitter #(.BLOCK_ELEMENTS(BLOCK_ELEMENTS)) u_splitter (
      .clk_i, .rst_i(rst), .valid_i(valid_q), .ready_o(ready), .instruction_i(instruction_q),
      .variables_size_i(sizes_q[31:0]), .constants_size_i(sizes_q[63:32]), .outside_o(unused_outside),
      .burst_valid_o(unused_valid), .burst_ready_i, .burst_o(unused_burst));

  always_ff @(posedge clk_i) begin
    begun_q <= 1'b1;
    if (!valid_q || ready) {valid_q, instruction_q} <= {valid_i, instruction_i};
    if (rst) {valid_q, sizes_q} <= {1'b0, sizes_i};
  end
endmodule

`default_nettype wire
