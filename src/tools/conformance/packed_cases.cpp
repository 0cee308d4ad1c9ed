// Packed matrices in every form.
#include <cmath>

#include "base/math.h"
#include "ir/packing.h"
#include "tools/conformance/families.h"
#include "tools/conformance/layers.h"

namespace skiff::conformance {
namespace {

using InputRounding = op::PackedMatMul::Rounding;

Tensor drawn(CaseBuilder& m, const Shape& shape, const Values& values) {
  return m.constant(shape, values).constant();
}

MatrixSource float_matrix(CaseBuilder& m, int64_t depth, int64_t columns, DType dtype) {
  return {.sizes = {depth, columns},
          .elements = {drawn(m, {depth, columns}, {-1, 1, dtype}), {columns, 1}}};
}

/// `codes` are those of whole bytes, however many codes each holds.
MatrixSource code_matrix(CaseBuilder& m, int64_t depth, int64_t columns, int64_t bits,
                         int64_t block, const Values& codes = {0, 255, DType::kUInt8}) {
  const Shape factors{ceil_div(depth, block), columns};
  const auto levels = static_cast<double>(1 << bits);
  const DType scales = m.pick({DType::kFloat32, DType::kFloat16});
  MatrixSource matrix{
      .sizes = {depth, columns},
      .elements = {drawn(m, {ceil_div(depth * columns * bits, 8)}, codes), {1, depth}},
      .codes = {bits, false},
      .blocks = {block, 1},
      .scales = {drawn(m, factors, {-1 / levels, 1 / levels, scales}), {columns, 1}},
      .zeros = {drawn(m, factors, {0, levels - 1, DType::kUInt8}), {columns, 1}}};
  if (m.chance()) matrix.zeros = {drawn(m, {}, {0, levels - 1, DType::kUInt8})};
  return matrix;
}

MatrixSource block_matrix(CaseBuilder& m, int64_t bits) {
  const int64_t block = m.pick({16, 32, 32, 32, 64, 128, 20, 48});
  const int64_t depth = m.chance(0.7) ? block * m.integer(1, 320 / block) : m.integer(17, 300);
  MatrixSource matrix = code_matrix(m, depth, m.channels(150), bits, block);
  if (m.chance(0.2))
    matrix.zeros = {drawn(m, matrix.scales.values.shape(), {0, 3}), matrix.scales.strides};
  return matrix;
}

/// One row, a few, or several tiles, under any leading axes.
Shape left_shape(CaseBuilder& m, int64_t depth) {
  const int64_t rows = m.pick<int64_t>({1, 1, m.integer(2, 9), m.integer(2, 19), m.size(10, 140)});
  return m.pick<Shape>({{rows, depth}, {1, rows, depth}, {m.batch(), 1, rows, depth}, {depth}});
}

Var packed_product(CaseBuilder& m, Var x, const MatrixSource& matrix, InputRounding rounding,
                   const Window& window = {}) {
  Slabs slabs;
  const PackedWeights packed = pack_matrix(matrix, slabs);
  const Var bias = m.chance() ? m.constant({packed.matrix.columns}) : Var();
  return m.add(op::PackedMatMul{packed.matrix, rounding, window},
               {x, m.builder().constant(packed.bytes), bias});
}

/// What a kernel does itself, and what it leaves to the interpreter.
Vars finished(CaseBuilder& m, Var y) {
  if (m.chance(0.4)) y = y + m.input(y.type().shape);
  if (m.chance(0.3)) y = relu(y);
  return {m.chance(0.3) ? y * apply(Fn::kSigmoid, y) : y};
}

Vars any_product(CaseBuilder& m, const MatrixSource& matrix, InputRounding rounding) {
  return finished(m, packed_product(m, m.input(left_shape(m, matrix.sizes[0])), matrix, rounding));
}

Vars packed_floats(CaseBuilder& m) {
  const DType dtype = m.in_turn({DType::kFloat16, DType::kBFloat16, DType::kFloat32});
  const int64_t depth = m.channels(420);
  return any_product(m, float_matrix(m, depth, m.channels(150), dtype), InputRounding::kNone);
}

template <InputRounding kRounding>
Vars packed_blocks(CaseBuilder& m) {
  return any_product(m, block_matrix(m, m.in_turn({4, 8, 2})), kRounding);
}

/// Mostly small values with a few large ones, as after a normalisation, so that only some runs are
/// split into digits.
Var input_with_outliers(CaseBuilder& m, const Shape& shape) {
  std::vector<double> pattern(1009);
  const double least = m.pick({-1.0, -0.1, 0.0});
  const double rarity = m.pick({1.0, 0.02, 0.003});
  for (double& value : pattern) value = m.real(least, 1) * (m.chance(rarity) ? 1 : 0.12);
  return m.input_of(shape, pattern);
}

MatrixSource byte_matrix(CaseBuilder& m, int64_t depth) {
  const double reach = m.pick({127.0, 30.0});
  const int64_t columns = m.channels(150);
  return code_matrix(m, depth, columns, 8, depth, {127 - reach, 128 + reach, DType::kUInt8});
}

Vars packed_dynamic(CaseBuilder& m) {
  const MatrixSource matrix = byte_matrix(m, 16 + m.channels(300));
  const Var x = input_with_outliers(m, left_shape(m, matrix.sizes[0]));
  return finished(m, packed_product(m, x, matrix, InputRounding::kTensor));
}

Vars packed_dynamic_windows(CaseBuilder& m) {
  Window window = Window::of(m.in_turn<Shape>({{3}, {3, 3}, {1, 1}, {2, 3}}));
  Shape shape{m.batch(), 16 + m.channels(30)};
  for (int axis = 0; axis < window.rank(); ++axis) {
    window.strides[axis] = m.integer(1, 2);
    window.dilations[axis] = m.integer(1, 2);
    window.pads_begin[axis] = m.integer(0, 1);
    window.pads_end[axis] = m.integer(0, 2);
    shape.push_back(m.size(5, 12));
  }
  const MatrixSource matrix = byte_matrix(m, shape[1] * window.kernel.elements());
  return finished(
      m, packed_product(m, input_with_outliers(m, shape), matrix, InputRounding::kTensor, window));
}

/// Every product of a run has one sign, at each size up to the largest, so sums in words overflow
/// if they ever can.
Vars packed_extremes(CaseBuilder& m) {
  constexpr int64_t kDepth = 64;
  std::vector<double> levels;
  for (const int level : {-255, -127, -64, -63, -32, -17, -16, -15, 0}) {
    levels.insert(levels.end(), kDepth, level);
  }
  const Var negative = m.input_of({std::ssize(levels) / kDepth, kDepth}, levels);
  Vars outputs;
  for (const Var x : {negative, -negative}) {
    for (const double code : {0, 96, 255}) {
      const Values codes{code, code, DType::kUInt8};
      outputs.push_back(packed_product(m, x, code_matrix(m, kDepth, 17, 8, kDepth, codes),
                                       InputRounding::kTensor));
      for (const int64_t bits : {4, 8}) {
        outputs.push_back(packed_product(m, x, code_matrix(m, kDepth, 17, bits, 32, codes),
                                         InputRounding::kBlocks));
      }
    }
  }
  return outputs;
}

/// A NaN or an infinity spoils its own row and no other. A row of zeros gives the bias.
Vars packed_not_finite(CaseBuilder& m) {
  constexpr int64_t kDepth = 96;
  std::vector<double> values(6 * kDepth, 0.5);
  values[3] = NAN;
  values[2 * kDepth + 40] = -HUGE_VAL;
  std::fill_n(values.begin() + 4 * kDepth, kDepth, 0);
  const Var x = m.input_of({6, kDepth}, values);
  return {packed_product(m, x, code_matrix(m, kDepth, 20, 4, 32), InputRounding::kBlocks),
          packed_product(m, x, code_matrix(m, kDepth, 20, 8, 32), InputRounding::kBlocks)};
}

Vars packed_gather(CaseBuilder& m) {
  const int64_t bits = m.in_turn({4, 8, 2, 16});
  Slabs slabs;
  const PackedWeights table = pack_matrix(
      bits == 16 ? float_matrix(m, 70, 40, DType::kFloat16) : block_matrix(m, bits), slabs);
  const auto rows = static_cast<double>(table.matrix.columns);
  const Var indices = m.input({m.batch(), m.integer(1, 9)},
                              {-rows, rows - 1, m.pick({DType::kInt32, DType::kInt64})});
  m.test_case().accuracy = Accuracy::kPointwise;
  return {m.add(op::PackedGather{table.matrix}, {m.builder().constant(table.bytes), indices})};
}

/// Several slices deep, or several blocks of columns wide.
Vars packed_large(CaseBuilder& m) {
  const bool is_deep = m.in_turn({true, false});
  const int64_t depth = is_deep ? m.integer(400, 900) : m.channels(40);
  const int64_t columns = is_deep ? m.channels(40) : m.integer(260, 600);
  const MatrixSource matrix = m.chance() ? float_matrix(m, depth, columns, DType::kFloat32)
                                         : code_matrix(m, depth, columns, 4, m.pick({32, 256}));
  return any_product(m, matrix, InputRounding::kNone);
}

/// The CPU's 16-bit kernels take packed floats too.
Vars half_packed(CaseBuilder& m) {
  const DType dtype = m.in_turn({DType::kFloat16, DType::kFloat32});
  const int64_t depth = 31 + m.channels(200);
  return any_product(m, float_matrix(m, depth, 31 + m.channels(150), dtype), InputRounding::kNone);
}

constexpr Family kPackedFamilies[] = {
    {"packed_floats", packed_floats},
    {"packed_blocks", packed_blocks<InputRounding::kNone>},
    {"packed_gather", packed_gather},
    {"packed_large", packed_large},
    {"half_packed", half_packed, kOnCpu},
    {"int8_packed_blocks", packed_blocks<InputRounding::kBlocks>, kOnCpu},
    {"int8_packed_dynamic", packed_dynamic, kOnCpu},
    {"int8_packed_dynamic_windows", packed_dynamic_windows, kOnCpu},
    {"int8_packed_extremes", packed_extremes, kOnCpu, Family::kFixed},
    {"int8_packed_not_finite", packed_not_finite, kOnCpu, Family::kFixed},
};

}  // namespace

std::span<const Family> packed_families() { return kPackedFamilies; }

}  // namespace skiff::conformance
