// Reading and writing tensors of any element type through two wide ones: double and int64_t.
//
// Code that does not have to be fast is written once this way, and not once for each DType.
// uint64 passes through int64_t bit for bit.
#pragma once

#include <span>
#include <vector>

#include "skiff/tensor.h"

namespace skiff {

std::vector<double> to_doubles(const Tensor& tensor);
/// Floats are cut towards zero and saturate; NaN gives 0.
std::vector<int64_t> to_integers(const Tensor& tensor);

/// Floats round to the nearest of `dtype`. For an integer `dtype` they are cut towards zero, and
/// integers wrap. Anything but zero is true.
Tensor from_doubles(DType dtype, const Shape& shape, std::span<const double> values);
Tensor from_integers(DType dtype, const Shape& shape, std::span<const int64_t> values);

/// The same elements as another type, by the rules above. Shares them if the type is the same.
Tensor convert(const Tensor& tensor, DType dtype);

}  // namespace skiff
