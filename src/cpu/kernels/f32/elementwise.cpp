// The instructions of the Map interpreter: one formula each, in a loop over a patch.
#include "cpu/kernels/f32/common.h"
#include "cpu/simd/functions.h"

namespace skiff::cpu::SKIFF_ISA {
namespace {

SKIFF_INLINE Vec truth(Ints condition) { return condition ? splat(1) : Vec{}; }

constexpr bool is_smooth_gate(Opcode code) {
  return code == Opcode::kSwish || code == Opcode::kGelu;
}

/// These follow most layers of some networks, and are long chains of steps. Four vectors at a time
/// take a fifth less time on a Zen 3.
template <Opcode kCode, int kCount>
SKIFF_INLINE void smooth_gate(Vec (&x)[kCount], const Activation& constants) {
  kCode == Opcode::kSwish ? swish(x, constants.scale) : gelu(x);
}

template <Opcode kCode>
SKIFF_INLINE Vec evaluate(Vec x, Vec y, Vec z, const Activation& constants) {
  using enum Opcode;
  switch (kCode) {
    case kCopy: return x;
    case kNeg: return -x;
    case kAbs: return abs(x);
    case kSign: return abs(x) > 0 ? with_sign_of(splat(1), x) : x;
    case kFloor: return round(x) - truth(round(x) > x);
    case kCeil: return with_sign_of(round(x) + truth(round(x) < x), x);
    case kRound: return round(x);
    case kSqrt: return sqrt(x);
    case kExp: return exp(x);
    case kTanh: return tanh(x);
    case kErf: return erf(x);
    case kSigmoid: return sigmoid(x);
    case kIsZero: return truth(x == 0);
    case kIsNonZero: return truth(x != 0);
    case kIsNan: return truth(x != x);
    case kAdd: return x + y;
    case kSub: return x - y;
    case kMul: return x * y;
    case kDiv: return x / y;
    case kMin: return min_or_nan(x, y);
    case kMax: return max_or_nan(x, y);
    case kEqual: return truth(x == y);
    case kNotEqual: return truth(x != y);
    case kLess: return truth(x < y);
    case kLessEqual: return truth(x <= y);
    case kLeaky: return leaky(x, y);
    case kSelect: return x != 0 ? y : z;
    case kMulAdd: return fma(x, y, z);
    case kClamp: return clamp(x, splat(constants.low), splat(constants.high));
    case kSaturate: return saturate(x, splat(constants.low), splat(constants.high));
    case kHardSigmoid: return hard_sigmoid(x, constants);
    case kHardSwish: return x * hard_sigmoid(x, constants);
    case kSwish:
    case kGelu: {
      Vec one[] = {x};
      smooth_gate<kCode>(one, constants);
      return one[0];
    }
  }
}

constexpr int arity(Opcode code) {
  if (code == Opcode::kSelect || code == Opcode::kMulAdd) return 3;
  return code >= Opcode::kAdd && code <= Opcode::kLeaky ? 2 : 1;
}

template <Opcode kCode>
void run(const Source* given, const Activation& given_constants, const Patch& given_patch) {
  // Copies, which the stores cannot alias.
  constexpr int kArity = arity(kCode);
  const Activation constants = given_constants;
  const Patch patch = given_patch;
  Source sources[kArity];
  SKIFF_UNROLL for (int i = 0; i < kArity; ++i) {
    assert(given[i].advances == 0 || given[i].advances == 1);
    sources[i] = given[i];
  }

  float* out = patch.out;
  for (int64_t row = 0; row < patch.rows; ++row, out += patch.stride) {
    int64_t done = 0;
    if constexpr (is_smooth_gate(kCode) && !kIsFallbackSet) {
      for (; sources[0].advances != 0 && done + 4 * kLanes <= patch.columns; done += 4 * kLanes) {
        Vec x[4];
        SKIFF_UNROLL for (int i = 0; i < 4; ++i) x[i] = load(sources[0].data + done + i * kLanes);
        smooth_gate<kCode>(x, constants);
        SKIFF_UNROLL for (int i = 0; i < 4; ++i) store(out + done + i * kLanes, x[i]);
      }
    }
    for_vectors(patch.columns - done, [&](int64_t at, int64_t lanes) SKIFF_LAMBDA {
      const int64_t column = done + at;
      Vec x[3] = {};
      SKIFF_UNROLL for (int i = 0; i < kArity; ++i) {
        x[i] = load(sources[i].data + column * sources[i].advances, lanes);
      }
      store(out + column, evaluate<kCode>(x[0], x[1], x[2], constants), lanes);
    });
    SKIFF_UNROLL for (Source& source : sources) source.data += source.stride;
  }
}

template <Opcode kCode = Opcode::kGelu>
MapKernel find(Opcode code) {
  if constexpr (kCode != Opcode::kCopy) {
    if (code != kCode) return find<Opcode{static_cast<uint8_t>(kCode) - 1}>(code);
  }
  return run<kCode>;
}

}  // namespace

constinit const MapKernels kMap{find<>};

}  // namespace skiff::cpu::SKIFF_ISA
