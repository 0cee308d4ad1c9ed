// Max and average pooling, over any number of spatial axes.
#include "base/math.h"
#include "ir/geometry.h"
#include "reference/integer.h"
#include "reference/rearrange.h"

namespace skiff::reference {
namespace {

/// A window's taps on one axis that fall inside the input.
struct AxisTaps {
  int64_t first;
  int64_t step;
  int64_t count;
  int64_t count_with_padding;
};

AxisTaps adaptive_taps(int64_t position, int64_t input, int64_t output) {
  const int64_t first = position * input / output;
  const int64_t count = ceil_div((position + 1) * input, output) - first;
  return {first, 1, count, count};
}

AxisTaps sliding_taps(const Window& window, int axis, int64_t position, int64_t input) {
  const int64_t start = position * window.strides[axis] - window.pads_begin[axis];
  const int64_t step = window.dilations[axis];
  const auto taps_before = [&](int64_t limit) {
    return std::min(window.kernel[axis], ceil_div(std::max<int64_t>(0, limit - start), step));
  };
  const int64_t skipped = taps_before(0);
  return {start + skipped * step, step, taps_before(input) - skipped,
          taps_before(input + window.pads_end[axis])};
}

/// The cells of one channel that an output position covers, in row-major order.
struct Patch {
  std::vector<int64_t> cells{0};
  double divisor = 1;
};

Patch patch_at(const op::Pool& pool, const Window& window, const Shape& position,
               const Shape& input, const Shape& output) {
  if (input.elements() == 0) return {.cells = {}};  // its other axes may have any size
  Patch patch;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const AxisTaps taps = pool.adaptive ? adaptive_taps(position[axis], input[axis], output[axis])
                                        : sliding_taps(window, axis, position[axis], input[axis]);
    std::vector<int64_t> cells;
    cells.reserve(patch.cells.size() * taps.count);
    for (const int64_t outer : patch.cells) {
      for (int64_t i = 0; i < taps.count; ++i) {
        cells.push_back(outer * input[axis] + taps.first + i * taps.step);
      }
    }
    patch.cells = std::move(cells);
    patch.divisor *= static_cast<double>(pool.count_padding ? taps.count_with_padding : taps.count);
  }
  return patch;
}

template <class T>
T average(const op::Pool& pool, const T* channel, const Patch& patch) {
  double sum = 0;
  for (const int64_t cell : patch.cells) sum += static_cast<double>(channel[cell]);
  if (pool.integers) return from_sum(*pool.integers, static_cast<int64_t>(sum), patch.divisor);
  return static_cast<T>(sum / patch.divisor);
}

template <class T>
int64_t largest_cell(const T* channel, const Patch& patch) {
  int64_t best = patch.cells[0];
  for (const int64_t cell : patch.cells) {
    if (beats(channel[cell], channel[best], true)) best = cell;
  }
  return best;
}

template <class T>
std::vector<Tensor> pool_as(const op::Pool& pool, const Call& call) {
  const Shape& shape = call.input(0).shape();
  const Window window = pool.adaptive ? pool.window : resolve_window(call.node.op, shape);
  const Shape input = spatial(shape);
  const Shape output = spatial(call.output().shape);
  const int64_t input_cells = input.elements();
  const int64_t output_cells = output.elements();

  const std::vector<T> x = centred<T>(call, 0);
  std::vector<T> y(call.output().shape.elements());
  std::vector<int64_t> indices(y.size());
  Shape position = Shape::filled(output.rank(), 0);
  for (int64_t cell = 0; cell < output_cells; ++cell, advance(position, output)) {
    const Patch patch = patch_at(pool, window, position, input, output);
    if (patch.cells.empty() && !pool.integers) continue;
    for (int64_t channel = 0; channel < shape[0] * shape[1]; ++channel) {
      const int64_t from = channel * input_cells;
      const int64_t to = channel * output_cells + cell;
      if (pool.kind == op::Pool::Kind::kAverage) {
        y[to] = average(pool, x.data() + from, patch);
      } else {
        indices[to] = from + largest_cell(&x[from], patch);
        y[to] = x[indices[to]];
      }
    }
  }
  if (!pool.indices) return {narrow(call.output(), y)};
  return {narrow(call.output(0), y), narrow(call.output(1), indices)};
}

}  // namespace

std::vector<Tensor> compute(const op::Pool& pool, const Call& call) {
  const bool divides = pool.kind == op::Pool::Kind::kAverage && !pool.integers;
  return with_wide_type(divides ? DType::kFloat64 : call.output().dtype,
                        [&]<class T>(T) { return pool_as<T>(pool, call); });
}

}  // namespace skiff::reference
