// Half of the scratchpad, in the shape of an UltraRAM: port a reads, and port b reads or writes.
// Inputs and outputs are registered, so a read takes three cycles.
module skiff_bank #(
    parameter  int WIDTH = 256,
    parameter  int DEPTH = 4096,
    localparam int BITS  = $clog2(DEPTH)
) (
    input logic clk,

    input  logic             a_read,
    input  logic [ BITS-1:0] a_index,
    output logic [WIDTH-1:0] a_word,

    input  logic             b_read,
    input  logic             b_write,
    input  logic [ BITS-1:0] b_index,
    input  logic [WIDTH-1:0] b_in,
    output logic [WIDTH-1:0] b_word
);
  (* ram_style = "ultra", no_rw_check *) logic [WIDTH-1:0] words[DEPTH];
  logic [BITS-1:0] a_at, b_at;
  logic [WIDTH-1:0] a_out, b_out, written;
  logic [1:0] a_reading, b_reading;
  logic writing;

  always_ff @(posedge clk) begin
    a_reading <= {a_reading[0], a_read};
    a_at <= a_index;
    if (a_reading[1]) a_word <= a_out;
    if (a_reading[0]) a_out <= words[a_at];

    b_reading <= {b_reading[0], b_read};
    writing <= b_write;
    b_at <= b_index;
    if (b_reading[1]) b_word <= b_out;
    if (writing) words[b_at] <= written;
    else if (b_reading[0]) b_out <= words[b_at];
    if (b_write) written <= b_in;
  end
endmodule
