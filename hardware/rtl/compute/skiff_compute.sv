// The compute engine: walker, scratchpad, window, array and output stage in one pipeline.
//
// Nothing after the walker can stall. So control is a row of tokens that moves a stage a cycle,
// and each block looks at the stages that concern it.
module skiff_compute
  import skiff_pkg::*;
#(
    parameter int LANES = 32,
    parameter int SUMS  = 512,
    parameter int LINE  = 256
) (
    input logic clk,
    input logic clear,

    input  compute_t job,
    input  logic     start,
    output logic     finish,

    input  logic               filter_valid,
    input  logic [LANES*8-1:0] filter_word,
    output logic               filter_pop,

    output logic                    read,
    output logic [SCRATCH_BITS-1:0] read_address,
    input  logic [     LANES*8-1:0] read_word,
    output logic                    write,
    output logic [SCRATCH_BITS-1:0] write_address,
    output logic [     LANES*8-1:0] write_word,

    output logic working, starved, miscounted, too_many_sums
);
  localparam int ROWS = array_rows(LANES);
  // From spare_free to a written weight: the loader's state, its word, the column's pair.
  localparam int LOAD_STAGES = 3;

  token_t token;
  token_t [DOT_STAGE+1:1] later;
  token_t [DOT_STAGE+1:0] at;
  assign at = {later, token};
  always_ff @(posedge clk) later <= clear ? '0 : at[DOT_STAGE:0];

  logic tile_ready, tile_taken;
  skiff_walker walker (.address(read_address), .*);
  assign read = token.operand || (token.sample && !token.padded);
  assign working = token.sample;

  logic [LANES-1:0][7:0] loaded_word;
  logic [ROWS-1:0] loaded_row, load_row;
  logic load_parameters, load_table, depthwise;
  logic [7:0] table_index, table_entry;

  skiff_loader #(.LANES(LANES)) loader (
      .valid(filter_valid), .head(filter_word), .pop(filter_pop),
      .spare_free(at[WINDOW_STAGE-LOAD_STAGES].pass_start),
      .word(loaded_word), .load_row(loaded_row), .*);

  always_ff @(posedge clk) begin
    load_row  <= loaded_row;
    depthwise <= job.mode == DEPTHWISE;
  end

  logic [LANES*8-1:0] taps[TAPS];
  skiff_window #(.LANES(LANES), .LINE(LINE)) window (
      .pad(job.pad), .at(at[READ_STAGE:0]), .word(read_word), .*);

  logic signed [DOT_BITS-1:0] dots[LANES];

  for (genvar o = 0; o < LANES; o += 2) begin : g_column
    logic [TAPS-1:0][15:0] own_taps;
    for (genvar k = 0; k < TAPS; k++) begin : g_tap
      assign own_taps[k] = taps[k][8*o+:16];
    end

    skiff_column #(.LANES(LANES)) column (
        .even_weight(loaded_word[o]), .odd_weight(loaded_word[o+1]),
        .swap(at[WINDOW_STAGE].pass_start), .pixel(taps[TAPS-1]), .taps(own_taps),
        .even_dot(dots[o]), .odd_dot(dots[o+1]), .*);
  end

  skiff_output #(.LANES(LANES), .SUMS(SUMS)) output_stage (.parameter_word(loaded_word), .*);
endmodule
