#include "cpu/gemm/f32_output.h"

#include "cpu/plan_functions.h"

namespace skiff::cpu {
namespace {

std::vector<ValueId> epilogue_operands(const Node& node) {
  std::vector<ValueId> operands(node.inputs.begin() + op::kBiasSlot, node.inputs.end());
  operands[0] = kNone;
  return operands;
}

}  // namespace

const char* refuses_epilogue(const Graph& graph, const Node& node) {
  if (graph.dtype(node.inputs[0]) == DType::kInt8 && integers_of(node.op) == nullptr) {
    return "the CPU kernels multiply int8 only when it is quantised";
  }
  return ExprBytecode::refuses(*epilogue_of(node.op));
}

Epilogue::Epilogue(Planner& planner, const Node& node, const Folding& folding, Fused fused)
    : Epilogue(planner, *epilogue_of(node.op), epilogue_operands(node), folding, fused) {
  bias_ = planner.read_dense(node.inputs[op::kBiasSlot]);
}

Epilogue::Epilogue(Planner& planner, const Expr& expr, std::span<const ValueId> operands,
                   const Folding& folding, Fused fused)
    : rest_(expr, planner.kernels()) {
  if (rest_.empty()) return;
  for (const ValueId id : operands) {
    operands_.push_back(id == kNone ? Grid{} : planner.read_broadcast(id, folding));
  }
  const size_t addend = fused >= Fused::kResidual ? rest_.leading_addend() : 0;
  if (addend != 0 && operands_[addend].column_stride == 1 &&
      operands_[addend].dtype == DType::kFloat32) {
    residual_ = operands_[addend];
    rest_.drop_leading();
    if (fused == Fused::kResidualInPlace && !rest_.reads(addend)) spent_ = operands[addend];
  }
  const auto [activation, slopes] = rest_.leading_activation();
  const Grid& along = operands_[slopes];
  const bool is_per_column =
      along.row_stride == 0 && along.column_stride == 1 && along.dtype == DType::kFloat32;
  if (fused == Fused::kNothing || activation.kind == Activation::kNone ||
      (slopes != 0 && !is_per_column))
    return;
  activation_ = activation;
  slopes_ = along;
  rest_.drop_leading();
}

Destination Epilogue::destination(const Task& task, const Area& area, float* out,
                                  int64_t stride) const {
  return {out,
          stride,
          bias_ ? task.at(bias_) + area.columns.first : nullptr,
          residual_.origin ? residual_.at(task, area) : nullptr,
          residual_.row_stride,
          activation_,
          slopes_.origin ? slopes_.at(task, area) : nullptr};
}

}  // namespace skiff::cpu
