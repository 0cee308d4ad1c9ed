// Reductions, running sums and products, and TopK.
#include <limits>

#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {
namespace {

using Kind = op::Reduce::Kind;

/// ONNX reads an empty list as "all axes" unless told otherwise; the IR reads it as "none".
Var axes_of(const Call& node) {
  const Var given = node.input_or_attribute(1, "axes");
  const Var axes = given ? flatten(given) : node.builder().integers({});
  if (node.flag("noop_with_empty_axes") || axes.size(0) > 0) return axes;
  if (axes.size(0) == 0) return {};
  return concat({axes, iota(select(equal(dim(axes, 0), 0), rank_of(node[0]), 0))}, 0);
}

Var reduced(const Call& node, Kind kind, Var x) {
  return reduce(kind, x, axes_of(node), node.flag("keepdims", true));
}

template <Kind kKind>
Var plain(const Call& node) {
  return reduced(node, kKind, node[0]);
}

/// For the reductions whose formulas need floats, but which ONNX defines for integers too.
template <Var (*kFormula)(const Call&, Var)>
Var in_floats(const Call& node) {
  const DType dtype = node[0].dtype();
  return cast(kFormula(node, is_float(dtype) ? node[0] : cast(node[0], DType::kFloat64)), dtype);
}

Var l2_norm(const Call& node, Var x) { return apply(Fn::kSqrt, reduced(node, Kind::kSum, x * x)); }

Var log_sum(const Call& node, Var x) { return apply(Fn::kLog, reduced(node, Kind::kSum, x)); }

Var log_sum_exp(const Call& node, Var x) {
  const Var largest = reduce(Kind::kMax, x, axes_of(node), true);
  const Var is_finite = less(apply(Fn::kAbs, largest), std::numeric_limits<double>::infinity());
  const Var shift = select(is_finite, largest, 0);
  return log_sum(node, apply(Fn::kExp, x - shift)) + reduced(node, Kind::kSum, shift);
}

template <Kind kKind>
Var extreme_position(const Call& node) {
  return node.add(op::Reduce{kKind, node.flag("keepdims", true), node.flag("select_last_index")},
                  {node[0], node.builder().integers({node.integer("axis", 0)})});
}

template <bool kProduct>
Var running(const Call& node) {
  return node.add(op::Cumulative{kProduct, node.flag("exclusive"), node.flag("reverse")},
                  {node[0], node[1]});
}

Vars top_k(const Call& node) {
  node.flag("sorted");  // without it any order will do, and so the sorted one does
  return node.builder().add_multi(op::TopK{node.integer("axis", -1), node.flag("largest", true)},
                                  Vars{node[0], node.input_or_attribute(1, "k")});
}

constexpr OperatorImporter kReduction[] = {
    {"ArgMax", extreme_position<Kind::kArgMax>},
    {"ArgMin", extreme_position<Kind::kArgMin>},
    {"CumProd", running<true>},
    {"CumSum", running<false>},
    {"ReduceL1", [](const Call& n) { return reduced(n, Kind::kSum, apply(Fn::kAbs, n[0])); }},
    {"ReduceL2", in_floats<l2_norm>},
    {"ReduceLogSum", in_floats<log_sum>},
    {"ReduceLogSumExp", in_floats<log_sum_exp>},
    {"ReduceMax", plain<Kind::kMax>},
    {"ReduceMean", plain<Kind::kMean>},
    {"ReduceMin", plain<Kind::kMin>},
    {"ReduceProd", plain<Kind::kProduct>},
    {"ReduceSum", plain<Kind::kSum>},
    {"ReduceSumSquare", [](const Call& n) { return reduced(n, Kind::kSum, n[0] * n[0]); }},
    {"TopK", top_k},
};

}  // namespace

OperatorImporters reduction_importers() { return kReduction; }

}  // namespace skiff::onnx
