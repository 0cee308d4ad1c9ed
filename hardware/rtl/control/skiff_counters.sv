// Counts events during a run, and keeps stamps of the last four counters.
module skiff_counters (
    input logic       clk,
    input logic       restart,
    input logic       running,
    input logic [7:0] events,   // in the order of the registers
    input logic       stamp,

    output logic [31:0] counts[8],
    output logic [31:0] stamps,

    input  logic [8:0]       stamp_index,
    output logic [3:0][31:0] stamped
);
  localparam int KEPT = 512;

  for (genvar k = 0; k < 8; k++) begin : g_counter
    logic [31:0] count;
    logic happened;
    always_ff @(posedge clk) begin
      happened <= running && events[k];
      if (happened) count <= count + 1'b1;
      if (restart) {happened, count} <= '0;
    end
    assign counts[k] = count;
  end

  (* no_rw_check *) logic [3:0][31:0] kept[KEPT];

  always_ff @(posedge clk) begin
    stamped <= kept[stamp_index];
    if (running && stamp) begin
      if (stamps < KEPT) kept[stamps[8:0]] <= {counts[7], counts[6], counts[5], counts[4]};
      stamps <= stamps + 1'b1;
    end
    if (restart) stamps <= '0;
  end
endmodule
