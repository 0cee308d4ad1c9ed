// Rearranging elements of any type, bit for bit.
#pragma once

#include <span>

#include "skiff/tensor.h"

namespace skiff::reference {

/// The product of the sizes on axes `first` up to, but without, `last`.
inline int64_t product(const Shape& shape, int first, int last) {
  return shape.slice(first, last).elements();
}

/// The axes after N and C.
inline Shape spatial(const Shape& shape) { return shape.slice(2, shape.rank()); }

/// Copies `count` elements, from and to positions that are counted in elements.
void copy_elements(const Tensor& from, int64_t from_position, Tensor& to, int64_t to_position,
                   int64_t count);

/// A dense tensor whose element `index` is x's element offset + dot(index, strides).
Tensor strided(const Tensor& x, const Shape& shape, int64_t offset, const Shape& strides);

Tensor expanded(const Tensor& x, const Shape& shape);
Tensor transposed(const Tensor& x, const Shape& permutation);
Tensor swap_axes(const Tensor& x, int a, int b);

/// Stands for the `fill` of take().
inline constexpr int64_t kFill = -1;

/// The slices of x at `positions` along an axis. `fill` is one element of x's type.
Tensor take(const Tensor& x, int axis, std::span<const int64_t> positions, const Tensor& fill);

}  // namespace skiff::reference
