// Unrolls a Vector or Table instruction into steps, one a cycle. Each group of lanes opens with a pause and its
// parameter rows; then each position takes its second operand, its taps, and the columns of a transposed block.
// Before a sliding sum, the lanes are also given each read's weights for the next two positions.
// A wide operand's low bytes take a step before its high ones, and a wide result may take one after the last tap.
`default_nettype none

module systile_vector_sequencer #(
    parameter integer COLUMNS      = 16,  // the array's outputs, and the lanes: a power of two, 4 to 64
    parameter integer ELEMENT_BITS = 8,   // 8 or 16
    parameter integer WEIGHT_BITS  = 24,  // of a lane's factor
    parameter integer VECTOR_TAPS  = 1,   // of a sliding window, in a cycle: 1 or 3
    parameter integer FLOOR_LANES  = 16,  // that hold floats to be floored
    parameter integer BLOCK_LANES  = 16   // the side of a transposed block: at most 16
) (
    input wire clk_i,
    input wire rst_i,

    input  wire                           valid_i,
    output wire                           ready_o,        // with its last step
    input  wire                           is_table_i,     // then the low bits are a table_t
    input  wire systile_isa_pkg::vector_t instruction_i,
    output wire                           illegal_o,

    output wire                                     step_valid_o,
    input  wire                                     step_ready_i,
    output wire systile_pipeline_pkg::vector_step_t step_o
);
  localparam logic INT8 = ELEMENT_BITS == 8;
  localparam integer LANE_BITS = $clog2(COLUMNS);
  localparam integer SLOT_BITS = INT8 ? LANE_BITS : LANE_BITS - 1;
  localparam logic [3:0] WEIGHT_ROWS = 4'(INT8 ? systile_isa_pkg::INT8_WEIGHT_ROWS : systile_isa_pkg::INT16_WEIGHT_ROWS);
  localparam logic [3:0] BIAS_ROWS = 4'(INT8 ? systile_isa_pkg::INT8_BIAS_ROWS : systile_isa_pkg::INT16_BIAS_ROWS);
  localparam logic [3:0] SCALE_ROWS = 4'(INT8 ? systile_isa_pkg::INT8_SCALE_ROWS : systile_isa_pkg::INT16_SCALE_ROWS);
  // From the last weight's step until the lanes can read it.
  localparam logic [3:0] SETTLING_STEPS = 4'd2;
  // After an instruction's last position: until the next can read its statistics, or may load its own scale words.
  localparam logic [4:0] STATISTIC_STEPS = 5'd28;
  localparam logic [4:0] LANE_ZERO_STEPS = 5'd4;
  localparam integer LEVEL_BITS = INT8 ? systile_isa_pkg::INT8_LEVEL_BITS : systile_isa_pkg::INT16_LEVEL_BITS;
  localparam logic [15:0] HIGHEST_INDEX = 16'(systile_isa_pkg::WIDE_TABLE_ENTRIES / 2 - 1);

  typedef enum logic [10:0] {
    PAUSE = 11'h001,
    TABLE = 11'h002,
    SETUP = 11'h004,
    WEIGHTS = 11'h008,
    SETTLE = 11'h010,
    SECOND_LOW = 11'h020,
    SECOND = 11'h040,
    TAPS_LOW = 11'h080,
    TAPS = 11'h100,
    TAIL = 11'h200,
    REST = 11'h400
  } phase_e;

  systile_isa_pkg::window_t window;
  systile_isa_pkg::table_t table_fields;
  assign window = instruction_i.window;
  assign table_fields = instruction_i[systile_isa_pkg::TABLE_BITS-1:0];
  wire unused_window = ^window;

  systile_pipeline_pkg::vector_plan_t plan;
  systile_vector_decoder #(
      .COLUMNS(COLUMNS), .ELEMENT_BITS(ELEMENT_BITS), .WEIGHT_BITS(WEIGHT_BITS), .VECTOR_TAPS(VECTOR_TAPS),
      .FLOOR_LANES(FLOOR_LANES), .BLOCK_LANES(BLOCK_LANES)
  ) u_decoder (.clk_i, .valid_i(valid_i && !is_table_i), .instruction_i, .plan_o(plan), .illegal_o);

  phase_e phase_d, phase_q;
  wire in_pause = |(phase_q & PAUSE);
  wire in_table = |(phase_q & TABLE);
  wire in_setup = |(phase_q & SETUP);
  wire in_weights = VECTOR_TAPS == 3 && |(phase_q & WEIGHTS);
  wire in_settle = VECTOR_TAPS == 3 && |(phase_q & SETTLE);
  wire in_second = |(phase_q & SECOND);
  wire in_taps = |(phase_q & TAPS);
  wire in_tail = |(phase_q & TAIL);
  wire in_second_low = INT8 && |(phase_q & SECOND_LOW);
  wire in_taps_low = INT8 && |(phase_q & TAPS_LOW);
  wire in_rest = INT8 && |(phase_q & REST);

  logic closes_q, ends_tail_q;  // in the last step of TABLE or REST, and of TAIL
  logic [4:0] rest_left_q;
  logic [9:0] statistic_row_q;
  logic [3:0] steps_left_q, block_index_q;
  logic [1:0] ahead_q;  // in WEIGHTS and in a warm-up: how many positions ahead lies the one that it serves
  logic [4:0] read_index_q;
  logic [9:0] entry_q;
  logic [12:0] parameter_row_q, first_tap_row_q, accumulator_row_q;
  logic [23:0] block_offset_q;

  // Loops: reads across the kernel, taps down it, columns, rows, groups.
  wire [4:0] first, last;
  wire step_ready;
  wire goes = valid_i && step_ready;
  wire first_tap = &first[1:0];
  wire last_tap = &last[1:0];
  wire is_real = VECTOR_TAPS == 1 || ahead_q == '0;
  wire ends_position = ends_tail_q || (in_taps && last_tap && !plan.has_tail);
  wire opens_tail = in_taps && last_tap && plan.has_tail;
  wire in_block = in_tail && plan.transposes;
  wire stays_in_block = in_tail && !ends_tail_q;
  wire ends_group = ends_position && &last[3:2];
  wire ends_instruction = (ends_group && last[4] && !plan.rests) || closes_q;
  wire next_tap = goes && (ends_position || (in_taps && !last_tap) || in_weights);
  wire next_position = goes && ends_position;
  wire next_row = next_position && last[2];
  assign ready_o = step_ready && ends_instruction;

  wire [23:0] tap_x, tap_row, position_x, position_row, group_offset, out_offset, second_offset;
  wire [15:0] tap_y, position_y;
  systile_loop_nest #(.LEVELS(2)) u_taps (
      .clk_i, .rst_i, .counts_m1_i({plan.has_taps ? window.taps_y_m1 : 16'b0, plan.reads_x_m1}),
      .single_i(plan.single[1:0]), .advance_i(next_tap), .first_o(first[1:0]), .last_o(last[1:0]));
  systile_loop_nest #(.LEVELS(3), .BITS(20)) u_positions (
      .clk_i, .rst_i, .counts_m1_i({20'(window.channels_m1[21:LANE_BITS]), 20'(window.rows_m1), 20'(plan.columns_m1)}),
      .single_i(plan.single[4:2]), .advance_i(next_position), .first_o(first[4:2]), .last_o(last[4:2]));
  systile_loop_offset #(.LEVELS(1)) u_tap_x (
      .clk_i, .rst_i, .steps_i(plan.read_x_step), .last_i(last[0]), .advance_i(next_tap), .offset_o(tap_x));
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
      .last_i(last[3:2]), .advance_i(next_position && is_real), .offset_o(out_offset));
  systile_loop_offset #(.LEVELS(2)) u_second (
      .clk_i, .rst_i, .steps_i({instruction_i.second.row_step, instruction_i.second.column_step}),
      .last_i(last[3:2]), .advance_i(next_position), .offset_o(second_offset));
  wire unused_first = ^first[3:2];

  // An int8 table of whole words loads a word a step.
  wire [9:0] in_word = INT8 && table_fields.first_entry[1:0] == '0 && &table_fields.entries_m1[1:0] ? 10'd3 : 10'd0;
  wire [9:0] last_entry = entry_q | in_word;
  wire [9:0] next_entry = last_entry + 1'b1;
  wire [9:0] table_entry = table_fields.first_entry + entry_q;

  wire [3:0] next_block_index = block_index_q + 1'b1;
  wire ends_count = steps_left_q == 4'd1;
  wire stores_weights = plan.slides && !plan.is_max;

  always_comb begin
    phase_d = phase_q;
    if (in_pause && is_table_i) phase_d = TABLE;
    if (in_pause && !is_table_i) phase_d = SETUP;
    if (((in_setup || in_settle) && ends_count) || in_second || in_taps || ends_tail_q) begin
      if (plan.wide_taps) phase_d = TAPS_LOW;
      else phase_d = TAPS;
    end
    if (plan.has_second_step && ((in_setup && ends_count) || (ends_position && !plan.holds_second))) begin
      if (plan.wide_second) phase_d = SECOND_LOW;
      else phase_d = SECOND;
    end
    if (in_second_low) phase_d = SECOND;
    if (in_taps_low) phase_d = TAPS;
    if (in_setup && ends_count && stores_weights) phase_d = WEIGHTS;
    if (in_weights && last_tap && ahead_q[0]) phase_d = SETTLE;
    if (opens_tail) phase_d = TAIL;
    if (ends_group || closes_q) phase_d = PAUSE;
    if (ends_group && last[4] && plan.rests) phase_d = REST;
  end

  // A warm-up reads nothing that lies before the window, and a position has no weight for such a tap.
  wire serves_near = plan.slides && (plan.first_serves_near || !first[0]);
  wire serves_far = plan.slides && (first[0] ? plan.first_serves_far : plan.rest_serve_far);
  wire is_tap = is_real || (ahead_q[1] ? serves_far : serves_near);

  wire [11:0] first_parameter_row = is_table_i ? table_fields.parameter_row : instruction_i.parameter_row;
  wire walks_tap_rows = plan.is_depthwise && (in_taps || in_weights);
  wire [2:0] rows_on = (in_setup ? ends_count : walks_tap_rows && last[0] && !last[1]) ? plan.rows_to_first :
      walks_tap_rows && !last[0] ? 3'(plan.rows_to_next) : 3'd1;
  wire [12:0] next_parameter_row = parameter_row_q + 13'(rows_on);

  always_ff @(posedge clk_i) begin
    if (goes) begin
      phase_q <= phase_d;
      closes_q <= in_pause ? is_table_i && table_fields.entries_m1 == in_word :
          in_rest ? rest_left_q == 5'd2 : in_table && !closes_q && (next_entry | in_word) == table_fields.entries_m1;
      ends_tail_q <= opens_tail ? !plan.transposes || window.channels_m1[3:0] == '0
                                : stays_in_block && next_block_index == window.channels_m1[3:0];
      rest_left_q <= in_rest ? rest_left_q - 1'b1 : plan.reduces ? STATISTIC_STEPS : LANE_ZERO_STEPS;

      steps_left_q <= in_weights ? SETTLING_STEPS : !in_pause ? steps_left_q - 1'b1 :
          (instruction_i.taps == systile_isa_pkg::TAPS_LANE ? WEIGHT_ROWS : 4'd0) + BIAS_ROWS + SCALE_ROWS;
      entry_q <= in_table ? next_entry : '0;
      block_index_q <= (in_taps && !last_tap) || stays_in_block ? next_block_index : '0;
      block_offset_q <= stays_in_block ? block_offset_q + instruction_i.transpose_step : '0;
      read_index_q <= (in_taps || in_weights) && !last_tap ? read_index_q + 1'b1 : '0;

      if (in_pause) ahead_q <= '0;
      else if (in_setup && ends_count && stores_weights) ahead_q <= 2'd2;
      else if ((in_setup && ends_count) || in_settle || (ends_position && last[2])) ahead_q <= plan.warm_ups;
      else if (last_tap && (in_weights || in_taps) && !is_real) ahead_q <= ahead_q - 1'b1;

      if (in_setup) first_tap_row_q <= next_parameter_row;
      if (in_pause && (first[4] || plan.shares_parameters)) parameter_row_q <= 13'(first_parameter_row);
      else if (ends_position ? !ends_group : in_weights && last_tap) parameter_row_q <= first_tap_row_q;
      else if (in_table ? &last_entry[SLOT_BITS-1:0] : in_setup || walks_tap_rows) parameter_row_q <= next_parameter_row;

      if (in_pause && first[4]) accumulator_row_q <= 13'(instruction_i.accumulator_row);
      else if (ends_position) accumulator_row_q <= accumulator_row_q + 1'b1;

      if (in_pause) statistic_row_q <= 10'(instruction_i.statistic_row);
      else if (ends_position) statistic_row_q <= statistic_row_q + 1'b1;
    end
    if (rst_i) begin
      phase_q <= PAUSE;
      {closes_q, ends_tail_q} <= '0;
    end
  end

  // A step's addresses have up to seven terms, so they are summed over two cycles.
  systile_pipeline_pkg::vector_step_t step_d, step_q, step;
  logic [23:0] dx_q, plane_q, out_offset_q;
  logic step_valid_q;
  wire [6:0] lanes = last[4] ? 7'(window.channels_m1[LANE_BITS-1:0]) + 7'd1 : 7'(COLUMNS);
  wire reads_low = in_second_low || in_taps_low;
  wire reads_second = in_second || in_second_low || ((in_taps || in_taps_low) && plan.reads_only_second);
  wire indexes = opens_tail && plan.wide_table;
  // A product's second operand adds nothing itself.
  wire opens_total = plan.has_second_step && !plan.is_product ? in_second : in_taps && (plan.transposes || first_tap);
  wire gives_result = ends_position && is_real;
  wire counts = gives_result && !plan.transposes && instruction_i.result != systile_isa_pkg::RESULT_RAW;
  wire reads_tap_row = plan.is_depthwise && (in_weights ? is_tap : in_taps && is_real);
  wire [2:0] rows_back = !in_weights ? '0 : plan.strides ? {ahead_q, 1'b0} : {1'b0, ahead_q};

  // The lanes work in 16 bits, of which a narrow element has the top ones, and a narrow level the bottom ones.
  function automatic logic [15:0] as_zero(input logic [15:0] field, input logic is_wide);
    as_zero = is_wide ? field : field << (16 - ELEMENT_BITS);
  endfunction
  function automatic logic [15:0] as_level(input logic [15:0] field, input logic is_wide);
    as_level = is_wide ? field : 16'($signed(field[LEVEL_BITS-1:0]));
  endfunction

  always_comb begin
    step_d.reads = reads_low || reads_second || (in_taps && plan.has_taps && is_tap);
    step_d.read.address =
        reads_second ? instruction_i.second.address + second_offset : plan.address + position_row + tap_row;
    step_d.read.lanes = lanes;
    step_d.read.padded = window.padded && !reads_second;
    step_d.read.x = plan.x;
    step_d.read.y = window.y + position_y + tap_y;
    step_d.read.width = window.width;
    step_d.read.height = window.height;
    step_d.reads_parameters = in_setup || in_table || reads_tap_row;
    step_d.parameter_row = parameter_row_q - 13'(rows_back);
    step_d.drains = opens_total && instruction_i.use_accumulators ? 2'b01 << instruction_i.accumulator_bank : 2'b00;
    step_d.accumulator_row = accumulator_row_q;
    step_d.table_bytes = !in_table ? '0 : INT8 && !in_word[0] ? 4'b0001 << table_entry[1:0] : '1;
    step_d.table_word = INT8 ? 9'(table_entry[9:2]) : table_entry[8:0];
    step_d.table_source = 7'(entry_q[SLOT_BITS-1:0]) << (INT8 ? 0 : 2);
    step_d.raw_part = instruction_i.raw_part;

    step_d.statistic_outside = ends_position && statistic_row_q >= 10'(systile_isa_pkg::STATISTIC_ROWS) &&
        (plan.reduces || plan.offsets_input || plan.offsets_output || plan.uses_scale);
    step_d.shared.row = statistic_row_q[8:0];
    step_d.shared.input_zero = reads_second ? as_zero(instruction_i.second_zero, plan.wide_second)
                                            : as_zero(instruction_i.input_zero, plan.wide_input);
    step_d.shared.output_zero = indexes ? '0 : as_level(instruction_i.output_zero, plan.wide_levels);
    step_d.shared.extra_shift = indexes ? instruction_i.table_shift : '0;
    step_d.shared.offsets_input = in_taps && !plan.reads_only_second && plan.offsets_input;
    step_d.shared.offsets_output = (indexes || gives_result) && plan.offsets_output;
    step_d.shared.uses_scale = (indexes || gives_result) && plan.uses_scale;

    step_d.gather.reduces = gives_result && plan.reduces ? instruction_i.reduces : systile_isa_pkg::REDUCES_NONE;
    step_d.gather.lanes = lanes;
    step_d.gather.is_wide = plan.wide_output;
    step_d.gather.row = statistic_row_q[8:0];
    step_d.gather.opens = first[4];
    step_d.gather.closes = last[4];
    step_d.keep.keeps = instruction_i.keeps;
    step_d.keep.gain = instruction_i.gain;
    step_d.keep.gain_shift = instruction_i.gain_shift;

    step_d.sum.takes_low = reads_low;
    step_d.sum.clears_low = !reads_low;
    step_d.sum.pad_lowest = in_taps && plan.is_max;
    step_d.sum.takes_operand = in_second || in_taps;
    step_d.sum.keeps_larger = in_taps && plan.is_max && (!first_tap || plan.slides);
    step_d.sum.holds = in_second || (in_taps && plan.is_square);
    step_d.sum.factor = systile_pipeline_pkg::FACTOR_SCALAR;
    if (in_taps && instruction_i.taps == systile_isa_pkg::TAPS_LANE) step_d.sum.factor = systile_pipeline_pkg::FACTOR_LANE;
    if (reads_tap_row || (in_taps && plan.is_product)) step_d.sum.factor = systile_pipeline_pkg::FACTOR_ELEMENT;
    if (in_taps && (plan.is_square || (plan.is_product && plan.wide_second))) begin
      step_d.sum.factor = systile_pipeline_pkg::FACTOR_WIDE;
    end
    step_d.sum.factor_is_held = plan.is_product;
    step_d.sum.scalar = reads_second && !reads_low && !plan.is_product ? instruction_i.second_weight :
        (in_weights && is_tap) || (in_taps && (last_tap || !plan.is_max)) ? instruction_i.weight : '0;
    step_d.sum.loads_weight = in_setup && steps_left_q > BIAS_ROWS + SCALE_ROWS;
    step_d.sum.loads_bias = in_setup && steps_left_q > SCALE_ROWS;  // Weight rows pass through and out.
    step_d.sum.loads_scale = in_setup && steps_left_q <= SCALE_ROWS;
    step_d.sum.opens_total = opens_total;

    step_d.slide.index = read_index_q;
    step_d.slide.stores_near = in_weights && ahead_q[0];
    step_d.slide.stores_far = in_weights && ahead_q[1];
    step_d.slide.clears = in_setup || in_settle;
    step_d.slide.opens_sum = in_taps && first_tap && stores_weights;
    step_d.slide.opens_peak = in_taps && first_tap && plan.slides && plan.is_max;
    step_d.slide.serves_near = in_taps && serves_near;
    step_d.slide.serves_far = in_taps && serves_far;

    step_d.level.has_lane_zeros = gives_result && plan.has_lane_zeros;
    step_d.level.low = indexes ? ~HIGHEST_INDEX : as_level(instruction_i.low, plan.wide_levels);
    step_d.level.high = indexes ? HIGHEST_INDEX : as_level(instruction_i.high, plan.wide_levels);
    step_d.level.count_low = counts && instruction_i.count_low;
    step_d.level.count_high = counts && instruction_i.count_high;
    step_d.level.counts_far = plan.counts_far;
    step_d.level.uses_table = gives_result && instruction_i.result == systile_isa_pkg::RESULT_TABLE && !plan.wide_table;
    step_d.level.indexes = indexes;
    step_d.level.is_wide = gives_result && plan.wide_output;
    step_d.plane_step = plan.wide_output ? instruction_i.output_plane_step : '0;

    step_d.out.result = instruction_i.result;
    step_d.out.fills_block = in_taps && plan.transposes;
    step_d.out.block_index = block_index_q;
    step_d.out.writes = (gives_result && !plan.writes_nothing && !plan.writes_weights) || in_block;
    step_d.out.writes_weights = gives_result && plan.writes_weights;
    step_d.out.address = instruction_i.out.address + out_offset;
    step_d.out.lanes = in_block ? 7'(window.taps_x_m1[3:0]) + 7'd1 : lanes;
    step_d.out.closes_instruction = ends_instruction;
  end

  always_ff @(posedge clk_i) begin
    if (step_ready) begin
      step_valid_q <= valid_i;
      step_q <= step_d;
      dx_q <= reads_second ? group_offset : group_offset + position_x + tap_x;
      plane_q <= !reads_low ? '0 : reads_second ? instruction_i.second_plane_step : instruction_i.input_plane_step;
      out_offset_q <= group_offset + block_offset_q;
    end
    if (rst_i) step_valid_q <= 1'b0;
  end

  always_comb begin
    step = step_q;
    step.read.address = step_q.read.address + dx_q + plane_q;
    step.read.x = step_q.read.x + dx_q;
    step.out.address = step_q.out.address + out_offset_q;
  end

  systile_skid #(.BITS($bits(step))) u_step (
      .clk_i, .rst_i, .valid_i(step_valid_q), .ready_o(step_ready), .data_i(step),
      .valid_o(step_valid_o), .ready_i(step_ready_i), .data_o(step_o));

`ifndef SYNTHESIS
  always_ff @(posedge clk_i) begin
    if (!rst_i) in_one_phase : assert ($onehot(phase_q));
    if (!rst_i && goes && ends_position && last[2]) row_ends_after_its_warm_ups : assert (is_real);
    if (!rst_i && goes && in_taps && plan.slides) weights_have_room : assert (read_index_q != '1);
  end
`endif
endmodule

`default_nettype wire
