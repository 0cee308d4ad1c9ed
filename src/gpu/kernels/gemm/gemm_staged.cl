// The tensor cores' inner loop behind a normalisation. The tile's pixels lie whole in local memory,
// as [step][pixel][lane][8], and each warp loads the weights of UNROLL steps at a time.

INLINE void put_in_stage(PARAMETERS, int pixel, int s, float4 value) {
  if (magnitude(value) > LARGEST_HALF_MAGNITUDE) REPORT_OVERFLOW();
  ((local uint2*)shared)[((s >> 3) * TILE_PIXELS + pixel) * 8 + (s & 7)] = pack_halves(value);
}

INLINE void fetch_turns(PARAMETERS, int first_slice, int first, uint4 b[UNROLL][2 * SLICES]) {
#pragma unroll
  for (int i = 0; i < UNROLL; ++i) {
    fetch_step_weights(ARGUMENTS, first_slice, (first + i) * SPLIT + PART, b[i], 0);
  }
}

INLINE void accumulate(PARAMETERS, const Pixel at[PIXELS], int first_slice,
                       float4 sums[PIXELS][SLICES]) {
  uint4 b[UNROLL][2 * SLICES];
  fetch_turns(ARGUMENTS, first_slice, 0, b);
  fill_stage(ARGUMENTS, TURNS * SPLIT * 8);

  local const uint4* pixels = (local const uint4*)shared + ROW * 4 + (ITEM & 3);
  Products c = {0};
#pragma unroll 1
  for (int first = 0; first < TURNS; first += UNROLL) {
#pragma unroll
    for (int turn = 0; turn < UNROLL; ++turn) {
      if (first + turn >= TURNS) continue;
      const int step = (first + turn) * SPLIT + PART;
      uint4 a[PIXELS];
#pragma unroll
      for (int i = 0; i < PIXELS; ++i) a[i] = pixels[(step * TILE_PIXELS + i * ROWS) * 4];
      multiply_step(ARGUMENTS, &c, a, b[turn]);
    }
    if (first + UNROLL < TURNS) fetch_turns(ARGUMENTS, first_slice, first + UNROLL, b);
  }
  gather_sums(&c, sums);
#if SPLITS
  barrier(CLK_LOCAL_MEM_FENCE);  // the partial sums are about to take the stage's place
#endif
}
