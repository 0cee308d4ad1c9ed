// Operators that move elements, alone and in chains that a back end may turn into views.
#include "tools/conformance/families.h"
#include "tools/conformance/layers.h"

namespace skiff::conformance {
namespace {

int64_t any_axis(CaseBuilder& m, Var x) { return m.integer(0, x.rank() - 1); }

Var any_transpose(CaseBuilder& m, Var x) {
  Shape order;
  for (int axis = 0; axis < x.rank(); ++axis) {
    order.push_back(axis);
    std::swap(order[axis], order[m.integer(0, axis)]);
  }
  return transpose(x, order);
}

Var any_slice(CaseBuilder& m, Var x) {
  for (int64_t count = m.integer(1, 2); count > 0; --count) {
    const int64_t axis = any_axis(m, x);
    const int64_t first = m.integer(0, x.size(axis) / 2);
    const int64_t last = m.integer(first, x.size(axis) - 1);
    const int64_t step = m.pick({1, 1, 1, 2, 3, -1, -2});
    x = step > 0 ? slice(x, {first}, {last + 1}, {axis}, {step})
                 : slice(x, {last}, {first - 1 - x.size(axis)}, {axis}, {step});
  }
  return x;
}

Var any_concat(CaseBuilder& m, Var x) {
  const int64_t axis = any_axis(m, x);
  Vars parts{x};
  for (int64_t count = m.integer(1, 4); count > 0; --count) {
    Shape shape = x.type().shape;
    shape[axis] = m.size(0, 9);
    parts.push_back(m.chance(0.2) ? x : m.input_or_constant(shape, {-9, 9, x.dtype()}));
    std::swap(parts.back(), parts[m.integer(0, std::ssize(parts) - 1)]);
  }
  return concat(parts, axis);
}

Var any_pad(CaseBuilder& m, Var x) {
  using Mode = op::Pad::Mode;
  const Mode mode =
      m.pick({Mode::kConstant, Mode::kConstant, Mode::kReflect, Mode::kEdge, Mode::kWrap});
  std::vector<int64_t> pads(2 * static_cast<size_t>(x.rank()));
  for (int64_t count = m.integer(1, 2); count > 0; --count) {
    const int64_t axis = any_axis(m, x);
    pads[axis] = m.integer(x.size(axis) > 2 ? -1 : 0, 3);
    pads[axis + x.rank()] = m.integer(x.size(axis) > 2 ? -1 : 0, 3);
  }
  const Var value = m.chance() ? m.constant({}, {1, 9, x.dtype()}) : Var();
  return m.add(op::Pad{mode}, {x, m.builder().integers(pads), value});
}

Var any_expand(CaseBuilder& m, Var x) {
  if (x.rank() < 5) x = unsqueeze(x, {m.integer(0, x.rank())});
  Shape shape = x.type().shape;
  for (int64_t& size : shape) size = size == 1 ? m.integer(1, 3) : size;
  return expand(x, shape);
}

Var any_reshape(CaseBuilder& m, Var x) {
  int64_t rest = x.type().shape.elements();
  Shape shape;
  for (int64_t count = m.integer(0, 4); count > 0; --count) {
    int64_t size = m.integer(1, 12);
    while (rest % size != 0) --size;
    shape.push_back(size);
    rest /= size;
  }
  shape.push_back(rest);
  return reshape(x, shape);
}

using Move = Var (*)(CaseBuilder&, Var);

Move any_move(CaseBuilder& m) {
  return m.pick<Move>(
      {any_transpose, any_transpose, any_slice, any_concat, any_pad, any_expand, any_reshape});
}

template <Move kMove>
Vars alone(CaseBuilder& m) {
  m.test_case().accuracy = Accuracy::kExact;
  return {kMove(m, m.input(m.shape(1, 6)))};
}

/// Negation is exact, and makes the moves read and feed real kernels.
Vars move_chain(CaseBuilder& m) {
  m.test_case().accuracy = Accuracy::kExact;
  Var x = m.input(m.shape(2, 4));
  Vars outputs;
  for (int64_t count = m.integer(2, 5); count > 0; --count) {
    x = any_move(m)(m, m.chance(0.3) ? -x : x);
    if (count == 1 || m.chance(0.2)) outputs.push_back(x);
    if (x.type().shape.elements() > 100000) x = any_slice(m, x);
  }
  return outputs;
}

Vars move_other_types(CaseBuilder& m) {
  m.test_case().accuracy = Accuracy::kExact;
  const Values values = m.in_turn<Values>({{-1e15, 1e15, DType::kInt64},
                                           {-1e9, 1e9, DType::kInt32},
                                           {0, 255, DType::kUInt8},
                                           {0, 1, DType::kBool},
                                           {-3e4, 3e4, DType::kInt16},
                                           {-1, 1, DType::kFloat64}});
  const Var x = m.input(m.shape(1, 4), values);
  return {any_move(m)(m, x)};
}

/// Indices for an axis, from either end.
Values indices_into(CaseBuilder& m, int64_t size) {
  const auto bound = static_cast<double>(size);
  return {-bound, bound - 1, m.pick({DType::kInt64, DType::kInt32})};
}

Vars gather_slices(CaseBuilder& m) {
  m.test_case().accuracy = Accuracy::kExact;
  if (m.chance(0.3)) {  // an embedding, with more rows than half can count
    const Var table = m.constant({2100 + m.size(1, 3000), m.channels(16)});
    return {take(table, m.input({m.batch(), m.size(1, 30)}, indices_into(m, table.size(0))), 0)};
  }
  const Var x = m.input(m.shape(1, 4));
  const int64_t axis = any_axis(m, x);
  const Shape shape = m.pick({Shape{}, Shape{m.size(1, 9)}, Shape{2, m.size(1, 5)}});
  return {take(x, m.input_or_constant(shape, indices_into(m, x.size(axis))), axis)};
}

Vars gather_and_scatter(CaseBuilder& m) {
  m.test_case().accuracy = Accuracy::kExact;
  const Var x = m.input(m.shape(2, 4));
  const op::Indexing indexing = m.in_turn({op::Indexing::kElements, op::Indexing::kPoints});
  const bool points = indexing == op::Indexing::kPoints;
  const int64_t axis = points ? 0 : any_axis(m, x);
  Shape shape = points ? Shape{1, 2} : x.type().shape;
  shape[axis] = m.size(1, 9);
  const Var indices = m.input_or_constant(
      shape, indices_into(m, points ? std::min(x.size(0), x.size(1)) : x.size(axis)));
  const Var gathered = m.add(op::Gather{indexing, axis}, {x, indices});
  return {gathered,
          m.add(op::Scatter{indexing, axis}, {x, indices, m.input(gathered.type().shape)})};
}

/// An output may be an input, a constant, or another output again.
Vars trivial_outputs(CaseBuilder& m) {
  m.test_case().accuracy = Accuracy::kExact;
  const Var x = m.input(m.shape(1, 4));
  m.input({2});  // which nothing reads
  const Var y = relu(x);
  return {x, y, any_reshape(m, y), y, m.constant({3}), any_reshape(m, x), shape_of(y)};
}

Vars empty_tensors(CaseBuilder& m) {
  const Var nothing = m.input({2, 0, 3, 4});
  const Var x = m.input({2, m.channels(8), 3, 4});
  switch (m.in_turn({0, 1, 2, 3, 4, 5})) {
    case 0: return {relu(concat({nothing, x, relu(nothing)}, 1))};
    case 1: return {pointwise(m, m.input({0, 3, 4, 4}), 5), relu(x)};
    case 2: return {reduce(op::Reduce::Kind::kSum, nothing, {1}, true) + x};
    case 3: return {m.add(op::MatMul{}, {m.input({3, 0}), m.input_or_constant({0, 4})}) + x};
    case 4:
      return {m.add(op::Pad{}, {nothing, m.builder().integers({0, 1, 0, 0, 0, 0, 0, 0})}) + x};
    default:
      return {m.add(op::Softmax{1}, {channel_range(x, 1, 1)}),
              take(x, m.input({0}, indices_into(m, 2)), 0)};
  }
}

constexpr Family kMovementFamilies[] = {
    {"transpose", alone<any_transpose>},
    {"slice", alone<any_slice>},
    {"concat", alone<any_concat>},
    {"pad", alone<any_pad>},
    {"expand", alone<any_expand>},
    {"reshape", alone<any_reshape>},
    {"move_chain", move_chain},
    {"move_other_types", move_other_types, kOnNone},
    {"gather_slices", gather_slices, kOnOpenCl},
    {"gather_and_scatter", gather_and_scatter},
    {"trivial_outputs", trivial_outputs},
    {"empty_tensors", empty_tensors, kOnNone},
};

}  // namespace

std::span<const Family> movement_families() { return kMovementFamilies; }

}  // namespace skiff::conformance
