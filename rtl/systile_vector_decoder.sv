// Works out what a Vector instruction asks of the sequencer. Its simpler parts are ready after a cycle and the rest
// after three, which the pause and the parameter rows of the first group leave time for.
//
// A window slides if its positions are one or two taps apart. Each read is then the highest of up to three taps, and
// a row of the kernel takes these reads:
//   one tap apart:   taps_x 2 to 9, taps (taps_x - 1) % 3, and every third from there
//   two taps apart:  taps_x 3 to 6, the last two taps
// isa/src/pace.cpp counts the cycles that follow from this.
`default_nettype none

module systile_vector_decoder #(
    parameter integer COLUMNS      = 16,  // the array's outputs, and the lanes: a power of two, 4 to 64
    parameter integer ELEMENT_BITS = 8,   // 8 or 16
    parameter integer WEIGHT_BITS  = 24,  // of a lane's factor
    parameter integer VECTOR_TAPS  = 1,   // of a sliding window, in a cycle: 1 or 3
    parameter integer FLOOR_LANES  = 16,  // that hold floats to be floored
    parameter integer BLOCK_LANES  = 16   // the side of a transposed block: at most 16
) (
    input  wire                                clk_i,
    input  wire                                valid_i,
    input  wire systile_isa_pkg::vector_t      instruction_i,
    output systile_pipeline_pkg::vector_plan_t plan_o,
    output logic                               illegal_o
);
  localparam logic INT8 = ELEMENT_BITS == 8;

  systile_isa_pkg::window_t window;
  assign window = instruction_i.window;
  wire [2:0] taps = instruction_i.taps;
  wire [2:0] result = instruction_i.result;
  wire has_taps = taps != systile_isa_pkg::TAPS_NONE;
  wire one_group = window.channels_m1[21:$clog2(COLUMNS)] == '0;
  wire unused_fields = ^{instruction_i, window};

  wire floors = result == systile_isa_pkg::RESULT_FLOOR_FLOAT || result == systile_isa_pkg::RESULT_FLOOR_HALF;
  wire bad_raw = !one_group || 3'(instruction_i.raw_part) >= 3'(32 / ELEMENT_BITS);
  wire bad_block = window.channels_m1 >= 22'(BLOCK_LANES) || window.taps_x_m1 >= 16'(BLOCK_LANES) ||
      window.taps_y_m1 != '0 || taps != systile_isa_pkg::TAPS_SCALAR ||
      instruction_i.use_accumulators || instruction_i.use_second;

  // What version 2 added. An int16 core has none of it.
  wire reduces = instruction_i.reduces != systile_isa_pkg::REDUCES_NONE;
  wire uses_offset = instruction_i.uses_offset != systile_isa_pkg::USES_OFFSET_NONE;
  wire offsets_output = instruction_i.uses_offset == systile_isa_pkg::USES_OFFSET_OUTPUT;
  wire has_lane_zeros = instruction_i.uses_scale && taps == systile_isa_pkg::TAPS_LANE;
  wire has_new_mode = taps == systile_isa_pkg::TAPS_SQUARE || result > systile_isa_pkg::RESULT_TRANSPOSE;
  wire has_new_flag = instruction_i.wide_input || instruction_i.wide_second || instruction_i.wide_output ||
      instruction_i.shares_parameters || instruction_i.counts_far || reduces || uses_offset || instruction_i.uses_scale;
  wire has_new_number = {
    instruction_i.keeps, instruction_i.statistic_row, instruction_i.table_shift, instruction_i.gain,
    instruction_i.gain_shift, instruction_i.output_plane_step, instruction_i.input_plane_step,
    instruction_i.second_plane_step
  } != '0;
  wire is_table = result == systile_isa_pkg::RESULT_TABLE;
  wire writes_levels = result == systile_isa_pkg::RESULT_LEVEL || is_table;
  wire keeps_scale = instruction_i.keeps >= systile_isa_pkg::KEEPS_RECIPROCAL;
  wire bad_flags = ((has_new_flag || has_new_mode) && !writes_levels && result <= systile_isa_pkg::RESULT_TRANSPOSE) ||
      (instruction_i.wide_second && !instruction_i.use_second) || (instruction_i.wide_input && !has_taps) ||
      ((instruction_i.wide_output || instruction_i.reduces == systile_isa_pkg::REDUCES_ELEMENTS) && !writes_levels) ||
      (reduces && (keeps_scale ? instruction_i.uses_scale : uses_offset)) ||
      (has_lane_zeros && (result != systile_isa_pkg::RESULT_LEVEL || offsets_output)) ||
      instruction_i.uses_offset > systile_isa_pkg::USES_OFFSET_OUTPUT;

  always_ff @(posedge clk_i) begin
    illegal_o <= valid_i && (
        taps > systile_isa_pkg::TAPS_SQUARE || (INT8 ? bad_flags : has_new_mode || has_new_flag || has_new_number) ||
        (taps == systile_isa_pkg::TAPS_PRODUCT && !instruction_i.use_second) ||
        (floors && window.channels_m1 >= 22'(FLOOR_LANES)) ||
        (result == systile_isa_pkg::RESULT_RAW && bad_raw) ||
        (result == systile_isa_pkg::RESULT_TRANSPOSE && bad_block));
  end

  wire [WEIGHT_BITS-ELEMENT_BITS:0] weight_top = instruction_i.weight[WEIGHT_BITS-1:ELEMENT_BITS-1];
  wire has_narrow_weights = taps == systile_isa_pkg::TAPS_DEPTHWISE || taps == systile_isa_pkg::TAPS_MAX ||
      (taps == systile_isa_pkg::TAPS_SCALAR && (weight_top == '0 || &weight_top));
  wire [3:0] last_tap = window.taps_x_m1[3:0];

  // A wide result needs a second step in which to be written, and a wide table one more for its level.
  wire has_one_read = !plan_o.wide_taps && &plan_o.single[1:0] && (!plan_o.has_second_step || plan_o.holds_second);

  logic may_slide_q, one_apart_q, two_apart_q;
  logic [2:0] first_tap_q;
  logic [1:0] reads_x_m1_q, taps_before_q;  // the first warm-up lies that many taps before the first position
  wire slides = VECTOR_TAPS == 3 && may_slide_q &&
      (one_apart_q ? last_tap >= 4'd1 && last_tap <= 4'd8 : two_apart_q && last_tap >= 4'd2 && last_tap <= 4'd5);
  wire [2:0] first_of_thirds = 3'(last_tap % 4'd3);
  wire [23:0] offset = taps_before_q[1] ? window.tap_x_step << 1 : taps_before_q[0] ? window.tap_x_step : '0;
  wire by_threes = plan_o.slides && !plan_o.strides;

  always_ff @(posedge clk_i) begin
    plan_o.has_taps <= has_taps;
    plan_o.is_depthwise <= taps == systile_isa_pkg::TAPS_DEPTHWISE;
    plan_o.is_max <= taps == systile_isa_pkg::TAPS_MAX;
    plan_o.is_product <= taps == systile_isa_pkg::TAPS_PRODUCT;
    plan_o.transposes <= result == systile_isa_pkg::RESULT_TRANSPOSE;
    plan_o.has_second_step <= instruction_i.use_second && has_taps;
    plan_o.reads_only_second <= instruction_i.use_second && !has_taps;
    plan_o.holds_second <= taps == systile_isa_pkg::TAPS_PRODUCT &&
        instruction_i.second.column_step == '0 && instruction_i.second.row_step == '0;
    may_slide_q <= has_narrow_weights && !instruction_i.use_second && !instruction_i.use_accumulators &&
        result != systile_isa_pkg::RESULT_TRANSPOSE && window.columns_m1[15:1] != '0 &&
        window.taps_x_m1[15:4] == '0 && window.taps_y_m1[15:3] == '0 && !(INT8 && (has_new_flag || has_new_mode));
    one_apart_q <= window.column_step == window.tap_x_step;
    two_apart_q <= window.column_step == window.tap_x_step << 1;

    plan_o.is_square <= INT8 && taps == systile_isa_pkg::TAPS_SQUARE;
    plan_o.wide_input <= INT8 && instruction_i.wide_input;
    plan_o.wide_second <= INT8 && instruction_i.wide_second;
    plan_o.wide_taps <= INT8 && (has_taps ? instruction_i.wide_input : instruction_i.wide_second);
    plan_o.wide_output <= INT8 && instruction_i.wide_output;
    plan_o.wide_table <= INT8 && instruction_i.wide_output && is_table;
    plan_o.wide_levels <= INT8 && (instruction_i.wide_output || result == systile_isa_pkg::RESULT_NONE);
    plan_o.writes_nothing <= INT8 && result == systile_isa_pkg::RESULT_NONE;
    plan_o.writes_weights <= INT8 && result == systile_isa_pkg::RESULT_WEIGHTS;
    plan_o.shares_parameters <= INT8 && instruction_i.shares_parameters;
    plan_o.counts_far <= INT8 && instruction_i.counts_far;
    plan_o.reduces <= INT8 && reduces;
    plan_o.offsets_input <= INT8 && instruction_i.uses_offset == systile_isa_pkg::USES_OFFSET_INPUT;
    plan_o.offsets_output <= INT8 && offsets_output;
    plan_o.uses_scale <= INT8 && instruction_i.uses_scale;
    plan_o.has_lane_zeros <= INT8 && has_lane_zeros;
    plan_o.rests <= INT8 && (reduces || has_lane_zeros);

    // The second cycle.
    plan_o.slides <= slides;
    plan_o.strides <= slides && !one_apart_q;
    plan_o.warm_ups <= !slides ? 2'd0 : last_tap >= (one_apart_q ? 4'd2 : 4'd4) ? 2'd2 : 2'd1;
    first_tap_q <= !slides ? '0 : one_apart_q ? first_of_thirds : 3'(last_tap - 1'b1);
    reads_x_m1_q <= !one_apart_q ? 2'd1 : 2'(last_tap / 4'd3);
    taps_before_q <= !slides || last_tap == 4'd1 ? '0 : one_apart_q ? 2'd2 - first_of_thirds[1:0] : 2'(!last_tap[0]);

    // The third.
    plan_o.single <= {
      one_group, window.rows_m1 == '0, window.columns_m1 == '0, !has_taps || window.taps_y_m1 == '0,
      !has_taps || (plan_o.slides ? reads_x_m1_q == '0 : window.taps_x_m1 == '0)
    };
    plan_o.reads_x_m1 <= plan_o.slides ? 16'(reads_x_m1_q) : has_taps ? window.taps_x_m1 : '0;
    plan_o.columns_m1 <= 17'(window.columns_m1) + 17'(plan_o.warm_ups);
    plan_o.read_x_step <= window.tap_x_step + (by_threes ? window.tap_x_step << 1 : '0);
    plan_o.address <= window.address - offset;
    plan_o.x <= window.x - offset;
    plan_o.first_serves_near <= first_tap_q >= (plan_o.strides ? 3'd2 : 3'd1);
    plan_o.first_serves_far <= first_tap_q >= (plan_o.strides ? 3'd4 : 3'd2);
    plan_o.rest_serve_far <= !plan_o.strides || first_tap_q >= 3'd3;
    plan_o.rows_to_first <= (plan_o.is_depthwise ? first_tap_q : '0) + 1'b1;
    plan_o.rows_to_next <= by_threes ? 2'd3 : 2'd1;
    plan_o.has_tail <= plan_o.transposes || plan_o.wide_table || (plan_o.wide_output && has_one_read);
  end
endmodule

`default_nettype wire
