// Cuts spans into bursts. Every burst on the bus comes from one of these, so this is the check
// that keeps the device inside its buffer.
module skiff_bursts
  import skiff_pkg::*;
#(
    parameter int LANES = 32
) (
    input logic        clk,
    input logic        clear,
    input logic [31:0] size,

    input  logic  span_valid,
    input  span_t span,
    output logic  span_ready,

    output logic   valid,
    output burst_t burst,
    input  logic   taken,

    output logic outside
);
  localparam int LOW = $clog2(LANES);

  logic busy;
  logic [23:0] left;
  logic [31:LOW] word;
  logic [32:LOW] end_word;
  logic [3:0] words;
  wire [3:0] to_boundary = 4'(BURST_WORDS) - 4'(word[LOW+:$clog2(BURST_WORDS)]);
  wire fits = {end_word, LOW'(0)} <= {1'b0, size};

  always_ff @(posedge clk) begin
    if (!busy) begin
      busy <= span_valid;
      left <= span.words;
      word <= span.address[31:LOW];
      end_word <= (33 - LOW)'(span.address >> LOW) + (33 - LOW)'(span.words);
    end else if (!valid) begin
      words   <= left < 24'(to_boundary) ? left[3:0] : to_boundary;
      valid   <= fits;
      outside <= !fits;
    end else if (taken) begin
      busy  <= left != 24'(words);
      left  <= left - 24'(words);
      word  <= word + (32 - LOW)'(words);
      valid <= 0;
    end
    if (clear) {busy, valid, outside} <= '0;
  end

  assign span_ready = !busy;
  assign burst = '{words: words, address: {word, LOW'(0)}};
endmodule
