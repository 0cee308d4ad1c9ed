// Attention over as much of a decoder's cache as counts in this run. A work-group takes one query.
//
// The keys go by in rounds. Each work item scores one; then the items, as LANES across the slices
// of a value by ROWS that take turns, add up the values, each turn with a running softmax.
//
// With APPENDS the step has one token, whose key and value are worked out here. One group stores
// them, and none reads that row, so no launch has to come between the two.

#define TURN ((int)get_local_id(1))
#define ITEM (TURN * LANES + (int)get_local_id(0))
#define GROUP_ITEMS (LANES * ROWS)
#define HEAD ((int)get_group_id(1))
#define TOKEN ((int)get_group_id(2))
#define KEY_HEAD (HEAD / SHARING_HEADS)
#define KEY_SLICES ((KEY_DEPTH + 3) >> 2)
#define VALUE_SLICES ((VALUE_DEPTH + 3) >> 2)
#define LOADS_IN_FLIGHT 8

// In local memory. The parts of the softmax take the place of the scores, after the last round.
#define QUERY shared
#define OWN_KEY (QUERY + KEY_SLICES)
#define OWN_VALUE (OWN_KEY + KEY_SLICES)
#define PART_SUMS (OWN_VALUE + VALUE_SLICES)
#define SCORES ((local float*)(PART_SUMS + GROUP_ITEMS))
#define PART_WEIGHTS ((local float2*)SCORES)

// Fills whole slices in local memory from a function of the feature.
#define STAGE_ROW(to, depth, function, head)                     \
  for (int i = ITEM; i < (((depth) + 3) & ~3); i += GROUP_ITEMS) \
  ((local float*)(to))[i] = i < (depth) ? function(ARGUMENTS, head, TOKEN, i, 0).s0 : 0.0F

// The sum of exp(score - most) * value, and that of exp(score - most).
typedef struct {
  float4 sum;
  float total, most;
} Mixture;

// With no key seen so far, this keeps infinity from being taken from itself.
INLINE float share_of(float score, float most) {
  return exp(score - (most == -INFINITY ? 0.0F : most));
}

INLINE Mixture merged(Mixture a, Mixture b) {
  const float most = fmax(a.most, b.most);
  const float of_a = share_of(a.most, most);
  const float of_b = share_of(b.most, most);
  const Mixture both = {a.sum * of_a + b.sum * of_b, a.total * of_a + b.total * of_b, most};
  return both;
}

INLINE float score_of(PARAMETERS, float4 products, int key) {
  float score = (products.s0 + products.s1 + products.s2 + products.s3) * SCALE;
#if CAPPED
  score = SOFTCAP * tanh(score / SOFTCAP);
#endif
#if BIASED
  score += LOAD(bias, HEAD, TOKEN, key, 0).s0;
#endif
  return score;
}

// The first key that the query sees, and the one after the last, as in ir/attention.h.
INLINE int2 keys_in_window(PARAMETERS) {
  long position = TOKEN;
  long count = COVERED;
#if HAS_FIRST
  position += clamp((long)LOAD(first, 0, 0, 0, 0).s0, (long)INT_MIN, (long)INT_MAX);
#endif
#if HAS_LENGTHS
  count = clamp((long)LOAD(lengths, 0, 0, 0, 0).s0, 0L, count);
#endif
  const long end = AFTER < 0 ? count : clamp(position + AFTER + 1, 0L, count);
  return (int2)((int)(BEFORE < 0 ? 0L : clamp(position - BEFORE, 0L, end)), (int)end);
}

// Adds a round's values. Its key i is the cache's `start` + i, or the next from `skipped` on.
INLINE Mixture with_round(PARAMETERS, Mixture before, int start, int count, int skipped, int s) {
  Mixture round = {(float4)(0), 0, -INFINITY};
  for (int i = TURN; i < count; i += ROWS) round.most = fmax(round.most, SCORES[i]);
  for (int next = TURN; next < count; next += LOADS_IN_FLIGHT * ROWS) {
    float4 rows[LOADS_IN_FLIGHT];
#pragma unroll
    for (int j = 0; j < LOADS_IN_FLIGHT; ++j) {
      const int key = start + min(next + j * ROWS, count - 1);
      rows[j] = LOAD(values, KEY_HEAD, 0, key + (key >= skipped), s);
    }
#pragma unroll
    for (int j = 0; j < LOADS_IN_FLIGHT; ++j) {
      const int i = next + j * ROWS;
      const float share = share_of(SCORES[min(i, count - 1)], round.most);
      round.sum += i < count ? share * rows[j] : (float4)(0);
      round.total += i < count ? share : 0.0F;
    }
  }
  return merged(before, round);
}

