// Single operators on tensors of any rank: Map, MatMul, reductions, norms and recurrent layers.
//
// A function with a jump, such as floor or a comparison, reads only inputs. After a rounded result
// either side of the jump would be right.
#include <cmath>

#include "builder/axes.h"
#include "tools/conformance/families.h"
#include "tools/conformance/layers.h"

namespace skiff::conformance {
namespace {

using Kind = op::Reduce::Kind;

Values domain_of(Fn fn) {
  switch (fn) {
    case Fn::kSqrt:
    case Fn::kLog: return {0.01, 50};
    case Fn::kAcosh: return {1.01, 50};
    case Fn::kAsin:
    case Fn::kAcos:
    case Fn::kAtanh: return {-0.99, 0.99};
    case Fn::kTan: return {-1.5, 1.5};
    default: return {-8, 8};
  }
}

Fn common_function(const CaseBuilder& m) {
  return m.in_turn({Fn::kExp, Fn::kTanh, Fn::kErf, Fn::kSigmoid, Fn::kLog, Fn::kSqrt, Fn::kSoftplus,
                    Fn::kNeg, Fn::kAbs, Fn::kFloor, Fn::kCeil, Fn::kRound});
}

Fn rare_function(const CaseBuilder& m) {
  return m.in_turn({Fn::kSin, Fn::kCos, Fn::kTan, Fn::kAsin, Fn::kAcos, Fn::kAtan, Fn::kSinh,
                    Fn::kCosh, Fn::kAsinh, Fn::kAcosh, Fn::kAtanh, Fn::kSign});
}

Vars function_in_domain(CaseBuilder& m, Fn fn) {
  m.test_case().accuracy = Accuracy::kPointwise;
  return {apply(fn, m.input(m.shape(0, 5), domain_of(fn)))};
}

Vars function_at_extremes(CaseBuilder& m, Fn fn) {
  m.test_case().accuracy = Accuracy::kPointwise;
  m.test_case().overflows_half = true;
  std::vector<double> extremes{NAN};
  for (const double value :
       {0.0, 1e-30, 1e-3, 0.5, 1.0, 1.5, 2.5, 12.0, 20.0, 87.0, 100.0, 1e4, 6e4, 1e30, HUGE_VAL}) {
    extremes.insert(extremes.end(), {value, -value});
  }
  return {apply(fn, m.input_of({1, 3, 3, 5}, extremes))};
}

Vars map_broadcast(CaseBuilder& m) {
  const Shape shape = m.shape(1, 6);
  const Fn fn = m.in_turn({Fn::kAdd, Fn::kMul, Fn::kSub, Fn::kDiv, Fn::kMax, Fn::kMin, Fn::kPow});
  const Values values = fn == Fn::kDiv || fn == Fn::kPow ? Values{0.5, 3} : Values{-3, 3};
  const Var a = m.input(m.chance(0.7) ? shape : m.broadcastable(shape), values);
  const Var b = m.input_or_constant(m.broadcastable(shape), values);
  m.test_case().accuracy = Accuracy::kPointwise;
  return {m.chance() ? apply(fn, a, b) : apply(fn, b, a)};
}

Vars map_expression(CaseBuilder& m) {
  const Shape shape = m.shape(1, 5);
  Vars terms{m.input(shape)};
  for (int64_t count = m.integer(2, 12); count > 0; --count) {
    const Var last = terms.back();
    const Var other = m.chance() ? terms[m.integer(0, std::ssize(terms) - 1)]
                                 : m.input_or_constant(m.broadcastable(shape));
    switch (m.integer(0, 4)) {
      case 0: terms.push_back(activation(m, last)); break;
      case 1: terms.push_back(last * apply(Fn::kTanh, other) + 0.25); break;
      case 2: terms.push_back(last / (other * other + 1)); break;
      default:
        terms.push_back(apply(m.pick({Fn::kAdd, Fn::kSub, Fn::kMin, Fn::kMax}), other, last));
    }
  }
  return {terms.back(), terms[terms.size() / 2]};
}

Vars map_logic(CaseBuilder& m) {
  const Shape shape = m.shape(1, 4);
  const Var a = m.input_of(shape, {1, -2, 0, NAN, 0.5, 3, -0.0});
  const Var b = m.input_of(m.broadcastable(shape), {0, 1, 3, -2, NAN});
  const Var compared = apply(m.in_turn({Fn::kLess, Fn::kLessEqual, Fn::kEqual}), a, b);
  const Var mask = m.input(m.broadcastable(shape), {0, 1, DType::kBool});
  const Var both = apply(m.pick({Fn::kAnd, Fn::kOr, Fn::kXor}), compared, apply(Fn::kNot, mask));
  m.test_case().accuracy = Accuracy::kExact;
  m.test_case().overflows_half = true;
  return {both, select(both, a, b), select(apply(Fn::kIsNan, a), 7, a)};
}

Vars map_remainders(CaseBuilder& m) {
  const Var a = m.input(m.shape(1, 3), {-20, 20});
  const Var b = m.input_of(m.broadcastable(a.type().shape), {3, -2, 0.75, -5});
  m.test_case().accuracy = Accuracy::kPointwise;
  return {apply(m.in_turn({Fn::kMod, Fn::kRem, Fn::kAtan2}), a, b)};
}

Vars map_integers(CaseBuilder& m) {
  const DType dtype = m.pick({DType::kInt32, DType::kInt64, DType::kInt64, DType::kUInt8,
                              DType::kInt8, DType::kInt16, DType::kUInt32, DType::kUInt64});
  const Fn fn = m.in_turn({Fn::kAdd, Fn::kMul, Fn::kSub, Fn::kDiv, Fn::kMod, Fn::kRem, Fn::kMin,
                           Fn::kMax, Fn::kLess, Fn::kEqual, Fn::kAnd, Fn::kXor});
  // Past what half, float and 32 bits hold. Narrow types wrap.
  const double bound = m.pick({5.0, 5e3, 1e9, 1e15});
  const Var a = m.input(m.shape(0, 4), {-bound, bound, dtype});
  const double other = m.chance() ? 4 : bound;
  return {
      apply(fn, a, m.input_or_constant(m.broadcastable(a.type().shape), {-other, other, dtype}))};
}

Vars casts(CaseBuilder& m) {
  const std::initializer_list<DType> types = {DType::kFloat32, DType::kFloat16, DType::kFloat64,
                                              DType::kInt64,   DType::kInt32,   DType::kUInt8,
                                              DType::kInt8,    DType::kBool,    DType::kBFloat16};
  const DType to = m.in_turn(types);
  const Values values{to == DType::kUInt8 ? 0.0 : -120, 120,
                      m.chance() ? DType::kFloat32 : m.pick(types)};
  m.test_case().accuracy = Accuracy::kPointwise;
  return {cast(m.input(m.shape(0, 4), values), to)};
}

Vars quantization(CaseBuilder& m) {
  const Var x = m.input(m.shape(1, 4), {-10, 10});
  const Var scale = m.builder().scalar(0.0625);  // so that the quotient is exact
  const Var zero_point = m.constant({}, {-5, 5, DType::kInt8});
  const Var quantized = m.add(op::Quantize{.ties_away = m.chance()}, {x, scale, zero_point});
  m.test_case().accuracy = Accuracy::kExact;
  return {quantized, m.add(op::Dequantize{}, {quantized, scale, zero_point})};
}

Vars matmul_dense(CaseBuilder& m) {
  Shape shape = m.pick({Shape{1}, Shape{m.size(1, 40)}, Shape{m.batch(), m.size(1, 40)}});
  shape.push_back(m.channels(300));
  const Var x = m.input(shape);
  return {any_epilogue(m, dense(m, x, m.channels(200)))};
}

Vars matmul_batched(CaseBuilder& m) {
  const Shape batch = m.pick({Shape{}, Shape{m.size(1, 4)}, Shape{m.size(1, 3), m.size(1, 4)}});
  const int64_t depth = m.channels(70);
  const auto operand = [&](int64_t rows, int64_t columns, bool may_be_constant) {
    const bool swapped = m.chance(0.3);
    Shape shape = m.chance() ? batch : m.broadcastable(batch);
    shape.push_back(swapped ? columns : rows);
    shape.push_back(swapped ? rows : columns);
    const Values values{-0.6, 0.6};
    const Var matrix =
        may_be_constant ? m.input_or_constant(shape, values) : m.input(shape, values);
    return swapped ? move_axis(matrix, -1, -2) : matrix;
  };
  const int64_t constant_side = m.integer(0, 3);
  const Var a =
      m.chance(0.1) ? m.input({depth}) : operand(m.size(1, 40), depth, constant_side == 0);
  const Var b =
      m.chance(0.1) ? m.input({depth}) : operand(depth, m.size(1, 70), constant_side == 1);
  return {any_epilogue(m, m.add(op::MatMul{}, {a, b}))};
}

Vars reduction(CaseBuilder& m, Kind kind, const Values& values) {
  const Var x = m.input(m.shape(1, 5), values);
  std::vector<int64_t> axes{m.integer(0, x.rank() - 1)};
  for (int axis = 0; axis < x.rank() && kind != Kind::kProduct; ++axis) {
    if (axis != axes[0] && m.chance(0.3)) axes.push_back(axis - x.rank());
  }
  if (kind == Kind::kMax || kind == Kind::kMin) m.test_case().accuracy = Accuracy::kExact;
  return {reduce(kind, x, axes, m.chance())};
}

Vars reduce_floats(CaseBuilder& m) {
  const Kind kind = m.in_turn({Kind::kMean, Kind::kSum, Kind::kMax, Kind::kMin});
  // Of one sign, so that a lane of zeros shows.
  return reduction(m, kind, kind == Kind::kMax ? Values{-2, -1} : Values{0.01, 0.5});
}

Vars reduce_others(CaseBuilder& m) {
  if (m.chance()) return reduction(m, Kind::kProduct, {0.9, 1.1});
  return reduction(m, m.in_turn({Kind::kSum, Kind::kMax, Kind::kMin}),
                   {-1e8, 1e8, m.pick({DType::kInt32, DType::kInt64})});
}

Vars arg_extreme(CaseBuilder& m) {
  // A long axis, for indices that half cannot hold, or few values, for ties.
  const Var x = m.chance(0.3)
                    ? m.input({m.size(1, 3), 2100 + m.size(1, 3000)}, {-3, -1})
                    : m.input_of(m.shape(1, 4), {-2, -5, -1, -5, -3, -1, -4, -1, -2, -5, -3});
  const op::Reduce reduce{m.in_turn({Kind::kArgMax, Kind::kArgMin}), m.chance(), m.chance()};
  return {m.add(reduce, {x, m.builder().integers({m.integer(-x.rank(), x.rank() - 1)})})};
}

Vars softmax(CaseBuilder& m) {
  const double center = m.pick({0, 0, 200, -200});  // where a plain exp overflows or vanishes
  const Var x = m.input(m.chance(0.2) ? Shape{m.batch(), m.size(1, 2000)} : m.shape(1, 4),
                        {center - 6, center + 6});
  const op::Softmax softmax{m.chance() ? -1 : m.integer(0, x.rank() - 1), m.chance(0.25)};
  if (!softmax.log) m.test_case().accuracy = Accuracy::kPointwise;
  return {m.add(softmax, {x})};
}

Vars norm(CaseBuilder& m) {
  Shape shape = m.shape(1, 4);
  shape[shape.rank() - 1] += 3;
  const double center = m.pick({0, 0, 30});  // where a variance from squares loses its digits
  const Var x = m.input(shape, {center - 1, center + 1});
  const op::Norm norm{.axis = m.integer(0, x.rank() - 1), .center = m.chance(0.8)};
  // For each element of a row, as in layer norm, or for each channel, as in instance norm.
  const Shape affine = norm.axis == 2 && x.rank() == 4
                           ? Shape{shape[1], 1, 1}
                           : shape.slice(static_cast<int>(norm.axis), x.rank());
  return {m.add(norm, {x, m.chance(0.8) ? m.constant(affine, {0.5, 1.5}) : Var(),
                       m.chance(0.7) ? m.constant(affine) : Var()})};
}

Vars scan(CaseBuilder& m) {
  const Var x = m.input(m.shape(1, 4), {0.9, 1.1});
  return {m.add(op::Cumulative{m.chance(0.3), m.chance(), m.chance()},
                {x, m.builder().integers({m.integer(0, x.rank() - 1)})})};
}

Vars top_k(CaseBuilder& m) {
  const Shape shape = m.shape(1, 3);
  const Var x =
      m.in_turn({true, false}) ? m.input_of(shape, {2, -5, 1, -5, 3, 1, 4}) : m.input(shape);
  const int64_t axis = m.integer(0, x.rank() - 1);
  m.test_case().accuracy = Accuracy::kExact;
  return m.builder().add_multi(op::TopK{axis, m.chance()},
                               Vars{x, m.builder().integers({m.integer(1, x.size(axis))})});
}

Vars recurrent(CaseBuilder& m, op::Rnn rnn, bool unusual) {
  using Cell = op::Rnn::Cell;
  using Direction = op::Rnn::Direction;
  rnn.direction = m.pick({Direction::kForward, Direction::kReverse, Direction::kBoth});
  const int64_t directions = rnn.direction == Direction::kBoth ? 2 : 1;
  const int64_t size = m.channels(40);
  const int64_t rows = size * (rnn.cell == Cell::kLstm ? 4 : rnn.cell == Cell::kGru ? 3 : 1);
  const Var x = m.input({m.size(1, 12), m.batch(), m.channels(40)});
  const auto state = [&] {
    return m.chance() ? m.input_or_constant({directions, x.size(1), size}) : Var();
  };
  const Values lengths{0, static_cast<double>(x.size(0)), DType::kInt32};
  const bool lstm = rnn.cell == Cell::kLstm;
  return m.builder().add_multi(
      rnn, Vars{x, weights(m, {directions, rows, x.size(2)}, x.size(2)),
                weights(m, {directions, rows, size}, 4 * size),
                m.chance(0.8) ? m.constant({directions, 2 * rows}) : Var(),
                unusual && m.chance() ? m.input({x.size(1)}, lengths) : Var(), state(),
                lstm ? state() : Var(),
                lstm && unusual && m.chance() ? m.constant({directions, 3 * size}) : Var()});
}

Vars recurrent_unusual(CaseBuilder& m) {
  using Cell = op::Rnn::Cell;
  return recurrent(m,
                   {.cell = m.in_turn({Cell::kGru, Cell::kLstm, Cell::kSimple}),
                    .linear_before_reset = m.chance(),
                    .couple_input_forget = m.chance(0.2),
                    .clip = m.pick({0.0F, 0.0F, 0.5F})},
                   true);
}

constexpr Family kArithmeticFamilies[] = {
    {"map_common_function",
     [](CaseBuilder& m) { return function_in_domain(m, common_function(m)); }},
    {"map_common_extremes",
     [](CaseBuilder& m) { return function_at_extremes(m, common_function(m)); }},
    {"map_rare_function", [](CaseBuilder& m) { return function_in_domain(m, rare_function(m)); },
     kOnOpenCl},
    {"map_rare_extremes", [](CaseBuilder& m) { return function_at_extremes(m, rare_function(m)); },
     kOnOpenCl},
    {"map_broadcast", map_broadcast},
    {"map_expression", map_expression},
    {"map_logic", map_logic, kOnOpenCl},
    {"map_remainders", map_remainders, kOnOpenCl},
    {"map_integers", map_integers, kOnNone},
    {"cast", casts, kOnNone},
    {"quantization", quantization, kOnNone},
    {"matmul_dense", matmul_dense},
    {"matmul_batched", matmul_batched},
    {"reduce", reduce_floats},
    {"reduce_others", reduce_others, kOnCpu},
    {"arg_extreme", arg_extreme, kOnOpenCl},
    {"softmax", softmax},
    {"norm", norm},
    {"scan", scan, kOnCpu},
    {"top_k", top_k},
    {"lstm", [](CaseBuilder& m) { return recurrent(m, {}, false); }, kOnCpu},
    {"recurrent_unusual", recurrent_unusual, kOnNone},
};

}  // namespace

std::span<const Family> arithmetic_families() { return kArithmeticFamilies; }

}  // namespace skiff::conformance
