// What a reference kernel is given, and the list of them: one `compute` for each operator.
//
// The shape rule has accepted the operands. Unless the operator is dynamic, some output is not
// empty. An operand may be.
#pragma once

#include <span>
#include <vector>

#include "ir/graph.h"

namespace skiff::reference {

/// One node, in a graph where all its operands are constants.
struct Call {
  const Graph& graph;
  const Node& node;

  bool has(size_t slot) const { return node.has(slot); }
  const Tensor& input(size_t slot) const { return graph.constant(node.inputs[slot]); }
  const Type& output(size_t index = 0) const { return graph.type(node.outputs[index]); }
};

// linear.cpp
Tensor compute(const op::Conv& conv, const Call& call);
Tensor compute(const op::ConvTranspose& conv, const Call& call);
Tensor compute(const op::MatMul& matmul, const Call& call);

// pool.cpp
std::vector<Tensor> compute(const op::Pool& pool, const Call& call);

// sampling.cpp
Tensor compute(const op::Resize& resize, const Call& call);
Tensor compute(const op::GridSample& sample, const Call& call);
Tensor compute(const op::RoiAlign& align, const Call& call);

// rows.cpp
Tensor compute(const op::Reduce& reduce, const Call& call);
Tensor compute(const op::Cumulative& scan, const Call& call);
Tensor compute(const op::Softmax& softmax, const Call& call);
Tensor compute(const op::Norm& norm, const Call& call);
std::vector<Tensor> compute(const op::TopK& top, const Call& call);

// elementwise.cpp
Tensor compute(const op::Map& map, const Call& call);
Tensor compute(const op::Quantize& quantize, const Call& call);
Tensor compute(const op::Dequantize& dequantize, const Call& call);
/// The expression over operands that broadcast to `shape`.
Tensor map(const Expr& expr, std::span<const Tensor> operands, const Shape& shape);

// packed.cpp
Tensor compute(const op::PackedMatMul& product, const Call& call);
Tensor compute(const op::PackedGather& gather, const Call& call);
Tensor compute(const op::DequantizeBlocks& blocks, const Call& call);

// integer.cpp
Tensor compute(const op::QuantizedBinary& binary, const Call& call);
Tensor compute(const op::LookupTable& lookup, const Call& call);

// movement.cpp
Tensor compute(const op::Reshape& reshape, const Call& call);
Tensor compute(const op::Transpose& transpose, const Call& call);
Tensor compute(const op::Slice& slice, const Call& call);
Tensor compute(const op::Concat& concat, const Call& call);
Tensor compute(const op::Pad& pad, const Call& call);
Tensor compute(const op::Expand& expand, const Call& call);
Tensor compute(const op::BitCast& cast, const Call& call);

// indexing.cpp
Tensor compute(const op::Gather& gather, const Call& call);
Tensor compute(const op::Scatter& scatter, const Call& call);
Tensor compute(const op::ShapeOf& shape_of, const Call& call);
Tensor compute(const op::Range& range, const Call& call);
Tensor compute(const op::NonZero& non_zero, const Call& call);

// attention.cpp
Tensor compute(const op::Attention& attention, const Call& call);
Tensor compute(const op::UpdateCache& update, const Call& call);

// random.cpp
Tensor compute(const op::Random& random, const Call& call);

// nms.cpp
std::vector<Tensor> compute(const op::Nms& nms, const Call& call);

// rnn.cpp
std::vector<Tensor> compute(const op::Rnn& rnn, const Call& call);

}  // namespace skiff::reference
