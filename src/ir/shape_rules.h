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

/// Throws Error for a size so large that arithmetic on it could overflow.
void check_size(const Type& type);

/// NumPy's broadcast of two shapes that may have free dimensions.
Shape broadcast(const Shape& a, const Shape& b);

/// Whether broadcasting `from` against `to` is sure to leave `to` as it is.
bool broadcasts_into(const Type& from, const Type& to);

}  // namespace skiff
