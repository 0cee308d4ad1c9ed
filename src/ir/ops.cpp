#include "ir/ops.h"

#include <utility>

#include "base/error.h"
#include "ir/op_table.h"

namespace skiff {

Window Window::of(const Shape& kernel) {
  const Shape ones = Shape::filled(kernel.rank(), 1);
  const Shape zeros = Shape::filled(kernel.rank(), 0);
  return {kernel, ones, ones, zeros, zeros};
}

const OpInfo& info(const Op& op) { return kOps[op.index()]; }

TrimmedOp::TrimmedOp(const TrimmedOp& other) : TrimmedOp() { *this = other; }
TrimmedOp::TrimmedOp(TrimmedOp&& other) noexcept : TrimmedOp() { *this = std::move(other); }

TrimmedOp& TrimmedOp::operator=(const TrimmedOp& other) {
  if (this != &other) visit_op(other, [&]<class T>(const T& which) { emplace<T>(which); });
  return *this;
}

// NOLINTNEXTLINE(bugprone-exception-escape): `other` holds an operator that is built
TrimmedOp& TrimmedOp::operator=(TrimmedOp&& other) noexcept {
  if (this != &other) visit_op(other, [&]<class T>(T& which) { emplace<T>(std::move(which)); });
  return *this;
}

void refuse_operator(size_t index) { refuse_operators(std::array{std::string(kOps[index].name)}); }

void refuse_operators(std::span<const std::string> missing) {
  unsupported(kIsTrimmed ? "this trimmed library lacks {}: add the model to `skiff tailor`"
                         : "this release lacks {}",
              join(missing, ", "));
}

const Expr* epilogue_of(const Op& op) {
  if (const auto* conv = std::get_if<op::Conv>(&op)) return &conv->epilogue;
  if (const auto* conv = std::get_if<op::ConvTranspose>(&op)) return &conv->epilogue;
  if (const auto* product = std::get_if<op::MatMul>(&op)) return &product->epilogue;
  return nullptr;
}

Expr* epilogue_of(Op& op) { return const_cast<Expr*>(epilogue_of(std::as_const(op))); }

const IntegerMath* integers_of(const Op& op) {
  if constexpr (!kHasIntegers) return nullptr;
  return std::visit(
      [](const auto& which) -> const IntegerMath* {
        if constexpr (requires { which.integers; }) return which.integers.get();
        return nullptr;
      },
      op);
}

}  // namespace skiff
