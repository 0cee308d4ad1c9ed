// The steps of attention that are no GEMM: the running softmax, and a token's two products.
#include "base/components.h"
#include "cpu/kernels/f32/common.h"
#include "cpu/simd/functions.h"

namespace skiff::cpu::SKIFF_ISA {
namespace {

SKIFF_INLINE void scale_row(const float* row, int64_t count, float factor, float* out) {
  for_vectors(count, [&](int64_t at, int64_t lanes)
                         SKIFF_LAMBDA { store(out + at, load(row + at, lanes) * factor, lanes); });
}

void mask_scores(const ScoreMasks& masks, const Patch& scores) {
  const int64_t count = scores.columns;
  const float cap = masks.softcap;
  for (int64_t r = 0; r < scores.rows; ++r) {
    const auto [first, end, bias] = masks.rows[r];
    float* row = scores.out + r * scores.stride;
    Vec scale = splat(masks.scale);
    if (cap > 0) {
      for_vectors(count, [&](int64_t at, int64_t lanes) SKIFF_LAMBDA {
        store(row + at, tanh(load(row + at, lanes) * (masks.scale / cap)), lanes);
      });
      scale = splat(cap);
    }
    const float* addends = masks.bias_advances ? bias : nullptr;
    const Vec addend = splat(bias != nullptr ? *bias : 0);
    for_vectors(count, [&](int64_t at, int64_t lanes) SKIFF_LAMBDA {
      const Vec own = addends != nullptr ? load(addends + at, lanes) : addend;
      store(row + at, fma(load(row + at, lanes), scale, own), lanes);
    });
    for (int64_t key = 0; key < first; ++key) row[key] = -kInfinity;
    for (int64_t key = end; key < count; ++key) row[key] = -kInfinity;
  }
}

/// Takes rows through each pass together, so that none waits for its own maximum or sum.
template <int kRows>
SKIFF_INLINE void weigh_together(const RunningSoftmaxes& softmaxes, int64_t first,
                                 const Patch& scores, const Patch& sums) {
  float* const top = scores.out + first * scores.stride;
  const int64_t stride = scores.stride;
  const int64_t last = (scores.columns - 1) / kLanes * kLanes;
  // A NaN may be lost here, but reaches the total anyway.
  Vec largest[kRows];
  SKIFF_UNROLL for (int r = 0; r < kRows; ++r) {
    largest[r] = first_lanes(load(top + r * stride + last), scores.columns - last, -kInfinity);
    store(top + r * stride + last, largest[r]);
  }
  for (int64_t at = 0; at < last; at += kLanes) {
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r) {
      largest[r] = max(largest[r], load(top + r * stride + at));
    }
  }
  const Vec before = load(softmaxes.maxima + first, kRows);
  const Vec maxima =
      max(before, fold_each(largest, [](Vec a, Vec b) SKIFF_LAMBDA { return max(a, b); }));
  // While all keys are hidden their weights are 0, which -inf less -inf would not give.
  const Vec shifts = maxima == -kInfinity ? Vec{} : maxima;

  const float scale = softmaxes.scale * kLog2E;
  Vec terms[kRows] = {};
  for (int64_t at = 0; at <= last; at += kLanes) {
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r) {
      const Vec power = exp2_negative((load(top + r * stride + at) - shifts[r]) * scale);
      store(top + r * stride + at, power);
      terms[r] += power;
    }
  }

  const Vec earlier = load(softmaxes.totals + first, kRows);
  const Vec decays = exp2_negative((before - shifts) * scale);
  store(softmaxes.maxima + first, maxima, kRows);
  store(softmaxes.totals + first, fma(earlier, decays, sum_each(terms)), kRows);
  for (int r = 0; sums.out != nullptr && r < kRows; ++r) {
    float* row = sums.out + (first + r) * sums.stride;
    if (decays[r] != 1) scale_row(row, sums.columns, decays[r], row);
  }
}

