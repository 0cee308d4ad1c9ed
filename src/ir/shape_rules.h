// Each operator's output types, from its operands' types and its shape operands' values.
//
// The same rules run at import, where they carry along what is known, and at specialisation, where
// everything is. They are also the only check on a model: a kernel may rely on whatever they
// accept.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace skiff {

/// Reads node.op and node.inputs. Throws Error with what was expected and what was found.
std::vector<Type> infer_types(const Graph& graph, const Node& node);

/// Appends a node, with outputs typed by its shape rule, which throws Error on bad operands.
/// Trailing optional operands may be left out. Returns the first output.
ValueId add_node(Graph& graph, Op op, std::vector<ValueId> operands, std::string name = {});

}  // namespace skiff
