// The load engine: deals the bursts of each Load to the read ports in turn, and writes what they bring, one
// word a cycle. The ports run at their own pace; an instruction is finished when all have passed its end.
// Port 1 also carries the requests for code, which go first.
`default_nettype none

module systile_load_engine #(
    parameter integer COLUMNS        = 16,    // the array's outputs, and the lanes: a power of two, 4 to 64
    parameter integer ELEMENT_BITS   = 8,     // 8 or 16
    parameter integer WEIGHT_ROWS    = 4096,  // a power of two, 256 to 65,536
    parameter integer PARAMETER_ROWS = 512,   // a power of two, 512 to 4,096
    parameter integer PORTS          = 2,     // AXI4 masters: 2 or 4
    parameter integer PORT_BITS      = 64,    // of AXI4 data: a power of two, 64 to 512
    parameter integer ADDRESS_BITS   = 64,    // of AXI4 addresses: 32 to 64
    parameter integer BLOCK_ELEMENTS = 128    // in the longest burst: a power of two
) (
    input wire clk_i,
    input wire rst_i,      // drops the work, but lets the bursts under way end
    input wire bus_rst_i,

    input  wire                          valid_i,
    output wire                          ready_o,
    input  wire  systile_isa_pkg::load_t instruction_i,
    output logic                         finished_o,
    output logic                         illegal_o,
    output wire                          dram_outside_o,
    output logic                         chip_outside_o,
    output wire  [2*PORTS-1:0]           responses_o,
    output wire                          bus_idle_o,

    input wire systile_pipeline_pkg::arguments_t arguments_i,

    input  wire                               fetch_valid_i,
    output wire                               fetch_ready_o,
    input  wire systile_pipeline_pkg::burst_t fetch_i,
    output wire                               code_valid_o,
    output wire [PORT_BITS-1:0]               code_o,

    // The ports side by side.
    output wire [             PORTS-1:0] arvalid_o,
    input  wire [             PORTS-1:0] arready_i,
    output wire [PORTS*ADDRESS_BITS-1:0] araddr_o,
    output wire [           PORTS*8-1:0] arlen_o,
    input  wire [             PORTS-1:0] rvalid_i,
    output wire [             PORTS-1:0] rready_o,
    input  wire [   PORTS*PORT_BITS-1:0] rdata_i,
    input  wire [           PORTS*2-1:0] rresp_i,

    // A word waits while its memory is busy; the parameters always take theirs.
    input  wire                             activations_busy_i,
    input  wire                             weights_busy_i,
    output logic                            activations_write_o,
    output logic                            weights_write_o,
    output logic                            parameters_write_o,
    output logic [                    23:0] address_o,
    output logic [       $clog2(COLUMNS):0] begin_o,
    output logic [       $clog2(COLUMNS):0] end_o,
    output logic [COLUMNS*ELEMENT_BITS-1:0] data_o
);
  localparam integer LANE_BITS = $clog2(COLUMNS);

  localparam integer TURN_BITS = $clog2(PORTS);
  localparam integer CODE_PORT = 1;
  localparam integer ELEMENT_SHIFT = $clog2(ELEMENT_BITS / 8);
  localparam integer WORD_BITS = 27 + 2 * (LANE_BITS + 1) + COLUMNS * ELEMENT_BITS;

  systile_pipeline_pkg::burst_t burst;
  wire burst_valid;
  wire [PORTS-1:0] port_ready, port_idle;
  logic [TURN_BITS-1:0] turn_q;

  wire [PORTS-1:0] wanted = burst.closes_instruction ? '1 : PORTS'(1) << turn_q;
  wire [PORTS-1:0] free = port_ready & ~(PORTS'(fetch_valid_i) << CODE_PORT);
  wire burst_ready = (wanted & ~free) == '0;
  wire [63:0] data_base =
      burst.buffer == systile_isa_pkg::BUFFER_CONSTANTS ? arguments_i.constants_base : arguments_i.variables_base;
  wire unused_arguments = ^{arguments_i, data_base};
  assign fetch_ready_o = port_ready[CODE_PORT];
  assign bus_idle_o = &port_idle;

  systile_burst_splitter #(.BLOCK_ELEMENTS(BLOCK_ELEMENTS)) u_splitter (
      .clk_i, .rst_i, .valid_i, .ready_o, .instruction_i,
      .variables_size_i(arguments_i.variables_bytes >> ELEMENT_SHIFT),
      .constants_size_i(arguments_i.constants_bytes >> ELEMENT_SHIFT), .outside_o(dram_outside_o),
      .burst_valid_o(burst_valid), .burst_ready_i(burst_ready), .burst_o(burst));

  wire [PORTS-1:0] word_valid, ended;
  wire [TURN_BITS-1:0] chosen;
  wire output_free = !(activations_write_o && activations_busy_i) && !(weights_write_o && weights_busy_i);
  wire finishes = &ended && output_free;  // Its last word may still be waiting in the output.
  systile_arbiter #(.CLIENTS(PORTS)) u_arbiter (
      .clk_i, .rst_i, .wants_i(word_valid), .advance_i(output_free), .chosen_o(chosen));

  for (genvar port = 0; port < PORTS; port++) begin : g_port
    wire fetches = port == CODE_PORT && fetch_valid_i;
    wire taken = output_free && word_valid[port] && chosen == port;
    wire code_valid, is_empty, closes;
    wire [PORT_BITS-1:0] code;
    wire [1:0] memory;
    wire [23:0] address;
    wire [LANE_BITS:0] lane_begin, lane_end;
    wire [COLUMNS*ELEMENT_BITS-1:0] word;
    wire unused_elsewhere = ^{code_valid, code};
    logic [5:0] ends_q;  // instructions whose end this port has passed, and some other has not
    assign ended[port] = ends_q != '0;

    systile_read_port #(
        .COLUMNS(COLUMNS), .ELEMENT_BITS(ELEMENT_BITS), .PORT_BITS(PORT_BITS), .ADDRESS_BITS(ADDRESS_BITS)
    ) u_port (
        .clk_i, .rst_i(bus_rst_i),
        .valid_i(fetches || (burst_valid && burst_ready && wanted[port])), .ready_o(port_ready[port]),
        .burst_i(fetches ? fetch_i : burst), .is_code_i(fetches), .is_empty_i(!fetches && turn_q != port),
        .base_i(fetches ? arguments_i.code_base[ADDRESS_BITS-1:0] : data_base[ADDRESS_BITS-1:0]),
        .idle_o(port_idle[port]), .arvalid_o(arvalid_o[port]), .arready_i(arready_i[port]),
        .araddr_o(araddr_o[port*ADDRESS_BITS+:ADDRESS_BITS]), .arlen_o(arlen_o[port*8+:8]),
        .rvalid_i(rvalid_i[port]), .rready_o(rready_o[port]), .rdata_i(rdata_i[port*PORT_BITS+:PORT_BITS]),
        .rresp_i(rresp_i[port*2+:2]), .response_o(responses_o[port*2+:2]),
        .code_valid_o(code_valid), .code_o(code),
        .word_valid_o(word_valid[port]), .word_ready_i(taken), .word_is_empty_o(is_empty), .word_closes_o(closes),
        .word_memory_o(memory), .word_address_o(address),
        .word_begin_o(lane_begin), .word_end_o(lane_end), .word_o(word));

    // The chosen word, if it is this port's or an earlier one's.
    wire [WORD_BITS-1:0] own = {is_empty, memory, address, lane_begin, lane_end, word};
    wire [WORD_BITS-1:0] so_far;
    if (port == 0) begin : g_first
      assign so_far = own;
    end else begin : g_later
      assign so_far = chosen == port ? own : g_port[port-1].so_far;
    end

    always_ff @(posedge clk_i) ends_q <= rst_i ? '0 : ends_q + 6'(taken && closes) - 6'(finishes);
`ifndef SYNTHESIS
    always_ff @(posedge clk_i) if (!rst_i) end_count_does_not_wrap : assert (ends_q != '1);
`endif
  end
  assign {code_valid_o, code_o} = {g_port[CODE_PORT].code_valid, g_port[CODE_PORT].code};

  wire [WORD_BITS-1:0] chosen_word = g_port[PORTS-1].so_far;
  wire [1:0] target = chosen_word[WORD_BITS-2-:2];
  wire writes = |word_valid && !chosen_word[WORD_BITS-1];
  wire whole_row = address_o[LANE_BITS-1:0] == '0 && begin_o == '0 && end_o[LANE_BITS];

  always_ff @(posedge clk_i) begin
    if (burst_valid && burst_ready) turn_q <= turn_q + 1'b1;
    if (output_free) begin
      activations_write_o <= writes && target == systile_isa_pkg::MEMORY_ACTIVATIONS;
      weights_write_o <= writes && target == systile_isa_pkg::MEMORY_WEIGHTS;
      parameters_write_o <= writes && target == systile_isa_pkg::MEMORY_PARAMETERS;
      {address_o, begin_o, end_o, data_o} <= chosen_word[WORD_BITS-4:0];
    end
    finished_o <= finishes;
    illegal_o <= valid_i && (instruction_i.buffer > systile_isa_pkg::BUFFER_CONSTANTS ||
                             instruction_i.memory > systile_isa_pkg::MEMORY_PARAMETERS);
    chip_outside_o <= (weights_write_o && !(whole_row && address_o < 24'(WEIGHT_ROWS * COLUMNS))) ||
        (parameters_write_o && !(whole_row && address_o < 24'(PARAMETER_ROWS * COLUMNS)));
    if (rst_i) {turn_q, activations_write_o, weights_write_o, parameters_write_o} <= '0;
  end
endmodule

`default_nettype wire
