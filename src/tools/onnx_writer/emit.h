// From the nodes of a respelt() graph to ONNX's.
#pragma once

#include <functional>

#include "ir/geometry.h"
#include "tools/onnx_writer/proto.h"

namespace skiff::tools::onnx_writer {

struct Site;

/// May write a node in some other way, and then returns its results. `root` is the main graph,
/// whose constants every graph can read.
struct Substitute {
  GraphProto& root;
  std::function<std::optional<Names>(const Site&)> write;
};

/// A node that is being written.
struct Site {
  GraphProto& out;
  const Graph& graph;
  const Node& node;
  const Substitute& substitute;
  Names in;

  const Type& type(size_t slot) const { return graph.type(node.inputs[slot]); }
  Shape list(size_t slot) const { return constant_list(graph, node.inputs[slot]); }
  /// The operator with the node's own operands and results.
  Names as(const char* op, Attributes attributes = {}) const {
    return out.nodes(op, node.outputs.size(), in, std::move(attributes));
  }
};

/// Writes a graph's nodes on the named inputs, and its results under the names in `outputs`.
void emit_graph(GraphProto& out, const Graph& graph, const Names& inputs, const Names& outputs,
                const Substitute& substitute);

/// Writes an expression on the named operands, and returns its result.
std::string emit_expression(GraphProto& out, const Expr& expr, const Names& operands);

}  // namespace skiff::tools::onnx_writer
