// Noise. Each element is a hash of the key and its position, so the same key gives the same
// elements everywhere, which <random>'s distributions do not promise.
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "reference/kernels.h"

namespace skiff::reference {
namespace {

/// Output `index` of the generator SplitMix64.
uint64_t random_bits(uint64_t key, uint64_t index) {
  uint64_t bits = key + (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

/// From the low 24 bits.
float fraction_of(uint64_t bits) { return static_cast<float>(bits & 0xffffff) * 0x1p-24F; }

}  // namespace

Tensor compute(const op::Random& random, const Call& call) {
  if (!call.has(1)) unsupported("a Random needs the runtime");
  const auto key = static_cast<uint64_t>(call.input(1).values<int64_t>()[0]);
  Tensor noise(DType::kFloat32, call.output().shape);
  const std::span out = noise.values<float>();
  for (size_t i = 0; i < out.size(); i += 2) {
    const uint64_t bits = random_bits(key, i / 2);
    float first = fraction_of(bits);
    float second = fraction_of(bits >> 32);
    if (random.distribution == op::Random::Distribution::kNormal) {
      // Box and Muller's transform.
      const float radius = std::sqrt(-2 * std::log(1 - first));
      const float angle = 2 * std::numbers::pi_v<float> * second;
      first = radius * std::cos(angle);
      second = radius * std::sin(angle);
    }
    out[i] = first;
    if (i + 1 < out.size()) out[i + 1] = second;
  }
  return noise;
}

}  // namespace skiff::reference
