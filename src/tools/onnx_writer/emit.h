// From the nodes of a respelt() graph to ONNX's.
#pragma once

#include "ir/graph.h"
#include "tools/onnx_writer/proto.h"

namespace skiff::tools::onnx_writer {

/// Writes a graph's nodes on the named inputs, and its results under the names in `outputs`.
void emit_graph(GraphProto& out, const Graph& graph, const Names& inputs, const Names& outputs);

/// Writes an expression on the named operands, and returns its result.
std::string emit_expression(GraphProto& out, const Expr& expr, const Names& operands);

}  // namespace skiff::tools::onnx_writer
