// Shape rules of the operators that exist only for quantised tensors.
#include "ir/rules.h"

namespace skiff::rules {
namespace {

void expect_int8(const Operands& in, size_t slot) {
  require(in[slot].dtype == DType::kInt8, "expected int8, found {}", in[slot]);
}

}  // namespace

Types infer(const op::Combine& /*combine*/, const Operands& in) {
  expect_int8(in, 0);
  expect_int8(in, 1);
  if (!in[0].ranked || !in[1].ranked) return {Type::unranked(DType::kInt8)};
  return {{DType::kInt8, broadcast(in[0].shape, in[1].shape)}};
}

Types infer(const op::Lookup& /*lookup*/, const Operands& in) {
  expect_int8(in, 0);
  in.expect(1, DType::kInt8, {op::Lookup::kEntries}, "a table");
  return {in[0]};
}

}  // namespace skiff::rules
