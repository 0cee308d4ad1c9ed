// A Resize as tables of taps, one for each axis. The reference and every back end read the same
// tables, so they agree on which pixel is nearest, and a kernel needs to know no Resize attribute:
//
//   y[i][j] = sum over a in rows.at(i), b in columns.at(j) of
//             a.weight * b.weight * x[a.index][b.index]
//
// or op::Resize::extrapolation, where the position is outside on any axis.
#pragma once

#include <span>
#include <vector>

#include "ir/geometry.h"

namespace skiff {

struct ResizeTap {
  int64_t index = 0;  ///< always inside the input
  double weight = 1;
};

/// One axis of a Resize.
struct ResizeTaps {
  int64_t size = 0;  ///< of the output
  /// Taps for each output position: 1 for nearest, 2 for linear, 4 for cubic, more with antialias.
  /// A single tap has weight 1.
  int64_t count = 1;
  /// Output i is input i. The table is filled all the same, with one tap for each position.
  bool identity = false;
  std::vector<ResizeTap> taps;  ///< [size][count]
  /// 1 for each position that takes the extrapolation value; empty if none does.
  std::vector<uint8_t> outside;

  std::span<const ResizeTap> at(int64_t position) const {
    return {taps.data() + position * count, static_cast<size_t>(count)};
  }
  bool is_outside(int64_t position) const {
    return !outside.empty() && outside[static_cast<size_t>(position)] != 0;
  }
};

ResizeTaps resize_taps(const op::Resize& resize, const ResizeAxis& axis, int64_t input_size);

/// For a Resize node whose shapes are fixed: a table for every axis of x.
std::vector<ResizeTaps> resize_taps(const Graph& graph, const Node& node);

/// Keys' cubic convolution kernel, at a distance from the sampled point.
double cubic_weight(double distance, double a);

}  // namespace skiff
