// rescale() of src/ir/integers.h, bit for bit, in five stages and one 25x18 multiplier.
module skiff_rescale
  import skiff_pkg::*;
(
    input logic                             clk,
    input logic        [RESCALE_STAGES-1:0] enable,  // for each stage
    input logic signed [              31:0] sum,
    input scale_t                           scale,
    input levels_t                          levels,  // constant while sums pass

    output logic signed [7:0] level
);
  localparam int MIN_SHIFT = 8;

  function automatic logic signed [24:0] saturate(logic signed [31:0] value);
    return value[31:24] == {8{value[31]}} ? value[24:0] : {value[31], {24{!value[31]}}};
  endfunction

  // A quotient that needs more than nine bits lands on the clamp, whatever the zero point.
  typedef struct packed {
    logic negative, overflow;
    logic signed [8:0] floor;
    logic half, more;  // the remainder: its top bit, and whether it has any other
  } quotient_t;

  // product / 2^(MIN_SHIFT + by). The long shifts come first, and each leaves fewer bits to keep.
  function automatic quotient_t divide(logic signed [42:0] dividend, logic [4:0] by);
    logic signed [35:0] kept = dividend[42:MIN_SHIFT-1];
    logic negative = dividend[42], overflow = 0, more = dividend[MIN_SHIFT-2:0] != 0;
    for (int k = 4; k >= 0; k--) begin
      logic [35:0] dropped = (36'd1 << (1 << k)) - 1;
      if (by[k]) begin
        more |= (kept & dropped) != 0;
        kept >>>= 1 << k;
      end else begin
        overflow |= ((kept ^ {36{negative}}) & (dropped << (8 + (1 << k)))) != 0;
      end
    end
    return '{negative: negative, overflow: overflow, floor: kept[9:1],
             half: kept[0], more: more};
  endfunction

  logic signed [24:0] narrow;
  logic signed [17:0] multiplier;
  logic [4:0] late_shift, product_shift;
  logic signed [42:0] product;
  quotient_t quotient;
  logic signed [9:0] moved;
  logic far_below, far_above;

  always_ff @(posedge clk) begin
    if (enable[4]) begin
      if (far_below || (!far_above && moved < 10'(levels.min))) level <= levels.min;
      else level <= far_above || moved > 10'(levels.max) ? levels.max : moved[7:0];
    end
    if (enable[3]) begin
      moved <= 10'(quotient.floor) + 10'(levels.zero) +
          10'({quotient.half && (quotient.more || quotient.floor[0])});
      far_below <= quotient.overflow && quotient.negative;
      far_above <= quotient.overflow && !quotient.negative;
    end
    if (enable[2]) quotient <= divide(product, product_shift);
    if (enable[1]) begin
      product <= 43'(narrow) * 43'(multiplier);
      product_shift <= late_shift;
    end
    if (enable[0]) begin
      narrow <= saturate(sum >>> (scale.shift[5] ? scale.shift[2:0] : 3'd0));
      multiplier <= scale.multiplier;
      late_shift <= scale.shift[5] ? 5'(32 - MIN_SHIFT) : scale.shift[4:0] - 5'(MIN_SHIFT);
    end
  end
endmodule
