#include "ir/ops.h"

#include <utility>

namespace skiff {
namespace {

using enum OpInfo::Kind;

// In the order of Op: name, kind, required operands, slots, shape operands.
constexpr auto kOps = std::to_array<OpInfo>({
    {"Conv", kCompute, 2, 3, 0},        {"ConvTranspose", kCompute, 2, 3, 0},
    {"MatMul", kCompute, 2, 3, 0},      {"Pool", kCompute, 1, 1, 0},
    {"Resize", kCompute, 1, 4, 0b1110}, {"GridSample", kCompute, 2, 2, 0},
    {"Reduce", kCompute, 1, 2, 0b10},   {"Scan", kCompute, 2, 2, 0b10},
    {"Softmax", kCompute, 1, 1, 0},     {"Norm", kCompute, 1, 3, 0},
    {"Map", kCompute, 1, 1, 0},         {"Quantize", kCompute, 2, 3, 0},
    {"Dequantize", kCompute, 2, 3, 0},  {"Reshape", kMovement, 1, 2, 0b10},
    {"Transpose", kMovement, 1, 1, 0},  {"Slice", kMovement, 3, 5, 0b11110},
    {"Concat", kMovement, 1, 1, 0},     {"Pad", kMovement, 2, 4, 0b1010},
    {"Expand", kMovement, 2, 2, 0b10},  {"Gather", kMovement, 2, 2, 0},
    {"Scatter", kCompute, 3, 3, 0},     {"Shape", kMovement, 1, 1, 0},
    {"Range", kMovement, 3, 3, 0b111},  {"TopK", kCompute, 2, 2, 0b10},
    {"NonZero", kDynamic, 1, 1, 0},     {"Nms", kDynamic, 2, 5, 0},
    {"RoiAlign", kCompute, 3, 3, 0},    {"Rnn", kCompute, 3, 8, 0},
    {"If", kDynamic, 1, 1, 0},          {"Loop", kDynamic, 0, 2, 0},
    {"Combine", kCompute, 2, 2, 0},     {"Lookup", kCompute, 2, 2, 0},
});
static_assert(kOps.size() == std::variant_size_v<Op>);

}  // namespace

Window Window::of(const Shape& kernel) {
  const Shape ones = Shape::filled(kernel.rank(), 1);
  const Shape zeros = Shape::filled(kernel.rank(), 0);
  return {kernel, ones, ones, zeros, zeros};
}

const OpInfo& info(const Op& op) { return kOps[op.index()]; }

const Expr* epilogue_of(const Op& op) {
  if (const auto* conv = std::get_if<op::Conv>(&op)) return &conv->epilogue;
  if (const auto* conv = std::get_if<op::ConvTranspose>(&op)) return &conv->epilogue;
  if (const auto* product = std::get_if<op::MatMul>(&op)) return &product->epilogue;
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

}  // namespace skiff
