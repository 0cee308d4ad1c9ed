// Whole graphs that no one designed: random operators, each on random earlier results. They find
// what goes wrong between operators, in passes, fusions, layouts and the planning of memory.
//
// A quantised one is written as a file writes it, in floats between Quantize and Dequantize. All
// its scales are powers of two, so floats compute it exactly, and integers must give the same bits.
#include <cmath>

#include "builder/axes.h"
#include "tools/conformance/families.h"
#include "tools/conformance/layers.h"

namespace skiff::conformance {
namespace {

using PoolKind = op::Pool::Kind;

/// A value that was made earlier, and has x's shape on the axes from `first_axis` on.
Var partner_of(CaseBuilder& m, Var x, const Vars& earlier, int first_axis) {
  Vars matching;
  for (const Var other : earlier) {
    if (other.type().shape.slice(first_axis, 4) == x.type().shape.slice(first_axis, 4)) {
      matching.push_back(other);
    }
  }
  return matching[m.integer(0, std::ssize(matching) - 1)];
}

Var any_layer(CaseBuilder& m, Var x, const Vars& earlier) {
  const int64_t channels = x.size(1);
  const Shape sizes{x.size(2), x.size(3)};
  const Window window = square(m.pick({3, 3, 5}), m.pick({1, 1, 1, 2}));
  switch (m.integer(0, 21)) {
    case 0:
    case 1: return pointwise(m, x, m.chance() ? channels : m.channels(32));
    case 2: return conv(m, x, m.chance() ? channels : m.channels(32), window);
    case 3: return conv(m, x, 2 * m.channels(8), any_window(m, sizes, 3), 2 - channels % 2);
    case 4: return depthwise(m, x, window);
    case 5:
    case 6: return activation(m, x);
    case 7: return batch_norm(m, x);
    case 8: return apply(m.pick({Fn::kAdd, Fn::kSub, Fn::kMax}), partner_of(m, x, earlier, 1), x);
    case 9: return x + partner_of(m, x, earlier, 1);
    case 10: return x * apply(Fn::kSigmoid, pointwise(m, partner_of(m, x, earlier, 2), 1));
    case 11: return concat({partner_of(m, x, earlier, 2), x}, 1);
    case 12: return concat({x, partner_of(m, x, earlier, 1)}, m.integer(1, 3));
    case 13:
      return channel_range(x, m.integer(0, channels / 2), channels - m.integer(0, channels / 3));
    case 14: return shuffle_channels(x, channels % 3 == 0 ? 3 : 2 - channels % 2);
    case 15: return pool(m.pick({PoolKind::kMax, PoolKind::kAverage}), x, window);
    case 16:
      return resize_to({.mode = op::Resize::Mode::kLinear}, x, {m.size(1, 12), m.size(1, 12)});
    case 17: return squeeze_excite(m, x);
    case 18: return transpose(x, m.pick({Shape{0, 1, 3, 2}, Shape{0, 2, 3, 1}, Shape{0, 3, 1, 2}}));
    case 19: return transpose(dense(m, transpose(x, {0, 2, 3, 1}), m.channels(16)), {0, 3, 1, 2});
    case 20: return x - reduce(op::Reduce::Kind::kMean, x, {m.integer(1, 3)}, true) * 0.5;
    default: return slice(x, {sizes[1] / 3}, {kEnd}, {3}, {m.integer(1, 2)});
  }
}

Window some_window(CaseBuilder& m, Var x) {
  return m.chance(0.75) ? square(m.pick({1, 1, 3, 3, 5}), m.pick({1, 1, 1, 2}))
                        : any_window(m, spatial_sizes(x), 3);
}

Var some_slice(CaseBuilder& m, Var x) {
  const int64_t axis = m.pick({1, 1, 1, 2, 3});
  const int64_t first = m.integer(0, x.size(axis) / 2);
  if (m.chance(0.1)) return slice(x, {-1}, {-kEnd}, {axis}, {-1});
  return slice(x, {first}, {m.integer(first + 1, x.size(axis))}, {axis}, {m.pick({1, 1, 1, 2})});
}

Var some_padding(CaseBuilder& m, Var x) {
  const auto amount = [&] { return m.integer(0, 1); };
  const Var pads = m.builder().integers({0, 0, amount(), amount(), 0, 0, amount(), amount()});
  if (m.chance(0.3)) return m.add(op::Pad{op::Pad::Mode::kEdge}, {x, pads});
  return m.add(op::Pad{}, {x, pads, m.chance() ? Var() : m.builder().scalar(m.pick({0.0, 0.5}))});
}

/// An operator that only picks elements.
Var picked(CaseBuilder& m, Var x, const Vars& earlier) {
  switch (m.integer(0, 8)) {
    case 0: return some_slice(m, x);
    case 1: return some_padding(m, x);
    case 2: return x.size(1) % 2 == 0 ? shuffle_channels(x, 2) : x;
    case 3: return transpose(x, m.pick({Shape{0, 1, 3, 2}, Shape{0, 2, 3, 1}, Shape{0, 3, 1, 2}}));
    case 4: return pool(op::Pool::Kind::kMax, x, some_window(m, x));
    case 5: return resize_by({}, x, 2, 2);
    case 6: return take(x, m.constant({m.size(1, 8)}, {-1, 0, DType::kInt64}), m.integer(1, 3));
    case 7: return concat({x, partner_of(m, x, earlier, 1)}, m.integer(1, 3));
    default: return concat({partner_of(m, x, earlier, 2), x}, 1);
  }
}

/// Also the operators that a back end may leave to another.
Var wider_layer(CaseBuilder& m, Var x, const Vars& earlier) {
  switch (m.integer(0, 11)) {
    case 0: return conv_transpose(m, x, m.channels(16), doubling_window());
    case 1: return m.add(op::Softmax{m.integer(1, 3)}, {x});
    case 2: return m.add(op::Norm{m.integer(1, 3), 0.1F}, {x});
    case 3: {
      const Var bounded = apply(Fn::kTanh, partner_of(m, x, earlier, 1));
      return m.add(op::MatMul{}, {x, move_axis(bounded, -1, -2)}) * 0.3;
    }
    case 4:
    case 5: return picked(m, x, earlier);
    default: return any_layer(m, x, earlier);
  }
}

/// Adds layers, mostly to the latest result. Returns what nothing reads, and a little that is read.
template <class Layer>
Vars grow(CaseBuilder& m, const Layer& layer) {
  Vars values{m.image(m.channels(16), 2, 12)};
  Vars unread = values;
  for (int64_t layers = m.size(4, 16); layers > 0; --layers) {
    const Var x = m.chance(0.7) ? values.back() : values[m.integer(0, std::ssize(values) - 1)];
    if (x.type().shape.elements() > 50000) continue;
    values.push_back(layer(m, x, values));
    if (m.chance(0.95)) std::erase(unread, x);
    unread.push_back(values.back());
  }
  return unread;
}

Vars random_graph(CaseBuilder& m) { return grow(m, wider_layer); }

Vars random_graph_without_passes(CaseBuilder& m) {
  m.test_case().skips_passes = true;
  return random_graph(m);
}

/// Writes layers between pairs of Quantize and Dequantize.
class QuantizedWriter {
 public:
  explicit QuantizedWriter(CaseBuilder& m) : m_(m) {}

