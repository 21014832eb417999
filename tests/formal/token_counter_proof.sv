// A token counter says "enough" exactly when the tokens given, less those taken, cover what is wanted.
`default_nettype none

module token_counter_proof #(
    parameter integer BITS      = 30,
    parameter integer TAKE_BITS = 12
) (
    input wire                 clk_i,
    input wire                 rst_i,
    input wire                 give_i,
    input wire                 take_i,
    input wire [TAKE_BITS-1:0] wanted_i
);
  logic begun_q = 1'b0;
  logic [BITS:0] balance_q;  // One bit wider, to show a wrap in either direction.
  wire rst = rst_i || !begun_q;
  wire enough;

  // No code is long enough to fill the counter.
  wire gives = give_i && !(&balance_q[BITS-1:0]);
  wire takes = take_i && enough;

  systile_token_counter #(.BITS(BITS), .TAKE_BITS(TAKE_BITS)) u_counter (
      .clk_i, .rst_i(rst), .give_i(gives), .wanted_i, .enough_o(enough), .take_i(takes));

  always_ff @(posedge clk_i) begin
    begun_q   <= 1'b1;
    balance_q <= balance_q + (BITS + 1)'(gives) - (takes ? (BITS + 1)'(wanted_i) : '0);
    if (rst) balance_q <= '0;
    if (!rst) begin
      never_wraps : assert (!balance_q[BITS]);
      enough_is_exact : assert (enough == (balance_q >= (BITS + 1)'(wanted_i)));
    end
  end
endmodule

`default_nettype wire
