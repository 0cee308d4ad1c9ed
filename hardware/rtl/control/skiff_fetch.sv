// Reads the ring, deals its descriptors to the two queues, and announces their filters.
module skiff_fetch
  import skiff_pkg::*;
#(
    parameter int LANES = 32,
    parameter int QUEUE = 32
) (
    input logic        clk,
    input logic        clear,
    input logic [31:0] size,

    input  logic [31:0] ring_address,
    input  logic [31:0] ring_entries,
    input  logic [31:0] ring_head,
    input  logic [31:0] ring_tail,
    output logic        bad_ring,
    input  logic        transfer_finish,
    input  logic        compute_finish,
    output logic        all_finished,

    output logic   asking,
    output burst_t burst,
    input  logic   granted,
    output logic   outside,

    input  logic               word_arrived,
    input  logic [LANES*8-1:0] word,
    output logic               for_transfer,
    output logic               for_compute,

    output logic  announce,
    output span_t filters
);
  localparam int WORDS = DESCRIPTOR_BYTES / LANES;
  localparam int LOW = $clog2(DESCRIPTOR_BYTES);

  logic [23:0] index, last_index;
  logic [$clog2(QUEUE):0] unfinished;
  logic checked, span_ready;
  wire at_tail = index == ring_tail[23:0];
  wire span_valid = checked && !bad_ring && !at_tail && !unfinished[$clog2(QUEUE)];
  wire next = span_valid && span_ready;

  skiff_bursts #(.LANES(LANES)) bursts (
      .span({24'(WORDS), ring_address + 32'({index, LOW'(0)})}),
      .valid(asking), .taken(granted), .*);

  always_ff @(posedge clk) begin
    checked <= 1;
    if (!checked) begin
      last_index <= ring_entries[23:0] - 1'b1;
      bad_ring <= ring_head >= ring_entries || ring_tail >= ring_entries ||
          ring_entries[31:24] != 0 || ring_address[LOW-1:0] != 0;
    end
    if (next) index <= index == last_index ? '0 : index + 1'b1;
    unfinished <= unfinished + $bits(unfinished)'(next) - $bits(unfinished)'(transfer_finish) -
        $bits(unfinished)'(compute_finish);
    all_finished <= checked && at_tail && unfinished == 0;
    if (clear) begin
      {checked, bad_ring, unfinished, all_finished} <= '0;
      index <= ring_head[23:0];
    end
  end

  // The filters' span is in bytes 8 to 14. Any op but OP_COMPUTE is the transfer queue's to judge.
  localparam int FIRST_SPAN_BYTE = 8;
  logic [$clog2(WORDS)-1:0] position;
  logic was_compute;
  wire is_compute = position == 0 ? word[3:0] == OP_COMPUTE : was_compute;

  always_ff @(posedge clk) begin
    if (word_arrived) begin
      position <= position + 1'b1;
      was_compute <= is_compute;
      for (int b = 0; b < $bits(span_t) / 8; b++) begin
        if (int'(position) == (FIRST_SPAN_BYTE + b) / LANES) begin
          filters[8*b+:8] <= word[(FIRST_SPAN_BYTE+b)%LANES*8+:8];
        end
      end
    end
    announce <= for_compute && &position && filters.words != 0;
    if (clear) {position, announce} <= '0;
  end

  assign for_compute  = word_arrived && is_compute;
  assign for_transfer = word_arrived && !is_compute;
endmodule
