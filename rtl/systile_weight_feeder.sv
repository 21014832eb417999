// The weight memory, and the process that feeds each tile into the array while the one before it works.
// A packed tile is fed at the same pace, and only moves on through the memory more slowly.
`default_nettype none

module systile_weight_feeder #(
    parameter integer ROWS         = 16,    // the array's inputs: a power of two, 4 to 64
    parameter integer ROW_BITS     = 128,   // of a row of weights
    parameter integer WEIGHT_ROWS  = 4096,  // a power of two, 256 to 65,536
    parameter integer ULTRA_RAM    = 0,     // 1 puts the large memories in UltraRAM
    parameter integer PACKED_BLOCK = 16,    // rows of weights to a row of scales; 0 builds no unpackers
    parameter integer LEAD         = 8,     // cycles from the start of a load until it may be swapped in, 1 to ROWS
    parameter integer LATENCY      = 7      // from swap_i to the array, which the rows match; at least 7
) (
    input wire clk_i,
    input wire rst_i,

    input wire                           write_i,
    input wire [$clog2(WEIGHT_ROWS)-1:0] write_row_i,
    input wire [           ROW_BITS-1:0] write_data_i,

    // A tile of fewer rows than the array is filled up with zeros.
    input  wire                    tile_valid_i,
    output wire                    tile_ready_o,
    input  wire [            16:0] tile_row_i,
    input  wire [$clog2(ROWS)-1:0] tile_rows_m1_i,
    input  wire                    tile_is_packed_i,

    output logic swappable_o,
    input  wire  swap_i,

    output wire                 load_o,
    output wire  [ROW_BITS-1:0] weights_o,
    output logic                outside_o
);
  localparam integer INDEX_BITS = $clog2(ROWS);
  localparam integer ADDRESS_BITS = $clog2(WEIGHT_ROWS);
  // From read_data_q to the weights.
  localparam integer STAGES = PACKED_BLOCK != 0 ? systile_pipeline_pkg::UNPACK_LATENCY : 1;

  logic loading_q, real_q, waiting_q;  // waiting: a tile has begun to load and has not been swapped in
  logic [INDEX_BITS-1:0] index_q, rows_m1_q;
  logic [16:0] row_q;
  logic is_packed_q;
  wire reads_scale = !is_packed_q || (index_q & INDEX_BITS'(PACKED_BLOCK - 1)) == '0;

  assign tile_ready_o = !waiting_q && (!loading_q || &index_q);

  always_ff @(posedge clk_i) begin
    index_q <= index_q + 1'b1;
    if (reads_scale || index_q[0]) row_q <= row_q + 1'b1;
    if (&index_q) loading_q <= 1'b0;
    if (index_q == rows_m1_q) real_q <= 1'b0;
    if (loading_q && index_q == INDEX_BITS'(LEAD - 1)) swappable_o <= 1'b1;
    if (swap_i) {swappable_o, waiting_q} <= '0;
    if (tile_valid_i && tile_ready_o) begin
      {loading_q, real_q, waiting_q} <= '1;
      index_q <= '0;
      row_q <= tile_row_i;
      rows_m1_q <= tile_rows_m1_i;
      is_packed_q <= PACKED_BLOCK != 0 && tile_is_packed_i;
    end
    outside_o <= real_q && row_q >= 17'(WEIGHT_ROWS);
    if (rst_i) {loading_q, real_q, waiting_q, swappable_o} <= '0;
  end

  wire read, is_filler;
  wire [ADDRESS_BITS-1:0] read_row;
  wire [ROW_BITS-1:0] read_data;
  logic [ROW_BITS-1:0] read_data_q;
  systile_delay #(.BITS(1 + ADDRESS_BITS), .CYCLES(LATENCY - 2 - STAGES)) u_read (
      .clk_i, .data_i({real_q, row_q[ADDRESS_BITS-1:0]}), .data_o({read, read_row}));
  systile_delay #(.CYCLES(1 + STAGES)) u_filler (.clk_i, .data_i(!read), .data_o(is_filler));
  systile_delay #(.CYCLES(LATENCY)) u_load (.clk_i, .data_i(loading_q && index_q == '0), .data_o(load_o));
  systile_ram #(.ROWS(WEIGHT_ROWS), .LANE_BITS(ROW_BITS), .ULTRA(ULTRA_RAM)) u_ram (
      .clk_i, .write_i, .write_lanes_i(1'b1), .write_row_i, .write_data_i,
      .read_i(read), .read_row_i(read_row), .read_data_o(read_data));

  always_ff @(posedge clk_i) read_data_q <= read_data;

  if (PACKED_BLOCK != 0) begin : g_unpack
    wire takes_scale, is_odd, is_packed, subtracts;
    systile_delay #(.BITS(3), .CYCLES(LATENCY - STAGES + 1)) u_turn (
        .clk_i, .data_i({reads_scale, index_q[0], is_packed_q}), .data_o({takes_scale, is_odd, is_packed}));
    systile_delay #(.CYCLES(2)) u_subtracts (.clk_i, .data_i(is_packed), .data_o(subtracts));
    for (genvar column = 0; column < ROW_BITS / 8; column++) begin : g_column
      systile_unpacker u_unpacker (
          .clk_i, .byte_i(read_data_q[column*8+:8]), .takes_scale_i(takes_scale), .is_odd_i(is_odd),
          .is_packed_i(is_packed), .subtracts_i(subtracts), .is_filler_i(is_filler), .weight_o(weights_o[column*8+:8]));
    end
  end else begin : g_plain
    logic [ROW_BITS-1:0] weights_q;
    always_ff @(posedge clk_i) weights_q <= is_filler ? '0 : read_data_q;
    assign weights_o = weights_q;
  end

`ifndef SYNTHESIS
  always_ff @(posedge clk_i) begin
    if (!rst_i && swap_i) swaps_only_loaded_tiles : assert (swappable_o);
  end
`endif
endmodule

`default_nettype wire
