// Puts a GEMM's tile of pixels in local memory, through the normalisation that is fused in front.
// A team of neighbouring work items takes each pixel.

#define TEAM (LANES * SPLIT / PIXELS)
#define LOADS 4  // that are in flight together

// The inner loop knows how it wants them.
INLINE void put_in_stage(PARAMETERS, int pixel, int s, float4 value);

// The mean, and one over the deviation. The sums are of differences from the first element, so
// that a large mean cannot swamp the variance.
INLINE float2 statistics(PARAMETERS, Pixel at, int item) {
  const float origin = CENTER ? source(ARGUMENTS, at, 0).s0 : 0;
  float4 sum = 0;
  float4 squares = 0;
#pragma unroll 1
  for (int first = item % TEAM; first < IN_SLICES; first += LOADS * TEAM) {
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
      const int s = first + i * TEAM;
      const float4 loaded = source(ARGUMENTS, at, min(s, IN_SLICES - 1)) - origin;
      const float4 value = s < IN_SLICES ? WHOLE(loaded, s) : (float4)(0);
      sum += value;
      squares += value * value;
    }
  }
  local float2* partial = (local float2*)shared;
  partial[item] = (float2)(dot(sum, (float4)(1)), dot(squares, (float4)(1)));
  barrier(CLK_LOCAL_MEM_FENCE);
  float2 moments = 0;
  for (int member = 0; member < TEAM; ++member) moments += partial[item - item % TEAM + member];
  barrier(CLK_LOCAL_MEM_FENCE);
  moments /= (float)IN_CHANNELS;
  const float shift = CENTER ? moments.s0 : 0;
  const float variance = moments.s1 - shift * shift;
  return (float2)(origin + shift, rsqrt(variance < 0 ? EPSILON : variance + EPSILON));
}

// Slices from IN_SLICES up to `slices` become zeros.
INLINE void fill_stage(PARAMETERS, int slices) {
  const int item = PART * ROWS * LANES + ITEM;
  const int pixel = item / TEAM;
  const Pixel at = locate_input(ARGUMENTS, TILE_START + pixel);
  const float2 normal = statistics(ARGUMENTS, at, item);
  const int row = min(TILE_START + pixel, ALL_PIXELS - 1);
#pragma unroll 1
  for (int first = item % TEAM; first < slices; first += LOADS * TEAM) {
    float4 values[LOADS];
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
      const int s = min(first + i * TEAM, IN_SLICES - 1);
      values[i] = source(ARGUMENTS, at, s);
      values[i] = affine(ARGUMENTS, (values[i] - normal.s0) * normal.s1, 0, 0, row, s);
      values[i] = WHOLE(values[i], s);
    }
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
      const int s = first + i * TEAM;
      if (s < slices) put_in_stage(ARGUMENTS, pixel, s, s < IN_SLICES ? values[i] : (float4)(0));
#if KEEPS_NORMAL
      if (s < IN_SLICES && get_group_id(0) == 0 && row == TILE_START + pixel) {
        STORE(kept, 0, 0, row, s, values[i]);
      }
#endif
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}
