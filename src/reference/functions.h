// What each function of an expression means.
#pragma once

#include <span>

#include "ir/expr.h"
#include "skiff/tensor.h"

namespace skiff::reference {

/// Applies a term that has arguments to tensors of one shape. The result has the term's type.
Tensor apply(const Term& term, std::span<const Tensor* const> arguments);

}  // namespace skiff::reference
