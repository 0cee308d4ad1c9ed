// Conv, ConvTranspose and MatMul on int8. Coordinate n counts the groups within the images.
// A step of a sum is one slice of inputs under one tap.
//
// Constant weights are as pack_int8_filter leaves them. Their products are taken with x itself,
// whose padding is its zero point, and the sum of the weights then takes that zero point out.
// `channels` has three slices for each slice of outputs: biases, multipliers or factors, and
// shifts.

#define GROUP ((int)get_group_id(1))
#define IN_SLICES ((IN_CHANNELS + 3) >> 2)

INLINE Pixel locate(PARAMETERS, int pixel) {
  uint rest = min(pixel, ALL_PIXELS - 1);
  Pixel at;
  at.x = next_digit(&rest, OUT_WIDTH);
  at.y = next_digit(&rest, OUT_HEIGHT);
  at.n = rest * GROUPS + GROUP;
  return at;
}

// The position on one axis of the input that a tap reads; negative in the padding.
INLINE int tapped(int position, int offset, int stride, int size) {
#if TRANSPOSED
  const int wanted = (position - offset) % stride == 0 ? (position - offset) / stride : -1;
#else
  const int wanted = position * stride + offset;
#endif
  return wanted < size ? wanted : -1;
}

INLINE char4 under_tap(PARAMETERS, Pixel at, uint tap, int s) {
#if WINDOWED
  const int x = tapped(at.x, next_digit(&tap, KERNEL_X) * DILATION_X - PAD_X, STRIDE_X, IN_WIDTH);
  const int y = tapped(at.y, (int)tap * DILATION_Y - PAD_Y, STRIDE_Y, IN_HEIGHT);
  const char4 value = LOAD(input, at.n, max(y, 0), max(x, 0), s);
  return (x | y) < 0 ? (char4)((char)IN_ZERO) : value;
#else
  return LOAD(input, at.n, at.y, at.x, s);
#endif
}

INLINE void add_step(PARAMETERS, const Pixel at[PIXELS], int step, int s, int4 sums[PIXELS]) {
  uint tap = step;
  const int in_slice = DEPTHWISE ? s : next_digit(&tap, IN_SLICES);
#if COMPUTED_WEIGHTS
  int4 right[4];
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    const char4 row = LOAD(weights, GROUP, 0, min(4 * in_slice + k, IN_CHANNELS - 1), s);
    right[k] = 4 * in_slice + k < IN_CHANNELS ? convert_int4(row) - SECOND_ZERO : (int4)(0);
  }
#else
  const uint4 words = ((global const uint4*)weights)[(GROUP * (STEPS + 1) + step) * OUT_SLICES + s];
#endif
#pragma unroll
  for (int i = 0; i < PIXELS; ++i) {
    const char4 x = under_tap(ARGUMENTS, at[i], tap, in_slice);
#if COMPUTED_WEIGHTS
    const int4 left = convert_int4(x) - IN_ZERO;
    sums[i] += left.s0 * right[0] + left.s1 * right[1] + left.s2 * right[2] + left.s3 * right[3];
#elif DEPTHWISE
    sums[i] += (as_int4(words << 24) >> 24) * convert_int4(x);
#else
    sums[i] =
        (int4)(DOT_ADD(sums[i].s0, words.s0, as_uint(x)), DOT_ADD(sums[i].s1, words.s1, as_uint(x)),
               DOT_ADD(sums[i].s2, words.s2, as_uint(x)),
               DOT_ADD(sums[i].s3, words.s3, as_uint(x)));
#endif
  }
}

// Only the whole sum is sure to fit int, so its parts are added as unsigned.
INLINE void finish(PARAMETERS, Pixel at, int s, uint4 sum) {
  global const int4* own =
      (global const int4*)channels + 3 * ((COMPUTED_WEIGHTS ? 0 : GROUP * OUT_SLICES) + s);
  sum += as_uint4(own[0]);
#if !COMPUTED_WEIGHTS
  sum -= ((global const uint4*)weights)[(GROUP * (STEPS + 1) + STEPS) * OUT_SLICES + s] *
         (uint)(IN_ZERO + (DEPTHWISE ? 0 : DOT_OFFSET));
#endif
#if FLOAT_RESULT
  // The product is rounded before the epilogue. A compiler would fuse the two, even through a
  // volatile, but cannot know that HIDDEN_ZERO is 0.
  const float4 scaled = convert_float4(as_int4(sum)) * as_float4(own[1]);
  const float4 product = as_float4(as_int4(scaled) ^ HIDDEN_ZERO);
  STORE(output, at.n, at.y, at.x, s, epilogue(ARGUMENTS, product, at.n, at.y, at.x, s));
#else
  STORE(output, at.n, at.y, at.x, s, requantize(ARGUMENTS, as_int4(sum), own[1], own[2]));
#endif
}

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_TILE(first_pixel, s);
  Pixel at[PIXELS];
  int4 sums[PIXELS];
#pragma unroll
  for (int i = 0; i < PIXELS; ++i) {
    at[i] = locate(ARGUMENTS, first_pixel + i);
    sums[i] = 0;
  }
  for (int step = TURN; step < STEPS; step += ROWS) add_step(ARGUMENTS, at, step, s, sums);

#pragma unroll
  for (int i = 0; i < PIXELS; ++i) PARTIAL_SUM(uint4, i, TURN) = as_uint4(sums[i]);
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR_OWN_ROWS(i, first_pixel) {
    uint4 sum = 0;
    for (int turn = 0; turn < ROWS; ++turn) sum += PARTIAL_SUM(uint4, i, turn);
    finish(ARGUMENTS, locate(ARGUMENTS, first_pixel + i), s, sum);
  }
}
