// Kernels that look along a row or down a column: reductions, softmax, normalisation, LSTM gates.
#include "base/components.h"
#include "cpu/kernels/f32/common.h"
#include "cpu/simd/functions.h"

namespace skiff::cpu::SKIFF_ISA {
namespace {

template <Reduction kKind>
struct Reducer {
  static constexpr float kIdentity = kKind == Reduction::kSum   ? 0
                                     : kKind == Reduction::kMax ? -kInfinity
                                                                : kInfinity;
  SKIFF_INLINE Vec operator()(Vec a, Vec b) const {
    if constexpr (kKind == Reduction::kSum) return a + b;
    return kKind == Reduction::kMax ? max_or_nan(a, b) : min_or_nan(a, b);
  }
};
using Sum = Reducer<Reduction::kSum>;

/// For softmax, where a NaN reaches the sum anyway.
struct QuickMax {
  SKIFF_INLINE Vec operator()(Vec a, Vec b) const { return max(a, b); }
};

/// Reduces term(start, lanes) over a row, in four chains so that none waits for the last.
template <class Reducer, class Term>
SKIFF_INLINE float reduce(int64_t count, Term term) {
  constexpr Reducer kReduce;
  Vec chains[4];
  SKIFF_UNROLL for (Vec& chain : chains) chain = splat(Reducer::kIdentity);
  int64_t done = 0;
  for (; done + 4 * kLanes <= count; done += 4 * kLanes) {
    SKIFF_UNROLL for (int i = 0; i < 4; ++i) {
      chains[i] = kReduce(chains[i], term(done + i * kLanes, kLanes));
    }
  }
  Vec all = kReduce(kReduce(chains[0], chains[1]), kReduce(chains[2], chains[3]));
  for_vectors(count - done, [&](int64_t at, int64_t lanes) SKIFF_LAMBDA {
    const Vec value = term(done + at, lanes);
    all = kReduce(all, lanes == kLanes ? value : first_lanes(value, lanes, Reducer::kIdentity));
  });
  return fold_each<1>({all}, kReduce)[0];
}

SKIFF_INLINE auto elements_of(const float* input) {
  return [input](int64_t at, int64_t lanes) SKIFF_LAMBDA { return load(input + at, lanes); };
}

/// Sums a long row by halves, so that rounding errors grow with the logarithm of its length.
template <class Term>
float sum(int64_t start, int64_t count, const Term& term) {
  if (count > 8192) {
    const int64_t half = count / (2 * kLanes) * kLanes;
    return sum(start, half, term) + sum(start + half, count - half, term);
  }
  return reduce<Sum>(count, [start, term](int64_t at, int64_t lanes)
                                SKIFF_LAMBDA { return term(start + at, lanes); });
}

float reduce_row(Reduction kind, const float* input, int64_t count, float scale) {
  switch (kind) {
    case Reduction::kSum: return sum(0, count, elements_of(input)) * scale;
    case Reduction::kMax: return reduce<Reducer<Reduction::kMax>>(count, elements_of(input));
    default: return reduce<Reducer<Reduction::kMin>>(count, elements_of(input));
  }
}

/// Takes eight rows at a time, so that memory is read nearly in order.
template <Reduction kKind>
void reduce_columns_as(const float* input, int64_t stride, int64_t rows, int64_t columns,
                       float scale, float* out) {
  constexpr Reducer<kKind> kReduce;
  for (int64_t row = 0; row < rows; row += 8, input += 8 * stride) {
    const int64_t count = lesser(8, rows - row);
    const float factor = row + count == rows ? scale : 1;
    for_vectors(columns, [&](int64_t column, int64_t lanes) SKIFF_LAMBDA {
      const auto at = [&](int64_t r)
                          SKIFF_LAMBDA { return load(input + r * stride + column, lanes); };
      Vec result = at(0);
      if (count == 8) {
        result = kReduce(kReduce(kReduce(result, at(1)), kReduce(at(2), at(3))),
                         kReduce(kReduce(at(4), at(5)), kReduce(at(6), at(7))));
      } else {
        for (int64_t r = 1; r < count; ++r) result = kReduce(result, at(r));
      }
      if (row > 0) result = kReduce(result, load(out + column, lanes));
      store(out + column, result * factor, lanes);
    });
  }
}

void reduce_columns(Reduction kind, const float* input, int64_t stride, int64_t rows,
                    int64_t columns, float scale, float* out) {
  assert(rows > 0);
  const auto kernel = kind == Reduction::kSum   ? reduce_columns_as<Reduction::kSum>
                      : kind == Reduction::kMax ? reduce_columns_as<Reduction::kMax>
                                                : reduce_columns_as<Reduction::kMin>;
  kernel(input, stride, rows, columns, scale, out);
}

/// Takes the rows through each pass together, so that none waits for its own maximum or sum.
template <int kRows>
SKIFF_INLINE void softmax_together(const float* input, int64_t stride, float* out,
                                   int64_t out_stride, int64_t count, bool log) {
  Vec largest[kRows];
  SKIFF_UNROLL for (Vec& x : largest) x = splat(-kInfinity);
  const auto read = [&](int r, int64_t at, int64_t lanes) SKIFF_LAMBDA {
    const Vec x = load(input + r * stride + at, lanes);
    return lanes == kLanes ? x : first_lanes(x, lanes, -kInfinity);
  };
  for_vectors(count, [&](int64_t at, int64_t lanes) SKIFF_LAMBDA {
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r) largest[r] = max(largest[r], read(r, at, lanes));
  });
  const Vec maxima = fold_each(largest, QuickMax{});

