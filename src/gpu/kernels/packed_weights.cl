// Weights as weights.cpp packs them for the portable kernels: biases first, in float, and from
// `start` on, blocks of four input channels by four output channels.

#if HALF_WEIGHTS
#define WEIGHT_PAIR ushort8
#define WIDEN_PAIR(bits) (float8)(widen4_f16((bits).lo), widen4_f16((bits).hi))
#else
#define WEIGHT_PAIR float8
#define WIDEN_PAIR(pair) (pair)
#endif

INLINE float4 packed_bias(global const uchar* packed, int slice) {
  return ((global const float4*)packed)[slice];
}

// A block is two pairs of rows, so that neighbouring work items read neighbouring 16 bytes.
INLINE float16 packed_block(global const uchar* packed, int start, int unit, int slices, int s) {
  global const WEIGHT_PAIR* pairs = (global const WEIGHT_PAIR*)(packed + start);
  const WEIGHT_PAIR first = pairs[2 * unit * slices + s];
  const WEIGHT_PAIR second = pairs[(2 * unit + 1) * slices + s];
  return (float16)(WIDEN_PAIR(first), WIDEN_PAIR(second));
}
