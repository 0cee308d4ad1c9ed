// Single operators on int8, which must give the reference's very bits.
#include <cmath>

#include "builder/axes.h"
#include "ir/integer_limits.h"
#include "tools/conformance/conv_cases.h"
#include "tools/conformance/families.h"

namespace skiff::conformance {
namespace {

constexpr Values kAnyByte{INT8_MIN, INT8_MAX, DType::kInt8};

/// Any bytes; or all -128 or all 127, where narrow partial sums would saturate.
Values some_bytes(CaseBuilder& m) {
  if (m.chance(0.8)) return kAnyByte;
  const double end = m.pick({INT8_MIN, INT8_MAX});
  return {end, end, DType::kInt8};
}

int8_t any_byte(CaseBuilder& m) { return static_cast<int8_t>(m.integer(INT8_MIN, INT8_MAX)); }

int8_t any_zero(CaseBuilder& m) {
  return m.pick<int8_t>({0, INT8_MIN, INT8_MAX, any_byte(m), any_byte(m)});
}

QuantizedBounds any_bounds(CaseBuilder& m) {
  QuantizedBounds bounds{.zero = m.pick<int8_t>({0, INT8_MIN, any_byte(m), any_byte(m)})};
  if (m.chance(0.4)) bounds.min = m.pick<int8_t>({bounds.zero, -INT8_MAX});
  if (m.chance(0.2)) bounds.max = static_cast<int8_t>(m.integer(bounds.min, INT8_MAX));
  return bounds;
}

/// About `usual`. A power of two makes many ties.
float factor_near(CaseBuilder& m, double usual) {
  const double factor = usual * m.real(0.5, 2);
  return static_cast<float>(m.chance(0.2) ? std::exp2(std::round(std::log2(factor))) : factor);
}

/// What a Conv or MatMul has beside its two operands.
struct Requantization {
  std::shared_ptr<IntegerMath> math;
  Var bias;
};

/// Keeps most results between the clamps, whatever the weights and the zero point. Some channels
/// have a huge bias and so the early shift, a negative factor, or one that only clamps.
Requantization any_requantization(CaseBuilder& m, int64_t channels, int64_t terms,
                                  const Values& weights, bool may_give_floats = true) {
  auto math = std::make_shared<IntegerMath>();
  math->zero = any_zero(m);
  math->bounds = any_bounds(m);
  math->result = may_give_floats && m.chance(0.3) ? DType::kFloat32 : DType::kInt8;
  const auto count = static_cast<double>(terms);
  const double usual_sum = 1e4 * (weights.low == weights.high ? 2 * count : std::sqrt(count));
  const double room = INT32_MAX - count * kMaxCentred * kMaxCentred;
  const bool has_bias = m.chance(0.85);
  std::vector<int32_t> bias;
  for (int64_t channel = 0; channel < channels; ++channel) {
    const double size = has_bias && m.chance(0.1) ? room : usual_sum;
    bias.push_back(static_cast<int32_t>(m.real(-size, size)));
    float factor = factor_near(m, (math->result == DType::kInt8 ? 50 : 1) / size);
    if (m.chance(0.1)) factor = -factor;
    if (math->result == DType::kInt8 && m.chance(0.05)) factor = m.pick({0.0F, 3.0F, 600.0F});
    math->factors.push_back(factor);
  }
  return {math, has_bias ? m.builder().constant(Tensor::copy_of({channels}, bias)) : Var()};
}

/// What may follow a float32 result. A sum and a clamp round alike everywhere.
Vars after_gemm(CaseBuilder& m, Var y) {
  if (y.dtype() != DType::kFloat32) return {y};
  if (m.chance(0.4)) {
    m.test_case().accuracy = Accuracy::kScaled;
    return {any_epilogue(m, y)};
  }
  if (m.chance()) y = y + m.input(y.type().shape);
  return {m.chance() ? clamp(y, 0, 1.5) : y};
}

struct Int8s {
  static Var input(CaseBuilder& m, const Shape& shape) {
    m.test_case().accuracy = Accuracy::kExact;
    return m.input(shape, some_bytes(m));
  }

