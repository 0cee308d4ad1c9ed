// The two ends of an operator with `integers`, between which it sums as any other does.
#pragma once

#include <span>
#include <vector>

#include "reference/kernels.h"
#include "reference/numbers.h"

namespace skiff::reference {

/// Operand 0 or 1 as wide numbers, less its zero point if the operator has `integers`.
template <class T>
std::vector<T> centred(const Call& call, size_t slot) {
  std::vector<T> values = widen<T>(call.input(slot));
  if (const IntegerMath* math = integers_of(call.node.op)) {
    for (T& value : values) value -= slot == 0 ? math->zero : math->second_zero;
  }
  return values;
}

/// The result of a product, each of whose factors serves `run` sums in a row.
Tensor from_sums(const IntegerMath& math, const Shape& shape, std::span<const int64_t> sums,
                 int64_t run);

/// The result of an average.
int8_t from_sum(const IntegerMath& math, int64_t sum, double divisor);

}  // namespace skiff::reference
