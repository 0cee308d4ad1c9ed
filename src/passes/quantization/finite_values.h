// Which tensors of a quantised graph can hold no NaN and no infinity, whatever the inputs are.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace skiff::passes {

/// For each value, whether it is known to be finite: it comes from integers, by way of operators
/// that make numbers of numbers. Sums and products of such values are taken not to overflow.
std::vector<bool> finite_values(const Graph& graph);

}  // namespace skiff::passes
