// Pooling, the mean of an image and linear resizing on int8: a weighted sum over some rows by some
// columns, or with MAXIMUM their largest. `spans` has a Span for each row of the output, and then
// for each column. `scales` has a multiplier and a shift for each pixel, or one for all.

typedef struct {
  int first, step, count;
  int first_weight, later_weight;
} Span;

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_ITEM(at, s);
  const Span rows = ((global const Span*)spans)[at.y];
  const Span columns = ((global const Span*)spans)[HEIGHT + at.x];
  int4 result = MAXIMUM && rows.count > 0 && columns.count > 0 ? -128 : 0;
  for (int i = 0; i < rows.count; ++i) {
    const int y = rows.first + i * rows.step;
    for (int j = 0; j < columns.count; ++j) {
      const int4 value = convert_int4(LOAD(input, at.n, y, columns.first + j * columns.step, s));
#if MAXIMUM
      result = max(result, value);
#else
      result += (value - IN_ZERO) * (i == 0 ? rows.first_weight : rows.later_weight) *
                (j == 0 ? columns.first_weight : columns.later_weight);
#endif
    }
  }
#if MAXIMUM
  STORE(output, at.n, at.y, at.x, s, convert_char4(result));
#else
  const int2 scale = ((global const int2*)scales)[SCALE_STRIDE * (at.y * WIDTH + at.x)];
  STORE(output, at.n, at.y, at.x, s, requantize(ARGUMENTS, result, scale.s0000, scale.s1111));
#endif
}
