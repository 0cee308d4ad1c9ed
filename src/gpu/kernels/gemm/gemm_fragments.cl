// The operands of a GEMM on NVIDIA's tensor cores, which multiply halves and sum in float.
//
// The order of the sum and of the output channels is ours to choose, and weights.cpp chooses it so
// that in each step of 32 inputs a work item takes two whole slices of each of its pixels, and
// ends with whole slices as in the portable loop.

#define UNITS (TAPS * IN_SLICES)
#define STEPS ((UNITS + 7) >> 3)
#define BLOCKS ((OUT_SLICES + 3) >> 2)
// Each part of a split takes one step in each turn.
#define TURNS ((STEPS + SPLIT - 1) / SPLIT)

// A warp is 8 rows by 4 lanes, whatever the work-group's shape.
#if FIXED_GROUP
#define LANE ((ITEM >> 5) % (LANES / 4) * 4 + (ITEM & 3))
#define ROW ((ITEM >> 5) / (LANES / 4) * 8 + (ITEM >> 2 & 7))
#endif

// Moves to the tap of `unit`, which counts slices through all the taps, and finds its slice.
INLINE bool move_to_unit(PARAMETERS, Pixel* at, int unit, int* s) {
  *s = min(unit, UNITS - 1);
#if WINDOWED
  // Exact below 2^20, and much cheaper than a division by a variable.
  const int tap = (int)((*s + 0.5F) * (1.0F / IN_SLICES));
  *s -= tap * IN_SLICES;
  return move_to_tap(ARGUMENTS, at, tap) & (unit < UNITS);
#else
  return unit < UNITS;
#endif
}

INLINE uint2 to_halves(float4 value, bool inside, uint* peak) {
  *peak = max(*peak, magnitude(value));
  return inside ? pack_halves(value) : (uint2)(0);
}

#if RAW_INPUT
INLINE global const uint4* raw_address(PARAMETERS, Pixel at, int unit, bool* inside) {
  int s;
  *inside = move_to_unit(ARGUMENTS, &at, unit, &s);
  return (global const uint4*)(input + (input_at(at.n, at.y, at.x) + 4 * (s & ~1)));
}

INLINE uint4 fetch(PARAMETERS, Pixel at, int unit, uint* peak) {
  bool inside;
  const uint4 bits = *raw_address(ARGUMENTS, at, unit, &inside);
  return inside ? bits : (uint4)(0);
}
#else
INLINE uint2 fetch_slice(PARAMETERS, Pixel at, int unit, uint* peak) {
  int s;
  const bool inside = move_to_unit(ARGUMENTS, &at, unit, &s);
  return to_halves(source(ARGUMENTS, at, s), inside, peak);
}

INLINE uint4 fetch(PARAMETERS, Pixel at, int unit, uint* peak) {
  return (uint4)(fetch_slice(ARGUMENTS, at, unit, peak),
                 fetch_slice(ARGUMENTS, at, unit + 1, peak));
}
#endif

// This item's eight weights of one step, for one half of a block of 16 outputs.
#if COMPUTED_WEIGHTS
INLINE uint2 weights_slice(PARAMETERS, int column, int wanted, uint* peak) {
  const int s = min(wanted, IN_SLICES - 1);
  const float4 value = LOAD(weights, GROUP, 0, min(column, OUT_CHANNELS - 1), s);
  return to_halves(KEEP(float4, value, IN_CHANNELS - 4 * s, 0.0F), s == wanted, peak);
}

INLINE uint4 fetch_weights(PARAMETERS, int block, int side, int step, uint* peak) {
  const int row = get_local_id(1) & 7;
  const int column = 16 * block + 4 * (row >> 1) + 2 * side + (row & 1);
  const int s = 8 * step + 2 * get_local_id(0);
  return (uint4)(weights_slice(ARGUMENTS, column, s, peak),
                 weights_slice(ARGUMENTS, column, s + 1, peak));
}
#else
// The 64 vectors of a block's step.
INLINE global const uint4* packed_step(PARAMETERS, int block, int step) {
  const int fragment = (GROUP * BLOCKS + min(block, BLOCKS - 1)) * STEPS + min(step, STEPS - 1);
  return (global const uint4*)(weights + WEIGHTS_START) + fragment * 64;
}

INLINE uint4 fetch_weights(PARAMETERS, int block, int side, int step, uint* peak) {
  return (packed_step(ARGUMENTS, block, step) + (ITEM & 31))[32 * side];
}
#endif

// The blocks of a warp lie LANES slices apart.
INLINE void fetch_step_weights(PARAMETERS, int first_slice, int step, uint4 b[2 * SLICES],
                               uint* peak) {
#pragma unroll
  for (int k = 0; k < 2 * SLICES; ++k) {
    b[k] = fetch_weights(ARGUMENTS, (first_slice + k / 2 * LANES) >> 2, k % 2, step, peak);
  }
}

typedef struct {
  float at[PIXELS][SLICES][4];
} Products;

INLINE void multiply_step(PARAMETERS, Products* c, const uint4 a[PIXELS],
                          const uint4 b[2 * SLICES]) {
#pragma unroll
  for (int k = 0; k < 2 * SLICES; ++k) {
#pragma unroll
    for (int i = 0; i < PIXELS; i += 2) {
      float* upper = c->at[i][k / 2] + k % 2 * 2;
      float* lower = c->at[i + 1][k / 2] + k % 2 * 2;
      MMA(upper[0], upper[1], lower[0], lower[1], a[i].lo, a[i + 1].lo, b[k].lo);
      MMA(upper[0], upper[1], lower[0], lower[1], a[i].hi, a[i + 1].hi, b[k].hi);
    }
  }
}

INLINE void gather_sums(const Products* c, float4 sums[PIXELS][SLICES]) {
#pragma unroll
  for (int i = 0; i < PIXELS * SLICES; ++i) {
    const float* sum = c->at[i / SLICES][i % SLICES];
    sums[i / SLICES][i % SLICES] = (float4)(sum[0], sum[1], sum[2], sum[3]);
  }
}