  static Vars layer(CaseBuilder& m, Var x, int64_t outputs, const Window& window,
                    int64_t groups = 1) {
    const int64_t inputs = x.size(1) / groups;
    const Values values = some_bytes(m);
    const Var filter = m.constant(filter_shape(outputs, inputs, window), values);
    const auto [math, bias] =
        any_requantization(m, outputs, inputs * window.kernel.elements(), values);
    return after_gemm(m, m.add(op::Conv{window, groups, {}, math}, {x, filter, bias}));
  }
};

/// Too many channels, or too wide a row, for the CPU to take at once.
Vars int8_conv_depthwise_sliced(CaseBuilder& m) {
  const auto [channels, width] = m.in_turn<std::pair<int64_t, int64_t>>(
      {{m.integer(130, 200), m.integer(50, 70)}, {m.integer(600, 700), m.integer(5, 9)}});
  const Var x = Int8s::input(m, {1, channels, m.size(1, 20), width});
  const int64_t kernel = m.pick({3, 5});
  return Int8s::layer(m, x, channels, square(kernel, m.integer(1, 2)), channels);
}

Vars int8_conv_transposed(CaseBuilder& m) {
  const int64_t groups = m.pick({1, 1, 1, 2, 5});
  const int64_t most_channels = groups == 1 ? 32 : 4;
  const Var x = image<Int8s>(m, groups * m.channels(most_channels), 1, 12);
  const Window window = transposed_window(m, spatial_sizes(x));
  const int64_t outputs = m.channels(most_channels);
  const Values values = some_bytes(m);
  const Var filter = m.constant(filter_shape(x.size(1), outputs, window), values);
  const auto [math, bias] = any_requantization(
      m, groups * outputs, x.size(1) / groups * window.kernel.elements(), values);
  return after_gemm(m, m.add(op::ConvTranspose{window, groups, {}, {}, math}, {x, filter, bias}));
}

Vars int8_matmul_dense(CaseBuilder& m) {
  Shape shape = m.pick({Shape{1}, Shape{m.size(1, 40)}, Shape{m.batch(), m.size(1, 40)}});
  shape.push_back(m.channels(300));
  const Var x = Int8s::input(m, shape);
  const Values values = some_bytes(m);
  const Var matrix = m.constant({x.size(-1), m.channels(200)}, values);
  const auto [math, bias] = any_requantization(m, matrix.size(1), x.size(-1), values);
  return after_gemm(m, m.add(op::MatMul{{}, math}, {x, matrix, bias}));
}

/// Neither operand is constant, and both have zero points.
Vars int8_matmul_batched(CaseBuilder& m) {
  const Shape batch = m.pick({Shape{}, Shape{m.size(1, 4)}, Shape{m.size(1, 3), m.size(1, 4)}});
  const int64_t depth = m.channels(70);
  const auto operand = [&](int64_t rows, int64_t columns) {
    const bool swapped = m.chance(0.3);
    Shape shape = m.chance() ? batch : m.broadcastable(batch);
    shape.push_back(swapped ? columns : rows);
    shape.push_back(swapped ? rows : columns);
    const Var matrix = Int8s::input(m, shape);
    return swapped ? move_axis(matrix, -1, -2) : matrix;
  };
  const Var a = operand(m.size(1, 40), depth);
  const Var b = operand(depth, m.channels(70));
  const std::shared_ptr<IntegerMath> math = any_requantization(m, 1, depth, kAnyByte).math;
  math->second_zero = any_zero(m);
  return after_gemm(m, m.add(op::MatMul{{}, math}, {a, b}));
}

MaybeIntegerMath any_average(CaseBuilder& m) {
  IntegerMath math{.zero = any_zero(m), .factors = {factor_near(m, 1)}, .bounds = any_bounds(m)};
  if (m.chance(0.3)) math = {.zero = math.zero, .factors = {1}, .bounds = {math.zero}};
  return std::make_shared<IntegerMath>(math);
}

/// A maximum only picks elements, so it has no `integers`.
Vars byte_pool(CaseBuilder& m, Var x, op::Pool pool) {
  pool.kind = m.in_turn({op::Pool::Kind::kMax, op::Pool::Kind::kAverage});
  if (pool.kind == op::Pool::Kind::kAverage) pool.integers = any_average(m);
  return {m.add(pool, {x})};
}

Vars int8_pool(CaseBuilder& m) {
  using Rounding = op::Pool::Rounding;
  const Var x = image<Int8s>(m, m.channels(80), 3);
  const int64_t kernel = m.integer(2, 3);
  return byte_pool(m, x,
                   {.window = m.chance() ? usual_window(m, kernel, m.integer(1, 2))
                                         : any_window(m, spatial_sizes(x), 5),
                    .rounding = m.pick({Rounding::kFloor, Rounding::kCeil, Rounding::kCeilInside}),
                    .count_padding = m.chance()});
}

Vars int8_pool_adaptive(CaseBuilder& m) {
  const Var x = image<Int8s>(m, m.channels(70), 1, 30);
  const Shape output = m.chance() ? Shape{1, 1} : Shape{m.size(1, 7), m.size(1, 7)};
  return byte_pool(m, x, {.window = Window::of(output), .adaptive = true});
}

/// Some images are so large that the divisor needs the early shift.
Vars int8_mean(CaseBuilder& m) {
  const Var x =
      m.chance(0.2) ? image<Int8s>(m, m.channels(4), 190, 200) : image<Int8s>(m, m.channels(130));
  const op::Reduce mean{
      .kind = op::Reduce::Kind::kMean, .keep_dims = m.chance(), .integers = any_average(m)};
  return {m.add(mean, {x, m.builder().integers({2, 3})})};
}

Vars int8_mean_of_any_axis(CaseBuilder& m) {
  const Var x = Int8s::input(m, m.shape(1, 4));
  const op::Reduce mean{
      .kind = op::Reduce::Kind::kMean, .keep_dims = m.chance(), .integers = any_average(m)};
  return {m.add(mean, {x, m.builder().integers({m.integer(0, x.rank() - 1)})})};
}

Vars int8_resize(CaseBuilder& m) {
  const Var x = image<Int8s>(m, m.channels(70), 2, 16);
  op::Resize resize =
      any_resize(m, m.in_turn({op::Resize::Mode::kNearest, op::Resize::Mode::kLinear}));
  if (resize.mode == op::Resize::Mode::kLinear) resize.integers = any_average(m);
  if (m.chance(0.4)) return {resize_to(resize, x, {m.size(1, 40), m.size(1, 40)})};
  const float scale = m.pick({2.0F, 2.0F, 4.0F, 1.5F, 0.5F, 0.7F});
  return {resize_by(resize, x, scale, m.chance(0.8) ? scale : 1)};
}

Var any_binary(CaseBuilder& m, op::QuantizedBinary::Kind kind, Var a, Var b) {
  op::QuantizedBinary binary{
      .kind = kind, .zeros = {any_zero(m), any_zero(m)}, .bounds = any_bounds(m)};
  if (kind == op::QuantizedBinary::Kind::kAdd) {
    for (int16_t& weight : binary.weights) {
      weight = static_cast<int16_t>(m.pick<int64_t>(
          {INT16_MAX, 1 << 14, m.integer(1, INT16_MAX), m.integer(-INT16_MAX, INT16_MAX)}));
    }
    binary.scale = FixedPointMultiplier::of(std::exp2(-m.pick({15, 15, 14, 16, 12, 20})));
  } else {
    binary.scale = FixedPointMultiplier::of(factor_near(m, m.pick({0.005, 0.005, 0.1})));
  }
  return m.chance() ? m.add(binary, {a, b}) : m.add(binary, {b, a});
}

Vars byte_binary(CaseBuilder& m, op::QuantizedBinary::Kind kind) {
  const Var a = m.chance(0.7) ? image<Int8s>(m, m.channels(80)) : Int8s::input(m, m.shape(0, 4));
  Shape shape = a.type().shape;
  if (m.chance(0.25) && shape.rank() == 4) shape = {shape[0], shape[1], 1, 1};
  if (m.chance(0.25)) shape = m.broadcastable(shape);
  const Var b = m.chance(0.8) ? Int8s::input(m, shape) : m.constant(shape, some_bytes(m));
  return {any_binary(m, kind, a, b)};
}

Vars int8_lookup(CaseBuilder& m) {
  const Var x = m.chance() ? image<Int8s>(m, m.channels(80)) : Int8s::input(m, m.shape(0, 4));
  return {m.add(op::LookupTable{}, {x, m.constant({op::LookupTable::kEntries}, kAnyByte)})};
}

Var quantized(CaseBuilder& m, Var x, float scale) {
  const QuantizedBounds bounds = any_bounds(m);
  const op::Quantize quantize{.min = bounds.min, .max = bounds.max, .ties_away = m.chance()};
  Builder& b = m.builder();
  return m.add(quantize, {x, b.scalar(scale), b.scalar(bounds.zero, DType::kInt8)});
}

/// Some inputs are all ties, next to ties, or far past the clamps.
Vars int8_quantize(CaseBuilder& m) {
  m.test_case().accuracy = Accuracy::kExact;
  const float scale = factor_near(m, 0.06);
  const Shape shape =
      m.chance() ? Shape{m.batch(), m.channels(40), m.size(1, 20), m.size(1, 20)} : m.shape(0, 4);
  std::vector<double> edges{1e30, -1e30, INFINITY, -INFINITY, 0, 0.49999997 * scale};
  for (int i = 0; i < 100; ++i) {
    const float tie = (static_cast<float>(any_byte(m)) + 0.5F) * scale;
    edges.push_back(m.pick({tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 2 * tie)}));
  }
  const Var x = m.chance() ? m.input_of(shape, edges) : m.input(shape, {-10, 10});
  return {quantized(m, x, scale)};
}

/// A picture in floats, as planes or as pixels, which the convolution may quantise as it reads.
/// Some are too wide to be taken in whole rows.
Vars int8_conv_of_floats(CaseBuilder& m) {
  m.test_case().accuracy = Accuracy::kExact;
  const int64_t channels = m.pick({3, 3, 3, 1, 2, 4});
  const Shape sides =
      m.chance(0.15) ? Shape{m.size(7, 12), m.size(7, 2500)} : Shape{m.size(7, 40), m.size(7, 70)};
  const Var x = m.chance(0.7) ? m.input({m.batch(), channels, sides[0], sides[1]})
                              : move_axis(m.input({m.batch(), sides[0], sides[1], channels}), 3, 1);
  const Window window = m.in_turn({usual_window(m, 3, 2), usual_window(m, 7, 2), square(1),
                                   any_window(m, spatial_sizes(x), 5)});
  return Int8s::layer(m, quantized(m, x, factor_near(m, 0.01)), m.channels(40), window);
}

/// Images and channels enough for Winograd's algorithm to pay.
Vars int8_conv_winograd(CaseBuilder& m) {
  const int64_t channels = m.integer(32, 50);
  const Var x = Int8s::input(m, {m.batch(), channels, 2 + m.size(1, 16), m.size(14, 40)});
  const Window window = usual_window(m, 3, 1);
  return Int8s::layer(m, x, m.size(32, 80), window);
}

/// A Conv or MatMul, and then the element-wise nodes that a back end may compute with it.
Vars int8_gemm_and_followers(CaseBuilder& m) {
  const auto make = m.in_turn({conv_pointwise<Int8s>, int8_conv_winograd, int8_matmul_dense,
                               int8_conv_transposed, conv_depthwise<Int8s>, conv_grouped<Int8s>});
  Var y = make(m)[0];
  if (m.test_case().accuracy != Accuracy::kExact) return {y};
  if (y.dtype() == DType::kFloat32) {
    // Without the sum, the Quantize would become the layer's own requantization, and round as that.
    const Var sum = y + m.input(y.type().shape);
    y = quantized(m, sum, factor_near(m, 0.02));
  }
  const auto look_up = [&](Var x) {
    return m.add(op::LookupTable{}, {x, m.constant({op::LookupTable::kEntries}, kAnyByte)});
  };
  if (m.chance()) y = look_up(y);
  if (m.chance(0.7)) {
    // Only a tensor that the back end made itself may be overwritten.
    const Var given = Int8s::input(m, y.type().shape);
    const Var other = m.chance() ? look_up(given) : given;
    y = any_binary(m, m.pick({op::QuantizedBinary::Kind::kAdd, op::QuantizedBinary::Kind::kMul}), y,
                   other);
  }
  return {m.chance() ? look_up(y) : y};
}

/// Whole vectors of channels, so that a kernel may read its rows where they lie and add the
/// residual itself. The numbers of rows are about those at which its tiles end.
Vars int8_residual_gemms(CaseBuilder& m) {
  const int64_t rows = m.in_turn<int64_t>({15, 16, 17, 33, 49, m.size(1, 1100)});
  Var y = Int8s::input(m, {rows, m.pick({24, 64, 144})});
  const int64_t columns = m.pick({16, 48, 80});
  Var other = Int8s::input(m, {rows, columns});
  for (int layer = 0; layer < 2; ++layer) {
    const auto [math, bias] = any_requantization(m, columns, y.size(1), kAnyByte, false);
    const Var product =
        m.add(op::MatMul{{}, math}, {y, m.constant({y.size(1), columns}, kAnyByte), bias});
    y = other = any_binary(m, op::QuantizedBinary::Kind::kAdd, product, other);
  }
  return {m.chance()
              ? m.add(op::LookupTable{}, {y, m.constant({op::LookupTable::kEntries}, kAnyByte)})
              : y};
}

Vars int8_dequantize(CaseBuilder& m) {
  const Var x = m.chance() ? image<Int8s>(m, m.channels(80)) : Int8s::input(m, m.shape(0, 4));
  Builder& b = m.builder();
  return {m.add(op::Dequantize{},
                {x, b.scalar(factor_near(m, 0.06)), b.scalar(any_zero(m), DType::kInt8)})};
}

/// A model's own inputs and outputs may be uint8.
Vars int8_unsigned_edges(CaseBuilder& m) {
  m.test_case().accuracy = Accuracy::kExact;
  Builder& b = m.builder();
  const Var scale = b.scalar(factor_near(m, 0.06));
  const Var zero = b.scalar(static_cast<double>(m.integer(0, UINT8_MAX)), DType::kUInt8);
  const Shape shape{m.size(1, 5), m.channels(150)};
  m.test_case().skips_passes = m.in_turn({true, false});
  const Var floats = m.input_of(shape, {NAN, 1e30, -1e30, 0, 0.7, -3.1, 9});
  const Var bytes = m.input(shape, {0, UINT8_MAX, DType::kUInt8});
  return {m.add(op::Quantize{DType::kUInt8, 0, UINT8_MAX}, {floats, scale, zero}),
          m.add(op::Dequantize{}, {bytes, scale, zero})};
}

/// ShuffleNet's split, join and shuffle, and padding with a zero point.
Vars int8_movement(CaseBuilder& m) {
  const int64_t half = m.channels(60);
  const Var x = image<Int8s>(m, 2 * half, 1, 12);
  const Var other = Int8s::input(m, {x.size(0), half, x.size(2), x.size(3)});
  const Var joined = shuffle_channels(concat({channel_range(x, 0, half), other}, 1), 2);
  const Var pads = m.builder().integers({0, 0, m.integer(0, 2), 1, 0, 0, 2, m.integer(0, 2)});
  return {joined, transpose(x, {0, 2, 3, 1}),
          m.add(op::Pad{}, {x, pads, m.constant({}, kAnyByte)})};
}

constexpr Family kIntegerFamilies[] = {
    {"int8_conv_any", conv_any<Int8s>},
    {"int8_conv_pointwise", conv_pointwise<Int8s>},
    {"int8_conv_3x3", conv_3x3<Int8s>, kOnCpu},
    {"int8_conv_deep", conv_deep<Int8s>, kOnCpu},
    {"int8_conv_stem", conv_stem<Int8s>, kOnCpu},
    {"int8_conv_depthwise", conv_depthwise<Int8s>},
    {"int8_conv_depthwise_sliced", int8_conv_depthwise_sliced, kOnCpu},
    {"int8_conv_grouped", conv_grouped<Int8s>},
    {"int8_conv_1d", conv_1d<Int8s>, kOnCpu},
    {"int8_conv_transposed", int8_conv_transposed},
    {"int8_conv_of_floats", int8_conv_of_floats},
    {"int8_conv_winograd", int8_conv_winograd, kOnCpu},
    {"int8_gemm_and_followers", int8_gemm_and_followers},
    {"int8_residual_gemms", int8_residual_gemms, kOnCpu},
    {"int8_matmul_dense", int8_matmul_dense},
    {"int8_matmul_batched", int8_matmul_batched},
    {"int8_pool", int8_pool},
    {"int8_pool_adaptive", int8_pool_adaptive},
    {"int8_mean", int8_mean},
    {"int8_mean_of_any_axis", int8_mean_of_any_axis, kOnNone},
    {"int8_resize", int8_resize},
    {"int8_add", [](CaseBuilder& m) { return byte_binary(m, op::QuantizedBinary::Kind::kAdd); }},
    {"int8_mul", [](CaseBuilder& m) { return byte_binary(m, op::QuantizedBinary::Kind::kMul); }},
    {"int8_lookup", int8_lookup},
    {"int8_quantize", int8_quantize},
    {"int8_dequantize", int8_dequantize},
    {"int8_unsigned_edges", int8_unsigned_edges},
    {"int8_movement", int8_movement},
};

}  // namespace

std::span<const Family> integer_families() { return kIntegerFamilies; }

}  // namespace skiff::conformance
