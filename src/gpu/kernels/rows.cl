// What Reduce, Softmax and Norm share: a walk along one row, and the joining of its results.
//
// Coordinate n picks the row and x runs along it. With ACROSS_LANES the lanes run along the row
// too; without, a slice is four rows side by side. The TURNS items of a row take turns, and are
// neighbours in the launch if their elements are neighbours in memory.

#if ACROSS_LANES
#define TURN ((int)get_local_id(0))
#define TURNS LANES
#define ROW_ID get_global_id(1)
#define TURN_PITCH 1
#else
#define TURN ((int)get_local_id(1))
#define TURNS ROWS
#define ROW_ID get_global_id(0)
#define TURN_PITCH LANES
#endif

typedef PASTE(SUM, 4) Sums;

// A spare item repeats the last row, as it must reach the barriers, and stores nothing.
#define FIND_ROW()                                                   \
  const bool spare = ROW_ID >= (uint)ALL_ROWS;                       \
  uint row = min((uint)ROW_ID, (uint)ALL_ROWS - 1);                  \
  const int own_slice = ACROSS_LANES ? 0 : next_digit(&row, SLICES); \
  const int n = row

#define FOR_EACH_STEP(i) for (int i = TURN; i < STEPS; i += TURNS)
#define STEP_X(i) (LANES_ONLY ? 0 : ACROSS_LANES ? (int)((uint)(i) / SLICES) : (i))
#define STEP_SLICE(i) (LANES_ONLY ? (i) : ACROSS_LANES ? (int)((uint)(i) % SLICES) : own_slice)
#define LOAD_STEP(tensor, i) LOAD(tensor, n, 0, STEP_X(i), STEP_SLICE(i))
#define STORE_STEP(i, value) STORE(output, n, 0, STEP_X(i), STEP_SLICE(i), value)
// Replaces the lanes that are past the end of the row.
#define IN_ROW(i, value, filler) \
  (ACROSS_LANES ? KEEP(Sums, value, CHANNELS - 4 * STEP_SLICE(i), filler) : (value))

#define ADD(a, b) ((a) + (b))
#define MULTIPLY(a, b) ((a) * (b))
#define LARGER(a, b) select(a, b, ((b) > (a)) | ((b) != (b)))
#define SMALLER(a, b) select(a, b, ((b) < (a)) | ((b) != (b)))

#if SPLITS
#define JOIN_TURNS(value, combine)                                               \
  {                                                                              \
    local Sums* own = shared + (int)(get_local_id(1) * LANES + get_local_id(0)); \
    *own = value;                                                                \
    barrier(CLK_LOCAL_MEM_FENCE);                                                \
    for (int gap = TURNS >> 1; gap > 0; gap >>= 1) {                             \
      if (TURN < gap) *own = combine(*own, own[gap * TURN_PITCH]);               \
      barrier(CLK_LOCAL_MEM_FENCE);                                              \
    }                                                                            \
    value = own[-TURN * TURN_PITCH];                                             \
    barrier(CLK_LOCAL_MEM_FENCE);                                                \
  }
#else
#define JOIN_TURNS(value, combine)
#endif

// Gives every item of a row, and every lane along it, the result of the whole row.
#define JOIN(value, combine)             \
  JOIN_TURNS(value, combine)             \
  if (ACROSS_LANES) {                    \
    value = combine(value, value.s2301); \
    value = combine(value, value.s1032); \
  }
