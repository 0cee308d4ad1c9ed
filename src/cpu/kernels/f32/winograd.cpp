// Winograd's transforms for 3 x 3 convolutions. Each is a one-dimensional formula, applied down the
// columns and then along the rows, with channels in the lanes.
#include "cpu/kernels/f32/common.h"

namespace skiff::cpu::SKIFF_ISA {
namespace {

/// F(2, 3), at the points 0, 1, -1 and infinity.
struct Small {
  static constexpr int kTile = 2;

  SKIFF_INLINE static void weights(const Vec (&g)[3], Vec (&u)[4]) {
    u[0] = g[0];
    u[1] = (g[0] + g[2] + g[1]) * 0.5F;
    u[2] = (g[0] + g[2] - g[1]) * 0.5F;
    u[3] = g[2];
  }
  SKIFF_INLINE static void input(const Vec (&d)[4], Vec (&v)[4]) {
    v[0] = d[0] - d[2];
    v[1] = d[2] + d[1];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
  }
  SKIFF_INLINE static void output(const Vec (&m)[4], Vec (&y)[2]) {
    y[0] = m[0] + m[1] + m[2];
    y[1] = m[1] - m[2] + m[3];
  }
};

/// F(4, 3), at 0, +-1/sqrt(2), +-sqrt(2) and infinity. With FMA these points cost the same as the
/// usual +-1 and +-2, and their smaller powers lose fewer digits.
struct Large {
  static constexpr int kTile = 4;
  static constexpr float kNear = 0.70710678F;
  static constexpr float kFar = 1.41421356F;

  SKIFF_INLINE static Vec add_scaled(Vec sum, Vec x, float scale) {
    return fma(x, splat(scale), sum);
  }
  SKIFF_INLINE static void weights(const Vec (&g)[3], Vec (&u)[6]) {
    const Vec near = add_scaled(g[0], g[2], 0.5F) * (-1 / 1.5F);
    const Vec far = add_scaled(g[0], g[2], 2) * (1 / 6.0F);
    u[0] = g[0];
    u[1] = add_scaled(near, g[1], -kNear / 1.5F);
    u[2] = add_scaled(near, g[1], kNear / 1.5F);
    u[3] = add_scaled(far, g[1], kFar / 6);
    u[4] = add_scaled(far, g[1], -kFar / 6);
    u[5] = g[2];
  }
  SKIFF_INLINE static void input(const Vec (&d)[6], Vec (&v)[6]) {
    const Vec near_even = add_scaled(d[4], d[2], -2);
    const Vec near_odd = add_scaled(d[3], d[1], -2);
    const Vec far_even = add_scaled(d[4], d[2], -0.5F);
    const Vec far_odd = add_scaled(d[3], d[1], -0.5F);
    v[0] = add_scaled(d[0] + d[4], d[2], -2.5F);
    v[1] = add_scaled(near_even, near_odd, kNear);
    v[2] = add_scaled(near_even, near_odd, -kNear);
    v[3] = add_scaled(far_even, far_odd, kFar);
    v[4] = add_scaled(far_even, far_odd, -kFar);
    v[5] = add_scaled(d[1] + d[5], d[3], -2.5F);
  }
  SKIFF_INLINE static void output(const Vec (&m)[6], Vec (&y)[4]) {
    const Vec near_even = m[1] + m[2];
    const Vec near_odd = m[1] - m[2];
    const Vec far_even = m[3] + m[4];
    const Vec far_odd = m[3] - m[4];
    y[0] = m[0] + near_even + far_even;
    y[1] = add_scaled(near_odd * kNear, far_odd, kFar);
    y[2] = add_scaled(near_even * 0.5F, far_even, 2);
    y[3] = add_scaled(add_scaled(m[5], near_odd, kNear * 0.5F), far_odd, kFar * 2);
  }
};

/// Applies `formula` in both directions. next() gives the inputs column by column, and
/// take(y, row) receives each row of results.
template <int kIn, int kOut, class Formula, class Next, class Take>
SKIFF_INLINE void transform(Formula formula, Next next, Take take) {
  Vec half[kOut][kIn];
  SKIFF_UNROLL for (int x = 0; x < kIn; ++x) {
    Vec column[kIn];
    Vec result[kOut];
    SKIFF_UNROLL for (int y = 0; y < kIn; ++y) column[y] = next(y, x);
    formula(column, result);
    SKIFF_UNROLL for (int y = 0; y < kOut; ++y) half[y][x] = result[y];
  }
  SKIFF_UNROLL for (int y = 0; y < kOut; ++y) {
    Vec result[kOut];
    formula(half[y], result);
    take(y, result);
  }
}

/// A `take` that writes one vector to each plane in turn.
struct ToPlanes {
  float* out;
  int64_t plane;

