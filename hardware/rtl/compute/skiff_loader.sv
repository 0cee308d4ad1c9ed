// Unpacks the filter stream, one tile ahead of the walker: the table, the array's spare set of
// weights, and the lanes' spare biases and scales.
//
// The parameters follow their block's last tile. By the time they are written, those of the block
// before have long left the spare registers, so they need no handshake of their own.
module skiff_loader
  import skiff_pkg::*;
#(
    parameter  int LANES = 32,
    localparam int ROWS  = array_rows(LANES)
) (
    input logic     clk,
    input logic     clear,
    /* verilator lint_off UNUSEDSIGNAL */  // some fields are for other blocks
    input compute_t job,
    /* verilator lint_on UNUSEDSIGNAL */
    input logic     start,

    input  logic                  valid,
    input  logic [LANES-1:0][7:0] head,
    output logic                  pop,
    output logic                  miscounted,

    output logic tile_ready,
    input  logic tile_taken,
    input  logic spare_free,  // what is popped from the next cycle on arrives after the swap

    output logic [LANES*8-1:0] word,
    output logic [   ROWS-1:0] load_row,
    output logic               load_parameters,
    output logic               load_table,
    output logic [        7:0] table_index,
    output logic [        7:0] table_entry
);
  enum logic [2:0] {IDLE, TABLE, TILE, PARAMETERS, FULL} state;
  logic [7:0] index;
  logic [23:0] words_left;
  logic [3:0] last;

  // In depthwise mode a word makes two rows: one for the even channels, and one for the odd.
  logic needs_word, uses_up_word, at_end;
  always_comb begin
    {needs_word, uses_up_word, at_end} = {2'b11, int'(index) == PARAMETER_WORDS - 1};
    if (state == TABLE) begin
      uses_up_word = &index[$clog2(LANES)-1:0];
      at_end = &index;
    end else if (state == TILE) begin
      needs_word = job.mode != IDENTITY && int'(index) < (job.mode == DENSE ? LANES : 2 * TAPS);
      uses_up_word = needs_word && (job.mode == DENSE || index[0]);
      at_end = int'(index) == ROWS - 1;
    end
  end

  wire loading = state != IDLE && state != FULL;
  wire step = loading && (valid || !needs_word);
  wire last_pass = &last[2:0];
  wire loaded = step && at_end && (state == PARAMETERS || (state == TILE && !last_pass));
  assign pop = step && uses_up_word;

  /* verilator lint_off PINCONNECTEMPTY */
  skiff_loops #(.LOOPS(4)) loops (
      .counts({job.blocks, job.taps_y, job.taps_x, job.depth}),
      .step(state == FULL && spare_free), .moving(), .*);
  /* verilator lint_on PINCONNECTEMPTY */

  function automatic logic [LANES*8-1:0] tile_row();
    if (job.mode == IDENTITY) return (LANES * 8)'(1) << {index[$clog2(ROWS)-1:0], 3'b0};
    if (!needs_word) return '0;
    if (job.mode == DENSE) return head;
    return head & {LANES / 2{index[0] ? 16'hFF00 : 16'h00FF}};
  endfunction

  always_ff @(posedge clk) begin
    load_row <= step && state == TILE ? ROWS'(1) << index[$clog2(ROWS)-1:0] : '0;
    load_parameters <= step && state == PARAMETERS;
    load_table <= step && state == TABLE;
    if (step) begin
      word <= state == TILE ? tile_row() : head;
      table_index <= index;
      index <= at_end ? '0 : index + 1'b1;
      if (at_end) state <= state == TABLE ? TILE : loaded ? FULL : PARAMETERS;
    end
    if (state == FULL && spare_free) state <= &last ? IDLE : TILE;
    tile_ready <= loaded || (tile_ready && !tile_taken);

    if (pop) words_left <= words_left - 1'b1;
    miscounted <= words_left == 0 ? loading && needs_word : state == FULL && &last;

    if (start) begin
      state <= job.load_table ? TABLE : TILE;
      words_left <= job.filter_words;
    end
    if (clear) begin
      state <= IDLE;
      {index, tile_ready, miscounted} <= '0;
    end
  end

  assign table_entry = word[{table_index[$clog2(LANES)-1:0], 3'b0}+:8];
endmodule
