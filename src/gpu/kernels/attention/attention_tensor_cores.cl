// Attention on NVIDIA's tensor cores. A warp takes 16 queries, and 32 keys in each step. The SPLIT
// parts of a work-group take the steps in turn.
//
// The order of the keys and of the values' columns is chosen so that a work item loads and gets
// whole slices, and so that its scores are just the operand that it owes the second product. So
// nothing passes through local memory until the parts are joined.

#define LANE ((int)get_local_id(0))
#define COLUMN ((int)get_local_id(1) & 7)
#define DEPTH_STEPS ((DEPTH + 31) / 32)
#define VALUE_STEPS ((VALUE_DEPTH + 31) / 32)
#define RESULTS (2 * VALUE_STEPS)  // slices for each query
#define RESULT_SLICE(j) ((j) / 2 * 8 + 2 * LANE + (j) % 2)

// This lane's eight halves of 32 along the depth, or zeros past its end.
#if RAW
INLINE uint4 raw_fragment(PARAMETERS, global const f16* row, int step) {
  const int at = 32 * step + 8 * LANE;
  if (32 * step + 32 <= DEPTH) return *(global const uint4*)(row + at);
  const uint4 bits = *(global const uint4*)(row + min(at, DEPTH - 8));
  return at < DEPTH ? bits : (uint4)(0);
}
#define FRAGMENT(tensor, n, x, step) raw_fragment(ARGUMENTS, tensor + tensor##_at(n, 0, x), step)
#else
INLINE uint2 depth_halves(PARAMETERS, float4 value, int s) {
  return s < DEPTH_SLICES ? pack_halves(IN_DEPTH(value, s)) : (uint2)(0);
}
#define HALVES(load, n, x, s) depth_halves(ARGUMENTS, load(n, 0, x, min(s, DEPTH_SLICES - 1)), s)
#define FRAGMENT(tensor, n, x, step)                          \
  (uint4)(HALVES(tensor##_load, n, x, 8 * (step) + 2 * LANE), \
          HALVES(tensor##_load, n, x, 8 * (step) + 2 * LANE + 1))
#endif

// A key past the end repeats the last, and has no share.
INLINE uint2 value_halves(PARAMETERS, int n, int key, int slice) {
  const int x = min(key, KEYS - 1);
  const int s = min(slice, VALUE_SLICES - 1);
#if RAW
  return *(global const uint2*)(values + (values_at(n, 0, x) + 4 * s));
#else
  return pack_halves(LOAD(values, n, 0, x, s));
#endif
}

// Half j of each of two slices.
INLINE uint pair_up(uint2 a, uint2 b, int j) {
  const uint low = j < 2 ? a.s0 : a.s1;
  const uint high = j < 2 ? b.s0 : b.s1;
  return j % 2 == 0 ? (low & 0xffff) | high << 16 : low >> 16 | (high & 0xffff0000);
}

// Joins the four lanes that share a query.
#define JOIN_LANES(value, combine)       \
  for (int gap = 1; gap < 4; gap *= 2) { \
    float other;                         \
    EXCHANGE(other, value, gap);         \
    value = combine(value, other);       \
  }
#define ADD(a, b) ((a) + (b))
#define AS_SLICE(four) (float4)((four)[0], (four)[1], (four)[2], (four)[3])

// Where a work item's two queries stand.
typedef struct {
  float sums[2][RESULTS][4];
  float totals[2];  // of this lane's keys
  float largest[2];
} Progress;

// The products of both queries with the lane's four keys of the 16 from `first`.
INLINE void multiply_keys(PARAMETERS, int n, int first, uint4 q[2][DEPTH_STEPS], float c[2][4]) {
#pragma unroll
  for (int side = 0; side < 4; side += 2) {
    const int key = min(first + 4 * (COLUMN >> 1) + side + (COLUMN & 1), KEYS - 1);
#pragma unroll
    for (int step = 0; step < DEPTH_STEPS; ++step) {
      const uint4 k = FRAGMENT(keys, n, key, step);
      float* upper = c[0] + side;
      float* lower = c[1] + side;
      MMA(upper[0], upper[1], lower[0], lower[1], q[0][step].lo, q[1][step].lo, k.lo);
      MMA(upper[0], upper[1], lower[0], lower[1], q[0][step].hi, q[1][step].hi, k.hi);
    }
  }
}

// Takes in query i's next scores, and gives their shares.
INLINE uint4 advance(PARAMETERS, Progress* p, int i, float4 early, float4 late) {
  float largest = fmax(p->largest[i], LARGEST(fmax(early, late)));
  JOIN_LANES(largest, fmax);
  const float shift = shift_for(largest);
  const float fading = native_exp(p->largest[i] - shift);
  early = native_exp(early - shift);
  late = native_exp(late - shift);
  p->largest[i] = largest;
  p->totals[i] = p->totals[i] * fading + TOTAL(early + late);
#pragma unroll
  for (int j = 0; j < 4 * RESULTS; ++j) p->sums[i][j / 4][j % 4] *= fading;
  return (uint4)(pack_halves(early), pack_halves(late));
}

// `v` is the lane's four keys, at the slice that has the item's column number.
INLINE void add_values(PARAMETERS, Progress* p, int step, uint2 upper, uint2 lower,
                       const uint2 v[4]) {
#pragma unroll
  for (int j = 0; j < 4; ++j) {
    const uint2 column = (uint2)(pair_up(v[0], v[1], j), pair_up(v[2], v[3], j));
    MMA(p->sums[0][2 * step][j], p->sums[0][2 * step + 1][j], p->sums[1][2 * step][j],
        p->sums[1][2 * step + 1][j], upper, lower, column);
  }
}

#if SPLITS
INLINE void join_parts(PARAMETERS, int n, int first_query, const Progress* p) {
  const int items = ROWS * 4;
  local float4* partial = shared + (int)get_local_id(1) * 4 + LANE;
  local float4* scales = partial + 2 * RESULTS * SPLIT * items;
#pragma unroll
  for (int i = 0; i < 2 * RESULTS; ++i) {
    partial[(i * SPLIT + PART) * items] = AS_SLICE(p->sums[i / RESULTS][i % RESULTS]);
  }
  scales[PART * items] = (float4)(p->largest[0], p->totals[0], p->largest[1], p->totals[1]);
  barrier(CLK_LOCAL_MEM_FENCE);

  for (int i = PART; i < 2 * RESULTS; i += SPLIT) {
    local const float2* own = (local const float2*)scales + i / RESULTS;
    float largest = -INFINITY;
    for (int part = 0; part < SPLIT; ++part) largest = fmax(largest, own[2 * part * items].s0);
    float4 sum = 0;
    float total = 0;
    for (int part = 0; part < SPLIT; ++part) {
      const float2 scale = own[2 * part * items];
      const float fading = native_exp(scale.s0 - shift_for(largest));
      sum += partial[(i * SPLIT + part) * items] * fading;
      total += scale.s1 * fading;
    }
    finish(ARGUMENTS, n, first_query + i / RESULTS * ROWS, RESULT_SLICE(i % RESULTS), sum, total);
  }
}
#endif

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_QUERIES();
  uint4 q[2][DEPTH_STEPS];
#pragma unroll
  for (int i = 0; i < 2 * DEPTH_STEPS; ++i) {
    q[i % 2][i / 2] = FRAGMENT(queries, n, QUERY(i % 2), i / 2);
  }
  Progress p = {.largest = {-INFINITY, -INFINITY}};

#pragma unroll 1
  for (int turn = 0; turn < KEYS; turn += 32 * SPLIT) {
    const int first = turn + 32 * PART;
    uint2 v[2][VALUE_STEPS][4];
    float4 scores[2][2];
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      const int key = first + 16 * h + 4 * LANE;
#pragma unroll
      for (int j = 0; j < 4 * VALUE_STEPS; ++j) {
        v[h][j / 4][j % 4] = value_halves(ARGUMENTS, n, key + j % 4, j / 4 * 8 + COLUMN);
      }
      float c[2][4] = {0};
      multiply_keys(ARGUMENTS, n, first + 16 * h, q, c);
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        scores[i][h] = scores_of(ARGUMENTS, AS_SLICE(c[i]), n, QUERY(i), key >> 2);
      }
    }
    const uint4 upper = advance(ARGUMENTS, &p, 0, scores[0][0], scores[0][1]);
    const uint4 lower = advance(ARGUMENTS, &p, 1, scores[1][0], scores[1][1]);
#pragma unroll
    for (int step = 0; step < VALUE_STEPS; ++step) {
      add_values(ARGUMENTS, &p, step, upper.lo, lower.lo, v[0][step]);
      add_values(ARGUMENTS, &p, step, upper.hi, lower.hi, v[1][step]);
    }
  }
  JOIN_LANES(p.totals[0], ADD);
  JOIN_LANES(p.totals[1], ADD);

#if SPLITS
  join_parts(ARGUMENTS, n, first_query, &p);
#else
#pragma unroll
  for (int i = 0; i < 2 * RESULTS; ++i) {
    finish(ARGUMENTS, n, first_query + i / RESULTS * ROWS, RESULT_SLICE(i % RESULTS),
           AS_SLICE(p.sums[i / RESULTS][i % RESULTS]), p.totals[i / RESULTS]);
  }
#endif
}
