// Streams the filters of all fetched descriptors from memory, as far ahead as there is room.
module skiff_filter_buffer
  import skiff_pkg::*;
#(
    parameter int LANES = 32,
    parameter int DEPTH = 1024,
    parameter int QUEUE = 32
) (
    input logic        clk,
    input logic        clear,
    input logic [31:0] size,

    input logic  announce,
    input span_t filters,

    output logic   asking,
    output burst_t burst,
    output logic   low,
    input  logic   granted,
    output logic   outside,

    input logic               word_arrived,
    input logic [LANES*8-1:0] word,

    output logic               valid,
    output logic [LANES*8-1:0] head,
    input  logic               pop
);
  localparam int LOW_WORDS = 256;  // more than the array takes while a burst is on its way
  localparam int NEAR_WORDS = 16;

  span_t span;
  logic span_valid, span_ready, burst_valid, room;
  logic [$clog2(DEPTH):0] reserved;  // words that are here, or asked for
  logic [3:0] asked;

  skiff_fifo #(.WIDTH($bits(span_t)), .DEPTH(QUEUE)) spans (
      .push(announce), .in(filters),
      .valid(span_valid), .head(span), .pop(span_valid && span_ready), .*);
  skiff_bursts #(.LANES(LANES)) bursts (.valid(burst_valid), .taken(granted), .*);

  // The large queue is spread over many RAMs. A small one after it keeps `pop` away from them.
  logic [LANES*8-1:0] far_head;
  logic [$clog2(NEAR_WORDS):0] near_words;
  logic far_valid;
  wire bring_near = far_valid && !near_words[$clog2(NEAR_WORDS)];

  skiff_fifo #(.WIDTH(LANES * 8), .DEPTH(DEPTH)) far (
      .push(word_arrived), .in(word), .valid(far_valid), .head(far_head), .pop(bring_near), .*);
  skiff_fifo #(.WIDTH(LANES * 8), .DEPTH(NEAR_WORDS)) near (.push(bring_near), .in(far_head), .*);

  always_ff @(posedge clk) begin
    asked <= granted ? burst.words : '0;
    reserved <= reserved + $bits(reserved)'(asked) - $bits(reserved)'(pop);
    room <= int'(reserved) <= DEPTH - 2 * BURST_WORDS;  // it lags by up to one burst
    low <= int'(reserved) < LOW_WORDS;
    near_words <= near_words + $bits(near_words)'(bring_near) - $bits(near_words)'(pop);
    if (clear) {asked, reserved, near_words} <= '0;
  end

  assign asking = burst_valid && room;
endmodule
