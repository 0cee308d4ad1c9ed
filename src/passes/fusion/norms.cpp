// Before opset 17 ONNX had no layer normalisation, so transformers spell it out. One Norm reads x
// twice and not five times, and keeps d * d out of half-precision storage.
//
// Every back end has Norm, so this is a rewrite for the whole model, and no composite.
#include "ir/geometry.h"
#include "passes/fusion/pattern.h"
#include "passes/passes.h"

namespace skiff::fusion {
namespace {

/// The first axis of a mean over the trailing axes; -1 for any other Reduce.
int first_averaged_axis(const Graph& graph, const Node& node) {
  const op::Reduce& reduce = *node.as<op::Reduce>();
  if (reduce.kind != op::Reduce::Kind::kMean || !reduce.keep_dims ||
      !graph.is_constant(node.inputs[1]) || !graph.type(node.inputs[0]).ranked) {
    return -1;
  }
  const Shape reduced = reduced_axes(graph, node);
  const int64_t* first = std::find(reduced.begin(), reduced.end(), 1);
  const bool trails = first != reduced.end() && std::find(first, reduced.end(), 0) == reduced.end();
  return trails ? static_cast<int>(first - reduced.begin()) : -1;
}

/// Only a plain vector along the last axis, as kernels expect of a layer normalisation.
bool lies_along_rows(const Shape& shape, const Type& x) {
  return x.ranked && shape.rank() > 0 && shape.rank() <= x.shape.rank() &&
         shape.elements() == shape.back() && x.shape.back() != 1;
}

void recognize(Graph& graph) {
  const Pattern x = any();
  const Pattern epsilon = number();
  const Pattern mean = node<op::Reduce>(x);
  const Pattern d = (x - mean) | x;  // RMS normalisation leaves the mean in
  const Pattern variance = node<op::Reduce>(d * d);
  const Pattern root = map(Fn::kSqrt, variance + epsilon);
  const Pattern normalized = ((d / root) | (d * (1 / root))).where([&](const Matcher& match) {
    const int axis = first_averaged_axis(graph, match.node(variance));
    return axis >= 0 && (!match.has(mean) || first_averaged_axis(graph, match.node(mean)) == axis);
  });

  // A constant factor after any Norm is its scale, and a constant term its bias.
  constexpr size_t kScale = 1;
  constexpr size_t kBias = 2;
  const Pattern norm = node<op::Norm>();
  const Pattern weights = constant();
  const Pattern scaled = norm * weights;
  const Pattern affine = (scaled | (norm + weights)).where([&](const Matcher& match) {
    const Node& layer = match.node(norm);
    return match.uses.count[match[norm]] == 1 && !layer.has(kBias) &&
           !(match.has(scaled) && layer.has(kScale)) &&
           lies_along_rows(graph.shape(match[weights]), graph.type(match[norm]));
  });

  Matcher match(graph);
  for (Node& last : graph.nodes) {
    if (!last.is<op::Map>()) continue;
    if (match(normalized, last)) {
      last.op = op::Norm{first_averaged_axis(graph, match.node(variance)),
                         static_cast<float>(match.number(epsilon)), match.has(mean)};
      last.inputs = {match[x], kNone, kNone};
    } else if (match(affine, last)) {
      const Node& layer = match.node(norm);
      last = {layer.op, layer.inputs, last.outputs, layer.name};
      last.inputs[match.has(scaled) ? kScale : kBias] = match[weights];
    }
  }
}

}  // namespace
}  // namespace skiff::fusion

void skiff::passes::recognize_norms(Graph& graph) { fusion::recognize(graph); }
