// Shape rules of the operators that compute on quantised tensors.
#include "ir/integer_limits.h"
#include "ir/rules/rules.h"

namespace skiff::rules {
namespace {

void expect_int8(const Operands& in, size_t slot) {
  require(in[slot].dtype == DType::kInt8, "expected int8, found {}", in[slot]);
}

void check_bounds(const QuantizedBounds& bounds) {
  require(bounds.min <= bounds.max, "the range from {} to {} is empty", int{bounds.min},
          int{bounds.max});
}

void check_math(const IntegerMath& math, const Operands& in, int64_t channels) {
  expect_int8(in, 0);
  check_bounds(math.bounds);
  const int64_t count = std::ssize(math.factors);
  require(count == 1 || count == channels, "expected 1 or {} factors, found {}", channels, count);
}

}  // namespace

DType integer_product(const IntegerMath& math, const Operands& in, int64_t channels) {
  check_math(math, in, channels);
  require(math.result == DType::kFloat32 ||
              (math.result == DType::kInt8 && epilogue_of(in.node.op)->empty()),
          "integer sums give float32, or int8 without an epilogue");
  return math.result;
}

void check_integer_average(const IntegerMath& math, const Operands& in, int64_t cells) {
  check_math(math, in, 1);
  require(math.result == DType::kInt8, "an average of integers gives int8");
  require(cells <= kMaxAveragedCells, "a sum of {} cells could leave int32", cells);
}

Types infer(const op::QuantizedBinary& binary, const Operands& in) {
  check_bounds(binary.bounds);
  require(binary.scale.shift >= FixedPointMultiplier::kMinShift &&
              binary.scale.shift <= FixedPointMultiplier::kMaxShift,
          "cannot shift by {}", binary.scale.shift);
  expect_int8(in, 0);
  expect_int8(in, 1);
  if (!in[0].ranked || !in[1].ranked) return {Type::unranked(DType::kInt8)};
  return {{DType::kInt8, broadcast(in[0].shape, in[1].shape)}};
}

Types infer(const op::LookupTable& /*lookup*/, const Operands& in) {
  expect_int8(in, 0);
  in.expect(1, DType::kInt8, {op::LookupTable::kEntries}, "a table");
  return {in[0]};
}

}  // namespace skiff::rules
