// What is known of each operator at compile time, and which of them a trimmed build holds.
#pragma once

#include "base/parts.h"
#include "ir/ops.h"

namespace skiff {

/// In the order of Op: name, kind, required operands, slots, shape operands.
inline constexpr auto kOps = [] {
  using enum OpInfo::Kind;
  return std::to_array<OpInfo>({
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
}();
static_assert(kOps.size() == std::variant_size_v<AnyOp>);

/// Whether a model may have the operator at this position of Op. Back ends keep only its kernels.
constexpr bool is_built_op(size_t index) { return is_built(kOps[index].name); }

/// Importers, and the passes for quantised layers, compose and fold any operator.
inline constexpr bool kComposes = kHasImporter || kHasIntegers;

/// Whether a graph may have T at any stage. The first operator is what an Op holds by default.
template <class T>
inline constexpr bool kMayOccur = kComposes || kOpIndex<T> == 0 || is_built_op(kOpIndex<T>);

/// These throw Unsupported.
[[noreturn]] void refuse_operator(size_t index);
[[noreturn]] void refuse_operators(std::span<const std::string> missing);

/// As std::visit, but without a table, and only for the operators that may occur.
template <class Variant, class Visitor>
void visit_op(Variant& op, const Visitor& visitor) {
  const auto visit_as = [&]<class T>(T* which) {
    if constexpr (kMayOccur<std::remove_const_t<T>>) {
      if (which != nullptr) visitor(*which);
    }
    return which != nullptr && kMayOccur<std::remove_const_t<T>>;
  };
  [&]<class... All>(const std::variant<All...>& /*all*/) {
    if (!(... || visit_as(std::get_if<All>(&op)))) refuse_operator(op.index());
  }(op);
}

}  // namespace skiff
