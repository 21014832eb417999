// The four engines around the activation memory. Where two want the same port, stores read before the vector
// engine, and the vector engine writes before loads.
`default_nettype none

module systile_engines #(
    parameter integer ROWS                  = 16,     // the array's inputs: a power of two, 4 to 64
    parameter integer COLUMNS               = 16,     // the array's outputs, and the lanes: a power of two, 4 to 64
    parameter integer ELEMENT_BITS          = 8,      // 8 or 16
    parameter integer ACTIVATION_BANKS      = 4,      // 1 to 16
    parameter integer ACTIVATION_BANK_BYTES = 65536,  // a power of two, at least 1,024 elements
    parameter integer WEIGHT_ROWS           = 8192,   // a power of two, 256 to 65,536
    parameter integer ACCUMULATOR_ROWS      = 512,    // in each of two banks: a power of two, 16 to 4,096
    parameter integer PARAMETER_ROWS        = 512,    // a power of two, 512 to 4,096
    parameter integer PORT_BITS             = 64,     // of AXI4 data: a power of two, 64 to 512
    parameter integer MULTIPLIER_BITS       = 25,     // the wider input of the part's multipliers: 18, 25 or 27
    parameter integer ULTRA_RAM             = 0,      // 1 puts the large memories in UltraRAM
    parameter integer ADDRESS_BITS          = 64,     // of AXI4 addresses: 32 to 64
    parameter integer PORTS                 = 2,      // AXI4 masters: 2 or 4
    parameter integer VECTOR_TAPS           = 1,      // of a sliding window, in a cycle: 1 or 3
    parameter integer USE_DSP48E2           = 0,      // 1 builds the array's cells from that primitive
    parameter integer DOUBLE_CLOCK          = 0       // 1 runs those cells on the fast clock; int8 only
) (
    input wire clk_i,
    input wire fast_clk_i,
    input wire rst_i,
    input wire bus_rst_i,

    input wire systile_pipeline_pkg::arguments_t arguments_i,

    // As on systile_run_control and systile_counters.
    output logic       complete_o,
    output logic       moving_o,
    output wire        bus_idle_o,
    output logic [6:1] faults_o,
    output wire  [7:0] states_o,
    output wire  [3:0] finished_o,
    output wire  [6:0] saturated_o,

    // The ports side by side. Half of them write.
    output wire [             PORTS-1:0] arvalid_o,
    input  wire [             PORTS-1:0] arready_i,
    output wire [PORTS*ADDRESS_BITS-1:0] araddr_o,
    output wire [           PORTS*8-1:0] arlen_o,
    input  wire [             PORTS-1:0] rvalid_i,
    output wire [             PORTS-1:0] rready_o,
    input  wire [   PORTS*PORT_BITS-1:0] rdata_i,
    input  wire [           PORTS*2-1:0] rresp_i,

    output wire [             PORTS/2-1:0] awvalid_o,
    input  wire [             PORTS/2-1:0] awready_i,
    output wire [PORTS/2*ADDRESS_BITS-1:0] awaddr_o,
    output wire [           PORTS/2*8-1:0] awlen_o,
    output wire [             PORTS/2-1:0] wvalid_o,
    input  wire [             PORTS/2-1:0] wready_i,
    output wire [   PORTS/2*PORT_BITS-1:0] wdata_o,
    output wire [ PORTS/2*PORT_BITS/8-1:0] wstrb_o,
    output wire [             PORTS/2-1:0] wlast_o,
    input  wire [             PORTS/2-1:0] bvalid_i,
    output wire [             PORTS/2-1:0] bready_o,
    input  wire [           PORTS/2*2-1:0] bresp_i
);
  localparam integer ELEMENT_SHIFT = $clog2(ELEMENT_BITS / 8);
  localparam integer ACCUMULATOR_BITS =
      ELEMENT_BITS == 8 ? systile_isa_pkg::INT8_ACCUMULATOR_BITS : systile_isa_pkg::INT16_ACCUMULATOR_BITS;
  localparam integer BANK_ELEMENTS = ACTIVATION_BANK_BYTES >> ELEMENT_SHIFT;
  localparam integer ELEMENTS = ACTIVATION_BANKS * BANK_ELEMENTS;
  localparam integer BITS = COLUMNS * ELEMENT_BITS;
  localparam integer LANE_BITS = $clog2(COLUMNS);
  // Bursts of 16 beats also suit the AXI3 ports of Zynq-7000.
  localparam integer BLOCK_ELEMENTS = 16 * PORT_BITS / ELEMENT_BITS;
  localparam logic [1:0] SLVERR = 2'b10, DECERR = 2'b11;

  systile_pipeline_pkg::burst_t fetch;
  wire fetch_valid, fetch_ready, code_valid, word_valid, word_ready, exhausted, dispatch_illegal;
  wire [PORT_BITS-1:0] code;
  wire [63:0] word, queue_word;
  wire [3:0] queue_valid, queue_ready, valid, ready, moving, empty;

  systile_fetch #(.ELEMENT_BITS(ELEMENT_BITS), .PORT_BITS(PORT_BITS)) u_fetch (
      .clk_i, .rst_i, .code_bytes_i(arguments_i.code_bytes),
      .request_valid_o(fetch_valid), .request_ready_i(fetch_ready),
      .request_o(fetch), .beat_valid_i(code_valid), .beat_i(code),
      .word_valid_o(word_valid), .word_ready_i(word_ready), .word_o(word), .exhausted_o(exhausted));
  systile_dispatch u_dispatch (
      .clk_i, .rst_i, .valid_i(word_valid), .ready_o(word_ready), .word_i(word), .exhausted_i(exhausted),
      .valid_o(queue_valid), .ready_i(queue_ready), .word_o(queue_word), .illegal_o(dispatch_illegal));

  for (genvar engine = 0; engine < 4; engine++) begin : g_queue
    localparam integer INSTRUCTION_BITS =
        engine == systile_isa_pkg::ENGINE_LOAD ? systile_isa_pkg::LOAD_BITS :
        engine == systile_isa_pkg::ENGINE_MATRIX ? systile_isa_pkg::MATRIX_BITS :
        engine == systile_isa_pkg::ENGINE_VECTOR ? systile_isa_pkg::VECTOR_BITS : systile_isa_pkg::TRANSFER_BITS;
    wire [INSTRUCTION_BITS-1:0] instruction;
    wire is_table;
    wire unused_elsewhere = is_table;

    systile_instruction_queue #(.BITS(INSTRUCTION_BITS)) u_queue (
        .clk_i, .rst_i, .word_valid_i(queue_valid[engine]), .word_ready_o(queue_ready[engine]), .word_i(queue_word),
        .tokens_i(finished_o), .finished_i(finished_o[engine]),
        .valid_o(valid[engine]), .ready_i(ready[engine]), .is_table_o(is_table), .instruction_o(instruction),
        .state_o(states_o[engine*2+:2]), .moving_o(moving[engine]), .empty_o(empty[engine]));
  end

  wire load_illegal, load_dram_outside, load_chip_outside, load_idle;
  wire load_write, weights_write, parameters_write, vector_write, vector_writes_weights;
  wire [2*PORTS-1:0] read_responses;
  wire [23:0] load_address, vector_write_address;
  wire [LANE_BITS:0] load_begin, load_end;
  wire [BITS-1:0] load_data, vector_data;
  systile_load_engine #(
      .COLUMNS(COLUMNS), .ELEMENT_BITS(ELEMENT_BITS), .WEIGHT_ROWS(WEIGHT_ROWS), .PARAMETER_ROWS(PARAMETER_ROWS),
      .PORTS(PORTS), .PORT_BITS(PORT_BITS), .ADDRESS_BITS(ADDRESS_BITS), .BLOCK_ELEMENTS(BLOCK_ELEMENTS)
  ) u_load (
      .clk_i, .rst_i, .bus_rst_i,
      .valid_i(valid[0]), .ready_o(ready[0]), .instruction_i(g_queue[0].instruction), .finished_o(finished_o[0]),
      .illegal_o(load_illegal), .dram_outside_o(load_dram_outside), .chip_outside_o(load_chip_outside),
      .responses_o(read_responses), .bus_idle_o(load_idle), .arguments_i,
      .fetch_valid_i(fetch_valid), .fetch_ready_o(fetch_ready),
      .fetch_i(fetch), .code_valid_o(code_valid), .code_o(code),
      .arvalid_o, .arready_i, .araddr_o, .arlen_o, .rvalid_i, .rready_o, .rdata_i, .rresp_i,
      .activations_busy_i(vector_write), .weights_busy_i(vector_writes_weights),
      .activations_write_o(load_write), .weights_write_o(weights_write),
      .parameters_write_o(parameters_write), .address_o(load_address),
      .begin_o(load_begin), .end_o(load_end), .data_o(load_data));

  localparam integer WEIGHT_ROW_BITS = $clog2(WEIGHT_ROWS);
  wire lanes_give_weights = ELEMENT_BITS == 8 && vector_writes_weights;
  wire [WEIGHT_ROW_BITS-1:0] weight_row =
      lanes_give_weights ? vector_write_address[LANE_BITS+:WEIGHT_ROW_BITS] : load_address[LANE_BITS+:WEIGHT_ROW_BITS];

  wire matrix_illegal, matrix_outside, array_valid, array_ready;
  wire [23:0] array_address;
  wire [ROWS*ELEMENT_BITS-1:0] array_data;
  wire [1:0] drain;
  wire [$clog2(ACCUMULATOR_ROWS)-1:0] drain_row;
  wire [COLUMNS*ACCUMULATOR_BITS-1:0] drain_data;
  systile_matrix_engine #(
      .ROWS(ROWS), .COLUMNS(COLUMNS), .ELEMENT_BITS(ELEMENT_BITS),
      .ACCUMULATOR_BITS(ACCUMULATOR_BITS), .ACTIVATION_ELEMENTS(ELEMENTS),
      .WEIGHT_ROWS(WEIGHT_ROWS), .ACCUMULATOR_ROWS(ACCUMULATOR_ROWS),
      .MULTIPLIER_BITS(MULTIPLIER_BITS), .ULTRA_RAM(ULTRA_RAM), .USE_DSP48E2(USE_DSP48E2), .DOUBLE_CLOCK(DOUBLE_CLOCK)
  ) u_matrix (
      .clk_i, .fast_clk_i, .rst_i,
      .valid_i(valid[1]), .ready_o(ready[1]), .instruction_i(g_queue[1].instruction),
      .finished_o(finished_o[1]), .illegal_o(matrix_illegal), .outside_o(matrix_outside),
      .weight_write_i(weights_write || lanes_give_weights),
      .weight_row_i(weight_row), .weight_data_i(lanes_give_weights ? vector_data : load_data),
      .read_valid_o(array_valid), .read_ready_i(array_ready), .read_address_o(array_address), .read_data_i(array_data),
      .drain_i(drain), .drain_row_i(drain_row), .drain_data_o(drain_data));

  wire vector_illegal, vector_outside, vector_read, store_read;
  wire [23:0] vector_read_address;
  wire [LANE_BITS:0] vector_lanes;
  wire [BITS-1:0] side_data;
  systile_vector_engine #(
      .COLUMNS(COLUMNS), .ELEMENT_BITS(ELEMENT_BITS),
      .ACCUMULATOR_BITS(ACCUMULATOR_BITS), .ACTIVATION_ELEMENTS(ELEMENTS),
      .ACCUMULATOR_ROWS(ACCUMULATOR_ROWS), .PARAMETER_ROWS(PARAMETER_ROWS), .MULTIPLIER_BITS(MULTIPLIER_BITS),
      .WEIGHT_ROWS(WEIGHT_ROWS), .VECTOR_TAPS(VECTOR_TAPS)
  ) u_vector (
      .clk_i, .rst_i,
      .valid_i(valid[2]), .ready_o(ready[2]), .is_table_i(g_queue[2].is_table), .instruction_i(g_queue[2].instruction),
      .finished_o(finished_o[2]), .illegal_o(vector_illegal), .outside_o(vector_outside), .saturated_o,
      .parameter_write_i(parameters_write),
      .parameter_row_i(load_address[LANE_BITS+:$clog2(PARAMETER_ROWS)]), .parameter_data_i(load_data),
      .read_valid_o(vector_read), .read_ready_i(!store_read),
      .read_address_o(vector_read_address), .read_data_i(side_data),
      .drain_o(drain), .drain_row_o(drain_row), .drain_data_i(drain_data),
      .write_valid_o(vector_write), .write_weights_o(vector_writes_weights), .write_address_o(vector_write_address),
      .write_lanes_o(vector_lanes), .write_data_o(vector_data));

  wire store_dram_outside, store_chip_outside, store_idle;
  wire [PORTS-1:0] write_responses;
  wire [23:0] store_address;
  systile_store_engine #(
      .COLUMNS(COLUMNS), .ELEMENT_BITS(ELEMENT_BITS), .ACTIVATION_ELEMENTS(ELEMENTS),
      .WRITE_PORTS(PORTS / 2), .PORT_BITS(PORT_BITS), .ADDRESS_BITS(ADDRESS_BITS), .BLOCK_ELEMENTS(BLOCK_ELEMENTS)
  ) u_store (
      .clk_i, .rst_i, .bus_rst_i,
      .valid_i(valid[3]), .ready_o(ready[3]), .instruction_i(g_queue[3].instruction), .finished_o(finished_o[3]),
      .dram_outside_o(store_dram_outside), .chip_outside_o(store_chip_outside),
      .responses_o(write_responses), .bus_idle_o(store_idle), .arguments_i,
      .read_valid_o(store_read), .read_address_o(store_address), .read_data_i(side_data),
      .awvalid_o, .awready_i, .awaddr_o, .awlen_o, .wvalid_o, .wready_i,
      .wdata_o, .wstrb_o, .wlast_o, .bvalid_i, .bready_o, .bresp_i);

  wire write_outside;
  systile_activation_memory #(
      .ROWS(ROWS), .COLUMNS(COLUMNS), .ELEMENT_BITS(ELEMENT_BITS),
      .BANKS(ACTIVATION_BANKS), .BANK_ELEMENTS(BANK_ELEMENTS), .ULTRA_RAM(ULTRA_RAM)
  ) u_activations (
      .clk_i,
      .array_valid_i(array_valid), .array_ready_o(array_ready),
      .array_address_i(array_address), .array_data_o(array_data),
      .side_valid_i(store_read || vector_read),
      .side_address_i(store_read ? store_address : vector_read_address), .side_data_o(side_data),
      .write_valid_i(vector_write || load_write), .write_address_i(vector_write ? vector_write_address : load_address),
      .write_begin_i(vector_write ? '0 : load_begin), .write_end_i(vector_write ? vector_lanes : load_end),
      .write_data_i(vector_write ? vector_data : load_data), .write_outside_o(write_outside));

  function automatic logic answered(input logic [1:0] response, input logic [3*PORTS-1:0] responses);
    answered = 1'b0;
    for (integer index = 0; index < 3 * PORTS; index += 2) answered |= responses[index+:2] == response;
  endfunction

  assign bus_idle_o = load_idle && store_idle;

  always_ff @(posedge clk_i) begin
    complete_o <= !rst_i && exhausted && queue_valid == '0 && &empty;
    moving_o <= rst_i || |moving || (word_valid ? word_ready : !exhausted);
    faults_o[systile_isa_pkg::FAULT_ILLEGAL_INSTRUCTION] <=
        dispatch_illegal || load_illegal || matrix_illegal || vector_illegal;
    faults_o[systile_isa_pkg::FAULT_DRAM_RANGE] <= load_dram_outside || store_dram_outside;
    faults_o[systile_isa_pkg::FAULT_CHIP_RANGE] <=
        load_chip_outside || matrix_outside || vector_outside || store_chip_outside || write_outside;
    faults_o[systile_isa_pkg::FAULT_DEADLOCK] <= 1'b0;
    faults_o[systile_isa_pkg::FAULT_SLAVE_ERROR] <= answered(SLVERR, {read_responses, write_responses});
    faults_o[systile_isa_pkg::FAULT_DECODE_ERROR] <= answered(DECERR, {read_responses, write_responses});
  end
endmodule

`default_nettype wire
