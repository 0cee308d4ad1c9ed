// Conv, ConvTranspose and MatMul. A convolution is one matrix product for each tap of its window.
#include "base/math.h"
#include "ir/geometry.h"
#include "reference/integer.h"
#include "reference/rearrange.h"

namespace skiff::reference {
namespace {

constexpr int64_t kInPadding = -1;

/// A window is laid on an image once for each cell of a grid. For each of those: the cell of the
/// image under one tap.
std::vector<int64_t> cells_under(const Shape& tap, const Window& window, const Shape& grid,
                                 const Shape& image) {
  std::vector<int64_t> cells(grid.elements());
  Shape index = Shape::filled(grid.rank(), 0);
  for (int64_t& cell : cells) {
    for (int axis = 0; axis < grid.rank() && cell != kInPadding; ++axis) {
      const int64_t position = index[axis] * window.strides[axis] - window.pads_begin[axis] +
                               tap[axis] * window.dilations[axis];
      cell = position >= 0 && position < image[axis] ? cell * image[axis] + position : kInPadding;
    }
    advance(index, grid);
  }
  return cells;
}

/// The sizes of a convolution or of its transpose. Channels are those of one group.
struct Convolution {
  Convolution(const Call& call, int64_t group_count)
      : window(resolve_window(call.node.op, call.input(0).shape())),
        input(spatial(call.input(0).shape())),
        output(spatial(call.output().shape)),
        images(call.output().shape[0]),
        groups(group_count),
        input_channels(call.input(0).shape()[1] / groups),
        output_channels(call.output().shape[1] / groups) {}

