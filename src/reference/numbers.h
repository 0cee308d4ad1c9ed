// Elements as wide numbers, so that a kernel is written once for all types: floats are double,
// uint64 is uint64_t, and the other integers and bool are int64_t.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>
#include <vector>

#include "base/convert.h"
#include "ir/graph.h"

namespace skiff::reference {

/// Calls `kernel` with a zero of the wide type.
template <class Kernel>
auto with_wide_type(DType dtype, const Kernel& kernel) {
  if (is_float(dtype)) return kernel(double{});
  return dtype == DType::kUInt64 ? kernel(uint64_t{}) : kernel(int64_t{});
}

/// The same for a kernel that only adds and multiplies, where the sign makes no difference.
template <class Kernel>
auto with_sum_type(DType dtype, const Kernel& kernel) {
  return is_float(dtype) ? kernel(double{}) : kernel(int64_t{});
}

template <class T>
std::vector<T> widen(const Tensor& tensor) {
  if constexpr (std::is_same_v<T, double>) {
    return to_doubles(tensor);
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return to_integers(tensor);
  } else {
    const std::vector<int64_t> bits = to_integers(tensor);
    return {bits.begin(), bits.end()};
  }
}

template <class T>
Tensor narrow(const Type& type, const std::vector<T>& values) {
  if constexpr (std::is_same_v<T, double>) {
    return from_doubles(type.dtype, type.shape, values);
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return from_integers(type.dtype, type.shape, values);
  } else {
    return narrow(type, std::vector<int64_t>(values.begin(), values.end()));
  }
}

/// The largest value of `dtype`: infinity for a float.
template <class T>
T highest(DType dtype) {
  if (is_float(dtype)) return std::numeric_limits<T>::infinity();
  if (dtype == DType::kBool) return 1;
  const size_t bits = 8 * size_of(dtype) - (is_signed_integer(dtype) ? 1 : 0);
  return static_cast<T>(~uint64_t{0} >> (64 - bits));
}

template <class T>
T lowest(DType dtype) {
  return is_float(dtype) || is_signed_integer(dtype) ? -highest<T>(dtype) - 1 : 0;
}

template <class T>
bool is_nan(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(value);
  return false;
}

/// Whether `a` takes the place of `b` as the largest, or smallest, so far. A NaN beats any number.
template <class T>
bool beats(T a, T b, bool largest) {
  return (largest ? a > b : a < b) || (is_nan(a) && !is_nan(b));
}

template <class T>
T extreme(T a, T b, bool largest) {
  return beats(b, a, largest) ? b : a;
}

/// c [m,n] += a [m,k] * b [k,n], all dense.
template <class T>
void multiply_add(int64_t m, int64_t n, int64_t k, const T* a, const T* b, T* __restrict c) {
  constexpr int64_t kStrip = 256;  // columns at a time, so that a strip of b stays in the cache
  for (int64_t first = 0; first < n; first += kStrip) {
    const int64_t last = std::min(n, first + kStrip);
    for (int64_t i = 0; i < m; ++i) {
      for (int64_t p = 0; p < k; ++p) {
        const T factor = a[i * k + p];
        for (int64_t j = first; j < last; ++j) c[i * n + j] += factor * b[p * n + j];
      }
    }
  }
}

}  // namespace skiff::reference
