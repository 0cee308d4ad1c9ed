// An integer GEMM that skips the zeros of A, for a set whose product of bytes saturates.
//
// Each row of A becomes a list of its values that are not zero. One above 128 is listed as two, so
// that no pair of products can saturate. A step takes two values, interleaves the two rows of
// weights that they name, and multiplies bytes. Its words are summed twice: whole, which wraps
// around, and by their high bytes. Together those tell the exact sum.
#include "cpu/kernels/int8/common.h"
#include "cpu/simd/int8_functions.h"

namespace skiff::cpu::SKIFF_ISA {

#ifdef SKIFF_SKIPS_ZERO_BYTES
namespace {

using WrappingWords = uint16_t __attribute__((vector_size(sizeof(Vec))));

/// A list has at most this many pairs, whose low bytes add up to less than 2^16.
constexpr int64_t kListDepth = Int8SparseKernels::kDepth;
/// Low bytes are summed from minus this, so that their sum fits a signed word.
constexpr uint16_t kLowOffset = 0x8000;
static_assert(Int8SparseKernels::kColumns == kByteLanes);

/// For each mask of eight bits, the numbers of those that are set, one to a byte.
struct SetBits {
  uint64_t numbers[256] = {};

  constexpr SetBits() {
    for (int mask = 0; mask < 256; ++mask) {
      for (int bit = 7; bit >= 0; --bit) {
        if ((mask >> bit & 1) != 0) numbers[mask] = numbers[mask] << 8 | bit;
      }
    }
  }
};
constexpr SetBits kSetBits;

/// Appends the bytes that `mask` names. Byte 0 has the place `first`.
SKIFF_INLINE int64_t append(const SparseGemmLhs& lists, int64_t size, Bytes x, uint32_t mask,
                            uint64_t first) {
  constexpr uint64_t kEachByte = 0x0101010101010101;
  int8_t bytes[kByteLanes];
  store(bytes, x);
  const int8_t* from = opaque(&bytes[0]);
  SKIFF_UNROLL for (int i = 0; i < kByteLanes; i += 8) {
    const uint32_t eight = mask >> i & 0xff;
    pick_eight(from + i, &kSetBits.numbers[eight], lists.values + size);
    store_as(lists.places + size, kSetBits.numbers[eight] + (first + i) * kEachByte);
    size += __builtin_popcount(eight);
  }
  return size;
}

void list_rows(const PixelRun& given, const SparseGemmLhs& to) {
  const PixelRun rows = given;
  const SparseGemmLhs lists = to;
  int32_t* ends = lists.ends;
  int64_t size = 0;
  for (int64_t start = 0; start < rows.channels; start += kListDepth) {
    const int64_t depth = lesser(kListDepth, rows.channels - start);
    for (int64_t r = 0; r < rows.count; ++r) {
      const int8_t* row = rows.data + r * rows.stride + start;
      for_byte_vectors(depth, [&](int64_t k, int64_t count) SKIFF_LAMBDA {
        const Bytes x = load(row + k, count);
        const Bytes excess = x > 0 ? x : Bytes{};
        const uint32_t inside = UINT32_MAX >> (kByteLanes - count);
        size = append(lists, size, (x - excess) ^ INT8_MIN, sign_bits(x > INT8_MIN) & inside, k);
        if (const uint32_t large = sign_bits(x > 0)) size = append(lists, size, excess, large, k);
      });
      lists.values[size] = lists.places[size] = 0;
      size += size & 1;
      *ends++ = static_cast<int32_t>(size);
    }
  }
}

SKIFF_INLINE Bytes load_once(const int8_t* from) {
  return as<Bytes>(in_register(as<Vec>(load(from))));
}

/// The sums of one vector of words.
class WordSums {
 public:
  SKIFF_INLINE void add(Words x) {
    whole_ = add_words(whole_, x);
    high_ = add_words(high_, x >> 8);
  }

  /// Adds them, less kLowOffset, to two vectors.
  SKIFF_INLINE void finish(const int32_t* from, int32_t* to) const {
    const auto low = as<Words>(as<WrappingWords>(whole_) - (as<WrappingWords>(high_) << 8));
    const auto worth = as<Words>(repeat<Ints>(256 << 16 | 1));
    store_as(to, dot_pairs(load_as<Ints>(from), zip<false>(low, high_), worth));
    store_as(to + kLanes, dot_pairs(load_as<Ints>(from + kLanes), zip<true>(low, high_), worth));
  }

 private:
  Words whole_ = as<Words>(repeat<WrappingWords>(kLowOffset));
  Words high_{};
};

template <int kVectors>
void multiply_lists(const SparseGemmLhs& given, const SparseGemmRhs& b, const SumBlock& block) {
  constexpr int64_t kWidth = kVectors * kByteLanes;
  const SparseGemmLhs lists = given;
  const SumBlock c = block;
  const auto offsets = static_cast<uint32_t>((b.depth + kListDepth - 1) / kListDepth * kLowOffset);
  int32_t starts[kWidth] = {};
  for (int64_t column = 0; column < c.columns; column += kLanes) {
    store_as(starts + column, load_start({nullptr, b.bias}, column, c.columns) + offsets);
  }

  const int32_t* ends = lists.ends;
  const int64_t prefetched = (kListDepth * kWidth / kLineBytes + c.rows - 1) / c.rows * kLineBytes;
  int64_t i = 0;
  for (int64_t start = 0; start < b.depth; start += kListDepth) {
    const int8_t* weights = b.data + start * kWidth;
    int64_t ahead = lesser(start + kListDepth, b.depth) * kWidth;
    for (int64_t r = 0; r < c.rows; ++r) {
      for (const int64_t end = lesser(ahead + prefetched, b.bytes_left); ahead < end;
           ahead += kLineBytes) {
        __builtin_prefetch(b.data + ahead, 0, 2);
      }
      WordSums sums[2 * kVectors];
      for (const int64_t end = *ends++; i < end; i += 2) {
        const auto values = as<Bytes>(repeat<Words>(load_as<int16_t>(lists.values + i)));
        const int8_t* first = weights + lists.places[i] * kWidth;
        const int8_t* second = weights + lists.places[i + 1] * kWidth;
        SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
          const Bytes x = load_once(first + v * kByteLanes);
          const Bytes y = load_once(second + v * kByteLanes);
          sums[2 * v].add(dot_byte_pairs(values, zip<false>(x, y)));
          sums[2 * v + 1].add(dot_byte_pairs(values, zip<true>(x, y)));
        }
      }
      int32_t* out = c.data + r * c.stride;
      const int32_t* from = start == 0 ? starts : out;
      SKIFF_UNROLL for (int v = 0; v < 2 * kVectors; ++v) {
        sums[v].finish(from + v * kWordLanes, out + v * kWordLanes);
      }
    }
  }
}

void multiply_sparse_rows(const SparseGemmLhs& a, const SparseGemmRhs& b, const SumBlock& c) {
  assert(c.rows > 0 && c.columns <= kBlockColumns && c.stride % kByteLanes == 0);
  (c.columns > kByteLanes ? multiply_lists<2> : multiply_lists<1>)(a, b, c);
}

void arrange_weights(int8_t* weights, int64_t count) {
  assert(count % kByteLanes == 0);
  for (int64_t i = 0; i < count; i += kByteLanes) store(weights + i, deal(load(weights + i)));
}

}  // namespace

constinit const Int8SparseKernels kSparseGemm{arrange_weights, list_rows, multiply_sparse_rows};
#else
constinit const Int8SparseKernels kSparseGemm{};
#endif

}  // namespace skiff::cpu::SKIFF_ISA
