// Cuts a batch of matrices into the areas that tasks compute.
#pragma once

#include "base/math.h"
#include "cpu/kernels/f32/kernels.h"
#include "cpu/view.h"

namespace skiff::cpu {

struct Tiling {
  /// One direction: `size` in `parts`, cut at multiples of `unit`.
  struct Cut {
    int64_t size = 1;
    int64_t unit = 1;
    int64_t parts = 1;

    /// At least so many parts, or as many as there can be.
    void refine(int64_t wanted) { parts = std::min(std::max(parts, wanted), ceil_div(size, unit)); }
    /// The size of the largest part.
    int64_t most() const { return std::min(size, ceil_div(ceil_div(size, unit), parts) * unit); }
    Range at(int64_t index) const { return part_of(size, parts, index, unit); }
  };

  int64_t batches = 1;
  Cut rows;
  Cut columns;
  /// A thread takes neighbouring tasks. This gives it columns of its own, and otherwise rows.
  bool by_columns = false;

  int64_t tasks() const { return batches * rows.parts * columns.parts; }

  /// Makes about `wanted` tasks, from the preferred direction first.
  Tiling& refine(int64_t wanted) {
    Cut& first = by_columns ? columns : rows;
    Cut& second = by_columns ? rows : columns;
    first.refine(ceil_div(wanted, batches * second.parts));
    second.refine(ceil_div(wanted, batches * first.parts));
    return *this;
  }

  Area area(int64_t task) const {
    const int64_t inner = by_columns ? rows.parts : columns.parts;
    const int64_t batch = task / (rows.parts * columns.parts);
    const int64_t index = task % (rows.parts * columns.parts);
    return {batch, rows.at(by_columns ? index % inner : index / inner),
            columns.at(by_columns ? index / inner : index % inner)};
  }
};

/// An area of a result, as micro-kernels take it.
template <class T>
PatchOf<T> patch_of(const Task& task, const Grid& grid, const Area& area) {
  return {grid.at<T>(task, area), grid.row_stride, area.rows.count, area.columns.count};
}

}  // namespace skiff::cpu
