// Runs loads and stores. One walk asks for the rows in memory. Another, which moves with the
// data, gives each word's place in the scratchpad.
module skiff_transfer
  import skiff_pkg::*;
#(
    parameter int LANES = 32
) (
    input logic        clk,
    input logic        clear,
    input logic [31:0] size,

    /* verilator lint_off UNUSEDSIGNAL */  // some fields are for other blocks
    input  transfer_t job,
    /* verilator lint_on UNUSEDSIGNAL */
    input  logic      start,
    output logic      finish,

    output logic   read_asking,
    output logic   write_asking,
    output burst_t burst,
    input  logic   granted,
    output logic   outside,

    input  logic               word_arrived,
    output logic               write_valid,
    output logic [LANES*8-1:0] write_word,
    input  logic               write_pop,
    input  logic               writes_idle,

    output logic                    load,
    output logic                    store,
    output logic [SCRATCH_BITS-1:0] scratch_address,
    input  logic                    scratch_ready,
    input  logic                    store_valid,
    input  logic [     LANES*8-1:0] store_word
);
  localparam int STORE_DEPTH = 16;

  logic running, storing, rows_left, words_left;

  logic [1:0] row_last, row_moving;
  logic [31:0] row_address;
  logic span_ready, asking;
  wire next_row = rows_left && span_ready;

  skiff_loops #(.LOOPS(2)) row_loops (
      .counts({job.planes, job.rows}), .step(next_row), .last(row_last), .moving(row_moving), .*);
  skiff_stepper #(.LOOPS(2), .BITS(32)) row_stepper (
      .walk(job.memory), .step(next_row), .moving(row_moving), .position(row_address), .*);
  skiff_bursts #(.LANES(LANES)) bursts (
      .span_valid(rows_left), .span({job.words, row_address}), .valid(asking), .taken(granted), .*);

  assign read_asking  = asking && !storing;
  assign write_asking = asking && storing;

  logic [2:0] word_last, word_moving;
  logic [$clog2(STORE_DEPTH):0] reserved;  // words on their way to the write port
  wire next_word = (load || store) && scratch_ready;
  assign load  = word_arrived;
  assign store = storing && words_left && !reserved[$clog2(STORE_DEPTH)];

  skiff_loops #(.LOOPS(3), .BITS(24)) word_loops (
      .counts({24'(job.planes), 24'(job.rows), job.words}),
      .step(next_word), .last(word_last), .moving(word_moving), .*);
  skiff_stepper #(.LOOPS(3), .BITS(SCRATCH_BITS)) word_stepper (
      .walk(job.scratch), .step(next_word), .moving(word_moving), .position(scratch_address), .*);
  skiff_fifo #(.WIDTH(LANES * 8), .DEPTH(STORE_DEPTH)) stored (
      .push(store_valid), .in(store_word),
      .valid(write_valid), .head(write_word), .pop(write_pop), .*);

  wire all_moved = running && !rows_left && !words_left && span_ready && writes_idle;

  always_ff @(posedge clk) begin
    if (next_row && &row_last) rows_left <= 0;
    if (next_word && &word_last) words_left <= 0;
    if (all_moved) running <= 0;
    if (start) begin
      {running, rows_left, words_left} <= '1;
      storing <= job.op == OP_STORE;
    end
    finish <= all_moved;
    reserved <= reserved + $bits(reserved)'(store && scratch_ready) - $bits(reserved)'(write_pop);
    if (clear) {running, rows_left, words_left, finish, reserved} <= '0;
  end
endmodule
