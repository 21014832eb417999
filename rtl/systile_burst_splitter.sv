// Cuts a transfer into bursts, one a cycle, each within an aligned block of DRAM, so that none crosses 4 KiB.
// A run that leaves its buffer yields no burst: the splitter reports it and waits to be reset.
`default_nettype none

module systile_burst_splitter #(
    parameter integer BLOCK_ELEMENTS = 128  // a power of two, at most 1,024
) (
    input wire clk_i,
    input wire rst_i,

    input  wire                         valid_i,
    output wire                         ready_o,        // with its last run
    input  wire systile_isa_pkg::load_t instruction_i,

    // Sizes in elements, steady during a run of the program.
    input  wire  [31:0] variables_size_i,
    input  wire  [31:0] constants_size_i,
    output logic        outside_o,

    output wire                               burst_valid_o,
    input  wire                               burst_ready_i,
    output wire systile_pipeline_pkg::burst_t burst_o
);
  localparam integer LOW_BITS = $clog2(BLOCK_ELEMENTS);
  localparam logic [31:0] LOW_MASK = BLOCK_ELEMENTS - 1;

  systile_isa_pkg::transfer_t transfer;
  assign transfer = instruction_i.transfer;

  // The loops need a cycle to find which of a new instruction's counts are one.
  logic decoded_q;
  logic [1:0] single_q;
  always_ff @(posedge clk_i) begin
    decoded_q <= valid_i && !ready_o && !rst_i;
    single_q  <= {transfer.planes_m1 == '0, transfer.rows_m1 == '0};
  end

  // Four stages: the run's start, its end, its range check, and its bursts. The first three move together.
  logic [2:0] valid_q;
  logic splitting_q;
  wire forward = !valid_q[2] || (!splitting_q && !outside_o);

  wire [1:0] first, last;
  wire [31:0] dram_offset;
  wire [23:0] chip_offset;
  wire advance = decoded_q && forward;
  wire unused_first = ^first;
  systile_loop_nest u_runs (
      .clk_i, .rst_i, .counts_m1_i({transfer.planes_m1, transfer.rows_m1}), .single_i(single_q),
      .advance_i(advance), .first_o(first), .last_o(last));
  systile_loop_offset #(.BITS(32)) u_dram (
      .clk_i, .rst_i, .steps_i({transfer.dram_plane_step, transfer.dram_row_step}),
      .last_i(last), .advance_i(advance), .offset_o(dram_offset));
  systile_loop_offset u_chip (
      .clk_i, .rst_i, .steps_i({transfer.chip_plane_step, transfer.chip_row_step}),
      .last_i(last), .advance_i(advance), .offset_o(chip_offset));
  assign ready_o = advance && &last;

  typedef struct packed {
    logic [31:0] start;
    logic [23:0] chip;  // of the start, and after the first stage of its block
    logic [1:0] buffer, memory;
    logic closes;
  } run_t;

  run_t begun_q, measured_q, checked_q;
  logic [21:0] length_m1_q;
  logic [32:0] measured_end_q;
  logic [31:0] checked_end_q;

  function automatic logic [31:0] size_of(input logic [1:0] buffer);
    size_of = buffer == systile_isa_pkg::BUFFER_CONSTANTS ? constants_size_i : variables_size_i;
  endfunction

  always_ff @(posedge clk_i) begin
    if (forward) begin
      valid_q <= {valid_q[1:0], decoded_q};
      checked_q <= measured_q;
      checked_end_q <= measured_end_q[31:0];
      outside_o <= valid_q[1] && measured_end_q >= {1'b0, size_of(measured_q.buffer)};

      measured_q <= begun_q;
      measured_q.chip <= begun_q.chip - 24'(begun_q.start[LOW_BITS-1:0]);
      measured_end_q <= 33'(begun_q.start) + 33'(length_m1_q);

      begun_q <= {
        transfer.dram_offset + dram_offset, transfer.chip_address + chip_offset,
        instruction_i.buffer, instruction_i.memory, &last
      };
      length_m1_q <= transfer.length_m1;
    end
    if (rst_i) {valid_q, outside_o} <= '0;
  end

  run_t rest_q;
  logic [31:0] end_q;
  systile_pipeline_pkg::burst_t burst;
  wire burst_ready;
  wire last_block = rest_q.start[31:LOW_BITS] == end_q[31:LOW_BITS];

  always_comb begin
    burst.block = rest_q.start & ~LOW_MASK;
    burst.chip_block = rest_q.chip;
    burst.first = 10'(rest_q.start[LOW_BITS-1:0]);
    burst.last = last_block ? 10'(end_q[LOW_BITS-1:0]) : 10'(LOW_MASK);
    burst.buffer = rest_q.buffer;
    burst.memory = rest_q.memory;
    burst.closes_instruction = rest_q.closes && last_block;
  end

  always_ff @(posedge clk_i) begin
    if (!splitting_q) begin
      splitting_q <= valid_q[2] && !outside_o;
      rest_q <= checked_q;
      end_q <= checked_end_q;
    end else if (burst_ready) begin
      splitting_q  <= !last_block;
      rest_q.start <= burst.block + 32'(BLOCK_ELEMENTS);
      rest_q.chip  <= rest_q.chip + 24'(BLOCK_ELEMENTS);
    end
    if (rst_i) splitting_q <= 1'b0;
  end

  systile_skid #(.BITS($bits(burst))) u_burst (
      .clk_i, .rst_i, .valid_i(splitting_q), .ready_o(burst_ready), .data_i(burst),
      .valid_o(burst_valid_o), .ready_i(burst_ready_i), .data_o(burst_o));

`ifndef SYNTHESIS
  always_ff @(posedge clk_i) begin
    if (!rst_i && valid_q[1]) measured_run_goes_upwards : assert (33'(measured_q.start) <= measured_end_q);
    if (!rst_i && valid_q[2] && !outside_o) begin
      checked_run_is_inside : assert (checked_q.start <= checked_end_q && checked_end_q < size_of(checked_q.buffer));
    end
    if (!rst_i && splitting_q) begin
      rest_of_run_is_inside : assert (rest_q.start <= end_q && end_q < size_of(rest_q.buffer));
      burst_is_inside : assert (33'(burst.block) + 33'(burst.last) < 33'(size_of(burst.buffer)));
      burst_is_in_one_block : assert (burst.first <= burst.last && (32'(burst.last) & ~LOW_MASK) == '0);
    end
  end
`endif
endmodule

`default_nettype wire
