// One output channel from its dot product to its byte: sum, bias, rescale, combine, table.
// A lane has no control of its own. skiff_output says in which cycle each stage works.
module skiff_lane
  import skiff_pkg::*;
#(
    parameter int SUMS = 512
) (
    input logic clk,

    input logic max, lookup,
    input logic [1:0] combine,
    input levels_t levels,
    /* verilator lint_off UNUSEDSIGNAL */  // some fields are for other blocks
    input combine_t combination,
    /* verilator lint_on UNUSEDSIGNAL */

    input logic load_parameters, load_table,
    input logic [7:0] parameter_byte, table_index, table_entry,

    input lane_steps_t steps,
    input logic [$clog2(SUMS)-1:0] read_slot, write_slot,
    input logic signed [DOT_BITS-1:0] dot,
    input logic signed [7:0] operand,

    output logic signed [31:0] biased,
    output logic [7:0] result
);
  parameters_t spare;
  logic [31:0] bias;
  scale_t scale;

  always_ff @(posedge clk) begin
    if (steps.take_bias) bias <= spare.bias;
    if (steps.take_scale) scale <= spare.scale;
    if (load_parameters) spare <= {parameter_byte, spare[$bits(spare)-1:8]};
  end

  // Passes are far enough apart for a sum to be written before it is read again.
  (* no_rw_check *) logic [31:0] sums[SUMS];
  logic signed [31:0] fetched, earlier, sum;

  function automatic logic signed [31:0] accumulate(logic signed [31:0] so_far);
    logic signed [7:0] old = so_far[7:0], value = dot[7:0];
    logic signed [7:0] larger = value > old ? value : old;
    return max ? 32'(larger) : so_far + 32'(dot);
  endfunction

  always_ff @(posedge clk) begin
    if (steps.add_bias) biased <= sum + bias;
    if (steps.write_sum) sums[write_slot] <= sum;
    if (steps.accumulate) sum <= accumulate(steps.running ? sum : earlier);
    if (steps.fetch_sum) earlier <= steps.fresh ? 32'({max, 7'b0}) : fetched;
    if (steps.read_sum) fetched <= sums[read_slot];
  end

  logic signed [7:0] level, combined;
  skiff_rescale first_rescale (.enable(steps.rescale), .sum(biased), .*);

  // A product is a sum whose first weight is the operand, and whose second term is 0.
  logic signed [8:0] own, other;
  logic signed [15:0] own_weight;
  logic signed [24:0] own_term, other_term;
  logic signed [25:0] terms;

  always_ff @(posedge clk) begin
    if (steps.combine[2]) terms <= 26'(own_term) + 26'(other_term);
    if (steps.combine[1]) begin
      own_term   <= 25'(own) * 25'(own_weight);
      other_term <= 25'(other) * 25'(combination.operand_weight);
    end
    if (steps.combine[0]) begin
      automatic logic signed [8:0] centred = 9'(operand) - 9'(combination.operand_zero);
      own <= 9'(level) - 9'(combination.result_zero);
      own_weight <= combine == MULTIPLY ? 16'(centred) : combination.result_weight;
      other <= combine == MULTIPLY ? '0 : centred;
    end
  end

  skiff_rescale second_rescale (
      .enable(steps.combine[COMBINE_STAGES-1:3]), .sum(32'(terms)),
      .scale(combination.scale), .levels(combination.levels), .level(combined), .*);

  (* ram_style = "distributed" *) logic [7:0] entries[256];
  logic [7:0] picked;

  always_ff @(posedge clk) begin
    if (steps.look_up) result <= lookup ? entries[picked^8'h80] : picked;
    if (steps.pick) picked <= combine == NO_COMBINE ? level : combined;
    if (load_table) entries[table_index] <= table_entry;
  end
endmodule
