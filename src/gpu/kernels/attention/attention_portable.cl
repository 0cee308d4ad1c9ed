// Attention in plain OpenCL C. The LANES items of a row take PIXELS queries. For each block of keys
// a lane first scores one slice of them, and then sums one slice of the values over all of them.

INLINE void score_keys(PARAMETERS, int n, int first_query, int slice, float4 scores[PIXELS]) {
#pragma unroll
  for (int i = 0; i < PIXELS; ++i) scores[i] = 0;
  for (int s = 0; s < DEPTH_SLICES; ++s) {
    float4 rows[4];
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const float4 row = LOAD(keys, n, 0, min(4 * slice + j, KEYS - 1), s);
      rows[j] = IN_DEPTH(row, s);
    }
    const float16 block = (float16)(rows[0], rows[1], rows[2], rows[3]).s048c159d26ae37bf;
#pragma unroll
    for (int i = 0; i < PIXELS; ++i) {
      const float4 loaded = LOAD(queries, n, 0, QUERY(i), s);
      const float4 query = IN_DEPTH(loaded, s);
      scores[i] = MULTIPLY_ADD(scores[i], query, block);
    }
  }
#pragma unroll
  for (int i = 0; i < PIXELS; ++i) scores[i] = scores_of(ARGUMENTS, scores[i], n, QUERY(i), slice);
}

INLINE float16 value_block(PARAMETERS, int n, int slice, int s) {
  float4 rows[4];
#pragma unroll
  for (int j = 0; j < 4; ++j) {
    const float4 row = LOAD(values, n, 0, min(4 * slice + j, KEYS - 1), min(s, VALUE_SLICES - 1));
    rows[j] = 4 * slice + j < KEYS ? row : (float4)(0);
  }
  return (float16)(rows[0], rows[1], rows[2], rows[3]);
}

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_QUERIES();
  const int lane = get_local_id(0);
  const int s = get_group_id(1) * LANES + lane;
  // Both are [lane][row][query].
  const int pitch = ROWS * PIXELS;
  local float4* shares = shared + get_local_id(1) * PIXELS;
  local float* peaks = (local float*)(shared + LANES * pitch) + get_local_id(1) * PIXELS;

  float4 sums[PIXELS];
  float totals[PIXELS];
  float largest[PIXELS];
#pragma unroll
  for (int i = 0; i < PIXELS; ++i) sums[i] = totals[i] = 0, largest[i] = -INFINITY;

  for (int first = 0; first < KEY_SLICES; first += LANES) {
    const int slices = min(LANES, KEY_SLICES - first);
    float4 scores[PIXELS];
    score_keys(ARGUMENTS, n, first_query, first + lane, scores);
#pragma unroll
    for (int i = 0; i < PIXELS; ++i) peaks[lane * pitch + i] = LARGEST(scores[i]);
    barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll
    for (int i = 0; i < PIXELS; ++i) {
      const float before = largest[i];
      for (int j = 0; j < slices; ++j) largest[i] = fmax(largest[i], peaks[j * pitch + i]);
      const float shift = shift_for(largest[i]);
      const float fading = exp(before - shift);
      sums[i] *= fading;
      totals[i] *= fading;
      shares[lane * pitch + i] = exp(scores[i] - shift);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int j = 0; j < slices; ++j) {
      const float16 block = value_block(ARGUMENTS, n, first + j, s);
#pragma unroll
      for (int i = 0; i < PIXELS; ++i) {
        const float4 share = shares[j * pitch + i];
        totals[i] += TOTAL(share);
        sums[i] = MULTIPLY_ADD(sums[i], share, block);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < PIXELS; ++i) {
    finish(ARGUMENTS, n, first_query + i * ROWS, s, sums[i], totals[i]);
  }
}
