// Foldings for the operators that look along some axes. `marks` has 1 for each of those.
#pragma once

#include "cpu/planner.h"

namespace skiff::cpu {

/// The other axes | the marked axes | the run of unmarked axes at the end of `order`.
Folding across(const Shape& shape, const Shape& order, const Shape& marks);

/// The result of a Reduce, seen with its reduced axes kept.
Grid write_reduced(Planner& planner, const Node& node, const Folding& input, const Shape& marks);

}  // namespace skiff::cpu
