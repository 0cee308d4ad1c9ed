// NumPy's .npy files.
#pragma once

#include <string>
#include <string_view>

#include "skiff/tensor.h"

namespace skiff::cli {

/// Whether a file that begins with `start` is one.
bool starts_an_npy(std::string_view start);

/// Reads versions 1 to 3, in either byte order, in C or Fortran order.
Tensor read_npy(const std::string& path);

/// The format has no bfloat16, which is written as float32.
void write_npy(const std::string& path, const Tensor& tensor);

}  // namespace skiff::cli
