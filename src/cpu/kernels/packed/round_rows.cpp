// Rounds rows of floats to runs of bytes, by blocks or over a whole tensor.
#include "cpu/kernels/packed/bytes.h"

namespace skiff::cpu::SKIFF_ISA::packed {
namespace {

using UnsignedWords = uint16_t __attribute__((vector_size(sizeof(Vec))));

constexpr int kRunVectors = ByteRun::kLength / kLanes;
constexpr int kRunByteVectors = (kRunVectors + 3) / 4;
/// Squares are summed in words, without their lowest bits.
constexpr int kSquareShift = 2;

/// Every lane combines all of them.
template <int kStep = kLanes / 2, class Vector, class Reducer>
SKIFF_INLINE Vector fold_lanes(Vector x, Reducer combine) {
  x = combine(x, as<Vector>(shuffle<0, kStep>(as<Vec>(x), as<Vec>(x))));
  if constexpr (kStep > 1) return fold_lanes<kStep / 2>(x, combine);
  return x;
}

/// The sums of the even words, and of the odd ones.
SKIFF_INLINE UnsignedWords fold_words(UnsignedWords x) {
  return fold_lanes(x, [](UnsignedWords a, UnsignedWords b) SKIFF_LAMBDA { return a + b; });
}

SKIFF_INLINE Ints larger(Ints a, Ints b) { return a > b ? a : b; }
SKIFF_INLINE Words larger(Words a, Words b) { return a > b ? a : b; }
SKIFF_INLINE Words odd_bytes(Bytes x) { return as<Words>(x) >> 8; }
SKIFF_INLINE Words even_bytes(Bytes x) { return odd_bytes(as<Bytes>(as<UnsignedWords>(x) << 8)); }

/// A word's bytes hold several codes each, and one step takes the same bits of all four. This puts
/// values in the order of those steps.
template <int kBits, int... kLane>
SKIFF_INLINE Bytes in_step_order(Bytes x) {
  constexpr int kInByte = 8 / kBits;
  constexpr int kInWord = 4 * kInByte;
  if constexpr (sizeof...(kLane) == kByteLanes) {
    return __builtin_shufflevector(
        x, x, (kLane / kInWord * kInWord + kLane % 4 * kInByte + kLane % kInWord / 4)...);
  } else {
    return in_step_order<kBits, kLane..., sizeof...(kLane)>(x);
  }
}

struct RunValues {
  Ints values[kRunVectors];

  /// Takes the high digits out, and returns them.
  SKIFF_INLINE RunValues split() {
    RunValues high;
    SKIFF_UNROLL for (int i = 0; i < kRunVectors; ++i) {
      high.values[i] = values[i] / (1 << kDigitBits);
      values[i] -= high.values[i] * (1 << kDigitBits);
    }
    return high;
  }
};

/// A run's values, saturated to bytes.
class RunBytes {
 public:
  SKIFF_INLINE explicit RunBytes(const RunValues& run) {
    const auto at = [&](int i) SKIFF_LAMBDA {
      return i < kRunVectors ? run.values[i % kRunVectors] : Ints{};
    };
    SKIFF_UNROLL for (int i = 0; i < kRunByteVectors; ++i) {
      parts_[i] = narrow(at(4 * i), at(4 * i + 1), at(4 * i + 2), at(4 * i + 3));
    }
  }

  /// Whether nothing was saturated, and its products with codes of 8 bits fit ByteSums.
  SKIFF_INLINE bool fits(int32_t square_limit) const {
    UnsignedWords squares{};
    Words largest{};
    SKIFF_UNROLL for (const Bytes part : parts_) {
      const Words even = larger(even_bytes(part), -even_bytes(part));
      const Words odd = larger(odd_bytes(part), -odd_bytes(part));
      largest = larger(largest, ByteSums::kIsWide ? larger(even, odd) : even + odd);
      const auto square = [](Words x) SKIFF_LAMBDA { return as<UnsignedWords>(x * x); };
      squares += (square(even) + square(odd) + ((1 << kSquareShift) - 1)) >> kSquareShift;
    }
    largest = fold_lanes(largest, [](Words a, Words b) SKIFF_LAMBDA { return larger(a, b); });
    const bool are_small = (largest[0] < INT8_MAX) & (largest[1] < INT8_MAX);
    if (ByteSums::kIsWide) return are_small;
    squares = fold_words(squares);
    const int32_t limit = square_limit >> kSquareShift;
    return are_small & (squares[0] <= limit) & (squares[1] <= limit);
  }

