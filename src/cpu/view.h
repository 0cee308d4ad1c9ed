// Where values lie, and how kernels see them.
//
// Every value is a strided View of a buffer, so a Transpose, Slice or Expand, and most Reshapes,
// are new strides and no work. Kernels see a batch of matrices, a Grid, by folding axes together:
//
//   image [N,C,H,W], folded as N | H W | C    rows are pixels, and row_stride is the pixel stride
//   scores [B,H,T,T], folded as B H | T | T   one matrix for each head
//
// A view that cannot be folded as a kernel asks is copied first. That is all there is to layouts.
#pragma once

#include <optional>

#include "backend/movement.h"
#include "cpu/step.h"
#include "skiff/dtype.h"
#include "skiff/shape.h"

namespace skiff::cpu {

struct View {
  Address origin;
  DType dtype = DType::kFloat32;
  Shape shape;
  Shape strides;  ///< in elements; may be zero or negative

  explicit operator bool() const { return static_cast<bool>(origin); }
  /// Other elements of the same buffer, at an offset from this origin.
  View restrided(const Shape& to, const Strided& place) const;
  /// `count` positions of an axis.
  View part(int axis, int64_t start, int64_t count) const;
  View transposed(const Shape& permutation) const;
  /// As NumPy would stretch it to `to`.
  View broadcast(const Shape& to) const;
  /// The axes from the outermost in memory to the innermost.
  Shape order() const;
  /// Whether both name the same elements.
  bool coincides(const View& other) const;
};

/// The axes in their own order, and with axis 1 moved to the end.
Shape row_major(int rank);
Shape channels_last(int rank);

/// The strides of a tensor that has no gaps and its axes in `order`.
Shape strides_in_order(const Shape& shape, const Shape& order);

/// A shape's axes in an order, cut into three runs.
struct Folding {
  Shape shape;
  Shape order;
  int first_row_axis = 0;  ///< positions in `order`
  int first_column_axis = 0;

  /// N | spatial axes | C
  static Folding images(const Shape& shape);
  /// The last two axes, in a batch of all the others.
  static Folding matrices(const Shape& shape);
  /// A single dense row.
  static Folding flat(const Shape& shape);

  int64_t batches() const { return size(0, first_row_axis); }
  int64_t rows() const { return size(first_row_axis, first_column_axis); }
  int64_t columns() const { return size(first_column_axis, order.rank()); }

  /// The same cuts in another shape.
  Folding of(const Shape& other) const { return {other, order, first_row_axis, first_column_axis}; }

 private:
  int64_t size(int first, int last) const;
};

/// A rectangle in one matrix of a batch.
struct Area {
  int64_t batch = 0;
  Range rows;
  Range columns;
};

struct Grid {
  Address origin;
  DType dtype = DType::kFloat32;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
  /// Only the axes that have more than one element.
  Shape batch_sizes;
  Shape batch_strides;

  /// In elements, from the origin.
  int64_t offset(int64_t batch, int64_t row = 0, int64_t column = 0) const;
  template <class T = float>
  T* at(const Task& task, int64_t batch, int64_t row = 0, int64_t column = 0) const {
    return task.at<T>(origin) + offset(batch, row, column);
  }
  template <class T = float>
  T* at(const Task& task, const Area& area) const {
    return at<T>(task, area.batch, area.rows.first, area.columns.first);
  }
};

/// The view, broadcast to the folding's shape, if its rows and its columns are each evenly spaced.
std::optional<Grid> fold(const View& view, const Folding& folding);

}  // namespace skiff::cpu
