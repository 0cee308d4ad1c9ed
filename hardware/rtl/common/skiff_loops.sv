// Nested loops, the innermost first. Each step moves the innermost loop that is not at its end.
module skiff_loops #(
    parameter int LOOPS = 2,
    parameter int BITS  = 16
) (
    input logic                       clk,
    input logic                       start,
    input logic [LOOPS-1:0][BITS-1:0] counts,
    input logic                       step,

    output logic [LOOPS-1:0] last,   // which loops are in their last round
    output logic [LOOPS-1:0] moving  // one-hot: the loop that the next step moves
);
  for (genvar k = 0; k < LOOPS; k++) begin : g_loop
    localparam logic [LOOPS-1:0] INNER = (1 << k) - 1;
    logic [BITS-1:0] left;
    logic at_end;
    wire inner_ended = (last & INNER) == INNER;

    always_ff @(posedge clk) begin
      if (start || (step && inner_ended && at_end)) begin
        left   <= counts[k];
        at_end <= counts[k] == 1;
      end else if (step && inner_ended) begin
        left   <= left - 1'b1;
        at_end <= left == 2;
      end
    end

    assign last[k]   = at_end;
    assign moving[k] = inner_ended && !at_end;
  end
endmodule
