// How long the sums of ir/integers.h may be, where that depends on a tensor's shape.
#pragma once

#include <cstdint>

namespace skiff {

/// The largest size of x - zero.
inline constexpr int64_t kMaxCentred = 255;
/// The cells that an average may cover.
inline constexpr int64_t kMaxAveragedCells = INT32_MAX / kMaxCentred;
/// The depth of a MatMul without constant weights.
inline constexpr int64_t kMaxProductDepth = kMaxAveragedCells / kMaxCentred;
/// What the two taps of a linear Resize weigh together, along each of its two axes.
inline constexpr int64_t kResizeUnit = 128;

}  // namespace skiff
