#include "ir/ops.h"

#include <utility>

namespace skiff {

Window Window::of(const Shape& kernel) {
  const Shape ones = Shape::filled(kernel.rank(), 1);
  const Shape zeros = Shape::filled(kernel.rank(), 0);
  return {kernel, ones, ones, zeros, zeros};
}

const Expr* epilogue_of(const Op& op) {
  if (const auto* conv = std::get_if<op::Conv>(&op)) return &conv->epilogue;
  if (const auto* conv = std::get_if<op::ConvTranspose>(&op)) return &conv->epilogue;
  if (const auto* product = std::get_if<op::MatMul>(&op)) return &product->epilogue;
  if (const auto* product = std::get_if<op::PackedMatMul>(&op)) return &product->epilogue;
  return nullptr;
}

Expr* epilogue_of(Op& op) { return const_cast<Expr*>(epilogue_of(std::as_const(op))); }

const IntegerMath* integers_of(const Op& op) {
  return std::visit(
      [](const auto& which) -> const IntegerMath* {
        if constexpr (requires { which.integers; }) return which.integers.get();
        return nullptr;
      },
      op);
}

const PackedMatrix* packed_matrix_of(const Op& op) {
  if (const auto* product = std::get_if<op::PackedMatMul>(&op)) return &product->matrix;
  if (const auto* gather = std::get_if<op::PackedGather>(&op)) return &gather->matrix;
  return nullptr;
}

bool rounds_input(const Op& op) {
  const auto* product = std::get_if<op::PackedMatMul>(&op);
  return product != nullptr && product->rounding != op::PackedMatMul::Rounding::kNone;
}

}  // namespace skiff
