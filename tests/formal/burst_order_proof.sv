// The bursts of a transfer cover each element of each run once, in order, with the right address on chip, and the
// transfer ends: in its last burst, or in a report of the first run that leaves the buffer. The prover chooses the
// transfer, with small fields, and every stall.
`default_nettype none

module burst_order_proof (
    input wire        clk_i,
    input wire [26:0] choice_i,
    input wire        burst_ready_i
);
  localparam logic [5:0] BLOCK = 6'd4;

  logic begun_q = 1'b0;
  logic [26:0] choice_q;
  wire [5:0] offset = 6'(choice_q[2:0]), length_m1 = 6'(choice_q[5:3]), size = 6'(choice_q[10:6]);
  wire [5:0] row_step = 6'(choice_q[13:11]), plane_step = 6'(choice_q[16:14]);
  wire [5:0] chip = 6'(choice_q[18:17]), chip_row_step = 6'(choice_q[20:19]), chip_plane_step = 6'(choice_q[22:21]);
  wire [1:0] rows_m1 = choice_q[24:23];
  wire planes_m1 = choice_q[25];
  wire [1:0] buffer = 2'(choice_q[26]);

  systile_isa_pkg::load_t instruction;
  assign instruction = {
    24'(chip_plane_step), 32'(plane_step), 16'(planes_m1), 24'(chip_row_step), 32'(row_step), 16'(rows_m1),
    22'(length_m1), 24'(chip), 32'(offset), systile_isa_pkg::MEMORY_WEIGHTS, buffer
  };

  logic valid_q, closed_q, plane_q;
  logic [1:0] row_q;
  logic [2:0] silence_q;
  logic [5:0] sent_q;  // elements of the present run
  wire ready, outside, burst_valid;
  systile_pipeline_pkg::burst_t burst;

  systile_burst_splitter #(.BLOCK_ELEMENTS(32'(BLOCK))) u_splitter (
      .clk_i, .rst_i(!begun_q), .valid_i(valid_q), .ready_o(ready), .instruction_i(instruction),
      .variables_size_i(buffer[0] ? '0 : 32'(size)), .constants_size_i(buffer[0] ? 32'(size) : '0),
      .outside_o(outside), .burst_valid_o(burst_valid), .burst_ready_i, .burst_o(burst));

  wire [5:0] start = offset + 6'(row_q) * row_step + 6'(plane_q) * plane_step;
  wire [5:0] chip_start = chip + 6'(row_q) * chip_row_step + 6'(plane_q) * chip_plane_step;
  wire [5:0] first = start + sent_q;
  wire [5:0] block = first / BLOCK * BLOCK;
  wire ends_run = start + length_m1 < block + BLOCK;
  wire [5:0] last = ends_run ? start + length_m1 : block + BLOCK - 1'b1;
  wire closes = ends_run && row_q == rows_m1 && plane_q == planes_m1;
  wire run_is_inside = start + length_m1 < size;
  wire all_are_inside = offset + 6'(rows_m1) * row_step + 6'(planes_m1) * plane_step + length_m1 < size;

  always_ff @(posedge clk_i) begin
    begun_q <= 1'b1;
    if (ready) valid_q <= 1'b0;
    silence_q <= burst_valid || closed_q || (outside && !run_is_inside) ? '0 : silence_q + 1'b1;
    if (burst_valid && burst_ready_i) begin
      sent_q   <= ends_run ? '0 : last + 1'b1 - start;
      closed_q <= closes;
      if (ends_run) {plane_q, row_q} <= row_q == rows_m1 ? {1'b1, 2'd0} : {plane_q, row_q + 1'b1};
    end
    if (!begun_q) {choice_q, valid_q, closed_q, plane_q, row_q, sent_q, silence_q} <= {choice_i, 1'b1, 13'b0};
  end

  always_ff @(posedge clk_i) begin
    if (begun_q && burst_valid) begin
      burst_is_due : assert (!closed_q && run_is_inside);
      burst_is_next : assert (burst == {
        32'(block), 24'(chip_start) - 24'(start) + 24'(block), 10'(first) - 10'(block), 10'(last) - 10'(block),
        buffer, systile_isa_pkg::MEMORY_WEIGHTS, closes
      });
    end
    if (begun_q) begin
      no_false_alarm : assert (!(outside && all_are_inside));
      goes_on_until_it_ends : assert (silence_q != '1);
    end
  end
endmodule

`default_nettype wire
