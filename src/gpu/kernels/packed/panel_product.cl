// The product with a packed matrix, for one token or for many. A step of a sum is one Strip.
//
// With STAGED there is one row, which the work-group first works out in local memory: that is how
// a norm or a gate in front costs no launch.

#define ITEM (TURN * LANES + (int)get_local_id(0))
#define IN_SLICES ((DEPTH + 3) >> 2)
#define STAGE (shared + GROUP_ITEMS)
#define FOR_OWN_SLICES(s) for (int s = ITEM; s < IN_SLICES; s += GROUP_ITEMS)

#if NORMALIZES
// The mean along the row, from each item's own sums.
INLINE float row_mean(PARAMETERS, float4 sums) {
  local float* cells = (local float*)shared;
  cells[ITEM] = sums.s0 + sums.s1 + sums.s2 + sums.s3;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (ITEM < 16) {
    float part = 0;
    for (int i = ITEM; i < GROUP_ITEMS; i += 16) part += cells[i];
    cells[ITEM] = part;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  float total = 0;
  for (int i = 0; i < min(16, GROUP_ITEMS); ++i) total += cells[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  return total / (float)DEPTH;
}

INLINE void normalize_stage(PARAMETERS) {
  float mean = 0;
#if CENTER
  float4 sums = 0;
  FOR_OWN_SLICES(s) sums += KEEP(float4, STAGE[s], DEPTH - 4 * s, 0.0F);
  mean = row_mean(ARGUMENTS, sums);
#endif
  float4 squares = 0;
  FOR_OWN_SLICES(s) {
    const float4 difference = KEEP(float4, STAGE[s] - mean, DEPTH - 4 * s, 0.0F);
    squares += difference * difference;
  }
  const float factor = rsqrt(row_mean(ARGUMENTS, squares) + EPSILON);
  FOR_OWN_SLICES(s) STAGE[s] = affine(ARGUMENTS, (STAGE[s] - mean) * factor, 0, 0, 0, s);
}
#endif

// The slice of an input row that meets the rows of a strip from 4 * quad on.
INLINE float4 left_slice(PARAMETERS, int row, Strip strip, int quad) {
  int s = (strip.first_row >> 2) + quad;
  if (RAGGED) s = min(s, IN_SLICES - 1);
#if STAGED
  const float4 value = STAGE[s];
#else
  const float4 value = left(ARGUMENTS, 0, 0, row, s);
#endif
  const int count = strip.rows - 4 * quad;
  return !RAGGED ? value : count > 0 ? KEEP(float4, value, count, 0.0F) : (float4)(0);
}

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_TILE(first_row, s);
#if STAGED
  FOR_OWN_SLICES(i) STAGE[i] = left(ARGUMENTS, 0, 0, 0, i);
#if NORMALIZES
  normalize_stage(ARGUMENTS);
#endif
  barrier(CLK_LOCAL_MEM_FENCE);
#endif

  float4 sums[PIXELS];
#pragma unroll
  for (int i = 0; i < PIXELS; ++i) sums[i] = 0;
  for (int index = TURN; index < STEPS; index += ROWS) {
    const Strip strip = find_strip(ARGUMENTS, s, index);
#pragma unroll
    for (int quad = 0; quad < 4; ++quad) {
      float4 right[4];
#pragma unroll
      for (int k = 0; k < 4; ++k) right[k] = strip_row(strip, 4 * quad + k);
#pragma unroll
      for (int i = 0; i < PIXELS; ++i) {
        const float4 a = left_slice(ARGUMENTS, min(first_row + i, ALL_PIXELS - 1), strip, quad);
        sums[i] = sums[i] + a.s0 * right[0] + a.s1 * right[1] + a.s2 * right[2] + a.s3 * right[3];
      }
    }
  }

#pragma unroll
  for (int i = 0; i < PIXELS; ++i) PARTIAL_SUM(float4, i, TURN) = sums[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR_OWN_ROWS(i, first_row) {
    float4 sum = 0;
#if BIASED
    sum = LOAD(bias, 0, 0, 0, s);
#endif
#pragma unroll 8
    for (int turn = 0; turn < ROWS; ++turn) sum += PARTIAL_SUM(float4, i, turn);
    STORE(output, 0, 0, first_row + i, s, epilogue(ARGUMENTS, sum, 0, 0, first_row + i, s));
  }
}
