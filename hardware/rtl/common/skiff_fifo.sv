// A queue in a RAM whose output register is the head. The writer must know that there is room.
module skiff_fifo #(
    parameter int WIDTH = 8,
    parameter int DEPTH = 16  // a power of two
) (
    input logic clk,
    input logic clear,

    input logic             push,
    input logic [WIDTH-1:0] in,

    output logic             valid,
    output logic [WIDTH-1:0] head,
    input  logic             pop     // only while valid
);
  localparam int BITS = $clog2(DEPTH);

  (* no_rw_check *) logic [WIDTH-1:0] entries[DEPTH];
  logic [BITS:0] written, read;
  wire refill = written != read && (!valid || pop);

  always_ff @(posedge clk) begin
    if (refill) head <= entries[read[BITS-1:0]];
    if (push) entries[written[BITS-1:0]] <= in;
  end

  always_ff @(posedge clk) begin
    if (push) written <= written + 1'b1;
    if (refill) read <= read + 1'b1;
    valid <= refill || (valid && !pop);
    if (clear) {written, read, valid} <= '0;
  end
endmodule
