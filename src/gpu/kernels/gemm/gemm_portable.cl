// The inner loop of a GEMM in plain OpenCL C.

INLINE float16 weight_block(PARAMETERS, int group, int tap, int in_slice, int s) {
#if !COMPUTED_WEIGHTS
  const int unit = (group * TAPS + tap) * IN_SLICES + in_slice;
  return packed_block(weights, WEIGHTS_START, unit, OUT_SLICES, s);
#elif WEIGHTS_ALONG_INPUTS
  float4 columns[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const float4 column = LOAD(weights, group, tap, min(4 * s + i, OUT_CHANNELS - 1), in_slice);
    columns[i] = KEEP(float4, column, IN_CHANNELS - 4 * in_slice, 0.0F);
  }
  return (float16)(columns[0], columns[1], columns[2], columns[3]).s048c159d26ae37bf;
#else
  float4 rows[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const float4 row = LOAD(weights, group, tap, min(4 * in_slice + i, IN_CHANNELS - 1), s);
    rows[i] = 4 * in_slice + i < IN_CHANNELS ? row : (float4)(0);
  }
  return (float16)(rows[0], rows[1], rows[2], rows[3]);
#endif
}

// A staged GEMM first puts the group's pixels in local memory, so that a fused layer is
// computed once for all the lanes. The odd pitch keeps the rows in different banks.
#define STAGE(pixel, s) shared[((pixel)*ROWS + get_local_id(1)) * (IN_SLICES | 1) + (s)]

#if NORMED
INLINE void put_in_stage(PARAMETERS, int pixel, int s, float4 value) {
  shared[pixel * (IN_SLICES | 1) + s] = value;
}
#endif

INLINE void add_products(PARAMETERS, const Pixel at[PIXELS], int first_slice, bool in_half,
                         float4 sums[PIXELS][SLICES]) {
#pragma unroll
  for (int i = 0; i < PIXELS * SLICES; ++i) sums[i / SLICES][i % SLICES] = 0;

  // The parts of a split share out the slices, and where those are few, the taps too.
  const int slice_parts = min(SPLIT, 1 << (31 - clz(IN_SLICES)));
  const int shift = 31 - clz(slice_parts);
  for (int tap = PART >> shift; tap < TAPS; tap += SPLIT >> shift) {
    Pixel from[PIXELS];
    bool inside[PIXELS];
#pragma unroll
    for (int i = 0; i < PIXELS; ++i) {
      from[i] = at[i];
      inside[i] = move_to_tap(ARGUMENTS, &from[i], tap);
    }
    for (int first = PART & (slice_parts - 1); first < IN_SLICES; first += UNROLL * slice_parts) {
#pragma unroll
      for (int turn = 0; turn < UNROLL; ++turn) {
        const int wanted = first + turn * slice_parts;
        const int s = turn == 0 ? wanted : min(wanted, IN_SLICES - 1);
        float4 values[PIXELS];
#pragma unroll
        for (int i = 0; i < PIXELS; ++i) {
#if STAGED
          const float4 value = STAGE(i, s);
#else
          const float4 value = source(ARGUMENTS, from[i], s);
#endif
          values[i] = inside[i] && s == wanted ? value : (float4)(0);
        }
#pragma unroll
        for (int j = 0; j < SLICES; ++j) {
          const int slice = min(first_slice + j * LANES, OUT_SLICES - 1);
          const float16 block = weight_block(ARGUMENTS, GROUP, tap, s, slice);
#pragma unroll
          for (int i = 0; i < PIXELS; ++i) {
#if HALF_ARITHMETIC
            if (in_half) {
              const half4 a = convert_half4(values[i]);
              const half16 b = convert_half16(block);
              sums[i][j] +=
                  convert_float4(a.s0 * b.s0123 + a.s1 * b.s4567 + a.s2 * b.s89ab + a.s3 * b.scdef);
              continue;
            }
#endif
            sums[i][j] = MULTIPLY_ADD(sums[i][j], values[i], block);
          }
        }
      }
    }
  }
}

INLINE void accumulate(PARAMETERS, const Pixel at[PIXELS], int first_slice,
                       float4 sums[PIXELS][SLICES]) {
#if NORMED
  fill_stage(ARGUMENTS, IN_SLICES);
#elif STAGED
  for (int s = PART * LANES + get_local_id(0); s < IN_SLICES; s += SPLIT * LANES) {
#pragma unroll
    for (int i = 0; i < PIXELS; ++i) STAGE(i, s) = source(ARGUMENTS, at[i], s);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
  add_products(ARGUMENTS, at, first_slice, HALF_ARITHMETIC, sums);
#if HALF_ARITHMETIC
  // A product that overflowed has left infinity or NaN, which the epilogue's clamp could hide.
  float4 total = 0;
#pragma unroll
  for (int i = 0; i < PIXELS * SLICES; ++i) total += sums[i / SLICES][i % SLICES];
  if (!all(isfinite(total))) add_products(ARGUMENTS, at, first_slice, false, sums);
#endif
#if STAGED && SPLITS
  barrier(CLK_LOCAL_MEM_FENCE);  // the partial sums are about to take the stage's place
#endif
}
