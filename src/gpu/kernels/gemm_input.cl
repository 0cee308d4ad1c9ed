// The left side of a GEMM (see gemm.cl): where a window's taps fall, and what is read there.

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
#if RAGGED
  value = KEEP(float4, value, IN_CHANNELS - 4 * s, 0.0F);
#endif
  return value;
}
