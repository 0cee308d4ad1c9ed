// One AXI4 read port: sends bursts, and pairs the beats that come back into words.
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
    input  logic                        rvalid,
    output logic                        rready
);
  localparam int DEPTH = 32;

  logic [4:0] in_flight;
  logic [$clog2(DEPTH):0] level;
  logic second_half, push;
  logic [LANES*8-1:0] pair;
  wire beat = rvalid && rready;

  always_ff @(posedge clk) begin
    if (send) begin
      araddr <= base + BUS_ADDRESS_BITS'(burst.address);
      arlen  <= 8'({burst.words, 1'b0}) - 1'b1;
    end
    arvalid   <= send || (arvalid && !arready);
    in_flight <= in_flight + 5'(send) - 5'(beat && rlast);
    if (beat) begin
      pair <= {rdata, pair[LANES*8-1:LANES*4]};
      second_half <= !second_half;
    end
    if (reset) {arvalid, in_flight, second_half} <= '0;
  end

  always_ff @(posedge clk) begin
    push  <= beat && second_half;
    level <= level + $bits(level)'(push) - $bits(level)'(pop);
    if (beat && rresp != 0) failed <= 1;
    if (clear) {push, level, failed} <= '0;
    rready <= int'(level) < DEPTH - 2;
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

  assign ready = !arvalid;
  assign idle  = in_flight == 0;
endmodule
