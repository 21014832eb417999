// The sum, or the largest, of the first few lanes' signed values. It takes TREE_LATENCY cycles from the values.
`default_nettype none

module systile_reduction_tree #(
    parameter integer LANES       = 16,  // a power of two, 4 to 64
    parameter integer BITS        = 32,  // of a value
    parameter integer LARGEST     = 0,   // 1 finds the largest, and 0 the sum
    parameter integer RESULT_BITS = LARGEST != 0 ? BITS : BITS + $clog2(LANES)  // all that it can need
) (
    input wire clk_i,

    // A cycle before the values.
    input wire       valid_i,
    input wire [6:0] lanes_i,

    input  wire [ LANES*BITS-1:0] values_i,
    output wire [RESULT_BITS-1:0] result_o
);
  localparam integer LEVELS = $clog2(LANES);
  localparam logic [BITS-1:0] NEUTRAL = {LARGEST != 0, (BITS - 1)'(0)};

  logic [LEVELS:0] valid_q;
  logic [LANES-1:0] absent_q;
  always_ff @(posedge clk_i) begin
    valid_q  <= {valid_q[LEVELS-1:0], valid_i};
    absent_q <= {LANES{1'b1}} << lanes_i;
  end

  for (genvar level = 0; level <= LEVELS; level++) begin : g_level
    localparam integer NODE_BITS = LARGEST != 0 ? BITS : BITS + level;
    for (genvar node = 0; node < LANES >> level; node++) begin : g_node
      logic signed [NODE_BITS-1:0] value_q;
      if (level == 0) begin : g_leaf
        always_ff @(posedge clk_i) if (valid_q[0]) value_q <= absent_q[node] ? NEUTRAL : values_i[node*BITS+:BITS];
      end else begin : g_inner
        wire signed [NODE_BITS-1:0] left = NODE_BITS'(g_level[level-1].g_node[2*node].value_q);
        wire signed [NODE_BITS-1:0] right = NODE_BITS'(g_level[level-1].g_node[2*node+1].value_q);
        always_ff @(posedge clk_i) begin
          if (valid_q[level]) value_q <= LARGEST == 0 ? left + right : left < right ? right : left;
        end
      end
    end
  end

  wire [RESULT_BITS-1:0] root = g_level[LEVELS].g_node[0].value_q;
  systile_delay #(.BITS(RESULT_BITS), .CYCLES(systile_pipeline_pkg::TREE_LATENCY - 1 - LEVELS)) u_result (
      .clk_i, .data_i(root), .data_o(result_o));
endmodule

`default_nettype wire
