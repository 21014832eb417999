// Sends each instruction's words to its engine's queue, and checks its header and reserved bits on the way.
`default_nettype none

module systile_dispatch (
    input wire clk_i,
    input wire rst_i,

    input  wire        valid_i,
    output wire        ready_o,
    input  wire [63:0] word_i,
    input  wire        exhausted_i,

    output wire  [ 3:0] valid_o,   // for one engine
    input  wire  [ 3:0] ready_i,
    output wire  [63:0] word_o,
    output logic        illegal_o
);
  localparam integer WORDS_BITS = systile_isa_pkg::HEADER_WORDS_BITS;

  logic in_body_q;
  logic [1:0] engine_q;
  logic [WORDS_BITS-1:0] words_left_q;
  logic [9:0] bits_left_q;  // of the fields that the opcode has

  wire [3:0] operation = word_i[3:0];
  wire [WORDS_BITS-1:0] words = word_i[systile_isa_pkg::HEADER_WORDS_SHIFT+:WORDS_BITS];
  wire [1:0] engine = in_body_q ? engine_q : word_i[5:4];

  wire held;
  wire [3:0] target;
  systile_skid #(.BITS(68)) u_word (
      .clk_i, .rst_i, .valid_i, .ready_o, .data_i({4'b0001 << engine, word_i}),
      .valid_o(held), .ready_i((ready_i & target) != '0), .data_o({target, word_o}));
  assign valid_o = held ? target : 4'b0000;

  logic known;
  logic [9:0] field_bits;
  always_comb begin
    known = word_i[7:6] == '0 &&
        word_i[systile_isa_pkg::HEADER_TAKE_SHIFT-1:systile_isa_pkg::HEADER_WORDS_SHIFT+WORDS_BITS] == '0;
    field_bits = '0;
    if (operation == systile_isa_pkg::OPERATION_WORK) begin
      case (word_i[5:4])
        systile_isa_pkg::ENGINE_LOAD: field_bits = 10'(systile_isa_pkg::LOAD_BITS);
        systile_isa_pkg::ENGINE_MATRIX: field_bits = 10'(systile_isa_pkg::MATRIX_BITS);
        systile_isa_pkg::ENGINE_VECTOR: field_bits = 10'(systile_isa_pkg::VECTOR_BITS);
        systile_isa_pkg::ENGINE_STORE: field_bits = 10'(systile_isa_pkg::TRANSFER_BITS);
      endcase
    end else if (operation == systile_isa_pkg::OPERATION_TABLE && word_i[5:4] == systile_isa_pkg::ENGINE_VECTOR) begin
      field_bits = 10'(systile_isa_pkg::TABLE_BITS);
    end else if (operation != systile_isa_pkg::OPERATION_WAIT) begin
      known = 1'b0;
    end
  end

  logic [63:0] reserved_q;
  logic refused_q;
  wire moves = valid_i && ready_o;
  wire whole_word = bits_left_q[9:6] != '0;

  always_ff @(posedge clk_i) begin
    illegal_o <= refused_q || reserved_q != '0 || (exhausted_i && in_body_q);
    refused_q <= valid_i && (in_body_q ? bits_left_q == '0 : !known);
    reserved_q <= valid_i && in_body_q && !whole_word ? word_i & {64{1'b1}} << bits_left_q[5:0] : '0;
    if (moves && in_body_q) begin
      in_body_q <= words_left_q != WORDS_BITS'(1);
      words_left_q <= words_left_q - 1'b1;
      bits_left_q <= whole_word ? bits_left_q - 10'd64 : '0;
    end else if (moves) begin
      in_body_q <= words != '0;
      engine_q <= engine;
      words_left_q <= words;
      bits_left_q <= field_bits;
    end
    if (rst_i) in_body_q <= 1'b0;
  end
endmodule

`default_nettype wire
