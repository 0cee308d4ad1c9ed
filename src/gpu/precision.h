// Which values of a region stay in float when the precision is fp16.
#pragma once

#include <vector>

#include "backend/backend.h"

namespace skiff::gpu {

inline constexpr double kLargestHalf = 65504;

/// For each value, whether it must not be stored in half. Those are:
/// - what the layers of `fp32_layers` read and write;
/// - whole numbers and positions: floats that come from integers, or go to them or to a grid;
/// - sums and other statistics, which are few and often large;
/// - whatever an attention mask's huge constant has touched;
/// - copies of any of these, and of the region's inputs.
std::vector<bool> find_wide_values(const Graph& graph, const Fp32Layers& fp32_layers);

}  // namespace skiff::gpu
