// Runs a compute descriptor's six loops, and sends a token and a scratchpad address down the
// pipeline for each cell. This is the only place where the pipeline waits.
module skiff_walker
  import skiff_pkg::*;
(
    input logic     clk,
    input logic     clear,
    /* verilator lint_off UNUSEDSIGNAL */  // some fields are for other blocks
    input compute_t job,
    /* verilator lint_on UNUSEDSIGNAL */
    input logic     start,

    input  logic tile_ready,
    output logic tile_taken,
    output logic starved,

    output token_t                    token,
    output logic   [SCRATCH_BITS-1:0] address
);
  localparam int COL = 0, ROW = 1, DEPTH = 2, TAP_Y = 4, LOOPS = 6;
  localparam logic [31:0] STAY = 0;

  logic active, pass_start, fresh, operand_due;
  logic [1:0] pause;  // cycles that the last result still needs for itself
  wire free = active && pause == 0;
  wire step = free && (!pass_start || tile_ready);
  assign tile_taken = step && pass_start;
  assign starved = free && !step;

  logic [LOOPS-1:0] last, moving;
  skiff_loops #(.LOOPS(LOOPS)) loops (
      .counts({job.blocks, job.taps_y, job.taps_x, job.depth, job.rows, job.cols}), .*);

  token_t issued;  // the token, a stage before it has its address
  logic [LOOPS-1:0] moved;

  // Along each axis, the cells until the window is next complete.
  logic [1:0] cols_short, rows_short;
  logic row_start;
  wire [1:0] window_short = job.mode == DEPTHWISE ? 2'd2 : 2'd0;

  wire pass_end = last[COL] && last[ROW];
  wire last_pass = &last[TAP_Y:DEPTH];
  wire emit = cols_short == 0 && rows_short == 0;
  wire result = emit && last_pass && (pass_end || !job.reduce);

  always_ff @(posedge clk) begin
    issued <= '0;
    issued.operand <= operand_due;
    moved <= moving;
    operand_due <= 0;
    if (pause != 0) pause <= pause - 1'b1;
    if (step) begin
      issued <= '{
          sample: 1, operand: 0, padded: 0,
          row_start: row_start, pass_start: pass_start, last_pass: last_pass,
          emit: emit, fresh: fresh, result: result,
          move: pass_end ? 2'd2 : 2'(last[COL]), finish: &last};
      operand_due <= result && job.combine != NO_COMBINE;
      if (result) pause <= job.wide ? 2'd3 : 2'(job.combine != NO_COMBINE);

      row_start <= last[COL];
      pass_start <= pass_end;
      cols_short <= cols_short == 0 ? 2'(job.halve_x) : cols_short - 1'b1;
      if (last[COL]) begin
        cols_short <= window_short;
        rows_short <= rows_short == 0 ? 2'(job.halve_y) : rows_short - 1'b1;
      end
      if (pass_end) rows_short <= window_short;
      if (pass_end || (job.reduce && emit)) fresh <= pass_end && last_pass;
      if (&last) active <= 0;
    end
    if (start) begin
      {active, row_start, pass_start, fresh} <= '1;
      {cols_short, rows_short} <= {2{window_short}};
    end
    if (clear) {active, pause, operand_due, issued} <= '0;
  end

  logic [SCRATCH_BITS-1:0] in_address, operand_address;
  logic [15:0] x, y;

  skiff_stepper #(.LOOPS(LOOPS), .BITS(SCRATCH_BITS)) in_stepper (
      .walk(job.in), .step(issued.sample), .moving(moved), .position(in_address), .*);
  skiff_stepper #(.LOOPS(LOOPS), .BITS(16)) x_stepper (
      .walk({STAY, STAY, 32'(job.dilation_x), STAY, STAY, 32'(job.stride_x), 32'(job.x0)}),
      .step(issued.sample), .moving(moved), .position(x), .*);
  skiff_stepper #(.LOOPS(LOOPS), .BITS(16)) y_stepper (
      .walk({STAY, 32'(job.dilation_y), STAY, STAY, 32'(job.stride_y), STAY, 32'(job.y0)}),
      .step(issued.sample), .moving(moved), .position(y), .*);
  // An operand follows its result, so `token` is then that result.
  skiff_stepper #(.LOOPS(3), .BITS(SCRATCH_BITS)) operand_stepper (
      .walk(job.operand), .step(issued.operand), .moving(3'b1 << token.move),
      .position(operand_address), .*);

  always_ff @(posedge clk) begin
    token <= issued;
    token.padded <= issued.sample && (x >= job.width || y >= job.height);
    address <= issued.operand ? operand_address : in_address;
    if (clear) token <= '0;
  end
endmodule
