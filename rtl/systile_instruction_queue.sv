// One engine's instructions. While the engine works on one, the next is put together from its words and waits
// for its tokens. A Wait takes its tokens here and goes no further.
`default_nettype none

module systile_instruction_queue #(
    parameter integer BITS  = 64,  // of the engine's longest instruction
    parameter integer DEPTH = 256  // words
) (
    input wire clk_i,
    input wire rst_i,

    input  wire        word_valid_i,
    output wire        word_ready_o,
    input  wire [63:0] word_i,

    input wire [3:0] tokens_i,   // one from each engine that has just finished an instruction
    input wire       finished_i, // this engine's own

    output logic            valid_o,
    input  wire             ready_i,
    output logic            is_table_o,
    output logic [BITS-1:0] instruction_o,

    output wire [1:0] state_o,
    output wire       moving_o,  // something has changed, or the engine is at work
    output wire       empty_o    // nothing is queued or under way
);
  localparam integer WORDS = (BITS + 63) / 64;
  localparam integer WORDS_BITS = systile_isa_pkg::HEADER_WORDS_BITS;
  localparam integer TAKE_BITS = systile_isa_pkg::TAKE_BITS;

  logic in_body_q, complete_q, enough_q;
  logic [3:0] operation_q;
  logic [WORDS_BITS-1:0] words_left_q;
  logic [WORDS-1:0] slot_q;  // one-hot
  logic [4*TAKE_BITS-1:0] takes_q;
  logic [WORDS*64-1:0] body_q;
  logic [7:0] under_way_q;

  wire stored_valid, stored_ready, stored_empty, word_valid;
  wire [63:0] stored_word, word;
  systile_fifo #(.BITS(64), .DEPTH(DEPTH)) u_words (
      .clk_i, .rst_i, .valid_i(word_valid_i), .ready_o(word_ready_o), .data_i(word_i),
      .valid_o(stored_valid), .ready_i(stored_ready), .data_o(stored_word), .empty_o(stored_empty));
  systile_skid #(.BITS(64)) u_word (
      .clk_i, .rst_i, .valid_i(stored_valid), .ready_o(stored_ready), .data_i(stored_word),
      .valid_o(word_valid), .ready_i(!complete_q), .data_o(word));

  wire [WORDS_BITS-1:0] words = word[systile_isa_pkg::HEADER_WORDS_SHIFT+:WORDS_BITS];
  wire gathers = word_valid && !complete_q;
  // The engine is idle for a cycle between instructions, which keeps its ready out of this wide enable.
  wire issues = enough_q && !valid_o;
  wire starts = issues && operation_q != systile_isa_pkg::OPERATION_WAIT;
  wire [3:0] enough;
  wire unused_body = ^body_q;

  for (genvar giver = 0; giver < 4; giver++) begin : g_tokens
    systile_token_counter #(.TAKE_BITS(TAKE_BITS)) u_counter (
        .clk_i, .rst_i, .give_i(tokens_i[giver]), .wanted_i(takes_q[giver*TAKE_BITS+:TAKE_BITS]),
        .enough_o(enough[giver]), .take_i(issues));
  end

  always_ff @(posedge clk_i) begin
    if (ready_i) valid_o <= 1'b0;
    if (issues) begin
      valid_o <= starts;
      is_table_o <= operation_q == systile_isa_pkg::OPERATION_TABLE;
      instruction_o <= body_q[BITS-1:0];
      complete_q <= 1'b0;
    end
    enough_q <= complete_q && &enough && !issues;
    under_way_q <= under_way_q + 8'(starts) - 8'(finished_i);

    if (gathers && in_body_q) begin
      for (integer slot = 0; slot < WORDS; slot++) if (slot_q[slot]) body_q[slot*64+:64] <= word;
      slot_q <= slot_q << 1;
      words_left_q <= words_left_q - 1'b1;
      {in_body_q, complete_q} <= words_left_q == WORDS_BITS'(1) ? 2'b01 : 2'b10;
    end else if (gathers) begin
      operation_q <= word[3:0];
      takes_q <= word[systile_isa_pkg::HEADER_TAKE_SHIFT+:4*TAKE_BITS];
      body_q <= '0;
      slot_q <= WORDS'(1);
      words_left_q <= words;
      {in_body_q, complete_q} <= words == '0 ? 2'b01 : 2'b10;
    end
    if (rst_i) {valid_o, in_body_q, complete_q, enough_q, under_way_q} <= '0;
  end

  wire busy = under_way_q != '0;
  assign state_o  =
      busy ? systile_isa_pkg::STATE_BUSY : complete_q ? systile_isa_pkg::STATE_STALLED : systile_isa_pkg::STATE_IDLE;
  assign moving_o = busy || gathers || issues;
  assign empty_o  = stored_empty && !word_valid && !in_body_q && !complete_q && !busy;

`ifndef SYNTHESIS
  always_ff @(posedge clk_i) begin
    if (!rst_i && finished_i) finishes_only_what_started : assert (busy);
    if (!rst_i && starts) under_way_does_not_wrap : assert (under_way_q != '1);
  end
`endif
endmodule

`default_nettype wire
