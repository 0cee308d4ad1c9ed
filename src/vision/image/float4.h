// Four floats in one register, on every CPU that Skiff runs on. A pixel takes one: R, G, B, spare.
#pragma once

#include <cstring>

namespace skiff::vision {

using Float4 = float __attribute__((vector_size(16)));

[[gnu::always_inline]] inline Float4 load4(const float* from) {
  Float4 vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

[[gnu::always_inline]] inline Float4 max4(Float4 a, Float4 b) { return a > b ? a : b; }
inline Float4 min4(Float4 a, Float4 b) { return a < b ? a : b; }

/// The nearest whole level from 0 to 255. Toolkits resize bytes to bytes, so models learnt on
/// those.
inline Float4 to_levels(Float4 values) {
  constexpr float kNoFraction = 0x1p23F;  // floats from here on are whole numbers
  return (min4(max4(values, Float4{}), Float4{} + 255.0F) + kNoFraction) - kNoFraction;
}

/// Keys' cubic kernel. OpenCV's `sharpness` is -0.75 and Pillow's is -0.5.
template <class Number>
Number cubic_near(Number distance, float sharpness) {
  return ((sharpness + 2) * distance - (sharpness + 3)) * distance * distance + 1;
}
/// The same for distances from 1 to 2.
template <class Number>
Number cubic_far(Number distance, float sharpness) {
  return (((distance - 5) * distance + 8) * distance - 4) * sharpness;
}

}  // namespace skiff::vision
