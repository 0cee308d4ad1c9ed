// Writing small tensors, and comparing them with values that were worked out by hand.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "base/convert.h"
#include "reference/evaluate.h"

namespace skiff::test {

using Doubles = std::vector<double>;
using Int64s = std::vector<int64_t>;

inline Tensor floats(const Shape& shape, const Doubles& values, DType dtype = DType::kFloat32) {
  return from_doubles(dtype, shape, values);
}

inline Tensor list(const Int64s& values, DType dtype = DType::kInt64) {
  return from_integers(dtype, {std::ssize(values)}, values);
}

/// 0, 1, 2 and so on.
inline Tensor counting(const Shape& shape) {
  Doubles values(shape.elements());
  std::iota(values.begin(), values.end(), 0);
  return floats(shape, values);
}

inline std::vector<Tensor> run_all(const Op& op, const std::vector<Tensor>& inputs) {
  return reference::evaluate(op, inputs);
}

inline Tensor run(const Op& op, const std::vector<Tensor>& inputs) {
  return run_all(op, inputs)[0];
}

inline testing::AssertionResult holds(const Tensor& tensor, const Shape& shape,
                                      const Doubles& expected) {
  const Doubles found = to_doubles(tensor);
  const auto close = [](double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) < 2e-6 * (1 + std::abs(a));
  };
  if (tensor.shape() == shape &&
      std::equal(found.begin(), found.end(), expected.begin(), expected.end(), close)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "found " << to_string(tensor.shape()) << " " << testing::PrintToString(found);
}

/// The message with which the operands are refused; empty if they are not.
inline std::string refusal(const Op& op, const std::vector<Tensor>& inputs) {
  try {
    run(op, inputs);
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

}  // namespace skiff::test
