// Shorthands for the tests of the core layers.
#pragma once

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "base/convert.h"
#include "builder/arithmetic.h"
#include "builder/shaping.h"

namespace skiff {

inline Type floats(const Shape& shape) { return {DType::kFloat32, shape}; }

inline Tensor tensor_of(const Shape& shape, const std::vector<double>& values,
                        DType dtype = DType::kFloat32) {
  return from_doubles(dtype, shape, values);
}

inline Tensor noise(const Shape& shape, unsigned seed = 1) {
  std::mt19937 generator(seed);
  std::vector<double> values(shape.elements());
  for (double& value : values) value = std::uniform_real_distribution(-1.0, 1.0)(generator);
  return tensor_of(shape, values);
}

inline void expect_close(const Tensor& found, const Tensor& expected) {
  ASSERT_EQ(to_string(Type::of(found)), to_string(Type::of(expected)));
  const std::vector<double> a = to_doubles(found);
  const std::vector<double> b = to_doubles(expected);
  for (size_t i = 0; i < a.size(); ++i) ASSERT_NEAR(a[i], b[i], 2e-5) << "element " << i;
}

/// The message of the Error that `action` throws.
inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace skiff