  Var layer(Var x, const Vars& earlier) {
    const Var y = unrounded_layer(x, earlier);
    return m_.chance(0.7) ? round_anew(y) : y;
  }

 private:
  DType any_byte_type() { return m_.pick({DType::kInt8, DType::kUInt8}); }

  /// Few scales and zero points, so that neighbours often share them.
  Var round_anew(Var x) {
    const DType dtype = any_byte_type();
    const int64_t least = dtype == DType::kInt8 ? INT8_MIN : 0;
    const Var scale = m_.builder().scalar(m_.pick({0x1p-4, 0x1p-5, 0x1p-5, 0x1p-6}));
    const Var zero =
        m_.builder().scalar(static_cast<double>(least + m_.pick({128, 128, 128, 0, 77})), dtype);
    const op::Quantize quantize{dtype, least + (m_.chance(0.2) ? 1 : 0), least + UINT8_MAX};
    Var values = m_.add(quantize, {x, scale, zero});
    if (m_.chance(0.1)) values = pool(op::Pool::Kind::kMax, values, square(3));
    return rounded_.emplace_back(m_.add(op::Dequantize{}, {values, scale, zero}));
  }

  Var rounded(Var x) {
    return std::find(rounded_.begin(), rounded_.end(), x) != rounded_.end() ? x : round_anew(x);
  }

  /// A power of two for each entry of one axis.
  Var powers(Shape shape, int axis, double usual) {
    std::vector<float> values(shape[axis]);
    for (float& value : values) value = static_cast<float>(usual * m_.pick({0.5, 1.0, 2.0}));
    shape = Shape::filled(shape.rank(), 1);
    shape[axis] = std::ssize(values);
    return m_.builder().constant(Tensor::copy_of(shape, values));
  }

