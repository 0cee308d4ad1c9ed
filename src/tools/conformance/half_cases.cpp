// GEMMs that are large enough for the CPU's bf16 and fp16 kernels, at the ends of those formats.
#include <cmath>

#include "base/convert.h"
#include "tools/conformance/families.h"
#include "tools/conformance/layers.h"

namespace skiff::conformance {
namespace {

std::vector<double> small_integers(CaseBuilder& m, int64_t count) {
  std::vector<double> values(count);
  for (double& value : values) value = static_cast<double>(m.integer(-5, 5));
  return values;
}

Var whole_input(CaseBuilder& m, const Shape& shape) {
  return m.input_of(shape, small_integers(m, 997));
}

Var whole_constant(CaseBuilder& m, const Shape& shape) {
  return m.builder().constant(
      from_doubles(DType::kFloat32, shape, small_integers(m, shape.elements())));
}

/// Both formats hold these numbers and their sums, so one wrong term shows.
Vars exactly(CaseBuilder& m, Var y) {
  m.test_case().accuracy = Accuracy::kExact;
  if (m.chance()) y = y + whole_input(m, y.type().shape);
  return {m.chance() ? relu(y) : y};
}

Vars half_matmul(CaseBuilder& m) {
  const int64_t depth = 31 + m.in_turn({m.channels(100), m.integer(230, 600)});
  const int64_t rows = m.pick({m.integer(1, 16), m.integer(1, 16), m.integer(90, 110)});
  const int64_t columns = 31 + m.channels(110);
  const Var x = whole_input(m, {rows, depth});
  const Var matrix = whole_constant(m, {depth, columns});
  return exactly(m, m.add(op::MatMul{}, {x, matrix, whole_constant(m, {columns})}));
}

/// No window here is Winograd's, which stays in floats.
Vars half_conv(CaseBuilder& m) {
  const int64_t groups = m.pick({1, 1, 2});
  const auto [kernel, inputs] = m.in_turn<std::pair<int64_t, int64_t>>(
      {{3, 7 + m.channels(60)}, {1, 31 + m.channels(60)}, {7, 3}});
  const Window window = square(kernel, kernel == 1 ? 1 : 2);
  const int64_t outputs = groups * (31 + m.channels(50));
  const Var x = whole_input(m, {m.batch(), groups * inputs, m.size(1, 14), m.size(1, 14)});
  const Var filter = whole_constant(m, filter_shape(outputs, inputs, window));
  return exactly(m, m.add(op::Conv{window, groups}, {x, filter, whole_constant(m, {outputs})}));
}

Vars half_conv_transposed(CaseBuilder& m) {
  const Var x = whole_input(m, {1, 31 + m.channels(30), m.size(2, 8), m.size(2, 8)});
  const Window window = square(m.integer(2, 4), 2);
  const Var filter = whole_constant(m, filter_shape(x.size(1), 31 + m.channels(40), window));
  return exactly(m, m.add(op::ConvTranspose{window}, {x, filter}));
}

/// All terms have one sign and nearly one size, so that sums grow as fast as they can.
Vars half_extremes(CaseBuilder& m) {
  const auto matmul = [&](double x, double weight, double spread) {
    const Var left = m.input({3, 300}, {x * (1 - spread), x});
    return m.add(op::MatMul{}, {left, m.constant({300, 33}, {weight * (1 - spread), weight})});
  };
  return {matmul(65504, 65504, 0),   matmul(-65535, 1.999, 0), matmul(300, 300, 0.5),
          matmul(1e30, -1e-29, 0.5), matmul(1e-29, 1e30, 0.5), matmul(1e17, 1e17, 0.5),
          matmul(0, 1e30, 0)};
}

/// An infinity or a NaN spoils its own row, and no other.
Vars half_not_finite(CaseBuilder& m) {
  constexpr int64_t kDepth = 70;
  std::vector<double> values(5 * kDepth, 0.5);
  values[3] = INFINITY;
  values[kDepth + 69] = -HUGE_VAL;
  values[3 * kDepth + 40] = NAN;
  const Var x = m.input_of({5, kDepth}, values);
  return {m.add(op::MatMul{}, {x, m.constant({kDepth, 40}, {0.5, 1})})};
}

constexpr Family kHalfFamilies[] = {
    {"half_matmul", half_matmul, kOnCpu},
    {"half_conv", half_conv, kOnCpu},
    {"half_conv_transposed", half_conv_transposed, kOnCpu},
    {"half_extremes", half_extremes, kOnCpu, Family::kFixed},
    {"half_not_finite", half_not_finite, kOnCpu, Family::kFixed},
};

}  // namespace

std::span<const Family> half_families() { return kHalfFamilies; }

}  // namespace skiff::conformance
