// An Expr as OpenCL C.
#pragma once

#include <string>
#include <string_view>

#include "ir/expr.h"

namespace skiff::gpu::opencl {

/// The type that holds an element in memory: "f16" for float16, "uchar" for bool.
std::string_view element_type(DType dtype);
/// The type that a kernel computes with: "float" for every float.
std::string_view value_type(DType dtype);

/// The statements of a function of one lane, whose operands are called a0, a1 and so on.
/// `refines_quotients` is for a device that cannot round them correctly.
std::string print_expression(const Expr& expr, bool refines_quotients);

}  // namespace skiff::gpu::opencl
