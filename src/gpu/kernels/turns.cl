// The work-group of ops/turns.h. A work item sums PIXELS rows by one slice of outputs. A group is
// LANES such tiles, first across the slices, by ROWS items that take turns along the STEPS of a
// sum.

#define TURN ((int)get_local_id(1))
#define GROUP_ITEMS (LANES * ROWS)

// A spare item has a `first_row` past the last, and still must reach the barriers.
#define FIND_TILE(first_row, s)                \
  uint tile = get_global_id(0);                \
  const int s = next_digit(&tile, OUT_SLICES); \
  const int first_row = tile * PIXELS

// Where a turn leaves its sums for row i of this item's tile, as a vector of type T.
#define PARTIAL_SUM(T, i, turn) \
  ((local T*)shared)[(i)*GROUP_ITEMS + (turn)*LANES + (int)get_local_id(0)]

// After the barrier, the turns share out the rows to finish.
#define FOR_OWN_ROWS(i, first_row) \
  for (int i = TURN; i < min(PIXELS, ALL_PIXELS - (first_row)); i += ROWS)
