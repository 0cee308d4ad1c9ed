// The operators that read indices, and those that make them.
#include "base/math.h"
#include "reference/kernels.h"
#include "reference/numbers.h"
#include "reference/rearrange.h"

namespace skiff::reference {
namespace {

/// What some indices pick from a tensor, in order: `length` elements from each of `starts`.
struct Picks {
  std::vector<int64_t> starts;
  int64_t length = 1;
};

int64_t checked_index(int64_t index, const Shape& shape, int axis) {
  require(index >= -shape[axis] && index < shape[axis], "index {} is outside axis {} of shape {}",
          index, axis, shape);
  return index < 0 ? index + shape[axis] : index;
}

Picks pick_slices(const Shape& shape, int axis, const Tensor& indices) {
  Picks picks{.length = product(shape, axis + 1, shape.rank())};
  const std::vector<int64_t> all = to_integers(indices);
  const int64_t blocks = product(shape, 0, axis);
  for (int64_t block = 0; block < blocks; ++block) {
    for (const int64_t index : all) {
      const int64_t slice = block * shape[axis] + checked_index(index, shape, axis);
      picks.starts.push_back(slice * picks.length);
    }
  }
  return picks;
}

Picks pick_elements(const Shape& shape, int axis, const Tensor& indices) {
  Picks picks;
  const Shape strides = dense_strides(shape);
  Shape position = Shape::filled(shape.rank(), 0);
  for (const int64_t index : to_integers(indices)) {
    const int64_t move = checked_index(index, shape, axis) - position[axis];
    picks.starts.push_back(dot(position, strides) + move * strides[axis]);
    advance(position, indices.shape());
  }
  return picks;
}

Picks pick_points(const Shape& shape, int batch_axes, const Tensor& indices) {
  const Shape& points = indices.shape();
  const int end_axis = batch_axes + static_cast<int>(points.back());
  const int64_t batches = product(shape, 0, batch_axes);
  const int64_t points_in_batch = product(points, batch_axes, points.rank() - 1);
  const std::vector<int64_t> coordinates = to_integers(indices);

  Picks picks{.length = product(shape, end_axis, shape.rank())};
  auto next = coordinates.begin();
  for (int64_t batch = 0; batch < batches; ++batch) {
    for (int64_t point = 0; point < points_in_batch; ++point) {
      int64_t slice = batch;
      for (int axis = batch_axes; axis < end_axis; ++axis) {
        slice = slice * shape[axis] + checked_index(*next++, shape, axis);
      }
      picks.starts.push_back(slice * picks.length);
    }
  }
  return picks;
}

Picks pick(op::Indexing indexing, int64_t axis, const Shape& shape, const Tensor& indices) {
  if (indexing == op::Indexing::kPoints) return pick_points(shape, static_cast<int>(axis), indices);
  const int along = normalize_axis(axis, shape.rank());
  return indexing == op::Indexing::kSlices ? pick_slices(shape, along, indices)
                                           : pick_elements(shape, along, indices);
}

template <class T>
T combine(op::Scatter::Reduction how, T old, T update) {
  using Reduction = op::Scatter::Reduction;
  if (how == Reduction::kAdd) return old + update;
  if (how == Reduction::kMul) return old * update;
  return how == Reduction::kReplace ? update : extreme(old, update, how == Reduction::kMax);
}

}  // namespace

Tensor compute(const op::Gather& gather, const Call& call) {
  const Tensor& x = call.input(0);
  Tensor y(x.dtype(), call.output().shape);
  const Picks picks = pick(gather.indexing, gather.axis, x.shape(), call.input(1));
  int64_t next = 0;
  for (const int64_t start : picks.starts) {
    copy_elements(x, start, y, next, picks.length);
    next += picks.length;
  }
  return y;
}

Tensor compute(const op::Scatter& scatter, const Call& call) {
  const Tensor& x = call.input(0);
  const Picks picks = pick(scatter.indexing, scatter.axis, x.shape(), call.input(1));
  return with_wide_type(x.dtype(), [&]<class T>(T) {
    std::vector<T> y = widen<T>(x);
    const std::vector<T> updates = widen<T>(call.input(2));
    auto next = updates.begin();
    for (const int64_t start : picks.starts) {
      for (int64_t i = start; i < start + picks.length; ++i) {
        y[i] = combine(scatter.reduction, y[i], *next++);
      }
    }
    return narrow(call.output(), y);
  });
}

Tensor compute(const op::ShapeOf& /*shape_of*/, const Call& call) {
  const Shape& shape = call.input(0).shape();
  return from_integers(DType::kInt64, {shape.rank()}, {shape.begin(), shape.end()});
}

Tensor compute(const op::Range& /*range*/, const Call& call) {
  return with_sum_type(call.output().dtype, [&]<class T>(T) {
    const T start = widen<T>(call.input(0))[0];
    const T step = widen<T>(call.input(2))[0];
    std::vector<T> y(call.output().shape.elements());
    for (size_t i = 0; i < y.size(); ++i) y[i] = start + static_cast<T>(i) * step;
    return narrow(call.output(), y);
  });
}

Tensor compute(const op::NonZero& /*non_zero*/, const Call& call) {
  const Shape& shape = call.input(0).shape();
  std::vector<int64_t> coordinates;
  int64_t count = 0;
  Shape index = Shape::filled(shape.rank(), 0);
  for (const double value : to_doubles(call.input(0))) {
    if (value != 0) {
      coordinates.insert(coordinates.end(), index.begin(), index.end());
      ++count;
    }
    advance(index, shape);
  }
  return swap_axes(from_integers(DType::kInt64, {count, shape.rank()}, coordinates), 0, 1);
}

}  // namespace skiff::reference
