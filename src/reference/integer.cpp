// The operators that exist only for quantised tensors, and how the others finish an integer sum.
#include "reference/integer.h"

#include "base/error.h"
#include "base/math.h"

namespace skiff::reference {
namespace {

int32_t checked_sum(int64_t sum) {
  require(sum >= INT32_MIN && sum <= INT32_MAX, "the sum {} leaves int32", sum);
  return static_cast<int32_t>(sum);
}

}  // namespace

Tensor from_sums(const IntegerMath& math, const Shape& shape, std::span<const int64_t> sums,
                 int64_t run) {
  Tensor result(math.result, shape);
  auto* bytes = static_cast<int8_t*>(result.data());
  auto* floats = static_cast<float*>(result.data());
  for (int64_t first = 0; first < std::ssize(sums); first += run) {
    const float factor = math.factors[first / run % std::ssize(math.factors)];
    const FixedPointMultiplier scale = FixedPointMultiplier::of(factor);
    for (int64_t i = first; i < first + run; ++i) {
      if (math.result == DType::kInt8) {
        bytes[i] = requantize(checked_sum(sums[i]), scale, math.bounds);
      } else {
        floats[i] = static_cast<float>(checked_sum(sums[i])) * factor;
      }
    }
  }
  return result;
}

int8_t from_sum(const IntegerMath& math, int64_t sum, double divisor) {
  return requantize(checked_sum(sum),
                    FixedPointMultiplier::of(math.factors[0] / std::max(divisor, 1.0)),
                    math.bounds);
}

Tensor compute(const op::QuantizedBinary& binary, const Call& call) {
  const Shape& shape = call.output().shape;
  const Shape a_strides = broadcast_strides(call.input(0).shape(), shape);
  const Shape b_strides = broadcast_strides(call.input(1).shape(), shape);
  Tensor result(DType::kInt8, shape);
  auto* out = static_cast<int8_t*>(result.data());
  Shape index = Shape::filled(shape.rank(), 0);
  do {
    const int32_t a =
        static_cast<const int8_t*>(call.input(0).data())[dot(index, a_strides)] - binary.zeros[0];
    const int32_t b =
        static_cast<const int8_t*>(call.input(1).data())[dot(index, b_strides)] - binary.zeros[1];
    const int32_t sum = binary.kind == op::QuantizedBinary::Kind::kAdd
                            ? a * binary.weights[0] + b * binary.weights[1]
                            : a * b;
    *out++ = requantize(sum, binary.scale, binary.bounds);
  } while (advance(index, shape));
  return result;
}

Tensor compute(const op::LookupTable& /*lookup*/, const Call& call) {
  const auto* x = static_cast<const int8_t*>(call.input(0).data());
  const auto* table = static_cast<const int8_t*>(call.input(1).data());
  Tensor result(DType::kInt8, call.output().shape);
  auto* out = static_cast<int8_t*>(result.data());
  for (int64_t i = 0; i < result.elements(); ++i) out[i] = table[x[i] + 128];
  return result;
}

}  // namespace skiff::reference
