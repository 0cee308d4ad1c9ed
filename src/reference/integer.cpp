// The operators that exist only for quantised tensors.
#include "base/math.h"
#include "reference/kernels.h"

namespace skiff::reference {

Tensor compute(const op::Combine& combine, const Call& call) {
  const Shape& shape = call.output().shape;
  const Shape a_strides = broadcast_strides(call.input(0).shape(), shape);
  const Shape b_strides = broadcast_strides(call.input(1).shape(), shape);
  Tensor result(DType::kInt8, shape);
  auto* out = static_cast<int8_t*>(result.data());
  Shape index = Shape::filled(shape.rank(), 0);
  do {
    const int32_t a =
        static_cast<const int8_t*>(call.input(0).data())[dot(index, a_strides)] - combine.zeros[0];
    const int32_t b =
        static_cast<const int8_t*>(call.input(1).data())[dot(index, b_strides)] - combine.zeros[1];
    const int32_t sum = combine.kind == op::Combine::Kind::kAdd
                            ? a * combine.weights[0] + b * combine.weights[1]
                            : a * b;
    *out++ = rescale(sum, combine.scale, combine.levels);
  } while (advance(index, shape));
  return result;
}

Tensor compute(const op::Lookup& /*lookup*/, const Call& call) {
  const auto* x = static_cast<const int8_t*>(call.input(0).data());
  const auto* table = static_cast<const int8_t*>(call.input(1).data());
  Tensor result(DType::kInt8, call.output().shape);
  auto* out = static_cast<int8_t*>(result.data());
  for (int64_t i = 0; i < result.elements(); ++i) out[i] = table[x[i] + 128];
  return result;
}

}  // namespace skiff::reference
