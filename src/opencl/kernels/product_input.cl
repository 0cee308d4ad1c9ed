// The left side of a product (see product.cl): where a window's taps fall, and what is read there.

// Coordinate n counts the groups within the images.
INLINE Pixel locate(PARAMETERS, int group, int pixel) {
  Pixel at = {group, 0, pixel};
#if !FLAT
  uint rest = pixel;
  at.x = next_digit(&rest, OUT_WIDTH);
  at.y = next_digit(&rest, OUT_HEIGHT);
  at.n = rest * GROUPS + group;
#endif
  return at;
}

// Moves an output pixel to the input pixel under a tap. In the padding it returns false, and
// leaves a pixel that is safe to read.
INLINE bool move_to_tap(PARAMETERS, Pixel* at, int tap) {
#if WINDOWED
  const int down = (uint)tap / KERNEL_X * DILATION_Y - PAD_Y;
  const int across = (uint)tap % KERNEL_X * DILATION_X - PAD_X;
#if TRANSPOSED
  const int y = (at->y - down) / STRIDE_Y;
  const int x = (at->x - across) / STRIDE_X;
  const bool hit = y * STRIDE_Y + down == at->y && x * STRIDE_X + across == at->x;
#else
  const int y = at->y * STRIDE_Y + down;
  const int x = at->x * STRIDE_X + across;
  const bool hit = true;
#endif
  at->y = clamp(y, 0, IN_HEIGHT - 1);
  at->x = clamp(x, 0, IN_WIDTH - 1);
  return hit && at->y == y && at->x == x;
#else
  return true;
#endif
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
