// The load engine: deals the bursts of each Load to the two read ports in turn, and writes what they bring, one
// word a cycle. The ports run at their own pace; an instruction is finished when both have passed its end.
// Port 1 also carries the requests for code, which go first.
`default_nettype none

module systile_load_engine #(
    parameter integer COLUMNS        = 16,
    parameter integer ELEMENT_BITS   = 8,
    parameter integer WEIGHT_ROWS    = 4096,
    parameter integer PARAMETER_ROWS = 512,
    parameter integer PORT_BITS      = 64,
    parameter integer ADDRESS_BITS   = 64,
    parameter integer BLOCK_ELEMENTS = 128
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
    output wire  [3:0]                   responses_o,
    output wire                          bus_idle_o,

    input wire [ADDRESS_BITS-1:0] code_base_i,
    input wire [ADDRESS_BITS-1:0] constants_base_i,
    input wire [ADDRESS_BITS-1:0] variables_base_i,
    input wire [            31:0] constants_size_i,  // in elements
    input wire [            31:0] variables_size_i,

    input  wire                               fetch_valid_i,
    output wire                               fetch_ready_o,
    input  wire systile_pipeline_pkg::burst_t fetch_i,
    output wire                               code_valid_o,
    output wire [PORT_BITS-1:0]               code_o,

    // Both ports side by side.
    output wire [               1:0] arvalid_o,
    input  wire [               1:0] arready_i,
    output wire [2*ADDRESS_BITS-1:0] araddr_o,
    output wire [              15:0] arlen_o,
    input  wire [               1:0] rvalid_i,
    output wire [               1:0] rready_o,
    input  wire [   2*PORT_BITS-1:0] rdata_i,
    input  wire [               3:0] rresp_i,

    // A word for the activations waits while they are busy; the other two memories always take theirs.
    input  wire                             activations_busy_i,
    output logic                            activations_write_o,
    output logic                            weights_write_o,
    output logic                            parameters_write_o,
    output logic [                    23:0] address_o,
    output logic [       $clog2(COLUMNS):0] begin_o,
    output logic [       $clog2(COLUMNS):0] end_o,
    output logic [COLUMNS*ELEMENT_BITS-1:0] data_o
);
  localparam integer LANE_BITS = $clog2(COLUMNS);

  systile_pipeline_pkg::burst_t burst;
  wire burst_valid;
  wire [1:0] port_ready, port_idle;
  logic turn_q;

  wire [1:0] wanted = burst.closes_instruction ? 2'b11 : 2'b01 << turn_q;
  wire burst_ready = (wanted & ~(port_ready & {!fetch_valid_i, 1'b1})) == 2'b00;
  wire [ADDRESS_BITS-1:0] data_base =
      burst.buffer == systile_isa_pkg::BUFFER_CONSTANTS ? constants_base_i : variables_base_i;
  assign fetch_ready_o = port_ready[1];
  assign bus_idle_o = &port_idle;

  systile_burst_splitter #(.BLOCK_ELEMENTS(BLOCK_ELEMENTS)) u_splitter (
      .clk_i, .rst_i, .valid_i, .ready_o, .instruction_i,
      .variables_size_i, .constants_size_i, .outside_o(dram_outside_o),
      .burst_valid_o(burst_valid), .burst_ready_i(burst_ready), .burst_o(burst));

  wire [1:0] word_valid, ended;
  logic favour_q;
  wire output_free = !(activations_write_o && activations_busy_i);
  wire chosen = word_valid[1] && (favour_q || !word_valid[0]);
  wire [1:0] taken = output_free ? word_valid & 2'b01 << chosen : 2'b00;
  wire finishes = &ended && output_free;  // Its last word may still be waiting in the output.

  for (genvar port = 0; port < 2; port++) begin : g_port
    wire fetches = port == 1 && fetch_valid_i;
    wire code_valid, is_empty, closes;
    wire [PORT_BITS-1:0] code;
    wire [1:0] memory;
    wire [23:0] address;
    wire [LANE_BITS:0] lane_begin, lane_end;
    wire [COLUMNS*ELEMENT_BITS-1:0] word;
    logic [5:0] ends_q;  // instructions whose end this port has passed, and the other has not
    assign ended[port] = ends_q != '0;

    systile_read_port #(
        .COLUMNS(COLUMNS), .ELEMENT_BITS(ELEMENT_BITS), .PORT_BITS(PORT_BITS), .ADDRESS_BITS(ADDRESS_BITS)
    ) u_port (
        .clk_i, .rst_i(bus_rst_i),
        .valid_i(fetches || (burst_valid && burst_ready && wanted[port])), .ready_o(port_ready[port]),
        .burst_i(fetches ? fetch_i : burst), .is_code_i(fetches), .is_empty_i(!fetches && turn_q != port),
        .base_i(fetches ? code_base_i : data_base), .idle_o(port_idle[port]),
        .arvalid_o(arvalid_o[port]), .arready_i(arready_i[port]),
        .araddr_o(araddr_o[port*ADDRESS_BITS+:ADDRESS_BITS]), .arlen_o(arlen_o[port*8+:8]),
        .rvalid_i(rvalid_i[port]), .rready_o(rready_o[port]), .rdata_i(rdata_i[port*PORT_BITS+:PORT_BITS]),
        .rresp_i(rresp_i[port*2+:2]), .response_o(responses_o[port*2+:2]),
        .code_valid_o(code_valid), .code_o(code),
        .word_valid_o(word_valid[port]), .word_ready_i(taken[port]), .word_is_empty_o(is_empty), .word_closes_o(closes),
        .word_memory_o(memory), .word_address_o(address),
        .word_begin_o(lane_begin), .word_end_o(lane_end), .word_o(word));

    always_ff @(posedge clk_i) ends_q <= rst_i ? '0 : ends_q + 6'(taken[port] && closes) - 6'(finishes);
  end
  assign {code_valid_o, code_o} = {g_port[1].code_valid, g_port[1].code};
  wire unused_code = ^{g_port[0].code_valid, g_port[0].code};

  wire [1:0] memory = chosen ? g_port[1].memory : g_port[0].memory;
  wire writes = |word_valid && !(chosen ? g_port[1].is_empty : g_port[0].is_empty);
  wire whole_row = address_o[LANE_BITS-1:0] == '0 && begin_o == '0 && end_o[LANE_BITS];

  always_ff @(posedge clk_i) begin
    if (burst_valid && burst_ready) turn_q <= !turn_q;
    if (output_free) begin
      favour_q <= !chosen;
      activations_write_o <= writes && memory == systile_isa_pkg::MEMORY_ACTIVATIONS;
      weights_write_o <= writes && memory == systile_isa_pkg::MEMORY_WEIGHTS;
      parameters_write_o <= writes && memory == systile_isa_pkg::MEMORY_PARAMETERS;
      {address_o, begin_o, end_o} <= chosen ? {g_port[1].address, g_port[1].lane_begin, g_port[1].lane_end}
                                            : {g_port[0].address, g_port[0].lane_begin, g_port[0].lane_end};
      data_o <= chosen ? g_port[1].word : g_port[0].word;
    end
    finished_o <= finishes;
    illegal_o <= valid_i && (instruction_i.buffer > systile_isa_pkg::BUFFER_CONSTANTS ||
                             instruction_i.memory > systile_isa_pkg::MEMORY_PARAMETERS);
    chip_outside_o <= (weights_write_o && !(whole_row && address_o < 24'(WEIGHT_ROWS * COLUMNS))) ||
        (parameters_write_o && !(whole_row && address_o < 24'(PARAMETER_ROWS * COLUMNS)));
    if (rst_i) {turn_q, favour_q, activations_write_o, weights_write_o, parameters_write_o} <= '0;
  end

`ifndef SYNTHESIS
  always_ff @(posedge clk_i) begin
    if (!rst_i) end_counts_do_not_wrap : assert (g_port[0].ends_q != '1 && g_port[1].ends_q != '1);
  end
`endif
endmodule

`default_nettype wire
