// The steps of attention that are no GEMM: the running softmax, and a token's two products.
#include "base/components.h"
#include "cpu/kernels/f32/common.h"
#include "cpu/simd/functions.h"

namespace skiff::cpu::SKIFF_ISA {
namespace {

void scale_row(const float* row, int64_t count, float factor, float* out) {
  for_vectors(count, [&](int64_t at, int64_t lanes)
                         SKIFF_LAMBDA { store(out + at, load(row + at, lanes) * factor, lanes); });
}

/// Caps the scores, adds the bias, and hides the keys that the query does not see.
SKIFF_INLINE void mask_row(const ScoreRow& row, float softcap, float* scores, int64_t count) {
  if (softcap > 0) {
    for_vectors(count, [&](int64_t at, int64_t lanes) SKIFF_LAMBDA {
      store(scores + at, tanh(load(scores + at, lanes) * (1 / softcap)) * softcap, lanes);
    });
  }
  if (const float* bias = row.bias.data) {
    const bool advances = row.bias.advances != 0;
    for_vectors(count, [&](int64_t at, int64_t lanes) SKIFF_LAMBDA {
      const Vec addend = advances ? load(bias + at, lanes) : splat(*bias);
      store(scores + at, load(scores + at, lanes) + addend, lanes);
    });
  }
  for (int64_t key = 0; key < row.first; ++key) scores[key] = -kInfinity;
  for (int64_t key = row.end; key < count; ++key) scores[key] = -kInfinity;
}

/// Takes the rows through each pass together, so that none waits for its own maximum or sum.
template <int kRows>
SKIFF_INLINE void weigh_together(const ScoreRow* rows, const Patch& scores, const Patch& sums) {
  const auto read = [&](int r, int64_t at, int64_t lanes) SKIFF_LAMBDA {
    const Vec x = load(scores.out + r * scores.stride + at, lanes);
    return lanes == kLanes ? x : first_lanes(x, lanes, -kInfinity);
  };
  Vec before = splat(-kInfinity);
  Vec largest[kRows];
  SKIFF_UNROLL for (int r = 0; r < kRows; ++r) {
    before[r] = rows[r].softmax->max;
    largest[r] = splat(before[r]);
  }
  // A NaN may be lost here, but reaches the sum anyway.
  const auto larger = [](Vec a, Vec b) SKIFF_LAMBDA { return max(a, b); };
  for_vectors(scores.columns, [&](int64_t at, int64_t lanes) SKIFF_LAMBDA {
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r) largest[r] = max(largest[r], read(r, at, lanes));
  });
  const Vec maxima = fold_each(largest, larger);
  // While all keys are hidden their weights are 0, which -inf less -inf would not give.
  const Vec shifts = maxima == -kInfinity ? Vec{} : maxima;

  Vec totals[kRows] = {};
  for_vectors(scores.columns, [&](int64_t at, int64_t lanes) SKIFF_LAMBDA {
    Vec powers[kRows];
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r) {
      powers[r] = exp2_negative((read(r, at, lanes) - shifts[r]) * kLog2E);
      totals[r] += powers[r];
    }
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r) {
      store(scores.out + r * scores.stride + at, powers[r], lanes);
    }
  });
  const Vec added = sum_each(totals);
  const Vec decays = exp2_negative((before - shifts) * kLog2E);

  for (int r = 0; r < kRows; ++r) {
    const float decay = decays[r];
    RunningSoftmax& softmax = *rows[r].softmax;
    const bool has_sums = softmax.sum != 0;
    softmax = {maxima[r], softmax.sum * decay + added[r]};
    if (!has_sums || decay == 1) continue;
    float* out = sums.out + r * sums.stride;
    scale_row(out, sums.columns, decay, out);
  }
}

void weigh_scores(const ScoreRow* rows, float softcap, const Patch& scores, const Patch& sums) {
  constexpr int kTogether = 4;
  for (int64_t r = 0; r < scores.rows; ++r) {
    mask_row(rows[r], softcap, scores.out + r * scores.stride, scores.columns);
  }
  const auto from = [](const Patch& patch, int64_t r) SKIFF_LAMBDA {
    return Patch{patch.out + r * patch.stride, patch.stride, patch.rows - r, patch.columns};
  };
  int64_t r = 0;
  for (; r + kTogether <= scores.rows; r += kTogether) {
    weigh_together<kTogether>(rows + r, from(scores, r), from(sums, r));
  }
  for (; r < scores.rows; ++r) weigh_together<1>(rows + r, from(scores, r), from(sums, r));
}

/// The keys come from memory once, and from L1 for the other queries.
void score_queries(const float* queries, const Source& keys, int64_t depth, const Patch& scores) {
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
        const Vec query = load(queries + q * depth + at, lanes);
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

constexpr AttentionKernels kAllAttention{weigh_scores, scale_row, score_queries, mix_values};

}  // namespace

constinit const AttentionKernels kAttention =
    has_operator("Attention") || (has_operator("MatMul") && has_operator("Softmax"))
        ? kAllAttention
        : AttentionKernels{};

}  // namespace skiff::cpu::SKIFF_ISA
