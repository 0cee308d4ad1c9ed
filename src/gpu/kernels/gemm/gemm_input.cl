// The left side of a GEMM (see gemm.cl): where a window's taps fall, and what is read there.

// A work item's number in its part of the work-group, and the pixels of the whole group.
#define ITEM ((int)(get_local_id(1) * LANES + get_local_id(0)))
#define TILE_PIXELS (ROWS * PIXELS)
#define TILE_START ((int)get_group_id(1) * TILE_PIXELS)

// Coordinate n counts the groups within the images.
INLINE Pixel locate(PARAMETERS, int group, int pixel) {
  Pixel at = {.n = group, .x = pixel};
#if !FLAT
  uint rest = pixel;
  at.x = next_digit(&rest, OUT_WIDTH);
  at.y = next_digit(&rest, OUT_HEIGHT);
  at.n = rest * GROUPS + group;
#endif
  return at;
}

// What a pixel of the output reads, before any window. A spare pixel repeats the last.
INLINE Pixel locate_input(PARAMETERS, int pixel) {
  pixel = min(pixel, ALL_PIXELS - 1);
#if GATHERED
  pixel = ((global const int*)row_numbers)[pixel];
#endif
  return locate(ARGUMENTS, GROUP, pixel);
}

// The position on one axis of the input that a tap reads, `offset` from the start of its window.
// In the padding it clears `inside`, and gives a position that is safe to read.
INLINE int under_tap(int position, int offset, int stride, int size, bool* inside) {
#if TRANSPOSED
  const int wanted = (position - offset) / stride;
  *inside &= wanted * stride + offset == position;
#else
  const int wanted = position * stride + offset;
#endif
  const int safe = clamp(wanted, 0, size - 1);
  *inside &= safe == wanted;
  return safe;
}

// Moves an output pixel to the input pixel under a tap, and returns false in the padding.
INLINE bool move_to_tap(PARAMETERS, Pixel* at, int tap) {
  bool inside = true;
#if WINDOWED
  uint rest = tap;
  const int across = next_digit(&rest, KERNEL_X) * DILATION_X - PAD_X;
  at->x = under_tap(at->x, across, STRIDE_X, IN_WIDTH, &inside);
#if VOLUME
  // Coordinate y counts the rows of all the planes.
  uint plane = at->y;
  const int row = next_digit(&plane, OUT_PLANE_HEIGHT);
  const int down = next_digit(&rest, KERNEL_Y) * DILATION_Y - PAD_Y;
  at->y = under_tap(plane, rest * DILATION_Z - PAD_Z, STRIDE_Z, IN_DEPTH, &inside) * IN_HEIGHT +
          under_tap(row, down, STRIDE_Y, IN_HEIGHT, &inside);
#else
  at->y = under_tap(at->y, rest * DILATION_Y - PAD_Y, STRIDE_Y, IN_HEIGHT, &inside);
#endif
#endif
  return inside;
}

// Clears the lanes of slice s that are past the last channel.
#define WHOLE(value, s) (RAGGED ? KEEP(float4, value, IN_CHANNELS - 4 * (s), 0.0F) : (value))

// One slice of the input, through the layer that is fused in front, if there is one.
INLINE float4 source(PARAMETERS, Pixel at, int s) {
#if DEPTHWISE
  float4 value;
  depthwise_sums(ARGUMENTS, at, s, &value);
  value = activation(ARGUMENTS, value, at.n, at.y, at.x, s);
#elif GATED
  float4 value = gate(ARGUMENTS, at.n, at.y, at.x, s);
#else
  float4 value = LOAD(input, at.n, at.y, at.x, s);
#endif
  return WHOLE(value, s);
}
