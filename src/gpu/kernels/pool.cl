// Max and average pooling, with sliding or adaptive windows. In a VOLUME, coordinate y counts the
// rows of all the planes.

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
#define TAPS_AT(position, axis, in_size, out_size) adaptive_taps(position, in_size, out_size)
#else
#define TAPS_AT(position, axis, in_size, out_size) \
  { (position) * STRIDE_##axis - PAD_##axis, DILATION_##axis, KERNEL_##axis }
#endif

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_ITEM(at, s);
#if VOLUME
  const Taps planes = TAPS_AT(at.y / OUT_PLANE_HEIGHT, Z, IN_DEPTH, HEIGHT / OUT_PLANE_HEIGHT);
  const Taps rows = TAPS_AT(at.y % OUT_PLANE_HEIGHT, Y, IN_HEIGHT, OUT_PLANE_HEIGHT);
#else
#define IN_DEPTH 1
#define PADDED_Z 1
  const Taps planes = {0, 1, 1};
  const Taps rows = TAPS_AT(at.y, Y, IN_HEIGHT, HEIGHT);
#endif
  const Taps columns = TAPS_AT(at.x, X, IN_WIDTH, WIDTH);
  float4 result = MAXIMUM ? -INFINITY : 0.0F;
  int cells = 0;
  int cells_with_padding = 0;
  for (int line = 0; line < planes.count * rows.count; ++line) {
    const int wanted_z = planes.first + (VOLUME ? line / rows.count : 0) * planes.step;
    const int wanted_y = rows.first + (VOLUME ? line % rows.count : line) * rows.step;
    const int z = clamp(wanted_z, 0, IN_DEPTH - 1);
    const int y = clamp(wanted_y, 0, IN_HEIGHT - 1);
    for (int column = 0; column < columns.count; ++column) {
      const int wanted_x = columns.first + column * columns.step;
      const int x = clamp(wanted_x, 0, IN_WIDTH - 1);
      const float4 value = LOAD(input, at.n, z * IN_HEIGHT + y, x, s);
      const bool inside = x == wanted_x && y == wanted_y && z == wanted_z;
      const float4 next =
          MAXIMUM ? select(result, value, (value > result) | isnan(value)) : result + value;
      result = inside ? next : result;
      cells += inside;
      cells_with_padding += wanted_z < PADDED_Z && wanted_y < PADDED_Y && wanted_x < PADDED_X;
    }
  }
  if (!MAXIMUM) result /= (float)(COUNT_PADDING ? cells_with_padding : cells);
  if (cells == 0) result = 0;
  STORE(output, at.n, at.y, at.x, s, epilogue(ARGUMENTS, result, at.n, at.y, at.x, s));
}
