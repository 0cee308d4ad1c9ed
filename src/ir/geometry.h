// What a node does with positions, decoded once for the shape rules and for every back end.
// These need a ranked first operand and constant shape operands.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace skiff {

/// The window of a Conv, ConvTranspose or Pool with explicit padding, for a fixed input shape.
Window resolve_window(const Op& op, const Shape& input);

/// The values of an integer shape operand, of which there may be as many as a tensor has axes.
Shape constant_list(const Graph& graph, ValueId id);

/// Turns axes that may count from the end into 0..rank-1. Throws Error if one comes twice.
Shape normalize_axes(Shape axes, int rank);

/// For a Reduce: 1 for each axis of x that is reduced, else 0.
Shape reduced_axes(const Graph& graph, const Node& node);

/// For a Slice, on every axis of x: output i is input starts + i * steps, for i below counts.
struct SliceRanges {
  Shape starts;
  Shape steps;
  Shape counts;
};
SliceRanges slice_ranges(const Graph& graph, const Node& node);

/// For a Pad, on every axis of x.
struct PadAmounts {
  Shape begin;
  Shape end;
};
PadAmounts pad_amounts(const Graph& graph, const Node& node);

/// For a Resize, on every axis of x.
struct ResizeAxis {
  int64_t size = kFree;  ///< of the output
  double scale = 1;      ///< as the coordinate transform uses it
  double roi_start = 0;
  double roi_end = 1;
};
std::vector<ResizeAxis> resize_axes(const Graph& graph, const Node& node);

}  // namespace skiff
