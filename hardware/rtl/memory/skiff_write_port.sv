// The AXI4 write port: sends bursts, and splits words into beats.
//
// `clear` does not abandon the bus. A burst that has begun is finished with empty strobes.
module skiff_write_port
  import skiff_pkg::*;
#(
    parameter int LANES = 32
) (
    input logic                        clk,
    input logic                        reset,
    input logic                        clear,
    input logic [BUS_ADDRESS_BITS-1:0] base,

    input  logic   asking,
    input  burst_t burst,
    output logic   granted,

    input  logic               valid,
    input  logic [LANES*8-1:0] word,
    output logic               pop,

    output logic idle,
    output logic failed,

    output logic [BUS_ADDRESS_BITS-1:0] awaddr,
    output logic [                 7:0] awlen,
    output logic                        awvalid,
    input  logic                        awready,
    output logic [         LANES*4-1:0] wdata,
    output logic [         LANES/2-1:0] wstrb,
    output logic                        wlast,
    output logic                        wvalid,
    input  logic                        wready,
    input  logic [                 1:0] bresp,
    input  logic                        bvalid
);
  logic [4:0] beats;  // left in this burst
  logic in_burst, has_address, has_beat;
  logic [4:0] in_flight;  // up to 16
  wire second_half = beats[0];
  wire beat = in_burst && (valid || clear) && (!has_beat || wready);

  assign granted = asking && !has_address && !in_burst && !in_flight[4] && !clear;
  assign pop = beat && second_half && valid;
  assign idle = in_flight == 0;
  assign awvalid = has_address && !reset;
  assign wvalid = has_beat && !reset;

  always_ff @(posedge clk) begin
    if (granted) begin
      awaddr <= base + BUS_ADDRESS_BITS'(burst.address);
      awlen  <= 8'({burst.words, 1'b0}) - 1'b1;
      beats  <= {burst.words, 1'b0};
    end
    if (beat) begin
      wdata <= second_half ? word[LANES*8-1:LANES*4] : word[LANES*4-1:0];
      wstrb <= clear ? '0 : '1;
      wlast <= beats == 1;
      beats <= beats - 1'b1;
    end
    in_burst <= granted || (in_burst && !(beat && beats == 1));
    has_address <= granted || (has_address && !awready);
    has_beat <= beat || (has_beat && !wready);
    in_flight <= in_flight + 5'(granted) - 5'(bvalid);
    failed <= bvalid && bresp != 0 && !clear;
    if (reset) {has_address, has_beat, in_burst, in_flight} <= '0;
  end
endmodule