void weigh_scores(const RunningSoftmaxes& softmaxes, const Patch& scores, const Patch& sums) {
  assert(scores.columns > 0);
  int64_t r = 0;
  for (; r + 4 <= scores.rows; r += 4) weigh_together<4>(softmaxes, r, scores, sums);
  for (; r < scores.rows; ++r) weigh_together<1>(softmaxes, r, scores, sums);
}

void normalize_sums(const Source& sums, const float* totals, int64_t step, float blind,
                    const Patch& out) {
  for (int64_t r = 0; r < out.rows; ++r) {
    const float total = totals[r * step];
    scale_row(sums.data + r * sums.stride, out.columns, total != 0 ? 1 / total : blind,
              out.out + r * out.stride);
  }
}

/// The keys come from memory once, and from L1 for the other queries.
void score_queries(const Source& queries, const Source& keys, int64_t depth, const Patch& scores) {
  constexpr int kKeys = kLanes < 8 ? kLanes : 8;
  for (int64_t first = 0; first < scores.columns; first += kKeys) {
    const int64_t count = lesser(kKeys, scores.columns - first);
    const float* rows[kKeys];
    SKIFF_UNROLL for (int k = 0; k < kKeys; ++k) {
      rows[k] = keys.data + (first + lesser(k, count - 1)) * keys.stride;
    }
    // Eight rows read side by side are more than the hardware's prefetcher follows.
    for (int64_t k = 2 * kKeys; k < 3 * kKeys; ++k) {
      for (int64_t at = 0; at < depth; at += kLineFloats) {
        __builtin_prefetch(keys.data + lesser(first + k, scores.columns - 1) * keys.stride + at);
      }
    }
    for (int64_t q = 0; q < scores.rows; ++q) {
      Vec sums[kKeys] = {};
      for_vectors(depth, [&](int64_t at, int64_t lanes) SKIFF_LAMBDA {
        const Vec query = load(queries.data + q * queries.stride + at, lanes);
        SKIFF_UNROLL for (int k = 0; k < kKeys; ++k) {
          sums[k] = fma(load(rows[k] + at, lanes), query, sums[k]);
        }
      });
      store(scores.out + q * scores.stride + first, sum_each(sums), count);
    }
  }
}

template <int kVectors>
SKIFF_INLINE void mix_columns(const float* weights, const float* values, int64_t stride,
                              int64_t keys, float* out, int64_t lanes = kLanes) {
  Vec sums[kVectors];
  SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) sums[v] = load(out + v * kLanes, lanes);
  for (int64_t key = 0; key < keys; ++key, values += stride) {
    SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
      sums[v] = fma(load(values + v * kLanes, lanes), splat(weights[key]), sums[v]);
    }
  }
  SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) store(out + v * kLanes, sums[v], lanes);
}

void mix_values(const Source& weights, const Source& values, int64_t keys, const Patch& sums) {
  constexpr int64_t kRun = 32;  // keys whose values stay in L1 from one query to the next
  for (int64_t first = 0; first < keys; first += kRun) {
    const int64_t count = lesser(kRun, keys - first);
    const float* from = values.data + first * values.stride;
    for (int64_t q = 0; q < sums.rows; ++q) {
      const float* own = weights.data + q * weights.stride + first;
      float* out = sums.out + q * sums.stride;
      int64_t at = 0;
      for (; at + 8 * kLanes <= sums.columns; at += 8 * kLanes) {
        mix_columns<8>(own, from + at, values.stride, count, out + at);
      }
      for (; at + 4 * kLanes <= sums.columns; at += 4 * kLanes) {
        mix_columns<4>(own, from + at, values.stride, count, out + at);
      }
      for (; at < sums.columns; at += kLanes) {
        mix_columns<1>(own, from + at, values.stride, count, out + at, sums.columns - at);
      }
    }
  }
}

constexpr AttentionKernels kAttentionKernels =
    has_operator("Attention") || (has_operator("MatMul") && has_operator("Softmax"))
        ? AttentionKernels{mask_scores, weigh_scores, normalize_sums, score_queries, mix_values}
        : AttentionKernels{};

}  // namespace

constinit const AttentionKernels kAttention = kAttentionKernels;

}  // namespace skiff::cpu::SKIFF_ISA
