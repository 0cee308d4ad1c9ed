#include "passes/weights/sources.h"

#include "base/convert.h"
#include "base/math.h"
#include "reference/evaluate.h"

namespace skiff::passes {
namespace {

bool is_sixteen_bits(DType dtype) { return is_float(dtype) && size_of(dtype) == 2; }
bool is_byte_type(DType dtype) { return dtype == DType::kInt8 || dtype == DType::kUInt8; }

/// Values that broadcast to a matrix of this shape.
MatrixSource::Strided spread_over(const Tensor& values, const Shape& shape) {
  if (!values || values.elements() == 1) return {values};
  const Shape strides = broadcast_strides(values.shape(), shape);
  return {values, {strides[0], strides[1]}};
}

Tensor optional_constant(const Graph& graph, const Node& node, size_t slot) {
  return node.has(slot) ? graph.constant(node.inputs[slot]) : Tensor();
}

bool has_constant_factors(const Graph& graph, const Node& dequantize) {
  return graph.is_constant(dequantize.inputs[1]) &&
         (!dequantize.has(2) || graph.is_constant(dequantize.inputs[2]));
}

MatrixSource quantized_matrix(const Tensor& codes, const Tensor& scales, const Tensor& zeros) {
  MatrixSource matrix = dense_matrix(codes);
  matrix.scales = spread_over(scales, codes.shape());
  matrix.zeros = spread_over(zeros, codes.shape());
  return matrix;
}

/// `codes` as a Dequantize node would convert them.
std::optional<WeightsFound> dequantized_matrix(const Graph& graph, const Node& node,
                                               ValueId codes) {
  if (!graph.is_constant(codes) || graph.shape(codes).rank() != 2 ||
      !has_constant_factors(graph, node)) {
    return std::nullopt;
  }
  const Tensor& scales = graph.constant(node.inputs[1]);
  if (is_byte_type(graph.dtype(codes))) {
    return WeightsFound{
        quantized_matrix(graph.constant(codes), scales, optional_constant(graph, node, 2))};
  }
  const bool only_widens =
      is_sixteen_bits(graph.dtype(codes)) && !node.has(2) && to_doubles(scales) == std::vector{1.0};
  if (!only_widens) return std::nullopt;
  return WeightsFound{dense_matrix(graph.constant(codes))};
}

std::optional<WeightsFound> block_matrix(const Graph& graph, const Node& node) {
  const op::DequantizeBlocks& how = *node.as<op::DequantizeBlocks>();
  if (how.shape.rank() != 2) return std::nullopt;
  const Tensor& scales = graph.constant(node.inputs[1]);
  MatrixSource matrix{.sizes = {how.shape[0], how.shape[1]},
                      .elements = {graph.constant(node.inputs[0]), {how.stride, 1}},
                      .codes = {how.bits, how.is_signed},
                      .scales = spread_over(scales, scales.shape()),
                      .zeros = spread_over(optional_constant(graph, node, 2), scales.shape())};
  matrix.blocks[how.axis] = how.block;
  return WeightsFound{matrix, true, how.allows_rounding};
}

/// Whether a Map is that one function of its operands.
bool is_single(const Node& map, Fn fn) {
  const std::vector<Term>& terms = map.as<op::Map>()->expr.terms;
  return terms.back().fn == fn && std::ssize(terms) == info(fn).arity + 1 &&
         std::ssize(map.inputs) == info(fn).arity;
}

ValueId before_reshapes(const SourceFinder& finder, ValueId id) {
  while (const Node* reshape = finder.producer<op::Reshape>(id)) id = reshape->inputs[0];
  return id;
}

/// The other factor, if the node multiplies `factor` by one; else kNone.
ValueId other_factor(const Node* node, ValueId factor) {
  if (node == nullptr || !node->is<op::Map>() || !is_single(*node, Fn::kMul)) return kNone;
  if (node->inputs[0] == factor) return node->inputs[1];
  return node->inputs[1] == factor ? node->inputs[0] : kNone;
}

}  // namespace

MatrixSource dense_matrix(const Tensor& elements) {
  const Shape& shape = elements.shape();
  return {.sizes = {shape[0], shape[1]},
          .elements = {elements, {shape[1], 1}},
          .codes = {8, elements.dtype() == DType::kInt8}};
}

bool gathers_rows(const Graph& graph, const Node& node) {
  const auto* gather = node.as<op::Gather>();
  return gather != nullptr && gather->indexing == op::Indexing::kSlices &&
         graph.shape(node.inputs[0]).rank() == 2 && (gather->axis == 0 || gather->axis == -2);
}

std::optional<WeightsFound> SourceFinder::weights(ValueId id) const {
  bool is_transposed = false;
  while (graph.shape(id).rank() == 2) {
    const Node* map = producer<op::Map>(id);
    if (const Node* transpose = producer<op::Transpose>(id)) {
      const Shape& order = transpose->as<op::Transpose>()->permutation;
      is_transposed ^= order.rank() == 0 || normalize_axis(order[0], 2) == 1;
      id = transpose->inputs[0];
    } else if (map != nullptr && is_single(*map, Fn::kCast) && is_float(graph.dtype(id))) {
      id = map->inputs[0];
    } else {
      break;
    }
  }
  std::optional<WeightsFound> found;
  if (const Node* blocks = producer<op::DequantizeBlocks>(id)) {
    found = block_matrix(graph, *blocks);
  } else if (const Node* dequantize = producer<op::Dequantize>(id)) {
    found = dequantized_matrix(graph, *dequantize, dequantize->inputs[0]);
  } else if (graph.is_constant(id) && graph.shape(id).rank() == 2 &&
             is_sixteen_bits(graph.dtype(id))) {
    found = WeightsFound{dense_matrix(graph.constant(id))};
  }
  if (found && is_transposed) found->matrix = found->matrix.transposed();
  return found;
}

std::optional<WeightsFound> SourceFinder::filters(ValueId id) const {
  const Node* node = producer<op::Dequantize>(id);
  if (node == nullptr || !graph.is_constant(node->inputs[0]) ||
      !is_byte_type(graph.dtype(node->inputs[0])) || !has_constant_factors(graph, *node)) {
    return std::nullopt;
  }
  const Shape& shape = graph.shape(id);
  if (shape.elements() == 0) return std::nullopt;
  Tensor factors[] = {graph.constant(node->inputs[1]), optional_constant(graph, *node, 2)};
  for (Tensor& values : factors) {
    if (!values || values.elements() == 1) continue;
    const bool by_filter =
        values.shape().rank() == shape.rank() && values.shape()[0] == values.elements();
    if (!by_filter) return std::nullopt;
    values = values.reshaped({shape[0], 1});
  }
  Shape channels_last{0};
  for (int axis = 2; axis < shape.rank(); ++axis) channels_last.push_back(axis);
  channels_last.push_back(1);
  const Tensor rows = reference::evaluate(op::Transpose{channels_last},
                                          std::array{graph.constant(node->inputs[0])})[0]
                          .reshaped({shape[0], shape.elements() / shape[0]});
  return WeightsFound{quantized_matrix(rows, factors[0], factors[1]).transposed()};
}

std::optional<WeightsFound> SourceFinder::gathered_table(const Node& dequantize) const {
  const Node* gather = producer<op::Gather>(dequantize.inputs[0]);
  const auto is_single_number = [&](size_t slot) {
    return !dequantize.has(slot) || graph.shape(dequantize.inputs[slot]).elements() == 1;
  };
  if (gather == nullptr || !gathers_rows(graph, *gather) ||
      !has_constant_factors(graph, dequantize) || !is_single_number(1) || !is_single_number(2)) {
    return std::nullopt;
  }
  return dequantized_matrix(graph, dequantize, gather->inputs[0]);
}

std::optional<DynamicInput> SourceFinder::dynamic_input(ValueId id) const {
  const Node* dequantize = producer<op::Dequantize>(id);
  if (dequantize == nullptr) return std::nullopt;
  const Node* quantize = producer<op::Quantize>(dequantize->inputs[0]);
  if (quantize == nullptr || !quantize->as<op::Quantize>()->is_dynamic ||
      before_reshapes(*this, dequantize->inputs[2]) != quantize->inputs[2]) {
    return std::nullopt;
  }
  const ValueId scale = before_reshapes(*this, dequantize->inputs[1]);
  if (scale == quantize->inputs[1]) return DynamicInput{quantize->inputs[0]};
  if (!graph.is_constant(scale) || to_doubles(graph.constant(scale)) != std::vector{1.0}) {
    return std::nullopt;
  }
  return DynamicInput{quantize->inputs[0], quantize->inputs[1]};
}

std::optional<ScalingFound> SourceFinder::scaling(ValueId sums, ValueId input_scale) const {
  const int reader = uses.last[sums];
  if (uses.count[sums] != 1 || reader == std::ssize(graph.nodes)) return std::nullopt;
  const ValueId both = other_factor(&graph.nodes[reader], sums);
  const ValueId own = other_factor(producer<op::Map>(both), input_scale);
  if (!graph.is_constant(own)) return std::nullopt;
  return ScalingFound{reader, graph.constant(own)};
}

}  // namespace skiff::passes