  Vec totals[kRows] = {};
  for_vectors(count, [&](int64_t at, int64_t lanes) SKIFF_LAMBDA {
    Vec powers[kRows];
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r) {
      powers[r] = exp2_negative((read(r, at, lanes) - maxima[r]) * kLog2E);
      totals[r] += powers[r];
    }
    if (log) return;
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r) store(out + r * out_stride + at, powers[r], lanes);
  });
  const Vec sums = sum_each(totals);
  const Vec scales = 1.0F / sums;

  for (int r = 0; r < kRows; ++r, input += stride, out += out_stride) {
    const float offset = log ? __builtin_logf(sums[r]) : 0;
    for_vectors(count, [&](int64_t at, int64_t lanes) SKIFF_LAMBDA {
      const Vec y =
          log ? load(input + at, lanes) - maxima[r] - offset : load(out + at, lanes) * scales[r];
      store(out + at, y, lanes);
    });
  }
}

void softmax_rows(const float* input, int64_t stride, bool log, const Patch& patch) {
  assert(patch.columns > 0);
  int64_t row = 0;
  for (; !log && row + 4 <= patch.rows; row += 4) {
    softmax_together<4>(input + row * stride, stride, patch.out + row * patch.stride, patch.stride,
                        patch.columns, false);
  }
  for (; row < patch.rows; ++row) {
    softmax_together<1>(input + row * stride, 0, patch.out + row * patch.stride, 0, patch.columns,
                        log);
  }
}

void softmax_columns(const float* input, int64_t stride, const Patch& patch) {
  for_vectors(patch.columns, [&](int64_t column, int64_t lanes) SKIFF_LAMBDA {
    const float* from = input + column;
    float* to = patch.out + column;
    Vec largest = splat(-kInfinity);
    for (int64_t row = 0; row < patch.rows; ++row) {
      largest = max(largest, load(from + row * stride, lanes));
    }
    Vec total{};
    for (int64_t row = 0; row < patch.rows; ++row) {
      const Vec power = exp2_negative((load(from + row * stride, lanes) - largest) * kLog2E);
      store(to + row * patch.stride, power, lanes);
      total += power;
    }
    const Vec scale = 1.0F / total;
    for (int64_t row = 0; row < patch.rows; ++row, to += patch.stride) {
      store(to, load(to, lanes) * scale, lanes);
    }
  });
}

