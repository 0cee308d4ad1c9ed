// Every convolution but the depthwise one, and every matrix product.
//
// A work item sums PIXELS pixels by SLICES output slices in registers. A work-group is LANES items
// across the slices, by ROWS across the pixels, by SPLIT that share one sum, which keeps a large
// device busy on a small map. `accumulate` is the portable loop, or one of the tensor cores'.

#ifndef LANE
#define LANE ((int)get_local_id(0))
#define ROW ((int)get_local_id(1))
#endif
// The sums of a split that a work item finishes together: all of its share, if that is a constant.
#if FIXED_GROUP
#define AT_ONCE ((PIXELS * SLICES + SPLIT - 1) / SPLIT)
#else
#define AT_ONCE 1
#endif

INLINE float4 finish(PARAMETERS, Pixel at, int s, float4 sum) {
#if !COMPUTED_WEIGHTS
  sum += ((global const float4*)weights)[GROUP * OUT_SLICES + s];
#elif BIASED
  sum += LOAD(bias, GROUP, 0, 0, s);
#endif
  return epilogue(ARGUMENTS, sum, at.n, at.y, at.x, s);
}

KERNEL void run(KERNEL_PARAMETERS) {
  const int first_slice = get_group_id(0) * LANES * SLICES + LANE;
  const int first_pixel = TILE_START + ROW;
  Pixel from[PIXELS];
#pragma unroll
  for (int i = 0; i < PIXELS; ++i) from[i] = locate_input(ARGUMENTS, first_pixel + i * ROWS);
  float4 sums[PIXELS][SLICES];
  accumulate(ARGUMENTS, from, first_slice, sums);

#if SPLITS
  const int items = ROWS * LANES;
  local float4* partial = shared + ITEM;
#pragma unroll
  for (int i = 0; i < PIXELS * SLICES; ++i) {
    partial[(i * SPLIT + PART) * items] = sums[i / SLICES][i % SLICES];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 1
  for (uint first = PART; first < PIXELS * SLICES; first += AT_ONCE * SPLIT) {
    float4 results[AT_ONCE];
    Pixel to[AT_ONCE];
#pragma unroll
    for (int turn = 0; turn < AT_ONCE; ++turn) {
      const int i = min(first + turn * SPLIT, (uint)(PIXELS * SLICES - 1));
      float4 sum = 0;
#if !FIXED_GROUP
#pragma unroll 1
#endif
      for (int part = 0; part < SPLIT; part += 2) {
        sum += partial[(i * SPLIT + part) * items] + partial[(i * SPLIT + part + 1) * items];
      }
      to[turn] = locate(ARGUMENTS, GROUP, min(first_pixel + i / SLICES * ROWS, ALL_PIXELS - 1));
      const int s = min(first_slice + i % SLICES * LANES, OUT_SLICES - 1);
      results[turn] = finish(ARGUMENTS, to[turn], s, sum);
    }
#pragma unroll
    for (int turn = 0; turn < AT_ONCE; ++turn) {
      const uint i = first + turn * SPLIT;
      const int s = first_slice + i % SLICES * LANES;
      const int pixel = first_pixel + i / SLICES * ROWS;
      if (i < PIXELS * SLICES && pixel < ALL_PIXELS && s < OUT_SLICES) {
        STORE(output, to[turn].n, to[turn].y, to[turn].x, s, results[turn]);
      }
    }
  }
#else
  Pixel at[PIXELS];
#pragma unroll
  for (int i = 0; i < PIXELS; ++i) {
    at[i] = locate(ARGUMENTS, GROUP, min(first_pixel + i * ROWS, ALL_PIXELS - 1));
  }
// No branch parts the loads of the epilogues, so they can all be in flight at once.
#pragma unroll
  for (int i = 0; i < PIXELS * SLICES; ++i) {
    const int s = min(first_slice + i % SLICES * LANES, OUT_SLICES - 1);
    sums[i / SLICES][i % SLICES] =
        finish(ARGUMENTS, at[i / SLICES], s, sums[i / SLICES][i % SLICES]);
  }
#pragma unroll
  for (int i = 0; i < PIXELS * SLICES; ++i) {
    const Pixel to = at[i / SLICES];
    const int s = first_slice + i % SLICES * LANES;
    if (first_pixel + i / SLICES * ROWS < ALL_PIXELS && s < OUT_SLICES) {
      STORE(output, to.n, to.y, to.x, s, sums[i / SLICES][i % SLICES]);
    }
  }
#endif
}
