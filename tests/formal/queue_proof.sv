// A queue gives back exactly what it was given, in order and soon. The prover drives every input, and chooses the
// one item whose way through the queue is watched.
`default_nettype none

module queue_proof #(
    parameter integer DEPTH = 4  // of a systile_fifo; 0 tests systile_skid
) (
    input wire       clk_i,
    input wire       rst_i,
    input wire       valid_i,
    input wire [1:0] data_i,
    input wire       ready_i,
    input wire       watch_i
);
  localparam integer COUNT_BITS = $clog2(DEPTH + 4);
  localparam logic [COUNT_BITS-1:0] CAPACITY = COUNT_BITS'(DEPTH == 0 ? 2 : DEPTH + 1);

  logic begun_q = 1'b0;
  wire rst = rst_i || !begun_q;
  wire ready, valid, empty;
  wire [1:0] data;

  if (DEPTH == 0) begin : g_skid
    systile_skid #(.BITS(2)) u_queue (
        .clk_i, .rst_i(rst), .valid_i, .ready_o(ready), .data_i, .valid_o(valid), .ready_i, .data_o(data));
    assign empty = !valid;
  end else begin : g_fifo
    systile_fifo #(.BITS(2), .DEPTH(DEPTH)) u_queue (
        .clk_i, .rst_i(rst), .valid_i, .ready_o(ready), .data_i, .valid_o(valid), .ready_i, .data_o(data),
        .empty_o(empty));
  end

  wire enters = valid_i && ready;
  wire leaves = valid && ready_i;
  logic [COUNT_BITS-1:0] count_q, ahead_q;
  logic [1:0] watched_q;
  logic watching_q, owes_q;

  always_ff @(posedge clk_i) begin
    begun_q <= 1'b1;
    count_q <= count_q + COUNT_BITS'(enters) - COUNT_BITS'(leaves);
    owes_q  <= count_q > COUNT_BITS'(leaves);
    if (!watching_q) {watching_q, watched_q, ahead_q} <= {enters && watch_i, data_i, count_q - COUNT_BITS'(leaves)};
    else if (leaves) {watching_q, ahead_q} <= {ahead_q != '0, ahead_q - 1'b1};
    if (rst) {count_q, watching_q, owes_q} <= '0;
  end

  always_ff @(posedge clk_i) begin
    if (!rst) begin
      invents_nothing : assert (!valid || count_q != '0);
      never_overflows : assert (count_q <= CAPACITY);
      refuses_only_when_full : assert (ready || count_q == CAPACITY);
      says_when_empty : assert (empty == (count_q == '0));
      offers_without_delay : assert (valid || !owes_q);
      keeps_order_and_data : assert (!(watching_q && valid && ahead_q == '0) || data == watched_q);
    end
  end
endmodule

`default_nettype wire