/// Lane r holds the sum of term(r, start, lanes) over row r. A row on its own may be of any length.
template <int kRows, class Term>
SKIFF_INLINE Vec sum_rows(int64_t count, const Term& term) {
  if constexpr (kRows == 1) {
    return splat(
        sum(0, count, [=](int64_t at, int64_t lanes) SKIFF_LAMBDA { return term(0, at, lanes); }));
  } else {
    Vec totals[kRows] = {};
    for_vectors(count, [&](int64_t at, int64_t lanes) SKIFF_LAMBDA {
      SKIFF_UNROLL for (int r = 0; r < kRows; ++r) {
        const Vec value = term(r, at, lanes);
        totals[r] += lanes == kLanes ? value : first_lanes(value, lanes, 0);
      }
    });
    return sum_each(totals);
  }
}

/// Short rows go through each pass together, so that none waits for its own sums or its root. The
/// variance has a pass of its own: taken from the sum of squares, it cancels to noise when the mean
/// is large.
template <int kRows>
SKIFF_INLINE void normalize_together(const Source& input, const NormRow& norm, const Patch& patch,
                                     int64_t row) {
  const int64_t count = patch.columns;
  const auto size = static_cast<float>(count);
  const auto element = [top = input.data + row * input.stride, stride = input.stride](
                           int r, int64_t at, int64_t lanes)
                           SKIFF_LAMBDA { return load(top + r * stride + at, lanes); };
  const Vec means = norm.center ? sum_rows<kRows>(count, element) / size : Vec{};
  const Vec squares = sum_rows<kRows>(count, [=](int r, int64_t at, int64_t lanes) SKIFF_LAMBDA {
    const Vec difference = element(r, at, lanes) - means[r];
    return difference * difference;
  });
  const Vec factors = 1.0F / sqrt(squares / size + norm.epsilon);
  for (int r = 0; r < kRows; ++r, ++row) {
    const Vec mean = splat(means[r]);
    const Vec factor = splat(factors[r]);
    for_vectors(count, [&](int64_t at, int64_t lanes) SKIFF_LAMBDA {
      const auto read = [&](const Source& source) SKIFF_LAMBDA {
        const float* data = source.data + row * source.stride;
        return source.advances != 0 ? load(data + at, lanes) : splat(*data);
      };
      Vec y = (element(r, at, lanes) - mean) * factor;
      if (norm.scale.data != nullptr) y *= read(norm.scale);
      if (norm.bias.data != nullptr) y += read(norm.bias);
      store(patch.out + row * patch.stride + at, y, lanes);
    });
  }
}

void normalize(const Source& input, const NormRow& given_norm, const Patch& given_patch) {
  // Copies, which the stores cannot alias.
  const NormRow norm = given_norm;
  const Patch patch = given_patch;
  assert(patch.columns > 0);
  constexpr int kRows = kLanes < 8 ? 4 : 8;
  constexpr int64_t kLongestShortRow = 512;
  int64_t row = 0;
  for (; patch.columns <= kLongestShortRow && row + kRows <= patch.rows; row += kRows) {
    normalize_together<kRows>(input, norm, patch, row);
  }
  for (; row < patch.rows; ++row) normalize_together<1>(input, norm, patch, row);
}

void lstm_cell(const float* gates, int64_t size, float* cell, float* hidden) {
  for_vectors(size, [&](int64_t at, int64_t lanes) SKIFF_LAMBDA {
    const auto gate = [&](int index)
                          SKIFF_LAMBDA { return load(gates + index * size + at, lanes); };
    const Vec state =
        fma(sigmoid(gate(2)), load(cell + at, lanes), sigmoid(gate(0)) * tanh(gate(3)));
    store(cell + at, state, lanes);
    store(hidden + at, sigmoid(gate(1)) * tanh(state), lanes);
  });
}

}  // namespace

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it misses the consteval
constinit const RowKernels kRow{
    .reduce_row = reduce_row,
    .reduce_columns = reduce_columns,
    .softmax_rows = has_operator("Softmax") ? softmax_rows : nullptr,
    .softmax_columns = has_operator("Softmax") ? softmax_columns : nullptr,
    .normalize = has_operator("Norm") ? normalize : nullptr,
    .lstm_cell = has_operator("Rnn") ? lstm_cell : nullptr,
};

}  // namespace skiff::cpu::SKIFF_ISA
