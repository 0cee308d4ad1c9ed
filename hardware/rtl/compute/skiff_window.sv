// Pads the input, and keeps the last 3x3 cells with the help of two rows in a line buffer.
// The last tap is the newest cell, which is all that the other modes use.
module skiff_window
  import skiff_pkg::*;
#(
    parameter int LANES = 32,
    parameter int LINE  = 256
) (
    input logic       clk,
    input logic       depthwise,
    input logic [7:0] pad,

    input token_t [READ_STAGE:0] at,
    input logic   [ LANES*8-1:0] word,

    output logic [LANES*8-1:0] taps[TAPS]
);
  localparam int NOW = READ_STAGE;

  typedef struct packed {logic [LANES*8-1:0] two_up, one_up;} above_t;

  // A row has at least three cells, so a cell is written before the one below it is read.
  (* no_rw_check *) above_t lines[LINE];
  above_t fetched, above;
  logic [$clog2(LINE)-1:0] read_col, fetched_col, col;

  always_ff @(posedge clk) begin
    if (at[NOW].sample) begin
      automatic logic [LANES*8-1:0] newest = at[NOW].padded ? {LANES{pad}} : word;
      taps[8] <= newest;
      if (depthwise) begin
        for (int k = 0; k < TAPS; k++) if (k % 3 != 2) taps[k] <= taps[k+1];
        taps[2] <= above.two_up;
        taps[5] <= above.one_up;
        lines[col] <= '{two_up: above.one_up, one_up: newest};
      end
    end
    if (depthwise) begin
      {col, above} <= {fetched_col, fetched};
      fetched_col <= read_col;
      fetched <= lines[read_col];
      if (at[NOW-3].sample) read_col <= at[NOW-3].row_start ? '0 : read_col + 1'b1;
    end
  end
endmodule
