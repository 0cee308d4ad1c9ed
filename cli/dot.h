// Draws a plan for Graphviz.
#pragma once

#include <string>
#include <vector>

#include "skiff/report.h"

namespace skiff::cli {

/// One box for each node, coloured by device, with shapes on the edges.
std::string to_dot(const std::vector<TensorInfo>& inputs, const PlanReport& plan);

}  // namespace skiff::cli
