// Conv in any element type: the first special algorithm that suits it, or else a GEMM. With
// channels last, a 1 x 1 convolution is one already.
#include "cpu/conv/convolution.h"

#include "cpu/plan_functions.h"

namespace skiff::cpu {
namespace {

/// Whether an expression is max(x, 0), with or without an upper bound.
bool ends_in_relu(const Expr& expr) {
  const Term* term = &expr.terms.back();
  if (term->fn == Fn::kMin) term = &expr.terms[term->args[0]];
  const Term& bound = expr.terms[term->args[1]];
  return term->fn == Fn::kMax && bound.fn == Fn::kConstant && bound.value == 0;
}

/// Whether a value is likely to hold many zeros: it comes from a ReLU, and was at most moved since.
bool is_rectified(const Planner& planner, ValueId id) {
  // A channel shuffle and a split are five moves.
  std::span<const Node> parts;
  for (int moves = 0; moves < 6; ++moves) {
    const int producer = planner.uses.producer[id];
    if (producer >= 0) parts = parts_of(planner.graph.nodes[producer]);
    const auto found = std::find_if(parts.begin(), parts.end(),
                                    [&](const Node& part) { return part.output() == id; });
    if (found == parts.end()) return false;
    const Node& node = *found;
    const Expr* expr = node.is<op::Map>() ? &node.as<op::Map>()->expr : epilogue_of(node.op);
    if (expr != nullptr) return !expr->empty() && ends_in_relu(*expr);
    if (info(node.op).kind != OpInfo::kMovement) return false;
    id = node.is<op::Concat>() ? node.inputs.back() : node.inputs[0];
  }
  return false;
}

GemmProblem conv_problem(Planner& planner, const GemmChain& chain, const ConvSizes& sizes) {
  const Node& node = *chain.gemm;
  if (chain.quantize != nullptr) {
    // The method reads the floats before the Quantize.
    return {
        "conv_stem", sizes, result_images(planner, node), {}, conv_weights(planner, node, sizes)};
  }
  const Shape& from = planner.graph.shape(node.inputs[0]);
  const Folding images = result_images(planner, node);
  const bool may_join = sizes.is_pointwise() && sizes.images > 1;
  const Folding folding = may_join ? join_batch(planner, node, images, from) : images;
  const Grid input = planner.read(node.inputs[0], folding.of(from));
  const WeightSource weights = conv_weights(planner, node, sizes);
  if (sizes.is_pointwise())
    return {"conv_pointwise", {folding, sizes.groups, sizes.inputs}, folding, input, weights};
  const char* kernel = input.dtype == DType::kInt8 ? "conv_windows" : "conv_indirect";
  return {kernel, sizes, folding, input, weights};
}

void plan_any_convolution(Planner& planner, const Node& last,
                          std::initializer_list<ConvAlgorithm*> algorithms, GemmPlanner plan_gemm) {
  const GemmChain chain(planner, last);
  const ConvSizes sizes(planner.graph, *chain.gemm);
  for (ConvAlgorithm* algorithm : algorithms) {
    if (algorithm(planner, chain, sizes)) return;
  }
  plan_gemm(planner, chain, conv_problem(planner, chain, sizes));
}

}  // namespace

WeightSource conv_weights(Planner& planner, const Node& node, const ConvSizes& sizes) {
  const Shape strides = planner.strides(node.inputs[1]);
  const MatrixLayout layout{{sizes.y.kernel, sizes.x.kernel, sizes.inputs},
                            {strides[2], strides[3], strides[1]},
                            strides[0]};
  const Grid groups{.batch_sizes = {sizes.groups}, .batch_strides = {sizes.outputs * strides[0]}};
  const bool expects_zeros = is_rectified(planner, node.inputs[0]);
  return {node.inputs[1], "filters", sizes.outputs, layout, groups, {}, expects_zeros};
}

const char* refuses_convolution(const Graph& graph, const Node& node) {
  if (window_of(node).rank() != 2) return "the CPU kernels slide over at most two axes";
  return refuses_epilogue(graph, node);
}

void plan_f32_convolution(Planner& planner, const Node& node) {
  plan_any_convolution(planner, node,
                       {try_f32_depthwise, try_f32_stem, try_f32_winograd, try_f32_winograd_1d},
                       plan_f32_gemm);
}

void plan_int8_convolution(Planner& planner, const Node& node) {
  plan_any_convolution(planner, node, {try_int8_depthwise, try_int8_winograd}, plan_int8_gemm);
}

}  // namespace skiff::cpu
