// The state of a run: from the doorbell to the last descriptor, the first fault, or a hang.
module skiff_run
  import skiff_pkg::*;
(
    input logic clk,
    input logic reset,

    input logic        doorbell,
    input logic        acknowledge,
    input logic [31:0] timeout,
    input logic        progress,
    input faults_t     faults,
    input logic        all_finished,

    output logic       running,
    output logic       hung,
    output logic       done,
    output logic [3:0] error
);
  logic [31:0] patience;
  logic progressed;

  always_ff @(posedge clk) begin
    progressed <= progress;
    patience <= !running || progressed ? timeout : patience - 32'(patience != 0);
    hung <= running && patience == 1;

    if (acknowledge) done <= 0;
    if (running && (faults != 0 || all_finished)) begin
      running <= 0;
      done <= 1;
      for (int k = $bits(faults_t); k > 0; k--) if (faults[k-1]) error <= 4'(k);
    end
    if (doorbell || reset) begin
      running <= !reset;
      {done, error} <= '0;
    end
  end
endmodule
