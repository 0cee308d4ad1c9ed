// A depthwise convolution at COLUMNS neighbouring pixels, which share their loads.
// `filters` holds [tap][slice] and then the bias of each slice. More than one column needs a
// horizontal dilation of 1.

#define DEPTHWISE_SPAN ((COLUMNS - 1) * DEPTHWISE_STRIDE_X + DEPTHWISE_KERNEL_X)

INLINE float4 depthwise_bias(PARAMETERS, int s) {
  return ((
      global const float4*)filters)[DEPTHWISE_KERNEL_Y * DEPTHWISE_KERNEL_X * DEPTHWISE_SLICES + s];
}

INLINE void add_window_row(PARAMETERS, Pixel at, int s, int row, float4 sums[COLUMNS]) {
  global const float4* taps = (global const float4*)filters + s;
  const int top = at.y * DEPTHWISE_STRIDE_Y - DEPTHWISE_PAD_Y;
  const int left = at.x * DEPTHWISE_STRIDE_X - DEPTHWISE_PAD_X;
  const int wanted_y = top + row * DEPTHWISE_DILATION_Y;
  const int y = clamp(wanted_y, 0, IN_HEIGHT - 1);
#if UNROLL_ROW
#pragma unroll
#endif
  for (int column = 0; column < DEPTHWISE_SPAN; ++column) {
    const int wanted_x = left + column * DEPTHWISE_DILATION_X;
    const int x = clamp(wanted_x, 0, IN_WIDTH - 1);
    // Loads that no branch guards can all be in flight at once.
    const float4 loaded = LOAD(input, at.n, y, x, s);
    const float4 value = x == wanted_x && y == wanted_y ? loaded : (float4)(0);
#pragma unroll
    for (int i = 0; i < COLUMNS; ++i) {
      const int tap = column - i * DEPTHWISE_STRIDE_X;
      if (tap >= 0 && tap < DEPTHWISE_KERNEL_X) {
        sums[i] += value * taps[(row * DEPTHWISE_KERNEL_X + tap) * DEPTHWISE_SLICES];
      }
    }
  }
}

INLINE void depthwise_sums(PARAMETERS, Pixel at, int s, float4 sums[COLUMNS]) {
#pragma unroll
  for (int i = 0; i < COLUMNS; ++i) sums[i] = depthwise_bias(ARGUMENTS, s);
#if UNROLL_WINDOW
#pragma unroll
#else
#pragma unroll 1
#endif
  for (int row = 0; row < DEPTHWISE_KERNEL_Y; ++row) add_window_row(ARGUMENTS, at, s, row, sums);
}
