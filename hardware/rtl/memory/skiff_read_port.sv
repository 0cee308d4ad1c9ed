// One AXI4 read port: sends bursts, and pairs the beats that come back into words.
//
// There is room for every word that was asked for, so data is never held back. Otherwise an
// interconnect that both ports share could block on this one while the reader waits for the other.
//
// `clear` does not abandon the bus. Bursts in flight are still received, and thrown away.
module skiff_read_port
  import skiff_pkg::*;
#(
    parameter int LANES = 32
) (
    input logic                        clk,
    input logic                        reset,
    input logic                        clear,
    input logic [BUS_ADDRESS_BITS-1:0] base,

    input  logic   send,
    input  burst_t burst,
    output logic   ready,

    output logic               valid,
    output logic [LANES*8-1:0] word,
    input  logic               pop,

    output logic idle,
    output logic failed,

    output logic [BUS_ADDRESS_BITS-1:0] araddr,
    output logic [                 7:0] arlen,
    output logic                        arvalid,
    input  logic                        arready,
    input  logic [         LANES*4-1:0] rdata,
    input  logic [                 1:0] rresp,
    input  logic                        rlast,
    input  logic                        rvalid
);
  localparam int DEPTH = READS_IN_FLIGHT / 2 * BURST_WORDS;

  logic [4:0] in_flight;
  logic asking, second_half, push;
  logic [LANES*8-1:0] pair;

  always_ff @(posedge clk) begin
    if (send) begin
      araddr <= base + BUS_ADDRESS_BITS'(burst.address);
      arlen  <= 8'({burst.words, 1'b0}) - 1'b1;
    end
    asking <= send || (asking && !arready);
    in_flight <= in_flight + 5'(send) - 5'(rvalid && rlast);
    if (rvalid) begin
      pair <= {rdata, pair[LANES*8-1:LANES*4]};
      second_half <= !second_half;
    end
    if (reset) {asking, in_flight, second_half} <= '0;
  end

  always_ff @(posedge clk) begin
    push <= rvalid && second_half;
    if (rvalid && rresp != 0) failed <= 1;
    if (clear) {push, failed} <= '0;
  end

  skiff_fifo #(
      .WIDTH(LANES * 8),
      .DEPTH(DEPTH)
  ) words (
      .push(push && !failed),
      .in  (pair),
      .head(word),
      .*
  );

  assign arvalid = asking && !reset;
  assign ready = !asking;
  assign idle = in_flight == 0;
endmodule