  SKIFF_INLINE void operator()(int /*y*/, const auto& row) {
    SKIFF_UNROLL for (const Vec& value : row) {
      store(out, value);
      out = opaque(out + plane);
    }
  }
};

template <class F>
void transform_weights(const float* taps, int64_t count, float* out, int64_t plane) {
  assert(count % kLanes == 0);
  for (int64_t i = 0; i < count; i += kLanes) {
    transform<3, F::kTile + 2>([](auto& from, auto& to) SKIFF_LAMBDA { F::weights(from, to); },
                               [&](int y, int x)
                                   SKIFF_LAMBDA { return load(taps + (y * 3 + x) * count + i); },
                               ToPlanes{out + i, plane});
  }
}

template <class F>
void transform_input(const float* const* pixels, int64_t channels, float* out, int64_t plane) {
  assert(channels >= kLanes);
  constexpr int kSide = F::kTile + 2;
  for_overlapping_vectors(channels, [&](int64_t channel) SKIFF_LAMBDA {
    const float* const* table = opaque(pixels);
    transform<kSide, kSide>([](auto& from, auto& to) SKIFF_LAMBDA { F::input(from, to); },
                            [&](int y, int x)
                                SKIFF_LAMBDA { return load(table[y * kSide + x] + channel); },
                            ToPlanes{out + channel, plane});
  });
}

template <class F>
void transform_output(const float* sums, int64_t plane, int64_t channels, const Destination& to,
                      int64_t image_width, int64_t height, int64_t width) {
  assert(channels >= kLanes && height <= F::kTile && width <= F::kTile);
  assert(channels % kLanes == 0 || to.residual != to.out);
  constexpr int kSide = F::kTile + 2;
  for_overlapping_vectors(channels, [&](int64_t channel) SKIFF_LAMBDA {
    const Vec bias = to.bias != nullptr ? load(to.bias + channel) : Vec{};
    const float* input = nullptr;
    const auto next = [&](int y, int x) SKIFF_LAMBDA {
      input = opaque(y == 0 ? sums + x * plane + channel : input + kSide * plane);
      return load(input);
    };
    const auto take = [&](int y, Vec(&row)[F::kTile]) SKIFF_LAMBDA {
      if (y >= height) return;
      SKIFF_UNROLL for (Vec& value : row) value += bias;
      if (to.residual != nullptr) {
        const float* residual = to.residual + y * image_width * to.residual_stride + channel;
        SKIFF_UNROLL for (int x = 0; x < F::kTile; ++x) {
          if (x < width) row[x] += load(residual + x * to.residual_stride);
        }
      }
      activate(row, to, channel);
      float* out = to.out + y * image_width * to.stride + channel;
      SKIFF_UNROLL for (int x = 0; x < F::kTile; ++x) {
        if (x < width) store(out + x * to.stride, row[x]);
      }
    };
    transform<kSide, F::kTile>([](auto& from, auto& out) SKIFF_LAMBDA { F::output(from, out); },
                               next, take);
  });
}

template <class F>
constexpr WinogradKernels kKernelsOf{F::kTile, transform_weights<F>, transform_input<F>,
                                     transform_output<F>};

}  // namespace

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it misses the consteval
constinit const WinogradKernels kWinograd[2]{kKernelsOf<Small>, kKernelsOf<Large>};

}  // namespace skiff::cpu::SKIFF_ISA
