// Unrolls a Matrix instruction into tiles, and each tile into vectors, one a cycle with no gap between tiles.
// Tiles are announced ahead of their vectors, so that their weights can load early. A wide window passes over
// each tile twice: all its high bytes, and then all its low ones.
`default_nettype none

module systile_matrix_sequencer #(
    parameter integer ROWS         = 16,  // the array's inputs: a power of two, 4 to 64
    parameter integer PACKED_BLOCK = 16   // rows of weights to a row of scales; 0 allows neither packed nor wide
) (
    input wire clk_i,
    input wire rst_i,

    input  wire                           valid_i,
    output wire                           ready_o,        // with its last tile
    input  wire systile_isa_pkg::matrix_t instruction_i,
    output logic                          illegal_o,

    output wire                    tile_valid_o,
    input  wire                    tile_ready_i,
    output wire [            16:0] tile_row_o,
    output wire [$clog2(ROWS)-1:0] tile_rows_m1_o,
    output wire                    tile_is_packed_o,

    output wire                                     step_valid_o,
    input  wire                                     step_ready_i,
    output wire systile_pipeline_pkg::matrix_step_t step_o
);
  localparam integer ROW_BITS = $clog2(ROWS);
  localparam logic HAS_PLANES = PACKED_BLOCK != 0;
  localparam logic [ROW_BITS-1:0] BLOCK_M1 = ROW_BITS'(PACKED_BLOCK - 1);

  typedef struct packed {
    systile_pipeline_pkg::matrix_step_t origin;
    logic [15:0] columns_m1, rows_m1, stride_y;
    logic [1:0] single;  // whether there is one row, and one column
    logic [23:0] column_step, row_step, plane_step;
    logic is_wide;
    logic has_few_positions;
  } tile_t;

  systile_isa_pkg::window_t window;
  assign window = instruction_i.window;

  wire is_packed = HAS_PLANES && instruction_i.packed_weights;
  wire splits_block = is_packed && (window.channels_m1[ROW_BITS-1:0] & BLOCK_M1) != BLOCK_M1;
  wire has_new_field = {instruction_i.wide, instruction_i.packed_weights, instruction_i.plane_step} != '0;
  always_ff @(posedge clk_i) illegal_o <= valid_i && (HAS_PLANES ? splits_block : has_new_field);

  // The loops need a cycle to find which of a new instruction's counts are one.
  wire [19:0] chunks_m1 = 20'(window.channels_m1[21:ROW_BITS]);
  logic decoded_q;
  logic [3:0] single_q;
  always_ff @(posedge clk_i) begin
    decoded_q <= valid_i && !ready_o && !rst_i;
    single_q  <= {instruction_i.groups_m1 == '0, window.taps_y_m1 == '0, window.taps_x_m1 == '0, chunks_m1 == '0};
  end

  // Tiles: chunks of channels, then taps across, taps down, and groups.
  wire [3:0] first, last;
  wire [23:0] dx, tap_row;
  wire [15:0] dy;
  logic [16:0] weight_offset_q;
  logic announced_q;  // tile_q holds a tile that has yet to enter the two queues
  wire weights_ready, tiles_ready;
  wire forward = !announced_q || (weights_ready && tiles_ready);
  wire advance = decoded_q && forward;
  wire [ROW_BITS-1:0] rows_m1 = last[0] ? window.channels_m1[ROW_BITS-1:0] : '1;
  // A tile has one packed block, or two.
  wire [6:0] stored_rows_m1 =
      !is_packed ? 7'(rows_m1) : (rows_m1 & ~BLOCK_M1) != '0 ? 7'(PACKED_BLOCK + 1) : 7'(PACKED_BLOCK / 2);

  systile_loop_nest #(.LEVELS(4), .BITS(20)) u_tiles (
      .clk_i, .rst_i, .single_i(single_q), .advance_i(advance), .first_o(first), .last_o(last),
      .counts_m1_i({20'(instruction_i.groups_m1), 20'(window.taps_y_m1), 20'(window.taps_x_m1), chunks_m1}));
  systile_loop_offset #(.LEVELS(2)) u_dx (
      .clk_i, .rst_i, .steps_i({window.tap_x_step, 24'(ROWS)}), .last_i(last[1:0]), .advance_i(advance), .offset_o(dx));
  systile_loop_offset #(.LEVELS(1)) u_tap_row (
      .clk_i, .rst_i, .steps_i(window.tap_y_step), .last_i(last[2]),
      .advance_i(advance && &last[1:0]), .offset_o(tap_row));
  systile_loop_offset #(.LEVELS(1), .BITS(16)) u_dy (
      .clk_i, .rst_i, .steps_i(window.dilation_y), .last_i(last[2]), .advance_i(advance && &last[1:0]), .offset_o(dy));
  assign ready_o = advance && &last;

  function automatic logic is_few(input logic [15:0] count_m1);
    is_few = count_m1[15:2] == '0 && count_m1[1:0] != 2'd3;
  endfunction

  tile_t tile_d, tile_q;
  logic [16:0] weight_row_q;
  logic [ROW_BITS-1:0] rows_m1_q;
  logic is_packed_q;
  wire has_few_positions = is_few(window.rows_m1) && is_few(window.columns_m1);

  always_comb begin
    tile_d.origin.read.address = window.address + tap_row + dx;
    tile_d.origin.read.lanes = 7'(rows_m1) + 7'd1;
    tile_d.origin.read.padded = window.padded;
    tile_d.origin.read.x = window.x + dx;
    tile_d.origin.read.y = window.y + dy;
    tile_d.origin.read.width = window.width;
    tile_d.origin.read.height = window.height;
    tile_d.origin.pad_value = instruction_i.pad_value;
    tile_d.origin.accumulator_row = instruction_i.accumulator_row;
    tile_d.origin.accumulator_bank = instruction_i.accumulator_bank;
    tile_d.origin.accumulate = instruction_i.accumulate || !(&first[2:0]);
    tile_d.origin.needs_gap = &first || has_few_positions;
    tile_d.origin.is_low = 1'b0;
    tile_d.origin.opens_pass = 1'b1;
    tile_d.origin.opens_tile = 1'b1;
    tile_d.origin.opens_group = &first[2:0];
    tile_d.origin.opens_instruction = &first;
    tile_d.origin.closes_instruction = &last;
    tile_d.columns_m1 = window.columns_m1;
    tile_d.rows_m1 = window.rows_m1;
    tile_d.single = {window.rows_m1 == '0, window.columns_m1 == '0};
    tile_d.stride_y = window.stride_y;
    tile_d.column_step = window.column_step;
    tile_d.row_step = window.row_step;
    tile_d.plane_step = instruction_i.plane_step;
    tile_d.is_wide = instruction_i.wide;
    tile_d.has_few_positions = has_few_positions;
  end

  always_ff @(posedge clk_i) begin
    if (forward) begin
      announced_q <= decoded_q;
      tile_q <= tile_d;
      weight_row_q <= 17'(instruction_i.weight_row) + weight_offset_q;
      rows_m1_q <= rows_m1;
      is_packed_q <= is_packed;
    end
    if (advance) weight_offset_q <= &last ? '0 : weight_offset_q + 17'(stored_rows_m1) + 17'd1;
    if (rst_i) begin
      announced_q <= 1'b0;
      weight_offset_q <= '0;
    end
  end

  tile_t tile;
  wire tile_valid, step_ready;
  wire [1:0] position_first, position_last;
  logic is_low_q;
  wire last_pass = !HAS_PLANES || !tile.is_wide || is_low_q;
  wire ends_tile = &position_last && last_pass;
  systile_skid #(.BITS(18 + ROW_BITS)) u_weights (
      .clk_i, .rst_i, .valid_i(announced_q && tiles_ready), .ready_o(weights_ready),
      .data_i({weight_row_q, rows_m1_q, is_packed_q}),
      .valid_o(tile_valid_o), .ready_i(tile_ready_i), .data_o({tile_row_o, tile_rows_m1_o, tile_is_packed_o}));
  systile_skid #(.BITS($bits(tile))) u_tile (
      .clk_i, .rst_i, .valid_i(announced_q && weights_ready), .ready_o(tiles_ready), .data_i(tile_q),
      .valid_o(tile_valid), .ready_i(step_ready && ends_tile), .data_o(tile));

  // Vectors: columns, then rows, then planes.
  wire moves = tile_valid && step_ready;
  wire [23:0] position, x;
  wire [15:0] y;
  systile_loop_nest #(.LEVELS(2)) u_positions (
      .clk_i, .rst_i, .counts_m1_i({tile.rows_m1, tile.columns_m1}), .single_i(tile.single), .advance_i(moves),
      .first_o(position_first), .last_o(position_last));
  always_ff @(posedge clk_i) begin
    if (moves && &position_last) is_low_q <= !last_pass;
    if (rst_i) is_low_q <= 1'b0;
  end
  systile_loop_offset #(.LEVELS(3)) u_position (
      .clk_i, .rst_i, .steps_i({tile.plane_step, tile.row_step, tile.column_step}),
      .last_i({last_pass, position_last}), .advance_i(moves), .offset_o(position));
  systile_loop_offset #(.LEVELS(1)) u_x (
      .clk_i, .rst_i, .steps_i(tile.column_step), .last_i(position_last[0]), .advance_i(moves), .offset_o(x));
  systile_loop_offset #(.LEVELS(1), .BITS(16)) u_y (
      .clk_i, .rst_i, .steps_i(tile.stride_y), .last_i(position_last[1]),
      .advance_i(moves && position_last[0]), .offset_o(y));

  systile_pipeline_pkg::matrix_step_t step;
  always_comb begin
    step = tile.origin;
    step.read.address = tile.origin.read.address + position;
    step.read.x = tile.origin.read.x + x;
    step.read.y = tile.origin.read.y + y;
    step.opens_pass = &position_first;
    step.opens_tile = &position_first && !is_low_q;
    step.closes_instruction = tile.origin.closes_instruction && ends_tile;
    if (is_low_q) begin
      {step.is_low, step.accumulate} = '1;
      {step.pad_value, step.opens_group, step.opens_instruction} = '0;
      step.needs_gap = tile.has_few_positions;
    end
  end

  systile_skid #(.BITS($bits(step))) u_step (
      .clk_i, .rst_i, .valid_i(tile_valid), .ready_o(step_ready), .data_i(step),
      .valid_o(step_valid_o), .ready_i(step_ready_i), .data_o(step_o));
endmodule

`default_nettype wire
