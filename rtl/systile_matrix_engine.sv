// The matrix engine: streams a window through the array into the accumulators. A tile takes one cycle for each
// position, or two if it is wide, and at least ROWS. It can wait only before it reads;
// from there on nothing stalls.
`default_nettype none

module systile_matrix_engine #(
    parameter integer ROWS                = 16,     // the array's inputs: a power of two, 4 to 64
    parameter integer COLUMNS             = 16,     // the array's outputs, and the lanes: a power of two, 4 to 64
    parameter integer ELEMENT_BITS        = 8,      // 8 or 16
    parameter integer ACCUMULATOR_BITS    = 32,     // 32 in int8, 48 in int16
    parameter integer ACTIVATION_ELEMENTS = 65536,  // in all the banks
    parameter integer WEIGHT_ROWS         = 4096,   // a power of two, 256 to 65,536
    parameter integer ACCUMULATOR_ROWS    = 512,    // in each of two banks: a power of two, 16 to 4,096
    parameter integer MULTIPLIER_BITS     = 25,     // the wider input of the part's multipliers: 18, 25 or 27
    parameter integer ULTRA_RAM           = 0,      // 1 puts the large memories in UltraRAM
    parameter integer USE_DSP48E2         = 0,      // 1 builds the array's cells from that primitive
    parameter integer DOUBLE_CLOCK        = 0       // 1 runs those cells on the fast clock; int8 only
) (
    input wire clk_i,
    input wire fast_clk_i,
    input wire rst_i,

    input  wire                           valid_i,
    output wire                           ready_o,
    input  wire systile_isa_pkg::matrix_t instruction_i,
    output wire                           finished_o,
    output wire                           illegal_o,
    output wire                           outside_o,      // an address lies outside its memory

    input wire                            weight_write_i,
    input wire [ $clog2(WEIGHT_ROWS)-1:0] weight_row_i,
    input wire [COLUMNS*ELEMENT_BITS-1:0] weight_data_i,

    output wire                         read_valid_o,
    input  wire                         read_ready_i,
    output wire [                 23:0] read_address_o,
    input  wire [ROWS*ELEMENT_BITS-1:0] read_data_i,

    // As on systile_accumulator.
    input  wire [                         1:0] drain_i,
    input  wire [$clog2(ACCUMULATOR_ROWS)-1:0] drain_row_i,
    output wire [COLUMNS*ACCUMULATOR_BITS-1:0] drain_data_o
);
  localparam integer PACK_SHIFT = ELEMENT_BITS == 8 && MULTIPLIER_BITS >= 25 ? MULTIPLIER_BITS - 9 : 0;
  localparam integer PACK = PACK_SHIFT != 0 ? 2 : 1;
  localparam integer LONGEST_CHAIN = PACK_SHIFT == 0 ? ROWS : PACK_SHIFT == 16 ? 2 : 8;
  localparam integer CHAIN = LONGEST_CHAIN < ROWS ? LONGEST_CHAIN : ROWS;
  localparam integer CELLS = COLUMNS / PACK;
  localparam integer SUM_BITS = 2 * ELEMENT_BITS + $clog2(ROWS);
  localparam integer ROW_BITS = $clog2(ACCUMULATOR_ROWS);
  localparam integer READ_LATENCY = systile_pipeline_pkg::ARRAY_READ_LATENCY;
  localparam integer LEAD = (ROWS / CHAIN - 1) * (CHAIN - 1) + 1 + DOUBLE_CLOCK * CHAIN / 2;
  localparam integer LONGEST_BLOCK = systile_isa_pkg::LONGEST_PACKED_BLOCK;
  localparam integer PACKED_BLOCK = ELEMENT_BITS != 8 ? 0 : ROWS < LONGEST_BLOCK ? ROWS : LONGEST_BLOCK;
  // Counted from the read.
  localparam integer ARRAY_ENTRY = READ_LATENCY + 1;
  localparam integer FIRST_SUM = ARRAY_ENTRY + CHAIN + ROWS / CHAIN + 2;

  systile_pipeline_pkg::matrix_step_t step;
  wire step_valid, tile_valid, tile_ready, tile_is_packed, swappable;
  wire [16:0] tile_row;
  wire [$clog2(ROWS)-1:0] tile_rows_m1;
  logic [2:0] recent_q;  // which of the last three cycles read a vector

  wire may_go = !step.opens_pass || ((swappable || step.is_low) && !(step.needs_gap && |recent_q));
  assign read_valid_o   = step_valid && may_go;
  assign read_address_o = step.read.address;
  wire goes = read_valid_o && read_ready_i;

  systile_matrix_sequencer #(.ROWS(ROWS), .PACKED_BLOCK(PACKED_BLOCK)) u_sequencer (
      .clk_i, .rst_i, .valid_i, .ready_o, .instruction_i, .illegal_o, .tile_is_packed_o(tile_is_packed),
      .tile_valid_o(tile_valid), .tile_ready_i(tile_ready), .tile_row_o(tile_row), .tile_rows_m1_o(tile_rows_m1),
      .step_valid_o(step_valid), .step_ready_i(may_go && read_ready_i), .step_o(step));

  wire load, swap, weight_outside, read_outside;
  wire [COLUMNS*ELEMENT_BITS-1:0] weights;
  systile_weight_feeder #(
      .ROWS(ROWS), .ROW_BITS(COLUMNS * ELEMENT_BITS), .WEIGHT_ROWS(WEIGHT_ROWS), .ULTRA_RAM(ULTRA_RAM),
      .PACKED_BLOCK(PACKED_BLOCK), .LEAD(LEAD), .LATENCY(ARRAY_ENTRY)
  ) u_weights (
      .clk_i, .rst_i, .write_i(weight_write_i), .write_row_i(weight_row_i), .write_data_i(weight_data_i),
      .tile_valid_i(tile_valid), .tile_ready_o(tile_ready), .tile_row_i(tile_row), .tile_rows_m1_i(tile_rows_m1),
      .tile_is_packed_i(tile_is_packed), .swappable_o(swappable), .swap_i(goes && step.opens_tile),
      .load_o(load), .weights_o(weights), .outside_o(weight_outside));

  wire [ROWS-1:0] mask;
  wire [ELEMENT_BITS-1:0] pad_value;
  logic [ROWS*ELEMENT_BITS-1:0] activations_q;
  systile_window_mask #(.LANES(ROWS), .ELEMENTS(ACTIVATION_ELEMENTS), .LATENCY(READ_LATENCY)) u_mask (
      .clk_i, .valid_i(goes), .read_i(step.read), .mask_o(mask), .outside_o(read_outside));
  systile_delay #(.BITS(ELEMENT_BITS), .CYCLES(READ_LATENCY)) u_pad (
      .clk_i, .data_i(step.pad_value[ELEMENT_BITS-1:0]), .data_o(pad_value));
  systile_delay #(.CYCLES(ARRAY_ENTRY)) u_swap (.clk_i, .data_i(goes && step.opens_tile), .data_o(swap));
  wire unused_pad = ^step.pad_value;

  always_ff @(posedge clk_i) begin
    recent_q <= {recent_q[1:0], goes};
    for (integer row = 0; row < ROWS; row++) begin
      activations_q[row*ELEMENT_BITS+:ELEMENT_BITS] <=
          mask[row] ? read_data_i[row*ELEMENT_BITS+:ELEMENT_BITS] : pad_value;
    end
  end

  wire [COLUMNS*SUM_BITS-1:0] sums;
  if (DOUBLE_CLOCK != 0 && systile_pipeline_pkg::HAS_PRIMITIVES) begin : g_double
    systile_double_array #(.ROWS(ROWS), .COLUMNS(COLUMNS), .CHAIN(CHAIN)) u_array (
        .clk_i, .fast_clk_i, .activations_i(activations_q), .swap_i(swap), .load_i(load), .weights_i(weights),
        .sums_o(sums));
  end else begin : g_single
    wire unused_clock = fast_clk_i;
    systile_array #(
        .ROWS(ROWS), .COLUMNS(COLUMNS), .ELEMENT_BITS(ELEMENT_BITS), .PACK_SHIFT(PACK_SHIFT), .CHAIN(CHAIN),
        .USE_DSP48E2(systile_pipeline_pkg::HAS_PRIMITIVES ? USE_DSP48E2 : 0)
    ) u_array (
        .clk_i, .activations_i(activations_q), .swap_i(swap), .load_i(load), .weights_i(weights), .sums_o(sums));
  end

  // Each pass of a group returns to the group's first row, and the next group follows on from its last.
  logic [12:0] row_q, group_row_q;
  logic [1:0] bank_q;
  logic accumulate_q, closes_q, row_outside_q;
  wire [12:0] next_row = row_q + 1'b1;
  wire [12:0] pass_start =
      step.opens_instruction ? 13'(step.accumulator_row) : step.opens_group ? next_row : group_row_q;

  always_ff @(posedge clk_i) begin
    if (goes) row_q <= step.opens_pass ? pass_start : next_row;
    if (goes && step.opens_pass) group_row_q <= pass_start;
    bank_q <= goes ? {step.accumulator_bank, !step.accumulator_bank} : 2'b00;
    accumulate_q <= step.accumulate;
    closes_q <= goes && step.closes_instruction;
    row_outside_q <= |bank_q && row_q >= 13'(ACCUMULATOR_ROWS);
  end
  assign outside_o = weight_outside || read_outside || row_outside_q;

  // The sums leave the array skewed, so the accumulators' control follows them from column to column.
  for (genvar stage = 0; stage < CELLS + 3; stage++) begin : g_control
    wire [1:0] bank, kept_bank;
    wire [ROW_BITS-1:0] row;
    if (stage == 0) begin : g_head
      systile_delay #(.BITS(4 + ROW_BITS), .CYCLES(FIRST_SUM - 3)) u_delay (
          .clk_i, .data_i({bank_q, accumulate_q ? bank_q : 2'b00, row_q[ROW_BITS-1:0]}),
          .data_o({bank, kept_bank, row}));
    end else begin : g_tail
      systile_delay #(.BITS(4 + ROW_BITS)) u_delay (
          .clk_i, .data_i({g_control[stage-1].bank, g_control[stage-1].kept_bank, g_control[stage-1].row}),
          .data_o({bank, kept_bank, row}));
    end
  end
  wire unused_control = ^g_control[CELLS+2].kept_bank;
  systile_delay #(.CYCLES(FIRST_SUM + CELLS - 1)) u_finished (.clk_i, .data_i(closes_q), .data_o(finished_o));

  // These open the accumulators' carry chains. The reset keeps them out of a slow shift-register LUT.
  wire will_be_low;
  logic [CELLS-1:0] lows_q;
  systile_delay #(.CYCLES(FIRST_SUM - 1)) u_low (.clk_i, .data_i(step.is_low), .data_o(will_be_low));
  always_ff @(posedge clk_i) lows_q <= rst_i ? '0 : {lows_q[CELLS-2:0], will_be_low};

  for (genvar column = 0; column < CELLS; column++) begin : g_column
    systile_accumulator #(
        .LANES(PACK), .ROWS(ACCUMULATOR_ROWS), .SUM_BITS(SUM_BITS), .ACCUMULATOR_BITS(ACCUMULATOR_BITS),
        .HAS_WIDE(ELEMENT_BITS == 8 ? 1 : 0)
    ) u_accumulator (
        .clk_i,
        .read_i(g_control[column].kept_bank),
        .read_row_i(g_control[column].row), .keep_i(g_control[column+1].kept_bank),
        .sums_i(sums[column*PACK*SUM_BITS+:PACK*SUM_BITS]), .is_low_i(lows_q[column]),
        .write_i(g_control[column+3].bank), .write_row_i(g_control[column+3].row),
        .drain_i, .drain_row_i, .drain_data_o(drain_data_o[column*PACK*ACCUMULATOR_BITS+:PACK*ACCUMULATOR_BITS]));
  end

`ifndef SYNTHESIS
  for (genvar ahead = 1; ahead <= 3; ahead++) begin : g_hazard
    always_ff @(posedge clk_i) begin
      if (!rst_i && (g_control[0].kept_bank & g_control[ahead].bank) != '0) begin
        row_is_read_after_its_write : assert (g_control[0].row != g_control[ahead].row);
      end
    end
  end
`endif
endmodule

`default_nettype wire
