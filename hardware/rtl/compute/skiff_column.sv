// The dot products of two output channels, eight cycles after their inputs.
//
// One 27x18 multiplier makes two products: (odd * 2^18 + even) * x. Four of those can be added
// before the low field would reach the high one. Then they are split, and added apart.
//
// In depthwise mode the two channels have different inputs, so they take the rows in turn, and
// the loader gives the other channel a weight of 0.
module skiff_column
  import skiff_pkg::*;
#(
    parameter  int LANES = 32,
    localparam int ROWS  = array_rows(LANES)
) (
    input logic clk,

    input logic [ROWS-1:0] load_row,  // one-hot, a cycle after the weights
    input logic signed [7:0] even_weight, odd_weight,

    input logic                   swap,       // the spare weights apply from this input on
    input logic                   depthwise,
    input logic [ LANES-1:0][7:0] pixel,
    input logic [2*TAPS-1:0][7:0] taps,

    output logic signed [DOT_BITS-1:0] even_dot, odd_dot
);
  localparam int FIELD = 18;

  // A weight pair as its two signed fields. The high one has already paid the low one's borrow.
  typedef struct packed {
    logic signed [8:0] high;
    logic signed [7:0] low;
  } pair_t;

  pair_t loaded;
  always_ff @(posedge clk) loaded <= '{high: 9'(odd_weight) - 9'(even_weight < 0), low: even_weight};

  for (genvar r = 0; r < MAX_LANES; r++) begin : g_row
    logic signed [33:0] product;
    if (r < ROWS) begin : g_used
      pair_t spare, weights;
      logic signed [7:0] x;
      wire signed [26:0] both = {weights.high, FIELD'(weights.low)};

      always_ff @(posedge clk) begin
        product <= 34'(both) * 34'(x);
        x <= depthwise && r < 2 * TAPS ? taps[r%(2*TAPS)] : pixel[r%LANES];
        if (swap) weights <= spare;
        if (load_row[r]) spare <= loaded;
      end
    end else begin : g_absent
      assign product = '0;
    end
  end

  for (genvar k = 0; k < MAX_LANES / 4; k++) begin : g_four
    logic signed [34:0] left, right;
    logic signed [35:0] both;
    logic signed [FIELD-1:0] even, odd;

    always_ff @(posedge clk) begin
      even  <= both[FIELD-1:0];
      odd   <= both[35:FIELD] + FIELD'(both[FIELD-1]);
      both  <= 36'(left) + 36'(right);
      left  <= 35'(g_row[4*k].product) + 35'(g_row[4*k+1].product);
      right <= 35'(g_row[4*k+2].product) + 35'(g_row[4*k+3].product);
    end
  end

  for (genvar k = 0; k < MAX_LANES / 8; k++) begin : g_eight
    logic signed [18:0] even, odd;
    always_ff @(posedge clk) begin
      even <= 19'(g_four[2*k].even) + 19'(g_four[2*k+1].even);
      odd  <= 19'(g_four[2*k].odd) + 19'(g_four[2*k+1].odd);
    end
  end

  for (genvar k = 0; k < 2; k++) begin : g_half
    logic signed [19:0] even, odd;
    always_ff @(posedge clk) begin
      even <= 20'(g_eight[2*k].even) + 20'(g_eight[2*k+1].even);
      odd  <= 20'(g_eight[2*k].odd) + 20'(g_eight[2*k+1].odd);
    end
  end

  always_ff @(posedge clk) begin
    even_dot <= DOT_BITS'(g_half[0].even) + DOT_BITS'(g_half[1].even);
    odd_dot  <= DOT_BITS'(g_half[0].odd) + DOT_BITS'(g_half[1].odd);
  end
endmodule
