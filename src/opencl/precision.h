// Which values of a region stay in float when the precision is fp16.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace skiff::opencl {

inline constexpr double kLargestHalf = 65504;

/// The names of the layers that run in fp32.
using LayerSet = std::set<std::string, std::less<>>;

/// For each value, whether it must not be stored in half. Those are:
/// - what the layers of `fp32_layers` read and write;
/// - whole numbers and positions: floats that come from integers, or go to them or to a grid;
/// - sums and other statistics, which are few and often large;
/// - whatever an attention mask's huge constant has touched;
/// - copies of any of these, and of the region's inputs.
std::vector<bool> find_wide_values(const Graph& graph, const LayerSet& fp32_layers);

}  // namespace skiff::opencl
