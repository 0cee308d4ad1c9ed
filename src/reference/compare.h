// How far a tensor is from the one that was expected.
#pragma once

#include "skiff/tensor.h"

namespace skiff {

/// An element may be off by: relative * |its expected value| + absolute.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

struct Difference {
  /// The largest error. It is infinite where one side has a NaN or an infinity that the other
  /// lacks.
  double error = 0;
  int64_t wrong = 0;  ///< the elements outside the tolerance
  int64_t first_wrong = -1;
};

/// The largest magnitude among the finite elements.
double largest_magnitude(const Tensor& tensor);

/// The tensors have one type and shape. Integers must be equal, whatever the tolerance.
Difference compare(const Tensor& found, const Tensor& expected, const Tolerance& tolerance = {});

/// For floats, the largest error over the largest magnitude that was expected, or over
/// `least_scale` if that is more. For integers, the share of elements that differ. Infinite for
/// another shape.
double relative_error(const Tensor& found, const Tensor& expected, double least_scale = 0);

}  // namespace skiff
