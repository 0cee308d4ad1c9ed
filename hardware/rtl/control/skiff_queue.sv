// One engine's queue. It checks each descriptor, starts it when the other queue is far enough,
// and holds it still until the engine has finished.
module skiff_queue
  import skiff_pkg::*;
#(
    parameter int LANES   = 32,
    parameter int QUEUE   = 32,
    parameter int LINE    = 256,
    parameter bit COMPUTE = 1
) (
    input logic clk,
    input logic clear,

    input logic               push,
    input logic [LANES*8-1:0] word,

    input  logic [                  31:0] other_finished,
    output logic [DESCRIPTOR_BYTES*8-1:0] job,
    output logic                          start,
    output logic                          running,
    input  logic                          finish,
    output logic                          bad
);
  localparam int WORDS = DESCRIPTOR_BYTES / LANES;

  function automatic logic aligned(walk3_t walk);
    return (walk & {4{32'(LANES - 1)}}) == 0;
  endfunction

  // Whether a window that moves by one or two ends with the last cell.
  function automatic logic window_fits(logic [15:0] cells, logic halve);
    return cells >= 3 && (cells[0] || !halve);
  endfunction

  /* verilator lint_off UNUSEDSIGNAL */  // many fields may hold anything
  function automatic logic good_transfer(transfer_t d);
    return (d.op == OP_LOAD || d.op == OP_STORE)
        && {d.reserved_0, d.reserved_5, d.reserved_11} == 0
        && d.words != 0 && d.rows != 0 && d.planes != 0
        && aligned(walk3_t'(d.memory)) && aligned(d.scratch);
  endfunction

  function automatic logic good_combine(logic [1:0] kind, combine_t c);
    return {c.reserved_26, c.reserved_27, c.reserved_29} == 0
        && (kind == NO_COMBINE
            || ((kind == ADD || kind == MULTIPLY) && c.scale.shift >= 8 && c.scale.shift <= 39));
  endfunction

  function automatic logic good_mode(compute_t d);
    if (d.mode != DEPTHWISE) begin
      return !d.halve_x && !d.halve_y && (d.mode == IDENTITY || (d.mode == DENSE && !d.max));
    end
    return !d.max && int'(d.cols) <= LINE
        && window_fits(d.cols, d.halve_x) && window_fits(d.rows, d.halve_y);
  endfunction

  function automatic logic good_compute(compute_t d);
    return {d.reserved_0, d.reserved_3, d.reserved_25, d.reserved_30} == 0
        && d.cols != 0 && d.rows != 0 && d.depth != 0 && d.blocks != 0
        && d.taps_x != 0 && d.taps_y != 0 && d.filter_words != 0
        && aligned(walk3_t'(d.filter_address)) && aligned(d.out)
        && !(d.wide && (d.lookup || d.combine != NO_COMBINE))
        && good_mode(d) && good_combine(d.combine, d.combination);
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  enum logic [1:0] {GATHER, CHECK, WAIT, RUN} state;
  logic [$clog2(WORDS)-1:0] position;
  logic [LANES*8-1:0] head;
  logic valid;
  wire pop = state == GATHER && valid;
  wire [31:0] after = job[63:32];

  skiff_fifo #(.WIDTH(LANES * 8), .DEPTH(QUEUE * WORDS)) words (.in(word), .*);

  always_ff @(posedge clk) begin
    start <= 0;
    unique case (state)
      GATHER:
      if (pop) begin
        job <= {head, job[$bits(job)-1:LANES*8]};
        position <= position + 1'b1;
        if (&position) state <= CHECK;
      end
      CHECK: begin
        bad   <= COMPUTE ? !good_compute(job) : !good_transfer(job);
        state <= WAIT;
      end
      WAIT:
      if (!bad && other_finished >= after) begin
        start <= 1;
        state <= RUN;
      end
      RUN: if (finish) state <= GATHER;
    endcase
    if (clear) begin
      state <= GATHER;
      {position, start, bad} <= '0;
    end
  end

  assign running = state == RUN;
endmodule
