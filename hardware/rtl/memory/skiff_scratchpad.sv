// The maps' memory. Even and odd words lie in two banks, so a read may start at any byte.
//
// The compute pipeline never stalls: it has one port of each bank for its reads, and the first
// claim on the other for its writes. Transfers use the cycles that are left.
module skiff_scratchpad
  import skiff_pkg::*;
#(
    parameter int LANES = 32,
    parameter int BYTES = 65536
) (
    input logic clk,
    input logic clear,

    input  logic                    read,
    input  logic [SCRATCH_BITS-1:0] read_address,
    output logic [     LANES*8-1:0] read_word,     // READ_STAGE cycles later

    input logic                    write,
    input logic [SCRATCH_BITS-1:0] write_address,
    input logic [     LANES*8-1:0] write_word,

    input  logic                    load,
    input  logic                    store,
    input  logic [SCRATCH_BITS-1:0] transfer_address,
    input  logic [     LANES*8-1:0] load_word,
    output logic                    transfer_ready,
    output logic                    store_valid,
    output logic [     LANES*8-1:0] store_word,

    output logic outside
);
  localparam int LOW = $clog2(LANES);
  localparam int DEPTH = BYTES / LANES / 2;
  localparam int BITS = $clog2(DEPTH);
  localparam int BANK_STAGES = READ_STAGE - 1;

  function automatic logic exists(logic [SCRATCH_BITS-1:0] address);
    return int'(address) < BYTES;
  endfunction

  function automatic logic [LANES*8-1:0] offset_word(logic [LANES*8-1:0] even_word, odd_word,
                                                     logic [LOW:0] offset);
    logic [LANES*16-1:0] both = offset[LOW] ? {even_word, odd_word} : {odd_word, even_word};
    for (int k = LOW - 1; k >= 0; k--) if (offset[k]) both >>= 8 << k;
    return both[LANES*8-1:0];
  endfunction

  assign transfer_ready = !write || write_address[LOW] != transfer_address[LOW];

  for (genvar odd = 0; odd < 2; odd++) begin : g_bank
    logic [LANES*8-1:0] a_word, b_word;
    wire for_write = write && write_address[LOW] == odd;
    wire for_transfer = !for_write && transfer_address[LOW] == odd;
    wire for_load = for_transfer && load && exists(transfer_address);

    skiff_bank #(
        .WIDTH(LANES * 8),
        .DEPTH(DEPTH)
    ) bank (
        .a_read (read),
        .a_index(read_address[LOW+1+:BITS] + BITS'(read_address[LOW] && odd == 0)),
        .b_read (for_transfer && store),
        .b_write(for_write ? exists(write_address) : for_load),
        .b_index(for_write ? write_address[LOW+1+:BITS] : transfer_address[LOW+1+:BITS]),
        .b_in   (for_write ? write_word : load_word),
        .*
    );
  end

  logic [BANK_STAGES-1:0] reading, storing, store_is_odd;
  logic [BANK_STAGES-1:0][LOW:0] first_byte;

  always_ff @(posedge clk) begin
    reading <= BANK_STAGES'({reading, read});
    first_byte <= {first_byte[BANK_STAGES-2:0], read_address[LOW:0]};
    if (reading[BANK_STAGES-1]) begin
      read_word <= offset_word(g_bank[0].a_word, g_bank[1].a_word, first_byte[BANK_STAGES-1]);
    end

    storing <= BANK_STAGES'({storing, store && transfer_ready});
    store_is_odd <= BANK_STAGES'({store_is_odd, transfer_address[LOW]});
    store_valid <= storing[BANK_STAGES-1];
    if (storing[BANK_STAGES-1]) begin
      store_word <= store_is_odd[BANK_STAGES-1] ? g_bank[1].b_word : g_bank[0].b_word;
    end

    outside <= (read && !exists(read_address)) || (write && !exists(write_address)) ||
        ((load || store) && !exists(transfer_address));
    if (clear) {storing, store_valid, outside} <= '0;
  end
endmodule
