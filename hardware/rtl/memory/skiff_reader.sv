// Shares the two read ports among the clients. Bursts take the ports in turn, and their words are
// handed out in the order in which they were asked for.
module skiff_reader
  import skiff_pkg::*;
#(
    parameter int LANES = 32
) (
    input logic clk,
    input logic clear,

    input  logic   [CLIENTS-1:0] asking,
    input  burst_t [CLIENTS-1:0] bursts,
    input  logic                 filters_low,  // the array is about to run out
    output logic   [CLIENTS-1:0] granted,

    // Only loads can refuse a word. The other clients ask for no more than they have room for.
    output logic [CLIENTS-1:0] word_for,
    output logic [LANES*8-1:0] word,
    input  logic               load_ready,
    output logic               word_read,

    output logic   [        1:0] port_send,
    output burst_t               port_burst,
    input  logic   [        1:0] port_ready,
    input  logic   [        1:0] port_valid,
    input  logic   [LANES*8-1:0] port_word [2],
    output logic   [        1:0] port_pop
);
  typedef struct packed {
    logic [CLIENTS-1:0] client;
    logic [3:0] words;
  } order_t;

  logic [CLIENTS-1:0] client;  // whose burst waits in port_burst
  logic [$clog2(READS_IN_FLIGHT):0] in_flight;
  logic send_port, receive_port;
  wire full = in_flight[$clog2(READS_IN_FLIGHT)];
  wire send = client != 0 && port_ready[send_port] && !full && !clear;

  always_comb begin
    granted = '0;
    if (client == 0) begin
      if (asking[FOR_FETCH]) granted[FOR_FETCH] = 1;
      else if (asking[FOR_FILTER] && (filters_low || !asking[FOR_LOAD])) granted[FOR_FILTER] = 1;
      else granted[FOR_LOAD] = asking[FOR_LOAD];
    end
  end

  order_t order;
  logic order_valid;
  logic [3:0] position;  // in the oldest burst, from 1
  wire held = word_for[FOR_LOAD] && !load_ready;
  wire burst_read = word_read && position == order.words;
  assign word_read = order_valid && port_valid[receive_port] && !held;

  skiff_fifo #(
      .WIDTH($bits(order_t)),
      .DEPTH(READS_IN_FLIGHT)
  ) orders (
      .push (send),
      .in   ({client, port_burst.words}),
      .valid(order_valid),
      .head (order),
      .pop  (burst_read),
      .*
  );

  always_ff @(posedge clk) begin
    for (int c = 0; c < CLIENTS; c++) if (granted[c]) port_burst <= bursts[c];
    client <= send ? '0 : client | granted;
    if (send) send_port <= !send_port;
    in_flight <= in_flight + $bits(in_flight)'(send) - $bits(in_flight)'(burst_read);

    if (!held) word_for <= word_read ? order.client : '0;
    if (word_read) begin
      word <= port_word[receive_port];
      position <= burst_read ? 4'd1 : position + 1'b1;
    end
    if (burst_read) receive_port <= !receive_port;

    if (clear) begin
      {client, in_flight, send_port, receive_port, word_for} <= '0;
      position <= 1;
    end
  end

  assign port_send = 2'(send) << send_port;
  assign port_pop  = 2'(word_read) << receive_port;
endmodule
