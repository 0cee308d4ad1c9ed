// The accelerator: its ports, and the wires between its blocks. docs/fpga-hardware.md describes it.
//
// Between runs `clear` holds every engine in reset, which is also how a run recovers from a fault.
// Only the registers and the bus ports outlive it.
module skiff_accelerator
  import skiff_pkg::*;
#(
    parameter int LANES = 32,  // 4, 8, 16 or 32
    parameter int SCRATCH_BYTES = 1835008,  // a multiple of two words, up to 2^24
    parameter int FILTER_WORDS = 8192,  // this and the rest are powers of two
    parameter int SUMS = 1024,
    parameter int LINE = 512,
    parameter int QUEUE = 128
) (
    input  logic               aclk,
    input  logic               aresetn,
    output logic               irq,

    input  logic [7:0]         s_axil_awaddr,
    input  logic               s_axil_awvalid,
    output logic               s_axil_awready,
    input  logic [31:0]        s_axil_wdata,
    input  logic [3:0]         s_axil_wstrb,
    input  logic               s_axil_wvalid,
    output logic               s_axil_wready,
    output logic [1:0]         s_axil_bresp,
    output logic               s_axil_bvalid,
    input  logic               s_axil_bready,
    input  logic [7:0]         s_axil_araddr,
    input  logic               s_axil_arvalid,
    output logic               s_axil_arready,
    output logic [31:0]        s_axil_rdata,
    output logic [1:0]         s_axil_rresp,
    output logic               s_axil_rvalid,
    input  logic               s_axil_rready,

    output logic               m_axi0_arid,
    output logic [39:0]        m_axi0_araddr,
    output logic [7:0]         m_axi0_arlen,
    output logic [2:0]         m_axi0_arsize,
    output logic [1:0]         m_axi0_arburst,
    output logic [3:0]         m_axi0_arcache,
    output logic [2:0]         m_axi0_arprot,
    output logic               m_axi0_arvalid,
    input  logic               m_axi0_arready,
    input  logic               m_axi0_rid,
    input  logic [LANES*4-1:0] m_axi0_rdata,
    input  logic [1:0]         m_axi0_rresp,
    input  logic               m_axi0_rlast,
    input  logic               m_axi0_rvalid,
    output logic               m_axi0_rready,

    output logic               m_axi0_awid,
    output logic [39:0]        m_axi0_awaddr,
    output logic [7:0]         m_axi0_awlen,
    output logic [2:0]         m_axi0_awsize,
    output logic [1:0]         m_axi0_awburst,
    output logic [3:0]         m_axi0_awcache,
    output logic [2:0]         m_axi0_awprot,
    output logic               m_axi0_awvalid,
    input  logic               m_axi0_awready,
    output logic [LANES*4-1:0] m_axi0_wdata,
    output logic [LANES/2-1:0] m_axi0_wstrb,
    output logic               m_axi0_wlast,
    output logic               m_axi0_wvalid,
    input  logic               m_axi0_wready,
    input  logic               m_axi0_bid,
    input  logic [1:0]         m_axi0_bresp,
    input  logic               m_axi0_bvalid,
    output logic               m_axi0_bready,

    output logic               m_axi1_arid,
    output logic [39:0]        m_axi1_araddr,
    output logic [7:0]         m_axi1_arlen,
    output logic [2:0]         m_axi1_arsize,
    output logic [1:0]         m_axi1_arburst,
    output logic [3:0]         m_axi1_arcache,
    output logic [2:0]         m_axi1_arprot,
    output logic               m_axi1_arvalid,
    input  logic               m_axi1_arready,
    input  logic               m_axi1_rid,
    input  logic [LANES*4-1:0] m_axi1_rdata,
    input  logic [1:0]         m_axi1_rresp,
    input  logic               m_axi1_rlast,
    input  logic               m_axi1_rvalid,
    output logic               m_axi1_rready
);
  wire clk = aclk;
  wire reset = !aresetn;
  logic running;
  wire clear = !running;

  // The bus.

  // ID 0, whole beats, INCR; modifiable; unprivileged, non-secure data. Not bufferable: a write's
  // response must come from memory itself, as the other port and the host go on to read it.
  localparam logic [12:0] BURST_KIND = {1'b0, 3'($clog2(LANES / 2)), 2'b01, 4'b0010, 3'b010};
  assign {m_axi0_arid, m_axi0_arsize, m_axi0_arburst, m_axi0_arcache, m_axi0_arprot} = BURST_KIND;
  assign {m_axi1_arid, m_axi1_arsize, m_axi1_arburst, m_axi1_arcache, m_axi1_arprot} = BURST_KIND;
  assign {m_axi0_awid, m_axi0_awsize, m_axi0_awburst, m_axi0_awcache, m_axi0_awprot} = BURST_KIND;
  assign {m_axi0_bready, m_axi0_rready, m_axi1_rready} = '1;
  wire unused_ids = ^{m_axi0_rid, m_axi1_rid, m_axi0_bid};

  logic [BUS_ADDRESS_BITS-1:0] base;
  logic [31:0] size;
  logic [1:0] port_send, port_ready, port_valid, port_pop, reads_idle, read_failed;
  logic [LANES*8-1:0] port_word[2];
  burst_t port_burst;

  skiff_read_port #(.LANES(LANES)) read_port0 (
      .send(port_send[0]), .burst(port_burst), .ready(port_ready[0]),
      .valid(port_valid[0]), .word(port_word[0]), .pop(port_pop[0]),
      .idle(reads_idle[0]), .failed(read_failed[0]),
      .araddr(m_axi0_araddr), .arlen(m_axi0_arlen), .arvalid(m_axi0_arvalid),
      .arready(m_axi0_arready), .rdata(m_axi0_rdata), .rresp(m_axi0_rresp), .rlast(m_axi0_rlast),
      .rvalid(m_axi0_rvalid), .*);
  skiff_read_port #(.LANES(LANES)) read_port1 (
      .send(port_send[1]), .burst(port_burst), .ready(port_ready[1]),
      .valid(port_valid[1]), .word(port_word[1]), .pop(port_pop[1]),
      .idle(reads_idle[1]), .failed(read_failed[1]),
      .araddr(m_axi1_araddr), .arlen(m_axi1_arlen), .arvalid(m_axi1_arvalid),
      .arready(m_axi1_arready), .rdata(m_axi1_rdata), .rresp(m_axi1_rresp), .rlast(m_axi1_rlast),
      .rvalid(m_axi1_rvalid), .*);

  logic [CLIENTS-1:0] asking, granted, word_for, outside;
  burst_t [CLIENTS-1:0] bursts;
  logic [LANES*8-1:0] word;
  logic filters_low, word_read, scratch_ready;

  skiff_reader #(.LANES(LANES)) reader (.load_ready(scratch_ready), .*);

  logic write_asking, write_granted, outgoing_valid, word_written, writes_idle, write_failed;
  logic [LANES*8-1:0] outgoing_word;

  skiff_write_port #(.LANES(LANES)) write_port (
      .asking(write_asking), .burst(bursts[FOR_LOAD]), .granted(write_granted),
      .valid(outgoing_valid), .word(outgoing_word), .pop(word_written),
      .idle(writes_idle), .failed(write_failed),
      .awaddr(m_axi0_awaddr), .awlen(m_axi0_awlen), .awvalid(m_axi0_awvalid),
      .awready(m_axi0_awready), .wdata(m_axi0_wdata), .wstrb(m_axi0_wstrb), .wlast(m_axi0_wlast),
      .wvalid(m_axi0_wvalid), .wready(m_axi0_wready), .bresp(m_axi0_bresp), .bvalid(m_axi0_bvalid),
      .*);

  // Descriptors and filters.

  logic [31:0] ring_address, ring_entries, ring_head, ring_tail;
  logic bad_ring, all_finished, for_transfer, for_compute, announce;
  logic transfer_start, transfer_finish, bad_transfer, unused_transferring;
  logic compute_start, compute_finish, bad_compute, computing;
  logic [31:0] counts[8];
  span_t filters;
  transfer_t transfer_job;
  compute_t compute_job;

  skiff_fetch #(.LANES(LANES), .QUEUE(QUEUE)) fetch (
      .asking(asking[FOR_FETCH]), .burst(bursts[FOR_FETCH]), .granted(granted[FOR_FETCH]),
      .outside(outside[FOR_FETCH]), .word_arrived(word_for[FOR_FETCH]), .*);
  skiff_queue #(.LANES(LANES), .QUEUE(QUEUE), .COMPUTE(0)) transfer_queue (
      .push(for_transfer), .other_finished(counts[1]), .job(transfer_job), .start(transfer_start),
      .running(unused_transferring), .finish(transfer_finish), .bad(bad_transfer), .*);
  skiff_queue #(.LANES(LANES), .QUEUE(QUEUE), .LINE(LINE), .COMPUTE(1)) compute_queue (
      .push(for_compute), .other_finished(counts[0]), .job(compute_job), .start(compute_start),
      .running(computing), .finish(compute_finish), .bad(bad_compute), .*);

  logic filter_valid, filter_pop;
  logic [LANES*8-1:0] filter_word;

  skiff_filter_buffer #(.LANES(LANES), .DEPTH(FILTER_WORDS), .QUEUE(QUEUE)) filter_buffer (
      .asking(asking[FOR_FILTER]), .burst(bursts[FOR_FILTER]), .granted(granted[FOR_FILTER]),
      .outside(outside[FOR_FILTER]), .word_arrived(word_for[FOR_FILTER]), .low(filters_low),
      .valid(filter_valid), .head(filter_word), .pop(filter_pop), .*);

  // The two engines, and the scratchpad between them.

  logic read, write, load, store, store_valid, outside_scratch;
  logic [SCRATCH_BITS-1:0] read_address, write_address, scratch_address;
  logic [LANES*8-1:0] read_word, write_word, store_word;
  logic working, starved, miscounted, too_many_sums;

  skiff_transfer #(.LANES(LANES)) transfer (
      .job(transfer_job), .start(transfer_start), .finish(transfer_finish),
      .read_asking(asking[FOR_LOAD]), .burst(bursts[FOR_LOAD]),
      .granted(granted[FOR_LOAD] || write_granted), .outside(outside[FOR_LOAD]),
      .word_arrived(word_for[FOR_LOAD]),
      .write_valid(outgoing_valid), .write_word(outgoing_word), .write_pop(word_written), .*);
  skiff_scratchpad #(.LANES(LANES), .BYTES(SCRATCH_BYTES)) scratchpad (
      .transfer_address(scratch_address), .transfer_ready(scratch_ready), .load_word(word),
      .outside(outside_scratch), .*);
  skiff_compute #(.LANES(LANES), .SUMS(SUMS), .LINE(LINE)) compute (
      .job(compute_job), .start(compute_start), .finish(compute_finish), .*);

  // Control.

  logic doorbell, acknowledge, aborted, hung, done;
  logic [3:0] error;
  logic [8:0] stamp_index;
  logic [31:0] timeout, stamps;
  logic [3:0][31:0] stamped;
  faults_t faults;

  assign faults = '{
      descriptor: bad_ring || bad_transfer || bad_compute || too_many_sums,
      memory_range: outside != 0,
      scratch_range: outside_scratch,
      bus_read: read_failed != 0,
      bus_write: write_failed,
      timeout: hung,
      aborted: aborted,
      filter_words: miscounted};

  skiff_run run (.progress(word_read || word_written || working), .*);
  skiff_counters counters (
      .restart(doorbell || reset), .stamp(compute_finish && compute_job.stamp),
      .events({!computing, starved, working, 1'b1, word_written, word_read,
               compute_finish && faults == 0, transfer_finish && faults == 0}),
      .*);
  skiff_registers #(.GEOMETRY({QUEUE, LINE, SUMS, FILTER_WORDS, SCRATCH_BYTES, LANES})) registers (
      .bus_idle(&reads_idle && writes_idle),
      .awaddr(s_axil_awaddr), .awvalid(s_axil_awvalid), .awready(s_axil_awready),
      .wdata(s_axil_wdata), .wstrb(s_axil_wstrb), .wvalid(s_axil_wvalid), .wready(s_axil_wready),
      .bresp(s_axil_bresp), .bvalid(s_axil_bvalid), .bready(s_axil_bready), .araddr(s_axil_araddr),
      .arvalid(s_axil_arvalid), .arready(s_axil_arready), .rdata(s_axil_rdata),
      .rresp(s_axil_rresp), .rvalid(s_axil_rvalid), .rready(s_axil_rready),
      .*);
endmodule
