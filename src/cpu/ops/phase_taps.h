// In a transposed convolution, output positions that are equal modulo the stride, a phase, all use
// the same few taps on neighbouring inputs.
#pragma once

#include <numeric>

#include "cpu/ops/convolution.h"

namespace skiff::cpu {

/// The taps first, first + step, ... of one axis that reach the outputs of one phase.
struct PhaseTaps {
  int64_t first = 0;
  int64_t step = 1;
  int64_t count = 0;

  PhaseTaps(const Sliding& axis, int64_t phase)
      : step(axis.stride / std::gcd(axis.stride, axis.dilation)) {
    while (first < axis.kernel && first * axis.dilation % axis.stride != phase) ++first;
    count = ceil_div(axis.kernel - first, step);
    if (count == 0) first = 0;
  }
  /// A phase that no tap reaches is given one, which reads only zeros.
  int64_t packed() const { return std::max<int64_t>(count, 1); }

  /// The input under tap `index` for an output of this phase. It may lie outside the image.
  int64_t source(const Sliding& axis, int64_t output, int64_t index) const {
    return (output + axis.pad - (first + index * step) * axis.dilation) / axis.stride;
  }
};

inline int64_t phase_of(const Sliding& axis, int64_t output) {
  return ((output + axis.pad) % axis.stride + axis.stride) % axis.stride;
}

}  // namespace skiff::cpu