  /// A zero point other than the middle makes weights of nine bits.
  Var dequantized_weights(const Shape& shape, int output_axis) {
    const double terms =
        static_cast<double>(shape.elements()) / static_cast<double>(shape[output_axis]);
    const double usual = std::exp2(-6 - std::round(std::log2(terms) / 2));
    const DType dtype = any_byte_type();
    const double least = dtype == DType::kInt8 ? INT8_MIN : 0;
    const Var scale = m_.chance() ? powers(shape, output_axis, usual) : m_.builder().scalar(usual);
    const Values zeros = m_.chance(0.2) ? Values{least + 100, least + 156, dtype}
                                        : Values{least + 128, least + 128, dtype};
    return m_.add(op::Dequantize{}, {m_.constant(shape, {least, least + UINT8_MAX, dtype}), scale,
                                     m_.constant(scale.type().shape, zeros)});
  }

  Var sixteenths(const Shape& shape) {
    return m_.add(op::Dequantize{},
                  {m_.constant(shape, {-8, 8, DType::kInt32}), m_.builder().scalar(0x1p-4)});
  }

  Var gemm(Var x) {
    const int64_t inputs = x.size(1);
    const int64_t outputs = m_.chance(0.4) ? inputs : m_.channels(32);
    const int64_t kind = m_.integer(0, 6);
    if (kind == 0) {
      const Var matrix = m_.chance() ? dequantized_weights({inputs, outputs}, 1)
                                     : transpose(dequantized_weights({outputs, inputs}, 0), {1, 0});
      const Var rows = m_.add(op::MatMul{}, {move_axis(x, 1, -1), matrix});
      return move_axis(rows + sixteenths({outputs}), -1, 1);
    }
    if (kind == 1) {
      return m_.add(op::ConvTranspose{doubling_window()},
                    {x, dequantized_weights({inputs, outputs, 2, 2}, 1), sixteenths({outputs})});
    }
    const Window window = some_window(m_, x);
    const int64_t groups = kind <= 3 ? inputs : 1;
    const Var filter = dequantized_weights(
        filter_shape(groups > 1 ? inputs : outputs, inputs / groups, window), 0);
    const Var y = m_.add(op::Conv{window, groups},
                         {x, filter, m_.chance(0.8) ? sixteenths({filter.size(0)}) : Var()});
    const Shape channels{y.size(1), 1, 1};
    return m_.chance(0.3) ? y * powers(channels, 0, m_.pick({1, -1})) + sixteenths(channels) : y;
  }

  Var clamped(Var x) { return m_.chance() ? x : m_.chance() ? relu(x) : clamp(x, -0.5, 1.5); }

  Var function_of(Var x) {
    return m_.chance() ? x * clamp(x + 3, 0, 6) * 0.125 : select(less(x, 0), x * 0.125, x);
  }

  Var averaged(Var x) {
    if (m_.chance()) return resize_by({.mode = op::Resize::Mode::kLinear}, x, 2, 2);
    return m_.add(op::Pool{.kind = op::Pool::Kind::kAverage,
                           .window = square(2, m_.pick({1, 2})),
                           .count_padding = m_.chance()},
                  {x});
  }

  Var unrounded_layer(Var x, const Vars& earlier) {
    const Var other = partner_of(m_, x, earlier, 1);
    switch (m_.integer(0, 13)) {
      case 0: return clamped(x);
      case 1: return function_of(rounded(x));
      case 2:
      case 3: return clamped(apply(m_.pick({Fn::kAdd, Fn::kAdd, Fn::kSub}), x, other));
      case 4: return clamped(rounded(x) * rounded(other));
      case 5: return averaged(rounded(x));
      case 6: return m_.add(op::MatMul{}, {rounded(x), move_axis(rounded(other), -1, -2)});
      case 7:
      case 8:
      case 9: return picked(m_, x, earlier);
      default: return clamped(gemm(rounded(x)));
    }
  }

  CaseBuilder& m_;
  Vars rounded_;
};

Vars int8_random_graph(CaseBuilder& m) {
  m.test_case().accuracy = Accuracy::kExact;
  QuantizedWriter writer(m);
  return grow(m,
              [&](CaseBuilder&, Var x, const Vars& earlier) { return writer.layer(x, earlier); });
}

constexpr Family kRandomFamilies[] = {
    {"random_network", [](CaseBuilder& m) { return grow(m, any_layer); }},
    {"random_graph", random_graph, kOnNone},
    {"random_graph_without_passes", random_graph_without_passes, kOnNone},
    {"int8_random_graph", int8_random_graph, kOnNone},
};

}  // namespace

std::span<const Family> random_families() { return kRandomFamilies; }

}  // namespace skiff::conformance
