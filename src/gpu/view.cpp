#include "gpu/view.h"

namespace skiff::gpu {

int GpuView::lane_axis() const {
  if (storage->is_image()) return kChannelAxis;
  if (padded_axis != kNoAxis && shape[padded_axis] > 1) return padded_axis;
  int last_long_axis = shape.rank() - 1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    if (strides[axis] == 1) return axis;
    last_long_axis = axis;
  }
  return last_long_axis;
}

GpuView GpuView::part(int axis, int64_t start, int64_t count) const {
  GpuView result = *this;
  result.offset +=
      (storage->is_image() && axis == kChannelAxis ? start / 4 : start) * strides[axis];
  result.shape[axis] = count;
  if (axis == padded_axis && start + count < shape[axis]) result.padded_axis = kNoAxis;
  return result;
}

GpuView GpuView::broadcast(const Shape& to) const {
  GpuView result{storage, to, Shape::filled(to.rank(), 0), offset};
  const int added = to.rank() - shape.rank();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != to[added + axis]) continue;
    result.strides[added + axis] = strides[axis];
    if (axis == padded_axis) result.padded_axis = added + axis;
  }
  return result;
}

GpuView GpuView::transposed(const Shape& permutation) const {
  GpuView result{storage, shape, strides, offset};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    result.shape[axis] = shape[permutation[axis]];
    result.strides[axis] = strides[permutation[axis]];
    if (permutation[axis] == padded_axis) result.padded_axis = axis;
  }
  return result;
}

bool Accessor::is_aligned(int64_t elements) const {
  if (storage->is_image() || lanes.stride != 1 || offset % elements != 0) return false;
  for (const AxisRuns* runs : {&n, &y, &x}) {
    for (const AxisRun& run : *runs) {
      if (run.size > 1 && run.stride % elements != 0) return false;
    }
  }
  return true;
}

Axes Axes::of_image(int rank) { return {{0}, axes_between(2, rank - 1), {rank - 1}, kChannelAxis}; }

Axes Axes::of_elements(int rank, int lanes) {
  const Shape others = axes_between(0, rank, lanes);
  const int count = others.rank();
  const int y_start = std::max(0, count - 2);
  const int x_start = std::max(0, count - 1);
  return {others.slice(0, y_start), others.slice(y_start, x_start), others.slice(x_start, count),
          lanes};
}

Accessor access(const GpuView& view, const Axes& axes) {
  const auto run = [&](int64_t axis) { return AxisRun{view.shape[axis], view.strides[axis]}; };
  const auto runs = [&](const Shape& list) {
    AxisRuns result;
    for (const int64_t axis : list) result.push_back(run(axis));
    return result;
  };
  if (axes.lanes == kNoAxis) {
    return {view.storage, view.offset, runs(axes.n), runs(axes.y), runs(axes.x)};
  }
  return {view.storage,
          view.offset,
          runs(axes.n),
          runs(axes.y),
          runs(axes.x),
          run(axes.lanes),
          axes.lanes == view.padded_axis};
}

Accessor see_rows(const GpuView& view) {
  const int last = view.shape.rank() - 1;
  return access(view, {{}, {}, axes_between(0, last), last});
}

Accessor flattened(const GpuView& view) {
  return access(view, {axes_between(0, view.shape.rank())});
}

Shape axes_between(int first, int last, int except, int and_except) {
  Shape axes;
  for (int axis = first; axis < last; ++axis) {
    if (axis != except && axis != and_except) axes.push_back(axis);
  }
  return axes;
}

}  // namespace skiff::gpu
