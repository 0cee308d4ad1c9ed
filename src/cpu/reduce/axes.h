// How an operator that looks along some axes folds its operand. `marks` has 1 for each such axis.
#pragma once

#include "cpu/planner.h"

namespace skiff::cpu {

/// The other axes, of which the innermost gives the rows | the marked axes.
Folding along(const Shape& shape, const Shape& order, const Shape& marks);

/// The other axes | the marked axes | the run of unmarked axes at the end of `order`.
Folding across(const Shape& shape, const Shape& order, const Shape& marks);

/// The result of a Reduce, seen with its reduced axes kept.
Grid write_reduced(Planner& planner, const Node& node, const Folding& input, const Shape& marks);

}  // namespace skiff::cpu
