// The graph as text, for people and for the tests of passes:
//
//   input %0 float32[1,3,8,8]
//   %1 float32[1,4,8,8] = Conv(%0, const[4,3,3,3], const[4]) pads=[1,1][1,1] then max($0, 0)
//   output %1
#pragma once

#include <string>

#include "ir/graph.h"

namespace skiff {

/// Values are numbered in order of appearance, so equal graphs give equal text.
std::string to_string(const Graph& graph);

}  // namespace skiff