#if APPENDS
INLINE void append(PARAMETERS, int row) {
  const int at = KEY_HEAD * KEYS + row;
  for (int i = ITEM; i < KEY_DEPTH; i += GROUP_ITEMS) {
    ((global float*)key_cache)[at * KEY_DEPTH + i] = ((local float*)OWN_KEY)[i];
  }
  for (int i = ITEM; i < VALUE_DEPTH; i += GROUP_ITEMS) {
    ((global float*)value_cache)[at * VALUE_DEPTH + i] = ((local float*)OWN_VALUE)[i];
  }
}
#endif

KERNEL void run(KERNEL_PARAMETERS) {
  const int s = min((int)get_global_id(0), VALUE_SLICES - 1);
  const int2 window = keys_in_window(ARGUMENTS);
  int own = INT_MAX;  // the new token's row, if the query sees it
  STAGE_ROW(QUERY, KEY_DEPTH, query, HEAD);
#if APPENDS
  STAGE_ROW(OWN_KEY, KEY_DEPTH, new_key, KEY_HEAD);
  STAGE_ROW(OWN_VALUE, VALUE_DEPTH, new_value, KEY_HEAD);
  const long row = LOAD(place, 0, 0, 0, 0).s0;
  if (row >= window.s0 && row < window.s1) own = row;
  if (row < 0 || row >= KEYS) {
    REPORT_BAD_INDEX();
  } else if (HEAD % SHARING_HEADS == 0 && get_group_id(0) == 0) {
    append(ARGUMENTS, row);
  }
#endif
  barrier(CLK_LOCAL_MEM_FENCE);

  Mixture mixture = {(float4)(0), 0, -INFINITY};
  const int end = window.s1 - (own != INT_MAX);
  for (int start = window.s0; start < end; start += GROUP_ITEMS) {
    if (start + ITEM < end) {
      const int key = start + ITEM + (start + ITEM >= own);
      float4 products = 0;
#pragma unroll 16
      for (int i = 0; i < KEY_SLICES; ++i) {
        const float4 features = LOAD(keys, KEY_HEAD, 0, key, i);
        products += QUERY[i] * KEEP(float4, features, KEY_DEPTH % 4 ? KEY_DEPTH - 4 * i : 4, 0.0F);
      }
      SCORES[ITEM] = score_of(ARGUMENTS, products, key);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    mixture = with_round(ARGUMENTS, mixture, start, min(GROUP_ITEMS, end - start), own, s);
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  PART_SUMS[ITEM] = mixture.sum;
  if (get_local_id(0) == 0) PART_WEIGHTS[TURN] = (float2)(mixture.total, mixture.most);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (TURN > 0 || get_global_id(0) >= VALUE_SLICES) return;

  float sink = -INFINITY;
#if HAS_SINKS
  sink = LOAD(sinks, HEAD, 0, 0, 0).s0;
#endif
  float own_score = -INFINITY;
  if (APPENDS && own != INT_MAX) {
    float4 products = 0;
    for (int i = 0; i < KEY_SLICES; ++i) products += QUERY[i] * OWN_KEY[i];
    own_score = score_of(ARGUMENTS, products, own);
  }
  float most = fmax(sink, own_score);
  for (int turn = 0; turn < ROWS; ++turn) most = fmax(most, PART_WEIGHTS[turn].s1);
  float total = share_of(own_score, most);
  float4 sum = APPENDS && own != INT_MAX ? total * OWN_VALUE[s] : (float4)(0);
  total += share_of(sink, most);
#pragma unroll 4
  for (int turn = 0; turn < ROWS; ++turn) {
    const float share = share_of(PART_WEIGHTS[turn].s1, most);
    sum += share * PART_SUMS[turn * LANES + ITEM];
    total += share * PART_WEIGHTS[turn].s0;
  }
  STORE(output, HEAD, 0, TOKEN, s, total == 0 && BLIND_GIVES_ZERO ? (float4)(0) : sum / total);
}
