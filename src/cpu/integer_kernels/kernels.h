// The int8 micro-kernels of one instruction set. They have a table of their own: some sets add
// nothing but integer instructions, and a build for float models needs none of this.
//
// The rules of cpu/kernels/kernels.h hold here too, but strides count elements.
#pragma once

#include <cstdint>

#include "cpu/integer_kernels/layers.h"
#include "cpu/integer_kernels/products.h"

namespace skiff::cpu {

struct IntegerKernels {
  const char* name;
  /// The int32 sums in a vector, which holds four times as many bytes.
  int lanes;
  const ProductKernels& products;
  const ByteKernels& bytes;
  const ByteWindowKernels& window;
  const DepthwiseKernels& depthwise;
};

}  // namespace skiff::cpu
