// The descriptors' layout, and the types that the accelerator's blocks share.
//
// A packed struct lists its highest field first, so descriptors read from the bottom up here.
// docs/fpga-hardware.md says what each field means.
package skiff_pkg;
  localparam int DESCRIPTOR_BYTES = 128;
  localparam int BUS_ADDRESS_BITS = 40;
  localparam int SCRATCH_BITS = 24;
  localparam int BURST_WORDS = 8;
  localparam int READS_IN_FLIGHT = 16;  // bursts, on both ports together

  localparam int TAPS = 9;  // of the depthwise window
  localparam int MAX_LANES = 32;
  localparam int DOT_BITS = 21;  // MAX_LANES products of two int8
  localparam int PARAMETER_WORDS = 7;

  // Two channels share a column of multipliers, and in depthwise mode each needs its own taps.
  function automatic int array_rows(int lanes);
    return lanes > 2 * TAPS ? lanes : 2 * TAPS;
  endfunction

  localparam logic [3:0] OP_LOAD = 1, OP_STORE = 2, OP_COMPUTE = 3;
  localparam logic [1:0] DENSE = 0, DEPTHWISE = 1, IDENTITY = 2;
  localparam logic [1:0] NO_COMBINE = 0, ADD = 1, MULTIPLY = 2;

  // A fault's position, counted from 1 at the bottom, is its error code.
  typedef struct packed {
    logic filter_words;
    logic aborted;
    logic timeout;
    logic bus_write;
    logic bus_read;
    logic scratch_range;
    logic memory_range;
    logic descriptor;
  } faults_t;

  typedef struct packed {
    logic [5:0] shift;
    logic signed [17:0] multiplier;
  } scale_t;

  typedef struct packed {logic signed [7:0] max, min, zero;} levels_t;

  typedef struct packed {
    scale_t scale;
    logic [31:0] bias;
  } parameters_t;

  // An address, and a step for each loop from the innermost on.
  typedef struct packed {
    logic [1:0][31:0] steps;
    logic [31:0] address;
  } walk2_t;

  typedef struct packed {
    logic [2:0][31:0] steps;
    logic [31:0] address;
  } walk3_t;

  typedef struct packed {
    logic [5:0][31:0] steps;
    logic [31:0] address;
  } walk6_t;

  typedef struct packed {
    logic [21*32-1:0] reserved_11;
    walk3_t scratch;
    logic [15:0] planes, rows;
    logic [7:0] reserved_5;
    logic [23:0] words;
    walk2_t memory;
    logic [31:0] after;
    logic [27:0] reserved_0;
    logic [3:0] op;
  } transfer_t;

  // What follows the first rescale. It is the same for every lane.
  typedef struct packed {
    logic [7:0] reserved_29;
    scale_t scale;
    logic signed [15:0] operand_weight, result_weight;
    logic [15:0] reserved_27;
    logic signed [7:0] operand_zero, result_zero;
    logic [7:0] reserved_26;
    levels_t levels;
  } combine_t;

  typedef struct packed {
    logic [63:0] reserved_30;
    combine_t combination;
    logic [7:0] reserved_25;
    levels_t levels;
    walk3_t operand, out;
    walk6_t in;
    logic [7:0] dilation_y, dilation_x, stride_y, stride_x;
    logic [15:0] height, width, y0, x0, taps_y, taps_x, blocks, depth, rows, cols;
    logic [7:0] reserved_3;
    logic [23:0] filter_words;
    logic [31:0] filter_address;
    logic [31:0] after;
    logic [7:0] reserved_0;
    logic [7:0] pad;
    logic halve_y, halve_x, stamp, load_table, lookup;
    logic [1:0] combine;
    logic wide, reduce, max;
    logic [1:0] mode;
    logic [3:0] op;
  } compute_t;

  // Consecutive words of the buffer.
  typedef struct packed {
    logic [23:0] words;
    logic [31:0] address;
  } span_t;

  typedef struct packed {
    logic [3:0]  words;
    logic [31:0] address;
  } burst_t;

  // Who reads memory.
  localparam int FOR_FETCH = 0, FOR_LOAD = 1, FOR_FILTER = 2, CLIENTS = 3;

  // What travels down the compute pipeline beside the data. All zero is a bubble.
  typedef struct packed {
    logic sample;  // a cell of the input
    logic operand;  // the second operand of the result before it
    logic padded;
    logic row_start;
    logic pass_start;  // the array changes to the next tile
    logic last_pass;
    logic emit;  // the cell gives a pixel, which is added to its sum
    logic fresh;  // that sum starts here
    logic result;  // that sum is complete
    logic [1:0] move;  // the loop that leads to the next result: col, row or block
    logic finish;  // the descriptor's last cell
  } token_t;

  // The stages after the walker at which a token meets its data.
  localparam int READ_STAGE = 4;  // the scratchpad's word
  localparam int WINDOW_STAGE = READ_STAGE + 1;  // the window's taps
  localparam int DOT_STAGE = WINDOW_STAGE + 8;  // the array's dot products
  localparam int RESCALE_STAGES = 5;
  localparam int COMBINE_STAGES = 3 + RESCALE_STAGES;

  // What the output stage's lanes do in this cycle.
  typedef struct packed {
    logic read_sum;
    logic fetch_sum, fresh;
    logic accumulate, running, take_bias;
    logic write_sum, add_bias, take_scale;
    logic [RESCALE_STAGES-1:0] rescale;
    logic [COMBINE_STAGES-1:0] combine;
    logic pick, look_up;
  } lane_steps_t;
endpackage
