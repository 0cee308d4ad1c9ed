// origin + the sum of index * step over nested loops, without a multiplier: each loop remembers
// where its round began.
module skiff_stepper #(
    parameter int LOOPS = 2,
    parameter int BITS  = 24
) (
    input logic                   clk,
    input logic                   start,
    input logic [LOOPS:0][  31:0] walk,   // the origin, then the steps
    input logic                   step,
    input logic [LOOPS-1:0]       moving, // one-hot

    output logic [BITS-1:0] position
);
  logic [BITS-1:0] began[LOOPS];

  function automatic logic [BITS-1:0] next_position();
    logic [BITS-1:0] from = '0, by = '0;
    for (int k = 0; k < LOOPS; k++) begin
      from |= moving[k] ? began[k] : '0;
      by |= moving[k] ? walk[k+1][BITS-1:0] : '0;
    end
    return from + by;
  endfunction

  always_ff @(posedge clk) begin
    if (start || step) begin
      automatic logic [BITS-1:0] next = start ? walk[0][BITS-1:0] : next_position();
      for (int k = 0; k < LOOPS; k++) if (start || (moving >> k) != 0) began[k] <= next;
    end
  end

  assign position = began[0];
endmodule
