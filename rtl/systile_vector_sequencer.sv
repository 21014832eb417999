// Unrolls a Vector or Table instruction into steps, one a cycle. Each group of lanes opens with a pause and its
// parameter rows; then each position takes its second operand, its taps, and the columns of a transposed block.
`default_nettype none

module systile_vector_sequencer #(
    parameter integer COLUMNS      = 16,
    parameter integer ELEMENT_BITS = 8,
    parameter integer FLOOR_LANES  = 16,
    parameter integer BLOCK_LANES  = 16
) (
    input wire clk_i,
    input wire rst_i,

    input  wire                            valid_i,
    output wire                            ready_o,        // with its last step
    input  wire                            is_table_i,     // then the low bits are a table_t
    input  wire  systile_isa_pkg::vector_t instruction_i,
    output logic                           illegal_o,

    output wire                                      step_valid_o,
    input  wire                                      step_ready_i,
    output wire systile_pipeline_pkg::vector_step_t step_o
);
  localparam integer LANE_BITS = $clog2(COLUMNS);
  localparam integer SLOT_BITS = ELEMENT_BITS == 8 ? LANE_BITS : LANE_BITS - 1;
  localparam logic [3:0] WEIGHT_ROWS = ELEMENT_BITS == 8 ? 3 : 2;
  localparam logic [3:0] BIAS_ROWS = ELEMENT_BITS == 8 ? 4 : 3;
  localparam logic [3:0] SCALE_ROWS = ELEMENT_BITS == 8 ? 3 : 2;

  systile_isa_pkg::window_t window;
  systile_isa_pkg::table_t table_fields;
  assign window = instruction_i.window;
  assign table_fields = instruction_i[systile_isa_pkg::TABLE_BITS-1:0];

  // The pause gives these a cycle to follow a new instruction.
  logic has_taps_q, is_depthwise_q, is_max_q, is_product_q, transposes_q;
  logic [4:0] single_q;  // for each loop, whether its count is one
  wire [19:0] groups_m1 = 20'(window.channels_m1[21:LANE_BITS]);
  wire [2:0] taps = instruction_i.taps;
  wire [2:0] result = instruction_i.result;
  wire floors = result == systile_isa_pkg::RESULT_FLOOR_FLOAT || result == systile_isa_pkg::RESULT_FLOOR_HALF;
  wire bad_raw = groups_m1 != '0 || 3'(instruction_i.raw_part) >= 3'(32 / ELEMENT_BITS);
  wire bad_block = window.channels_m1 >= 22'(BLOCK_LANES) || window.taps_x_m1 >= 16'(BLOCK_LANES) ||
      window.taps_y_m1 != '0 || taps != systile_isa_pkg::TAPS_SCALAR ||
      instruction_i.use_accumulators || instruction_i.use_second;

  always_ff @(posedge clk_i) begin
    single_q[4:2] <= {groups_m1 == '0, window.rows_m1 == '0, window.columns_m1 == '0};
    single_q[1:0] <= taps == systile_isa_pkg::TAPS_NONE ? '1 : {window.taps_y_m1 == '0, window.taps_x_m1 == '0};
    has_taps_q <= taps != systile_isa_pkg::TAPS_NONE;
    is_depthwise_q <= taps == systile_isa_pkg::TAPS_DEPTHWISE;
    is_max_q <= taps == systile_isa_pkg::TAPS_MAX;
    is_product_q <= taps == systile_isa_pkg::TAPS_PRODUCT;
    transposes_q <= result == systile_isa_pkg::RESULT_TRANSPOSE;
    illegal_o <= valid_i && !is_table_i && (
        taps > systile_isa_pkg::TAPS_PRODUCT || result > systile_isa_pkg::RESULT_TRANSPOSE ||
        (taps == systile_isa_pkg::TAPS_PRODUCT && !instruction_i.use_second) ||
        (floors && window.channels_m1 >= 22'(FLOOR_LANES)) ||
        (result == systile_isa_pkg::RESULT_RAW && bad_raw) ||
        (result == systile_isa_pkg::RESULT_TRANSPOSE && bad_block));
  end

  // One of these is set at a time.
  logic in_pause_q, in_table_q, in_setup_q, in_second_q, in_taps_q, in_block_q;
  logic ends_table_q, ends_block_q;  // in the last step of in_table_q, and of in_block_q
  logic [3:0] setup_left_q, block_index_q;
  logic [9:0] entry_q;
  logic [12:0] parameter_row_q, first_tap_row_q, accumulator_row_q;
  logic [23:0] block_offset_q;

  // Loops: taps across, taps down, columns, rows, groups.
  wire [4:0] first, last;
  wire step_ready;
  wire goes = valid_i && step_ready;
  wire first_tap = &first[1:0];
  wire last_tap = &last[1:0];
  wire ends_position = ends_block_q || (in_taps_q && last_tap && !transposes_q);
  wire opens_block = in_taps_q && last_tap && transposes_q;
  wire stays_in_block = in_block_q && !ends_block_q;
  wire stays_in_table = in_table_q && !ends_table_q;
  wire ends_group = ends_position && &last[3:2];
  wire ends_instruction = (ends_group && last[4]) || ends_table_q;
  wire next_tap = goes && (ends_position || (in_taps_q && !last_tap));
  wire next_position = goes && ends_position;
  wire next_row = next_position && last[2];
  assign ready_o = step_ready && ends_instruction;

  wire [23:0] tap_x, tap_row, position_x, position_row, group_offset, out_offset, second_offset;
  wire [15:0] tap_y, position_y;
  systile_loop_nest #(.LEVELS(2)) u_taps (
      .clk_i, .rst_i, .counts_m1_i(has_taps_q ? {window.taps_y_m1, window.taps_x_m1} : 32'b0),
      .single_i(single_q[1:0]), .advance_i(next_tap), .first_o(first[1:0]), .last_o(last[1:0]));
  systile_loop_nest #(.LEVELS(3), .BITS(20)) u_positions (
      .clk_i, .rst_i, .counts_m1_i({groups_m1, 20'(window.rows_m1), 20'(window.columns_m1)}),
      .single_i(single_q[4:2]), .advance_i(next_position), .first_o(first[4:2]), .last_o(last[4:2]));
  systile_loop_offset #(.LEVELS(1)) u_tap_x (
      .clk_i, .rst_i, .steps_i(window.tap_x_step), .last_i(last[0]), .advance_i(next_tap), .offset_o(tap_x));
  systile_loop_offset #(.LEVELS(1)) u_tap_row (
      .clk_i, .rst_i, .steps_i(window.tap_y_step), .last_i(last[1]),
      .advance_i(next_tap && last[0]), .offset_o(tap_row));
  systile_loop_offset #(.LEVELS(1), .BITS(16)) u_tap_y (
      .clk_i, .rst_i, .steps_i(window.dilation_y), .last_i(last[1]), .advance_i(next_tap && last[0]), .offset_o(tap_y));
  systile_loop_offset #(.LEVELS(1)) u_position_x (
      .clk_i, .rst_i, .steps_i(window.column_step), .last_i(last[2]), .advance_i(next_position), .offset_o(position_x));
  systile_loop_offset #(.LEVELS(1)) u_position_row (
      .clk_i, .rst_i, .steps_i(window.row_step), .last_i(last[3]), .advance_i(next_row), .offset_o(position_row));
  systile_loop_offset #(.LEVELS(1), .BITS(16)) u_position_y (
      .clk_i, .rst_i, .steps_i(window.stride_y), .last_i(last[3]), .advance_i(next_row), .offset_o(position_y));
  systile_loop_offset #(.LEVELS(1)) u_group (
      .clk_i, .rst_i, .steps_i(24'(COLUMNS)), .last_i(last[4]),
      .advance_i(next_row && last[3]), .offset_o(group_offset));
  systile_loop_offset #(.LEVELS(2)) u_out (
      .clk_i, .rst_i, .steps_i({instruction_i.out.row_step, instruction_i.out.column_step}),
      .last_i(last[3:2]), .advance_i(next_position), .offset_o(out_offset));
  systile_loop_offset #(.LEVELS(2)) u_second (
      .clk_i, .rst_i, .steps_i({instruction_i.second.row_step, instruction_i.second.column_step}),
      .last_i(last[3:2]), .advance_i(next_position), .offset_o(second_offset));
  wire unused_first = ^first[3:2];

  wire [9:0] next_entry = entry_q + 1'b1;
  wire [3:0] next_block_index = block_index_q + 1'b1;
  wire ends_setup = in_setup_q && setup_left_q == 4'd1;
  wire opens_position = ends_setup || (ends_position && !ends_group);
  wire [11:0] first_parameter_row = is_table_i ? table_fields.parameter_row : instruction_i.parameter_row;
  wire reads_tap_row = in_taps_q && is_depthwise_q;
  wire reads_parameters = in_setup_q || in_table_q || reads_tap_row;

  always_ff @(posedge clk_i) begin
    if (goes) begin
      in_pause_q <= ends_group || ends_instruction;
      in_table_q <= in_pause_q ? is_table_i : stays_in_table;
      in_setup_q <= in_pause_q ? !is_table_i : in_setup_q && !ends_setup;
      in_second_q <= opens_position && instruction_i.use_second;
      in_taps_q <= (opens_position && !instruction_i.use_second) || in_second_q || (in_taps_q && !last_tap);
      in_block_q <= opens_block || stays_in_block;
      ends_table_q <= in_pause_q ? is_table_i && table_fields.entries_m1 == '0
                                 : stays_in_table && next_entry == table_fields.entries_m1;
      ends_block_q <= opens_block ? window.channels_m1[3:0] == '0
                                  : stays_in_block && next_block_index == window.channels_m1[3:0];

      setup_left_q <= !in_pause_q ? setup_left_q - 1'b1 :
          (taps == systile_isa_pkg::TAPS_LANE ? WEIGHT_ROWS : 4'd0) + BIAS_ROWS + SCALE_ROWS;
      entry_q <= in_table_q ? next_entry : '0;
      block_index_q <= (in_taps_q && !last_tap) || stays_in_block ? next_block_index : '0;
      block_offset_q <= stays_in_block ? block_offset_q + instruction_i.transpose_step : '0;

      if (in_setup_q) first_tap_row_q <= parameter_row_q + 1'b1;
      if (in_pause_q && first[4]) parameter_row_q <= 13'(first_parameter_row);
      else if (ends_position && !ends_group) parameter_row_q <= first_tap_row_q;
      else if (in_table_q ? &entry_q[SLOT_BITS-1:0] : reads_parameters) parameter_row_q <= parameter_row_q + 1'b1;

      if (in_pause_q && first[4]) accumulator_row_q <= 13'(instruction_i.accumulator_row);
      else if (ends_position) accumulator_row_q <= accumulator_row_q + 1'b1;
    end
    if (rst_i) {in_pause_q, in_table_q, in_setup_q, in_second_q, in_taps_q, in_block_q} <= 6'b100000;
    if (rst_i) {ends_table_q, ends_block_q} <= '0;
  end

  // A step's addresses have up to five terms, so they are summed over two cycles.
  systile_pipeline_pkg::vector_step_t step_d, step_q, step;
  logic [23:0] dx_q, out_offset_q;
  logic step_valid_q;
  wire [6:0] lanes = last[4] ? 7'(window.channels_m1[LANE_BITS-1:0]) + 7'd1 : 7'(COLUMNS);
  wire opens_total = in_second_q || (in_taps_q && (transposes_q || (first_tap && !instruction_i.use_second)));
  wire counts = ends_position && !transposes_q && result != systile_isa_pkg::RESULT_RAW;

  always_comb begin
    step_d.reads = in_second_q || (in_taps_q && has_taps_q);
    step_d.read.address =
        in_second_q ? instruction_i.second.address + second_offset : window.address + position_row + tap_row;
    step_d.read.lanes = lanes;
    step_d.read.padded = window.padded && !in_second_q;
    step_d.read.x = window.x;
    step_d.read.y = window.y + position_y + tap_y;
    step_d.read.width = window.width;
    step_d.read.height = window.height;
    step_d.reads_parameters = reads_parameters;
    step_d.parameter_row = parameter_row_q;
    step_d.drains = opens_total && instruction_i.use_accumulators ? 2'b01 << instruction_i.accumulator_bank : 2'b00;
    step_d.accumulator_row = accumulator_row_q;
    step_d.writes_table = in_table_q;
    step_d.table_entry = table_fields.first_entry + entry_q;
    step_d.table_slot = 6'(entry_q[SLOT_BITS-1:0]);
    step_d.raw_part = instruction_i.raw_part;

    step_d.sum.zero = in_second_q ? instruction_i.second_zero : instruction_i.input_zero;
    step_d.sum.pad_lowest = in_taps_q && is_max_q;
    step_d.sum.takes_operand = in_second_q || in_taps_q;
    step_d.sum.keeps_larger = in_taps_q && is_max_q && !first_tap;
    step_d.sum.holds = in_second_q;
    step_d.sum.factor = !in_taps_q ? systile_pipeline_pkg::FACTOR_SCALAR :
        taps == systile_isa_pkg::TAPS_LANE ? systile_pipeline_pkg::FACTOR_LANE :
        is_depthwise_q ? systile_pipeline_pkg::FACTOR_ROW :
        is_product_q ? systile_pipeline_pkg::FACTOR_HELD : systile_pipeline_pkg::FACTOR_SCALAR;
    step_d.sum.scalar = in_second_q && !is_product_q ? instruction_i.second_weight :
        in_taps_q && (last_tap || !is_max_q) ? instruction_i.weight : '0;
    step_d.sum.loads_weight = in_setup_q && setup_left_q > BIAS_ROWS + SCALE_ROWS;
    step_d.sum.loads_bias = in_setup_q && setup_left_q > SCALE_ROWS;  // Weight rows pass through and out.
    step_d.sum.loads_scale = in_setup_q && setup_left_q <= SCALE_ROWS;
    step_d.sum.opens_total = opens_total;

    step_d.level.zero = instruction_i.output_zero;
    step_d.level.low = instruction_i.low;
    step_d.level.high = instruction_i.high;
    step_d.level.count_low = counts && instruction_i.count_low;
    step_d.level.count_high = counts && instruction_i.count_high;
    step_d.level.uses_table = ends_position && result == systile_isa_pkg::RESULT_TABLE;

    step_d.out.result = result;
    step_d.out.fills_block = in_taps_q && transposes_q;
    step_d.out.block_index = block_index_q;
    step_d.out.writes = ends_position || in_block_q;
    step_d.out.address = instruction_i.out.address + out_offset;
    step_d.out.lanes = in_block_q ? 7'(window.taps_x_m1[3:0]) + 7'd1 : lanes;
    step_d.out.closes_instruction = ends_instruction;
  end

  always_ff @(posedge clk_i) begin
    if (step_ready) begin
      step_valid_q <= valid_i;
      step_q <= step_d;
      dx_q <= in_second_q ? group_offset : group_offset + position_x + tap_x;
      out_offset_q <= group_offset + block_offset_q;
    end
    if (rst_i) step_valid_q <= 1'b0;
  end

  always_comb begin
    step = step_q;
    step.read.address = step_q.read.address + dx_q;
    step.read.x = step_q.read.x + dx_q;
    step.out.address = step_q.out.address + out_offset_q;
  end

  systile_skid #(.BITS($bits(step))) u_step (
      .clk_i, .rst_i, .valid_i(step_valid_q), .ready_o(step_ready), .data_i(step),
      .valid_o(step_valid_o), .ready_i(step_ready_i), .data_o(step_o));

`ifndef SYNTHESIS
  // A wire, because Icarus Verilog gets $onehot of a concatenation wrong.
  wire [5:0] phases = {in_pause_q, in_table_q, in_setup_q, in_second_q, in_taps_q, in_block_q};
  always_ff @(posedge clk_i) begin
    if (!rst_i) in_one_phase : assert ($onehot(phases));
  end
`endif
endmodule

`default_nettype wire
