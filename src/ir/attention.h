// Which keys a query of op::Attention sees. Its kernels all ask here.
#pragma once

#include <algorithm>

#include "ir/ops.h"

namespace skiff {

/// From `first` up to, but without, `end`.
struct KeyRange {
  int64_t first = 0;
  int64_t end = 0;
};

/// Of the first `keys`, for a query at any position.
inline KeyRange keys_in_window(const op::Attention& attention, int64_t position, int64_t keys) {
  constexpr int64_t kFar = INT64_MAX / 4;  // so that no sum overflows
  const auto reach = [](int64_t side) { return side < 0 || side > kFar ? 2 * kFar : side; };
  const int64_t at = std::clamp(position, -kFar, kFar);
  const int64_t end = std::clamp<int64_t>(at + reach(attention.after) + 1, 0, keys);
  return {std::clamp<int64_t>(at - reach(attention.before), 0, end), end};
}

/// The keys that a bias of this shape leaves, of `keys`.
inline int64_t keys_under_bias(const Shape& bias, int64_t keys) {
  return bias.rank() == 0 || bias.back() == 1 ? keys : std::min(keys, bias.back());
}

}  // namespace skiff
