// Element-wise kernels on int8, and the conversions from and to floats.
// Their loops take arguments by copy, since a store of bytes may alias anything else.
#include "cpu/kernels/int8/common.h"
#include "cpu/simd/int8_functions.h"

namespace skiff::cpu::SKIFF_ISA {
namespace {

/// Calls body(row, columns) for each row of a patch. Rows with no gaps between them become one.
template <class Body>
SKIFF_INLINE void for_patch_rows(int64_t rows, int64_t columns, bool gapless, Body body) {
  if (gapless) {
    columns *= rows;
    rows = 1;
  }
  for (int64_t row = 0; row < rows; ++row) body(row, columns);
}

template <class AnyPatch>
SKIFF_INLINE bool is_gapless(const AnyPatch& patch, int64_t input_stride) {
  return patch.stride == patch.columns && input_stride == patch.columns;
}

void lut(const int8_t* entries, const int8_t* input, int64_t stride, const Int8Patch& given) {
  const Int8Patch patch = given;
  const Int8Lut table(entries);
  const auto run = [&](int64_t row, int64_t columns) SKIFF_LAMBDA {
    const int8_t* from = input + row * stride;
    int8_t* to = patch.out + row * patch.stride;
    for_byte_vectors(columns, [&](int64_t column, int64_t count) SKIFF_LAMBDA {
      store(to + column, table[load(from + column, count)], count);
    });
  };
  for_patch_rows(patch.rows, patch.columns, is_gapless(patch, stride), run);
}

/// Every term and sum is below 2^24, and so exact in floats.
template <bool kMultiplies>
void binary_as(const BinaryParams& how, Int8Source a, Int8Source b, Int8Patch patch) {
  const UniformRequantizer requantizer(how.scale, how.bounds);
  const Vec first = splat(kMultiplies ? how.zeros[0] : how.weights[0]);
  const Vec second = splat(kMultiplies ? how.zeros[1] : how.weights[1]);
  const Vec offset =
      splat(static_cast<float>(-how.zeros[0] * how.weights[0] - how.zeros[1] * how.weights[1]));
  const auto run = [&](int64_t row, int64_t columns) SKIFF_LAMBDA {
    const auto row_of = [&](const Int8Source& source, int8_t* spare) SKIFF_LAMBDA {
      const int8_t* data = source.data + row * source.stride;
      if (source.advances != 0) return data;
      store(spare, repeat<Bytes>(*data));
      return static_cast<const int8_t*>(spare);
    };
    int8_t spares[2][kByteLanes];
    const int8_t* left = row_of(a, spares[0]);
    const int8_t* right = row_of(b, spares[1]);
    requantizer.store(
        patch.out + row * patch.stride, columns, [&](int64_t column, int64_t count) SKIFF_LAMBDA {
          const Vec x = to_floats(widen(left + (column & -a.advances), count));
          const Vec y = to_floats(widen(right + (column & -b.advances), count));
          return kMultiplies ? (x - first) * (y - second) : fma(x, first, fma(y, second, offset));
        });
  };
  const bool gapless = patch.stride == patch.columns && a.stride == patch.columns * a.advances &&
                       b.stride == patch.columns * b.advances;
  for_patch_rows(patch.rows, patch.columns, gapless, run);
}

void binary(const BinaryParams& how, const Int8Source& a, const Int8Source& b,
            const Int8Patch& patch) {
  assert(patch.columns > 0 && a.advances >= 0 && a.advances <= 1 && b.advances >= 0 &&
         b.advances <= 1);
  const auto run = how.multiplies ? binary_as<true> : binary_as<false>;
  // One operand may repeat a row, as in squeeze-excite. Written out a few times, that row ends with
  // a whole vector, and so does each group of the other's rows.
  constexpr int64_t kRoom = 4096;
  const int64_t columns = patch.columns;
  const Int8Source& repeated = a.stride == 0 ? a : b;
  const Int8Source& other = a.stride == 0 ? b : a;
  const int64_t group =
      lesser(kByteLanes / lesser(columns & -columns, kByteLanes), kRoom / columns);
  if (repeated.stride != 0 || a.advances + b.advances < 2 || !is_gapless(patch, other.stride) ||
      group < 2 || patch.rows < 2 * group) {
    return run(how, a, b, patch);
  }
  int8_t copies[kRoom];
  for (int64_t i = 0; i < group; ++i)
    __builtin_memcpy(copies + i * columns, repeated.data, columns);
  const auto run_rows = [&](int64_t first, int64_t count, int64_t length) SKIFF_LAMBDA {
    const Int8Source same{copies};
    const Int8Source rows{other.data + first * columns, length};
    run(how, a.stride == 0 ? same : rows, a.stride == 0 ? rows : same,
        {patch.out + first * columns, length, count, length});
  };
  const int64_t left = patch.rows % group;
  run_rows(0, patch.rows / group, group * columns);
  if (left > 0) run_rows(patch.rows - left, 1, left * columns);
}

/// A true division, because a product with the reciprocal would move some ties.
void quantize(const QuantizeParams& given, const float* input, int64_t stride,
              const Int8Patch& given_patch) {
  const QuantizeParams how = given;
  const Int8Patch patch = given_patch;
  const Vec low = splat(static_cast<float>(how.bounds.min - how.bounds.zero));
  const Vec high = splat(static_cast<float>(how.bounds.max - how.bounds.zero));
  const auto flip = repeat<Bytes>(static_cast<int8_t>(how.is_unsigned ? -128 : 0));
  const auto run = [&](int64_t row, int64_t columns) SKIFF_LAMBDA {
    const auto quantized = [&, from = input + row * stride](int64_t column,
                                                            int64_t count) SKIFF_LAMBDA {
      const Vec x = saturate(load(from + column, count) / how.scale, low, high);
      // With a whole half, the sum for the float below 0.5 would round up to 1.
      const Vec rounded =
          how.ties_away ? x + with_sign_of(splat(0x1.fffffep-2F), x) : (x + kRounder) - kRounder;
      return to_ints(rounded) + how.bounds.zero;
    };
    store_narrowed(patch.out + row * patch.stride, columns, quantized,
                   [&](Bytes x) SKIFF_LAMBDA { return x ^ flip; });
  };
  for_patch_rows(patch.rows, patch.columns, is_gapless(patch, stride), run);
}

void dequantize(const QuantizeParams& how, const int8_t* input, int64_t stride,
                const Patch& given) {
  const Patch patch = given;
  const Vec scale = splat(how.scale);
  const Ints flip = repeat<Ints>(how.is_unsigned ? -128 : 0);
  const Ints zero = repeat<Ints>(int32_t{how.bounds.zero});
  const auto run = [&](int64_t row, int64_t columns) SKIFF_LAMBDA {
    const int8_t* from = input + row * stride;
    float* to = patch.out + row * patch.stride;
    for_vectors(columns, [&](int64_t column, int64_t count) SKIFF_LAMBDA {
      store(to + column, to_floats((widen(from + column, count) ^ flip) - zero) * scale, count);
    });
  };
  for_patch_rows(patch.rows, patch.columns, is_gapless(patch, stride), run);
}

}  // namespace

constinit const Int8ElementwiseKernels kInt8Elementwise{lut, binary, quantize, dequantize};

}  // namespace skiff::cpu::SKIFF_ISA
