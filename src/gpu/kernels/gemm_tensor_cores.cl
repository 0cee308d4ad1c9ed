// The inner loop of a GEMM on NVIDIA's tensor cores, with half operands and float sums.
//
// mma.m16n8k16 spreads its operands over a warp of 4 lanes by 8 rows. The order of the sum and of
// the output channels is ours to choose, and weights.cpp chooses it so that a work item loads two
// whole slices of each of its pixels, and ends with whole slices as in the portable loop. So the
// operands go straight from global memory to registers.

#define UNITS (TAPS * IN_SLICES)
#define STEPS ((UNITS + 7) >> 3)
#define BLOCKS ((OUT_SLICES + 3) >> 2)

// Two pixels by two channels, summed over the 16 input channels that the four lanes hold.
#define MMA(c0, c1, c2, c3, upper, lower, b)                                             \
  __asm__ volatile(                                                                      \
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "                               \
      "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"                            \
      : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)                                           \
      : "r"((upper).s0), "r"((lower).s0), "r"((upper).s1), "r"((lower).s1), "r"((b).s0), \
        "r"((b).s1))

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
  uint low, high;
  __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(low) : "f"(value.s1), "f"(value.s0));
  __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(high) : "f"(value.s3), "f"(value.s2));
  return inside ? (uint2)(low, high) : (uint2)(0);
}

#if RAW_INPUT
INLINE uint4 fetch(PARAMETERS, Pixel at, int unit, uint* peak) {
  int s;
  const bool inside = move_to_unit(ARGUMENTS, &at, unit, &s);
  const uint4 bits = *(global const uint4*)(input + (input_at(at.n, at.y, at.x) + 4 * (s & ~1)));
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
INLINE uint4 fetch_weights(PARAMETERS, int block, int side, int step, uint* peak) {
  global const uint4* fragments = (global const uint4*)(weights + WEIGHTS_START) +
                                  (int)((get_local_id(1) & 7) * 4 + get_local_id(0));
  const int fragment = (GROUP * BLOCKS + min(block, BLOCKS - 1)) * STEPS + min(step, STEPS - 1);
  return (fragments + fragment * 64)[32 * side];
}
#endif

INLINE void accumulate(PARAMETERS, const Pixel at[PIXELS], int first_slice,
                       float4 sums[PIXELS][SLICES]) {
  const int lane = get_local_id(0);
  float c[PIXELS][SLICES][4];
#pragma unroll
  for (int i = 0; i < PIXELS * SLICES * 4; ++i) c[i / 4 / SLICES][i / 4 % SLICES][i % 4] = 0;
  uint peak = 0;

#pragma unroll 1
  for (int first = PART; first < STEPS; first += UNROLL * SPLIT) {
    uint4 a[UNROLL][PIXELS];
    uint4 b[UNROLL][2 * SLICES];
#pragma unroll
    for (int turn = 0; turn < UNROLL; ++turn) {
      const int step = first + turn * SPLIT;
#pragma unroll
      for (int k = 0; k < 2 * SLICES; ++k) {
        b[turn][k] = fetch_weights(ARGUMENTS, (first_slice >> 2) + k / 2, k % 2, step, &peak);
      }
#pragma unroll
      for (int i = 0; i < PIXELS; ++i) {
        a[turn][i] = fetch(ARGUMENTS, at[i], 8 * step + 2 * lane, &peak);
      }
    }
#pragma unroll
    for (int turn = 0; turn < UNROLL; ++turn) {
#pragma unroll
      for (int i = 0; i < PIXELS; i += 2) {
#pragma unroll
        for (int k = 0; k < 2 * SLICES; ++k) {
          float* upper = c[i][k / 2] + k % 2 * 2;
          float* lower = c[i + 1][k / 2] + k % 2 * 2;
          const uint4 columns = b[turn][k];
          MMA(upper[0], upper[1], lower[0], lower[1], a[turn][i].lo, a[turn][i + 1].lo, columns.lo);
          MMA(upper[0], upper[1], lower[0], lower[1], a[turn][i].hi, a[turn][i + 1].hi, columns.hi);
        }
      }
    }
  }
#if !RAW_INPUT || COMPUTED_WEIGHTS
  if (peak > LARGEST_HALF_MAGNITUDE) REPORT_OVERFLOW();
#endif
#pragma unroll
  for (int i = 0; i < PIXELS * SLICES; ++i) {
    const float* sum = c[i / SLICES][i % SLICES];
    sums[i / SLICES][i % SLICES] = (float4)(sum[0], sum[1], sum[2], sum[3]);
  }
}
