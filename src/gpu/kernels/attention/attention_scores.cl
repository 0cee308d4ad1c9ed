// What both forms of attention share. They pass over the keys once, and keep for each query the
// largest score so far, and the total and the weighted values relative to it.
//
// Coordinate n is the head, x the query or the key, and the lanes run along the depth. A slice of
// scores is one query's, for four keys.

#define KEY_SLICES ((KEYS + 3) >> 2)
#define DEPTH_SLICES ((DEPTH + 3) >> 2)
#define VALUE_SLICES ((VALUE_DEPTH + 3) >> 2)
#define LARGEST(v) fmax(fmax((v).s0, (v).s1), fmax((v).s2, (v).s3))
#define TOTAL(v) (((v).s0 + (v).s1) + ((v).s2 + (v).s3))
// Clears the lanes of slice s that are past the depth.
#define IN_DEPTH(value, s) (RAGGED ? KEEP(float4, value, DEPTH - 4 * (s), 0.0F) : (value))

// The work-group's head, and a work item's first query. Its others follow ROWS apart.
#define FIND_QUERIES()      \
  uint n = get_group_id(0); \
  const int first_query = next_digit(&n, QUERY_TILES) * ROWS * PIXELS + get_local_id(1)
// A spare query repeats the last, as it must reach the barriers, and stores nothing.
#define QUERY(i) min(first_query + (i)*ROWS, QUERIES - 1)

// Keys past the end score minus infinity.
INLINE float4 scores_of(PARAMETERS, float4 products, int n, int query, int slice) {
  const int s = min(slice, KEY_SLICES - 1);
  const float4 biased = bias(ARGUMENTS, products * SCALE, n, 0, query, s);
  const float4 scores = mask(ARGUMENTS, biased, 0, 0, n * QUERIES + query, s);
  return select((float4)(-INFINITY), scores, (int4)(0, 1, 2, 3) < KEYS - 4 * slice);
}

// What is taken from the scores. While all keys so far are hidden, their shares are 0 and not NaN.
INLINE float shift_for(float largest) { return largest == -INFINITY ? 0 : largest; }

INLINE void finish(PARAMETERS, int n, int query, int s, float4 sum, float total) {
  if (query < QUERIES && s < VALUE_SLICES) {
    STORE(output, n, 0, query, s, epilogue(ARGUMENTS, sum * (1 / total), n, 0, query, s));
  }
}
