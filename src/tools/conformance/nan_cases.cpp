// NaN and infinity. A maximum or a minimum passes a NaN on from any operand, a Quantize gives it
// its lowest value, and a sum is spoilt by just those that are among its terms.
#include <cmath>

#include "base/convert.h"
#include "tools/conformance/families.h"
#include "tools/conformance/layers.h"

namespace skiff::conformance {
namespace {

/// Its length is a prime, so that the NaN meets every lane of a vector. Half holds all of it.
Var input_with_nan(CaseBuilder& m, const Shape& shape) {
  return m.input_of(shape, {1, NAN, -2, 0.5, HUGE_VAL, 3, -0.25, 0, -HUGE_VAL, 7, -5});
}

/// Numbers from -`size` to `size` that half holds, with a few others in given places.
std::vector<double> numbers_but(const Shape& shape, double size,
                                std::initializer_list<std::pair<int64_t, double>> others) {
  std::vector<double> values(shape.elements());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = size * (static_cast<double>(i * i % 257) / 128 - 1);
  }
  for (const auto& [place, value] : others) values[place] = value;
  return values;
}

Var constant_of(CaseBuilder& m, const Shape& shape, const std::vector<double>& values) {
  return m.builder().constant(from_doubles(DType::kFloat32, shape, values));
}

Vars nan_in_max_and_min(CaseBuilder& m) {
  m.test_case().accuracy = Accuracy::kExact;
  const Var a = input_with_nan(m, {1, 3, 5, 19});
  const Var b = m.input_of({1, 3, 5, 19}, {2, -1, NAN, 0.25, 4});
  const Var row = m.input_of({19}, {0, NAN, 1});
  const Var channels = constant_of(m, {3, 1, 1}, {1, NAN, -1});
  return {maximum(a, b), minimum(row, a), minimum(maximum(b, channels), a), maximum(a, NAN),
          minimum(2, maximum(0, a))};
}

Vars nan_in_an_epilogue(CaseBuilder& m) {
  m.test_case().overflows_half = true;
  const Var image = pointwise(m, m.input({1, 5, 4, 7}), 9);
  const Var matrix = dense(m, m.input({6, 11}), 21);
  return {maximum(image, m.input_of({1, 9, 4, 7}, {0.5, NAN, -0.5, 0, 1})),
          relu(minimum(matrix, m.input_of({21}, {1, -1, NAN, 0.25})))};
}

Vars nan_among_extremes(CaseBuilder& m) {
  using Reduction = op::Reduce::Kind;
  m.test_case().accuracy = Accuracy::kExact;
  const Shape shape{1, 6, 7, 19};
  const Var x =
      m.input_of(shape, numbers_but(shape, 1, {{1, NAN}, {56, NAN}, {400, NAN}, {403, NAN}}));
  return {reduce(Reduction::kMax, x, {3}, true), reduce(Reduction::kMin, x, {1}, true),
          reduce(Reduction::kArgMin, x, {3}, true), pool(op::Pool::Kind::kMax, x, square(3, 2))};
}

Var round_trip(CaseBuilder& m, const op::Quantize& quantize, Var x, Var scale, double zero) {
  const Var zero_point = m.builder().scalar(zero, quantize.dtype);
  return m.add(op::Dequantize{}, {m.add(quantize, {x, scale, zero_point}), scale, zero_point});
}

Vars nan_into_quantize(CaseBuilder& m) {
  m.test_case().accuracy = Accuracy::kExact;
  const Var x = input_with_nan(m, {1, 3, 5, 19});
  const Var scale = m.builder().scalar(0.25);
  return {m.add(op::Quantize{DType::kUInt8, 0, UINT8_MAX},
                {x, scale, m.builder().scalar(100, DType::kUInt8)}),
          m.add(op::Quantize{.min = -127, .ties_away = true}, {x, scale}),
          round_trip(m, {}, x, scale, -3), round_trip(m, {.min = -8, .max = 7}, x, scale, 2)};
}

Vars nan_into_int16_and_per_channel(CaseBuilder& m) {
  m.test_case().accuracy = Accuracy::kExact;
  const Var x = input_with_nan(m, {1, 3, 5, 19});
  return {m.add(op::Quantize{DType::kInt16, INT16_MIN, INT16_MAX}, {x, m.builder().scalar(0.25)}),
          round_trip(m, {}, x, constant_of(m, {3, 1, 1}, {0.25, 0.5, 2}), 5)};
}

/// The passes move a Quantize above these, or make a table of them.
Vars nan_on_the_way_to_quantize(CaseBuilder& m) {
  m.test_case().accuracy = Accuracy::kExact;
  const Var scale = m.builder().scalar(0.25);
  const auto rounded = [&](Var x) { return round_trip(m, {}, x, scale, 3); };
  const auto input = [&] { return input_with_nan(m, {1, 3, 6, 10}); };
  const Var values = rounded(input());
  return {rounded(clamp(input(), 0, 6)), rounded(pool(op::Pool::Kind::kMax, input(), square(2, 2))),
          rounded(relu(values / values)), rounded(maximum(values, NAN))};
}

/// Large enough for Winograd. The places are a tile's corner, its middle, and the image's edge.
Vars nan_stays_in_its_windows(CaseBuilder& m) {
  m.test_case().overflows_half = true;
  const Shape shape{1, 16, 18, 18};
  const Var x = m.input_of(
      shape, numbers_but(shape, 1, {{3 * 18 + 4, NAN}, {324 + 10 * 18 + 13, NAN}, {5183, NAN}}));
  return {relu(conv(m, x, 16, square(3)))};
}

/// Zero times such a weight is NaN, so a kernel may not skip the zeros that a ReLU leaves.
Vars nan_weight_meets_zeros(CaseBuilder& m) {
  m.test_case().overflows_half = true;
  const Shape shape{128, 64, 1, 1};
  const Var filters =
      constant_of(m, shape, numbers_but(shape, 0.125, {{70, NAN}, {8000, HUGE_VAL}}));
  return {m.add(op::Conv{square(1)}, {relu(m.input({1, 64, 6, 6}, {-3, 1})), filters})};
}

constexpr Family kNanFamilies[] = {
    {"nan_in_max_and_min", nan_in_max_and_min, kOnAll, Family::kFixed},
    {"nan_in_an_epilogue", nan_in_an_epilogue, kOnAll, Family::kFixed},
    {"nan_among_extremes", nan_among_extremes, kOnAll, Family::kFixed},
    {"nan_into_quantize", nan_into_quantize, kOnAll, Family::kFixed},
    {"nan_into_int16_and_per_channel", nan_into_int16_and_per_channel, kOnAll, Family::kFixed},
    {"nan_on_the_way_to_quantize", nan_on_the_way_to_quantize, kOnAll, Family::kFixed},
    {"int8_nan_into_quantize", nan_into_quantize, kOnCpu, Family::kFixed},
    {"int8_nan_on_the_way_to_quantize", nan_on_the_way_to_quantize, kOnCpu, Family::kFixed},
    {"nan_stays_in_its_windows", nan_stays_in_its_windows, kOnAll, Family::kFixed},
    {"nan_weight_meets_zeros", nan_weight_meets_zeros, kOnAll, Family::kFixed},
};

}  // namespace

std::span<const Family> nan_families() { return kNanFamilies; }

}  // namespace skiff::conformance
