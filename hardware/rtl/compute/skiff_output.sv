// The output stage: times the lanes, queues their second operands, and writes their results.
module skiff_output
  import skiff_pkg::*;
#(
    parameter int LANES = 32,
    parameter int SUMS  = 512
) (
    input logic     clk,
    input logic     clear,
    /* verilator lint_off UNUSEDSIGNAL */  // some fields are for other blocks
    input compute_t job,
    /* verilator lint_on UNUSEDSIGNAL */
    input logic     start,

    input logic load_parameters, load_table,
    input logic [LANES-1:0][7:0] parameter_word,
    input logic [7:0] table_index, table_entry,

    input token_t [DOT_STAGE+1:0] at,
    input logic [LANES*8-1:0] read_word,
    input logic signed [DOT_BITS-1:0] dots[LANES],

    output logic                    write,
    output logic [SCRATCH_BITS-1:0] write_address,
    output logic [     LANES*8-1:0] write_word,
    output logic                    finish,
    output logic                    too_many_sums
);
  localparam int NOW = DOT_STAGE;
  localparam int SLOT_BITS = $clog2(SUMS);

  // Where a pixel's sum is kept between passes. It is read two stages early.
  logic [SLOT_BITS:0] next_slot;
  logic [3:0][SLOT_BITS-1:0] slots;
  wire [SLOT_BITS:0] slot = at[NOW-3].pass_start ? '0 : next_slot;

  always_ff @(posedge clk) begin
    next_slot <= slot + $bits(slot)'(at[NOW-3].emit);
    slots <= {slots[2:0], slot[SLOT_BITS-1:0]};
    too_many_sums <= at[NOW-3].emit && !at[NOW-3].last_pass && !job.reduce && slot[SLOT_BITS];
  end

  // Which stages hold a result. A stage's bit is set while its input is valid.
  logic [RESCALE_STAGES:0] rescaling;
  logic [COMBINE_STAGES:1] combining;
  logic look_up, looked_up;
  logic [3:0] quarter;  // one-hot: the word of a wide result
  lane_steps_t steps;
  wire rescaled = rescaling[RESCALE_STAGES];
  wire combines = job.combine != NO_COMBINE;

  assign steps = '{
      read_sum: at[NOW-2].emit,
      fetch_sum: at[NOW-1].emit,
      fresh: at[NOW-1].fresh,
      accumulate: at[NOW].emit,
      running: job.reduce && !at[NOW].fresh,
      take_bias: at[NOW].pass_start && at[NOW].last_pass,
      write_sum: at[NOW+1].emit && !at[NOW+1].last_pass,
      add_bias: at[NOW+1].result,
      take_scale: at[NOW+1].pass_start && at[NOW+1].last_pass,
      rescale: rescaling[RESCALE_STAGES-1:0],
      combine: {combining[COMBINE_STAGES-1:1], rescaled && combines},
      pick: combines ? combining[COMBINE_STAGES] : rescaled,
      look_up: look_up};

  always_ff @(posedge clk) begin
    rescaling <= {steps.rescale, steps.add_bias && !job.wide};
    combining <= steps.combine;
    {looked_up, look_up} <= {look_up, steps.pick};
    quarter <= {quarter[2:0], steps.add_bias && job.wide};
    if (clear) {rescaling, combining, look_up, looked_up, quarter} <= '0;
  end

  // Both queues are filled well before their heads are needed.
  typedef struct packed {
    logic [1:0] move;
    logic finish;
  } route_t;

  logic [LANES-1:0][7:0] operands;
  route_t route;
  wire last_word = looked_up || quarter[3];

  /* verilator lint_off PINCONNECTEMPTY */
  skiff_fifo #(.WIDTH(LANES * 8), .DEPTH(16)) operand_queue (
      .push(at[READ_STAGE].operand), .in(read_word),
      .valid(), .head(operands), .pop(steps.combine[0]), .*);
  skiff_fifo #(.WIDTH($bits(route_t)), .DEPTH(32)) route_queue (
      .push(at[NOW].result), .in({at[NOW].move, at[NOW].finish}),
      .valid(), .head(route), .pop(last_word), .*);
  /* verilator lint_on PINCONNECTEMPTY */

  logic signed [31:0] biased[LANES];
  logic [7:0] results[LANES];

  for (genvar o = 0; o < LANES; o++) begin : g_lane
    skiff_lane #(.SUMS(SUMS)) lane (
        .max(job.max), .lookup(job.lookup), .combine(job.combine),
        .levels(job.levels), .combination(job.combination),
        .parameter_byte(parameter_word[o]), .read_slot(slots[0]), .write_slot(slots[3]),
        .dot(dots[o]), .operand(operands[o]), .biased(biased[o]), .result(results[o]), .*);
  end

  logic [SCRATCH_BITS-1:0] address;
  logic finishing;
  wire [1:0] word_index = {quarter[3] || quarter[2], quarter[3] || quarter[1]};

  skiff_stepper #(.LOOPS(3), .BITS(SCRATCH_BITS)) stepper (
      .walk(job.out), .step(last_word), .moving(3'b1 << route.move), .position(address), .*);

  always_ff @(posedge clk) begin
    write <= looked_up || quarter != 0;
    write_address <= address + SCRATCH_BITS'(int'(word_index) * LANES);
    if (looked_up) begin
      for (int o = 0; o < LANES; o++) write_word[8*o+:8] <= results[o];
    end else if (quarter != 0) begin
      for (int o = 0; o < LANES / 4; o++) write_word[32*o+:32] <= biased[int'(word_index)*LANES/4+o];
    end
    // A cycle's wait lets a fault of the last write come first.
    {finish, finishing} <= {finishing, last_word && route.finish};
    if (clear) {write, finish, finishing} <= '0;
  end
endmodule
