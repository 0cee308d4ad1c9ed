// Max and average pooling, with sliding or adaptive windows.

// The taps of a window on one axis are first, first + step, and so on.
typedef struct {
  int first, step, count;
} Taps;

#if ADAPTIVE
INLINE Taps adaptive_taps(long position, long in_size, long out_size) {
  const int first = position * in_size / out_size;
  const Taps taps = {first, 1, ((position + 1) * in_size + out_size - 1) / out_size - first};
  return taps;
}
#endif

KERNEL void run(PARAMETERS) {
  FIND_ITEM(at, s);
#if ADAPTIVE
  const Taps rows = adaptive_taps(at.y, IN_HEIGHT, HEIGHT);
  const Taps columns = adaptive_taps(at.x, IN_WIDTH, WIDTH);
#else
  const Taps rows = {at.y * STRIDE_Y - PAD_Y, DILATION_Y, KERNEL_Y};
  const Taps columns = {at.x * STRIDE_X - PAD_X, DILATION_X, KERNEL_X};
#endif
  float4 result = MAXIMUM ? -INFINITY : 0.0F;
  int cells = 0;
  int cells_with_padding = 0;
  for (int row = 0; row < rows.count; ++row) {
    const int wanted_y = rows.first + row * rows.step;
    const int y = clamp(wanted_y, 0, IN_HEIGHT - 1);
    for (int column = 0; column < columns.count; ++column) {
      const int wanted_x = columns.first + column * columns.step;
      const int x = clamp(wanted_x, 0, IN_WIDTH - 1);
      const float4 value = LOAD(input, at.n, y, x, s);
      const bool inside = x == wanted_x && y == wanted_y;
      const float4 next =
          MAXIMUM ? select(result, value, value > result | isnan(value)) : result + value;
      result = inside ? next : result;
      cells += inside;
      cells_with_padding += wanted_y < PADDED_HEIGHT && wanted_x < PADDED_WIDTH;
    }
  }
  if (!MAXIMUM) result /= (float)(COUNT_PADDING ? cells_with_padding : cells);
  STORE(output, at.n, at.y, at.x, s, cells > 0 ? result : (float4)(0));
}
