// Adds a value that has just been chosen to one that comes straight from a register. A carry chain takes one operand
// past its LUTs, so the choice is free only if that is the plain one. Yosys keeps that order only in a subtraction.
`default_nettype none

module systile_adder #(
    parameter integer BITS = 32  // of each operand, and of the sum, which wraps
) (
    input  wire [BITS-1:0] plain_i,
    input  wire [BITS-1:0] chosen_i,
    input  wire            carry_i,
    output wire [BITS-1:0] sum_o
);
  wire unused_bit;
  assign {sum_o, unused_bit} = {plain_i, carry_i} - {~chosen_i, 1'b1};
endmodule

`default_nettype wire
