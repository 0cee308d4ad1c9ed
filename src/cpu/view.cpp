#include "cpu/view.h"

#include <cstdlib>
#include <numeric>

namespace skiff::cpu {
namespace {

/// The stride that an axis of `shape` has in `view`, which broadcasts to it.
int64_t stretched_stride(const View& view, const Shape& shape, int64_t axis) {
  const int64_t own = axis - (shape.rank() - view.shape.rank());
  return own < 0 || view.shape[own] == 1 ? 0 : view.strides[own];
}

/// The one stride of a run of axes; `single` if they hold one element.
std::optional<int64_t> joint_stride(const View& view, const Folding& folding, int first, int last,
                                    int64_t single) {
  int64_t stride = single;
  int64_t inner_size = 1;
  for (int position = last - 1; position >= first; --position) {
    const int64_t axis = folding.order[position];
    if (folding.shape[axis] == 1) continue;
    const int64_t own = stretched_stride(view, folding.shape, axis);
    if (inner_size == 1) stride = own;
    if (own != stride * inner_size) return std::nullopt;
    inner_size *= folding.shape[axis];
  }
  return stride;
}

}  // namespace

View View::restrided(const Shape& to, const Strided& place) const {
  const int64_t bytes = place.offset * static_cast<int64_t>(size_of(dtype));
  return {{origin.buffer, origin.offset + bytes}, dtype, to, place.strides};
}

View View::part(int axis, int64_t start, int64_t count) const {
  View result = restrided(shape, {start * strides[axis], strides});
  result.shape[axis] = count;
  return result;
}

View View::transposed(const Shape& permutation) const {
  View result = *this;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    result.shape[axis] = shape[permutation[axis]];
    result.strides[axis] = strides[permutation[axis]];
  }
  return result;
}

View View::broadcast(const Shape& to) const {
  View stretched{origin, dtype, to, to};
  for (int axis = 0; axis < to.rank(); ++axis) {
    stretched.strides[axis] = stretched_stride(*this, to, axis);
  }
  return stretched;
}

Shape View::order() const {
  // An axis that does not move in memory may go anywhere; it stays out of the way, in front.
  const auto reach = [this](int64_t axis) {
    return shape[axis] == 1 || strides[axis] == 0 ? INT64_MAX : std::abs(strides[axis]);
  };
  Shape axes = row_major(shape.rank());
  for (int64_t* next = axes.begin(); next != axes.end(); ++next) {
    for (int64_t* at = next; at != axes.begin() && reach(at[-1]) < reach(*at); --at) {
      std::swap(at[-1], *at);
    }
  }
  return axes;
}

bool View::coincides(const View& other) const {
  if (origin != other.origin || shape != other.shape) return false;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != other.strides[axis]) return false;
  }
  return true;
}

Shape row_major(int rank) {
  Shape order = Shape::filled(rank, 0);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Shape channels_last(int rank) {
  Shape order = row_major(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Shape strides_in_order(const Shape& shape, const Shape& order) {
  Shape strides = shape;
  int64_t stride = 1;
  for (int position = order.rank() - 1; position >= 0; --position) {
    strides[order[position]] = stride;
    stride *= shape[order[position]];
  }
  return strides;
}

Folding Folding::images(const Shape& shape) {
  return {shape, channels_last(shape.rank()), 1, shape.rank() - 1};
}

Folding Folding::matrices(const Shape& shape) {
  return {shape, row_major(shape.rank()), shape.rank() - 2, shape.rank() - 1};
}

Folding Folding::flat(const Shape& shape) { return {shape, row_major(shape.rank()), 0, 0}; }

int64_t Folding::size(int first, int last) const {
  int64_t product = 1;
  for (int position = first; position < last; ++position) product *= shape[order[position]];
  return product;
}

int64_t Grid::offset(int64_t batch, int64_t row, int64_t column) const {
  int64_t sum = row * row_stride + column * column_stride;
  for (int axis = batch_sizes.rank() - 1; axis >= 0 && batch != 0; --axis) {
    sum += batch % batch_sizes[axis] * batch_strides[axis];
    batch /= batch_sizes[axis];
  }
  return sum;
}

std::optional<Grid> fold(const View& view, const Folding& folding) {
  const int split = folding.first_column_axis;
  const auto column_stride = joint_stride(view, folding, split, folding.order.rank(), 1);
  const auto row_stride =
      joint_stride(view, folding, folding.first_row_axis, split, folding.columns());
  if (!column_stride || !row_stride) return std::nullopt;

  Grid grid{view.origin, view.dtype, *row_stride, *column_stride};
  for (int position = 0; position < folding.first_row_axis; ++position) {
    const int64_t axis = folding.order[position];
    if (folding.shape[axis] == 1) continue;
    grid.batch_sizes.push_back(folding.shape[axis]);
    grid.batch_strides.push_back(stretched_stride(view, folding.shape, axis));
  }
  return grid;
}

}  // namespace skiff::cpu
