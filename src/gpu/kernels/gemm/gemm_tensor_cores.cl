// The tensor cores' inner loop for any input and any weights, which go straight from global memory
// to registers. LANES is 4.

INLINE void accumulate(PARAMETERS, const Pixel at[PIXELS], int first_slice,
                       float4 sums[PIXELS][SLICES]) {
  Products c = {0};
  uint peak = 0;
#pragma unroll 1
  for (int first = PART; first < STEPS; first += UNROLL * SPLIT) {
    uint4 a[UNROLL][PIXELS];
    uint4 b[UNROLL][2 * SLICES];
#pragma unroll
    for (int turn = 0; turn < UNROLL; ++turn) {
      const int step = first + turn * SPLIT;
      fetch_step_weights(ARGUMENTS, first_slice, step, b[turn], &peak);
#pragma unroll
      for (int i = 0; i < PIXELS; ++i) {
        a[turn][i] = fetch(ARGUMENTS, at[i], 8 * step + 2 * get_local_id(0), &peak);
      }
    }
#pragma unroll
    for (int turn = 0; turn < UNROLL; ++turn) multiply_step(ARGUMENTS, &c, a[turn], b[turn]);
  }
#if !RAW_INPUT || COMPUTED_WEIGHTS
  if (peak > LARGEST_HALF_MAGNITUDE) REPORT_OVERFLOW();
#endif
  gather_sums(&c, sums);
}