  Window window;
  Shape input;
  Shape output;
  int64_t images;
  int64_t groups;
  int64_t input_channels;
  int64_t output_channels;
  int64_t input_cells = input.elements();
  int64_t output_cells = output.elements();
};

/// The weights of one tap, as a [groups, output channels, input channels] tensor.
Tensor weights_at(const Shape& tap, const Tensor& weights, const Convolution& conv,
                  bool inputs_first) {
  const int64_t taps = conv.window.kernel.elements();
  const int64_t outputs = conv.output_channels;
  const int64_t inputs = conv.input_channels;
  const Shape strides = inputs_first ? Shape{inputs * outputs * taps, taps, outputs * taps}
                                     : Shape{outputs * inputs * taps, inputs * taps, taps};
  return strided(weights, {conv.groups, outputs, inputs},
                 dot(tap, dense_strides(conv.window.kernel)), strides);
}

template <class T>
std::vector<T> convolve(const Convolution& conv, const Call& call) {
  const std::vector<T> x = centred<T>(call, 0);
  const int64_t m = conv.output_channels;
  const int64_t k = conv.input_channels;
  std::vector<T> y(call.output().shape.elements());
  if (x.empty()) return y;  // the weights may be empty too, with any number of taps
  std::vector<T> under_tap(checked_mul(k, conv.output_cells));
  Shape tap = Shape::filled(conv.window.rank(), 0);
  do {
    const std::vector<T> weights = widen<T>(weights_at(tap, call.input(1), conv, false));
    const std::vector<int64_t> cells = cells_under(tap, conv.window, conv.output, conv.input);
    for (int64_t part = 0; part < conv.images * conv.groups; ++part) {
      auto next = under_tap.begin();
      for (int64_t channel = part * k; channel < (part + 1) * k; ++channel) {
        for (const int64_t cell : cells) {
          *next++ = cell == kInPadding ? 0 : x[channel * conv.input_cells + cell];
        }
      }
      multiply_add(m, conv.output_cells, k, weights.data() + part % conv.groups * m * k,
                   under_tap.data(), y.data() + part * m * conv.output_cells);
    }
  } while (advance(tap, conv.window.kernel));
  return y;
}

template <class T>
std::vector<T> convolve_transposed(const Convolution& conv, const Call& call) {
  const std::vector<T> x = centred<T>(call, 0);
  const int64_t m = conv.output_channels;
  const int64_t k = conv.input_channels;
  std::vector<T> y(call.output().shape.elements());
  if (x.empty()) return y;
  Shape tap = Shape::filled(conv.window.rank(), 0);
  do {
    const std::vector<T> weights = widen<T>(weights_at(tap, call.input(1), conv, true));
    const std::vector<int64_t> cells = cells_under(tap, conv.window, conv.input, conv.output);
    for (int64_t part = 0; part < conv.images * conv.groups; ++part) {
      std::vector<T> from_tap(checked_mul(m, conv.input_cells));
      multiply_add(m, conv.input_cells, k, weights.data() + part % conv.groups * m * k,
                   x.data() + part * k * conv.input_cells, from_tap.data());
      auto next = from_tap.begin();
      for (int64_t channel = part * m; channel < (part + 1) * m; ++channel) {
        for (const int64_t cell : cells) {
          if (cell != kInPadding) y[channel * conv.output_cells + cell] += *next;
          ++next;
        }
      }
    }
  } while (advance(tap, conv.window.kernel));
  return y;
}

/// The axes of a MatMul's operand before its matrix.
Shape batch_of(const Shape& shape) { return shape.slice(0, std::max(0, shape.rank() - 2)); }

template <class T>
std::vector<T> multiply(const Call& call) {
  const Shape& a_shape = call.input(0).shape();
  const Shape& b_shape = call.input(1).shape();
  const int64_t m = a_shape.rank() > 1 ? a_shape[a_shape.rank() - 2] : 1;
  const int64_t n = b_shape.rank() > 1 ? b_shape.back() : 1;
  const int64_t k = a_shape.back();
  const Shape batch =
      call.output().shape.slice(0, std::max(batch_of(a_shape).rank(), batch_of(b_shape).rank()));
  const Shape a_strides = broadcast_strides(batch_of(a_shape), batch);
  const Shape b_strides = broadcast_strides(batch_of(b_shape), batch);

  const std::vector<T> a = centred<T>(call, 0);
  const std::vector<T> b = centred<T>(call, 1);
  std::vector<T> y(call.output().shape.elements());
  Shape index = Shape::filled(batch.rank(), 0);
  T* next = y.data();
  do {
    multiply_add(m, n, k, a.data() + dot(index, a_strides) * m * k,
                 b.data() + dot(index, b_strides) * k * n, next);
    next += m * n;
  } while (advance(index, batch));
  return y;
}

template <class T>
Tensor result_of(const std::vector<T>& sums, int64_t run, const Call& call) {
  if constexpr (std::is_integral_v<T>) {
    const IntegerMath* math = integers_of(call.node.op);
    if (math != nullptr) return from_sums(*math, call.output().shape, sums, run);
  }
  return narrow(call.output(), sums);
}

/// Adds the bias, each of whose values serves `run` sums in a row, and applies the epilogue.
template <class T>
Tensor finish(std::vector<T> sums, int64_t run, const Call& call) {
  if (call.has(op::kBiasSlot)) {
    const std::vector<T> bias = widen<T>(call.input(op::kBiasSlot));
    for (auto next = sums.begin(); next != sums.end();) {
      for (const T value : bias) {
        for (int64_t i = 0; i < run; ++i) *next++ += value;
      }
    }
  }
  std::vector<Tensor> operands{result_of(sums, run, call)};
  const Expr& epilogue = *epilogue_of(call.node.op);
  if (epilogue.empty()) return operands[0];
  for (size_t slot = op::kBiasSlot + 1; slot < call.node.inputs.size(); ++slot) {
    operands.push_back(call.input(slot));
  }
  return map(epilogue, operands, call.output().shape);
}

}  // namespace

Tensor compute(const op::Conv& conv, const Call& call) {
  const Convolution sizes(call, conv.groups);
  return with_sum_type(call.input(0).dtype(), [&]<class T>(T) {
    return finish(convolve<T>(sizes, call), sizes.output.elements(), call);
  });
}

Tensor compute(const op::ConvTranspose& conv, const Call& call) {
  const Convolution sizes(call, conv.groups);
  return with_sum_type(call.input(0).dtype(), [&]<class T>(T) {
    return finish(convolve_transposed<T>(sizes, call), sizes.output.elements(), call);
  });
}

Tensor compute(const op::MatMul& /*matmul*/, const Call& call) {
  return with_sum_type(call.input(0).dtype(),
                       [&]<class T>(T) { return finish(multiply<T>(call), 1, call); });
}

}  // namespace skiff::reference
