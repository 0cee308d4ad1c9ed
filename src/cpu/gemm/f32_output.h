// What follows the sums of a Conv or MatMul. The kernel itself adds the bias and a residual, and
// applies a clamp, a hard-swish or a PReLU. Whatever is left runs on the area that it has just
// written, while that is still in cache.
#pragma once

#include "cpu/elementwise/expr_bytecode.h"
#include "cpu/planner.h"

namespace skiff::cpu {

class Epilogue {
 public:
  /// How much of it the kernel can do. Each includes those before it.
  enum class Fused : uint8_t {
    kNothing,
    kActivation,
    kResidual,
    kResidualInPlace,  ///< the result may overwrite the residual
  };

  /// For a Conv, ConvTranspose or MatMul whose result is folded like this.
  Epilogue(Planner& planner, const Node& node, const Folding& folding,
           Fused fused = Fused::kResidualInPlace);
  /// For any expression, in which kNone among `operands` is the kernel's own result.
  Epilogue(Planner& planner, const Expr& expr, std::span<const ValueId> operands,
           const Folding& folding, Fused fused = Fused::kNothing);
  Epilogue() = default;

  /// For the kernel that writes `area` to `out`.
  Destination destination(const Task& task, const Area& area, float* out, int64_t stride) const;
  /// The residual, if the result may overwrite it; else kNone.
  ValueId spent() const { return spent_; }
  bool has_rest() const { return !rest_.empty(); }
  /// After it.
  void finish(const Task& task, const Area& area, float* out, int64_t stride) const {
    rest_.run(task, operands_, area, out, stride);
  }

 private:
  ValueId spent_ = kNone;
  Address bias_;
  Grid residual_;
  Activation activation_;
  Grid slopes_;
  ExprBytecode rest_;
  std::vector<Grid> operands_;
};

/// A result in its place, with its epilogue.
struct F32Output {
  F32Output(Planner& planner, const Node& node, const Folding& folding,
            Epilogue::Fused fused = Epilogue::Fused::kResidualInPlace)
      : epilogue(planner, node, folding, fused),
        grid(planner.write(node.output(), folding, epilogue.spent())) {}

  Destination destination(const Task& task, const Area& area) const {
    return epilogue.destination(task, area, grid.at(task, area), grid.row_stride);
  }
  void finish(const Task& task, const Area& area) const {
    epilogue.finish(task, area, grid.at(task, area), grid.row_stride);
  }

  Epilogue epilogue;
  Grid grid;
};

}  // namespace skiff::cpu
