// The AXI4-Lite registers. docs/fpga-hardware.md lists them.
module skiff_registers
  import skiff_pkg::*;
#(
    parameter logic [5:0][31:0] GEOMETRY = '0
) (
    input logic clk,
    input logic reset,

    input  logic [ 7:0] awaddr,
    input  logic        awvalid,
    output logic        awready,
    input  logic [31:0] wdata,
    input  logic [ 3:0] wstrb,
    input  logic        wvalid,
    output logic        wready,
    output logic [ 1:0] bresp,
    output logic        bvalid,
    input  logic        bready,
    input  logic [ 7:0] araddr,
    input  logic        arvalid,
    output logic        arready,
    output logic [31:0] rdata,
    output logic [ 1:0] rresp,
    output logic        rvalid,
    input  logic        rready,

    output logic [BUS_ADDRESS_BITS-1:0] base,
    output logic [31:0] size, ring_address, ring_entries, ring_head, ring_tail, timeout,
    output logic [8:0] stamp_index,
    output logic doorbell, acknowledge, aborted, irq,

    input logic running, bus_idle, done,
    input logic [3:0] error,
    input logic [31:0] counts[8],
    input logic [31:0] stamps,
    input logic [3:0][31:0] stamped
);
  localparam logic [31:0] VERSION = 32'h534B4601;
  localparam logic [1:0] OKAY = 0, SLVERR = 2;
  localparam logic [7:0]
      ID = 8'h00, FIRST_PARAMETER = 8'h04, CONTROL = 8'h20, STATUS = 8'h24, IRQ_ENABLE = 8'h28,
      TIMEOUT = 8'h2C, BASE_LOW = 8'h30, BASE_HIGH = 8'h34, SIZE = 8'h38, RING_ADDRESS = 8'h3C,
      RING_ENTRIES = 8'h40, RING_HEAD = 8'h44, RING_TAIL = 8'h48, FIRST_COUNTER = 8'h50,
      STAMPS = 8'h70, STAMP_INDEX = 8'h74, FIRST_STAMP = 8'h80;

  logic irq_enable, was_running;
  wire busy = running || !bus_idle;

  // A write is acted on in the cycle after its handshake, from these registers. It is answered
  // when it has reached `irq`, so the host never sees the last run's interrupt after a doorbell.
  logic write, has_response;
  logic [2:0] answering;
  logic [7:0] address;
  logic [31:0] value;
  wire configure = write && !busy;

  assign wready = awready;
  assign bvalid = has_response && !reset;

  always_ff @(posedge clk) begin
    awready <= awvalid && wvalid && !awready && answering == 0 && !has_response;
    answering <= {answering[1:0], awready};
    write <= awready && &wstrb;
    if (awready) begin
      address <= awaddr;
      value <= wdata;
      bresp <= &wstrb ? OKAY : SLVERR;
    end
    has_response <= answering[2] || (has_response && !bready);
    if (reset) {awready, write, answering, has_response} <= '0;
  end

  always_ff @(posedge clk) begin
    was_running <= running;
    if (was_running && !running) ring_head <= ring_tail;
    irq <= done && irq_enable;
    doorbell <= configure && address == RING_TAIL;
    acknowledge <= write && address == CONTROL && value[0];
    aborted <= write && address == CONTROL && value[1];
    if (write) begin
      if (address == IRQ_ENABLE) irq_enable <= value[0];
      if (address == TIMEOUT) timeout <= value;
      if (address == STAMP_INDEX) stamp_index <= value[8:0];
    end
    if (configure) begin
      if (address == BASE_LOW) base[31:0] <= {value[31:12], 12'b0};
      if (address == BASE_HIGH) base[BUS_ADDRESS_BITS-1:32] <= value[BUS_ADDRESS_BITS-33:0];
      if (address == SIZE) size <= value;
      if (address == RING_ADDRESS) ring_address <= value;
      if (address == RING_ENTRIES) ring_entries <= value;
      if (address == RING_HEAD) ring_head <= value;
      if (address == RING_TAIL) ring_tail <= value;
    end
    if (reset) begin
      {doorbell, irq, irq_enable, was_running, stamp_index} <= '0;
      {base, size, ring_address, ring_entries, ring_head, ring_tail} <= '0;
      timeout <= 1 << 20;
    end
  end

  function automatic logic [31:0] register_at(logic [5:0] index);
    logic [63:0][31:0] all = '0;
    all[ID/4] = VERSION;
    all[FIRST_PARAMETER/4+:6] = GEOMETRY;
    all[STATUS/4] = 32'({error, 6'b0, done, busy});
    all[IRQ_ENABLE/4] = 32'(irq_enable);
    all[TIMEOUT/4] = timeout;
    all[BASE_LOW/4+:2] = 64'(base);
    all[SIZE/4] = size;
    all[RING_ADDRESS/4] = ring_address;
    all[RING_ENTRIES/4] = ring_entries;
    all[RING_HEAD/4] = ring_head;
    all[RING_TAIL/4] = ring_tail;
    for (int k = 0; k < 8; k++) all[int'(FIRST_COUNTER)/4+k] = counts[k];
    all[STAMPS/4] = stamps;
    all[STAMP_INDEX/4] = 32'(stamp_index);
    all[FIRST_STAMP/4+:4] = stamped;
    return all[index];
  endfunction

  logic read, has_data;
  logic [5:0] read_index;
  wire unused_byte_in_word = ^araddr[1:0];

  always_ff @(posedge clk) begin
    arready <= arvalid && !arready && !read && !has_data;
    read <= arready;
    if (arready) read_index <= araddr[7:2];
    if (read) rdata <= register_at(read_index);
    has_data <= read || (has_data && !rready);
    if (reset) {arready, read, has_data} <= '0;
  end

  assign rvalid = has_data && !reset;
  assign rresp = OKAY;
endmodule