  /// Returns the sum of the values.
  template <int kBits>
  SKIFF_INLINE int32_t write(ByteRun& run) const {
    UnsignedWords sums{};
    SKIFF_UNROLL for (int i = 0; i < kRunByteVectors; ++i) {
      const Bytes ordered = in_step_order<kBits>(parts_[i]);
      __builtin_memcpy(run.values + i * kByteLanes, &ordered, ByteRun::kLength / kRunByteVectors);
      sums += as<UnsignedWords>(even_bytes(parts_[i]) + odd_bytes(parts_[i]));
    }
    sums = fold_words(sums);
    if (kBits == 8 && ByteSums::kNeedsStart)
      run.start = as<Ints>(-sums * uint16_t{ByteSums::kCentre})[0];
    return as<Words>(sums)[0] + as<Words>(sums)[1];
  }

 private:
  Bytes parts_[kRunByteVectors];
};

/// The bits of a NaN are larger than any number's, so it reaches the scale.
SKIFF_INLINE float largest_magnitude(const float* x, int64_t count) {
  Ints largest{};
  for (int64_t i = 0; i < count; i += kLanes) largest = larger(largest, as<Ints>(abs(load(x + i))));
  return as<Vec>(fold_lanes(largest, [](Ints a, Ints b) SKIFF_LAMBDA { return larger(a, b); }))[0];
}

/// The runs lie `step` apart.
template <int kBits>
void round_row_by_blocks(const float* x, const PanelLayout& layout, ByteRun* run, int64_t step) {
  const int length = run_length(layout);
  const auto write = [&](const RunValues& values, float scale) SKIFF_LAMBDA {
    run->sum = static_cast<float>(RunBytes(values).write<kBits>(*run));
    run->scale = scale;
    run += step;
  };
  for (int64_t block = 0; block < layout.blocks; ++block) {
    const float largest = largest_magnitude(x, layout.padded_block);
    const float inverse = largest < kLeastRoundedBlock ? 0 : INT8_MAX / largest;
    const float scale = largest / INT8_MAX + largest * 0;  // NaN for an infinity too
    for (const float* end = x + layout.padded_block; x < end; x += length) {
      RunValues values;
      SKIFF_UNROLL for (int i = 0; i < kRunVectors; ++i) {
        values.values[i] = i * kLanes < length ? rounded(load(x + i * kLanes) * inverse) : Ints{};
      }
      if constexpr (kBlockDigits<kBits> == 2) write(values.split(), scale * (1 << kDigitBits));
      write(values, scale);
    }
  }
}

SKIFF_INLINE RunValues round_run(const float* x, const DynamicQuantization& how) {
  RunValues run;
  SKIFF_UNROLL for (int i = 0; i < kRunVectors; ++i) {
    run.values[i] = centred_levels(load(x + i * kLanes), how);
  }
  return run;
}

/// The high digits follow all the low ones, and only for the runs in which some row needs them.
void round_tensor_tile(const GemmLhs& a, int64_t rows, const DynamicQuantization how,
                       int32_t square_limit, ByteRun* low, ByteRowNote* notes) {
  const auto runs = static_cast<int32_t>(a.depth / ByteRun::kLength);
  ByteRun* high = low + runs * rows;
  for (int64_t r = 0; r < rows; ++r) notes[r] = {};
  for (int32_t place = 0; place < runs; ++place, low += rows) {
    bool is_split = false;
    for (int64_t r = 0; r < rows; ++r) {
      RunValues values = round_run(a.data + r * a.stride + place * ByteRun::kLength, how);
      RunBytes bytes(values);
      if (!bytes.fits(square_limit)) {
        for (int64_t other = 0; other < rows && !is_split; ++other) high[other] = {.place = place};
        is_split = true;
        notes[r].sum += RunBytes(values.split()).write<8>(high[r]) * (1 << kDigitBits);
        bytes = RunBytes(values);
      }
      notes[r].sum += bytes.write<8>(low[r]);
      low[r].place = place;
    }
    notes[0].high_runs += is_split ? 1 : 0;
    high += is_split ? rows : 0;
  }
}

}  // namespace

void round_blocks(const GemmLhs& a, int64_t rows, const PanelLayout& layout, const ByteLhs& to) {
  const auto round_row = layout.bits == 8   ? round_row_by_blocks<8>
                         : layout.bits == 4 ? round_row_by_blocks<4>
                                            : round_row_by_blocks<2>;
  for (int64_t row = 0; row < rows; row += tile_height(row, rows)) {
    const int64_t height = tile_height(row, rows);
    for (int64_t r = 0; r < height; ++r) {
      round_row(a.data + (row + r) * a.stride, layout, to.runs + row * to.row_runs + r, height);
    }
  }
}

void find_range(const float* values, int64_t count, FloatRange& range) {
  constexpr int kChains = 4;
  Vec least[kChains];
  Vec most[kChains];
  const auto lower = [](Vec a, Vec b) SKIFF_LAMBDA { return b < a ? b : a; };
  const auto higher = [](Vec a, Vec b) SKIFF_LAMBDA { return b > a ? b : a; };
  const auto take = [&](int chain, Vec x) SKIFF_LAMBDA {
    least[chain] = lower(least[chain], x);
    most[chain] = higher(most[chain], x);
  };
  SKIFF_UNROLL for (Vec& x : least) x = splat(range.least);
  SKIFF_UNROLL for (Vec& x : most) x = splat(range.most);
  int64_t i = 0;
  for (; i + kChains * kLanes <= count; i += kChains * kLanes) {
    SKIFF_UNROLL for (int chain = 0; chain < kChains; ++chain)
        take(chain, load(values + i + chain * kLanes));
  }
  for (; i < count; i += kLanes) take(0, load(values + i, count - i));
  range.least = fold_lanes(lower(lower(least[0], least[1]), lower(least[2], least[3])), lower)[0];
  range.most = fold_lanes(higher(higher(most[0], most[1]), higher(most[2], most[3])), higher)[0];
}

/// By Cauchy and Schwarz, the square of a word's sum is at most the product of the two sums of
/// squares of what it takes.
int32_t find_square_limit(const PackedRhs& b) {
  if (ByteSums::kIsWide) return INT32_MAX;
  constexpr int64_t kRunBytes = ByteRun::kLength * kPanelColumns;
  const PanelLayout& layout = *b.layout;
  Ints largest = Ints{} + 1;
  for (int64_t column = 0; column < layout.columns; column += kLanes) {
    const TileColumns<1> tile(b, column, layout.columns);
    const Ints is_column = as<Ints>(first_lanes(from_bits(~Bits{}), layout.columns - column, 0));
    for (int64_t k = 0; k < layout.depth; k += ByteRun::kLength) {
      const auto run = Index(layout.elements_at + k / ByteRun::kLength * kRunBytes);
      Ints first{};
      Ints second{};
      // The rows that only fill the run meet zeros, but for those that share a word with real ones.
      for (int64_t line = 0; line * 4 < lesser(ByteRun::kLength, layout.depth - k); ++line) {
        const auto codes =
            as<Bytes>(load_words(tile.at(0, run + Index(line * kLineBytes), 4)) ^ 0x80808080U);
        const auto squares = as<Bits>(as<UnsignedWords>(even_bytes(codes) * even_bytes(codes)) +
                                      as<UnsignedWords>(odd_bytes(codes) * odd_bytes(codes)));
        first += as<Ints>(squares & 0xffff);
        second += as<Ints>(squares >> 16);
      }
      largest = larger(largest, larger(first, second) & is_column);
    }
  }
  return INT16_MAX * INT16_MAX /
         fold_lanes(largest, [](Ints x, Ints y) SKIFF_LAMBDA { return larger(x, y); })[0];
}

void round_tensor(const GemmLhs& a, int64_t rows, const DynamicQuantization& how,
                  int32_t square_limit, const ByteLhs& to) {
  for (int64_t row = 0; row < rows; row += tile_height(row, rows)) {
    round_tensor_tile({a.data + row * a.stride, a.stride, a.depth}, tile_height(row, rows), how,
                      square_limit, to.runs + row * to.row_runs, to.notes + row);
  }
}

}  // namespace skiff::cpu::SKIFF_ISA::packed
