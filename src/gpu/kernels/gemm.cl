// Every convolution but the depthwise one, and every matrix product.
//
// A work item sums PIXELS pixels by SLICES output slices in registers. A work-group is LANES items
// across the slices, by ROWS across the pixels, by SPLIT that share one sum, which keeps a large
// device busy on a small map. `accumulate` is the portable loop, or that of the tensor cores.

INLINE float4 finish(PARAMETERS, Pixel at, int s, float4 sum) {
#if !COMPUTED_WEIGHTS
  sum += ((global const float4*)weights)[GROUP * OUT_SLICES + s];
#elif BIASED
  sum += LOAD(bias, GROUP, 0, 0, s);
#endif
  return epilogue(ARGUMENTS, sum, at.n, at.y, at.x, s);
}

KERNEL void run(KERNEL_PARAMETERS) {
  const int first_slice = get_group_id(0) * LANES * SLICES + get_local_id(0);
  const int first_pixel = get_group_id(1) * ROWS * PIXELS + get_local_id(1);
  Pixel at[PIXELS];
#pragma unroll
  for (int i = 0; i < PIXELS; ++i) {
    at[i] = locate(ARGUMENTS, GROUP, min(first_pixel + i * ROWS, ALL_PIXELS - 1));
  }
  float4 sums[PIXELS][SLICES];
  accumulate(ARGUMENTS, at, first_slice, sums);

#if SPLITS
  const int items = ROWS * LANES;
  local float4* partial = shared + (int)(get_local_id(1) * LANES + get_local_id(0));
#pragma unroll
  for (int i = 0; i < PIXELS * SLICES; ++i) {
    partial[(i * SPLIT + PART) * items] = sums[i / SLICES][i % SLICES];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 1
  for (uint i = PART; i < PIXELS * SLICES; i += SPLIT) {
    const int pixel = first_pixel + i / SLICES * ROWS;
    const int s = first_slice + i % SLICES * LANES;
    float4 sum = 0;
#pragma unroll 1
    for (int part = 0; part < SPLIT; part += 2) {
      sum += partial[(i * SPLIT + part) * items] + partial[(i * SPLIT + part + 1) * items];
    }
    if (pixel < ALL_PIXELS && s < OUT_SLICES) {
      const Pixel to = locate(ARGUMENTS, GROUP, pixel);
      STORE(output, to.n, to.y, to.x, s, finish(ARGUMENTS, to, s, sum));
    }
  }
#else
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
