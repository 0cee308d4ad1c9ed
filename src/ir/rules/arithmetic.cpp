// Shape rules of the operators that compute on tensors of any layout.
#include "ir/rnn_slots.h"
#include "ir/rules/rules.h"

namespace skiff::rules {
namespace {

/// Checks that an expression reads only operands that exist, with their own types.
template <class DTypeOf>
void check_operands(const Expr& expr, const DTypeOf& operand_dtype) {
  for (const Term& term : expr.terms) {
    if (term.fn != Fn::kInput) continue;
    const DType found = operand_dtype(term.args[0]);
    require(found == term.dtype, "expected an operand of type {}, found {}", term.dtype, found);
  }
}

Types same_shape_along(int64_t axis, const Operands& in) {
  if (in[0].ranked) normalize_axis(axis, in[0].shape.rank());
  return {in[0]};
}

void check_scale_and_zero_point(const Operands& in, DType quantized) {
  in.expect_float(1);
  Type broadcast_to = in[0];
  broadcast_to.dtype = in[1].dtype;
  in.expect_broadcast(1, broadcast_to, "a scale");
  broadcast_to.dtype = in.has(2) ? in[2].dtype : quantized;
  in.expect_broadcast(2, broadcast_to, "a zero point");
}

Type retyped(Type type, DType dtype) {
  type.dtype = dtype;
  return type;
}

/// How many cells a Reduce makes one of, or kFree.
int64_t reduced_cells(const Operands& in) {
  if (!in[0].ranked || !in.decided()) return kFree;
  Shape sizes = reduced_axes(in.graph, in.node);
  for (int axis = 0; axis < sizes.rank(); ++axis) {
    sizes[axis] = sizes[axis] != 0 ? in[0].shape[axis] : 1;
  }
  return sizes.elements();
}

}  // namespace

Types with_bias_and_epilogue(const Operands& in, Type output, int64_t channels) {
  const IntegerMath* math = integers_of(in.node.op);
  if (math != nullptr) output.dtype = integer_product(*math, in, channels);
  in.expect(op::kBiasSlot, math != nullptr ? DType::kInt32 : output.dtype, {channels}, "a bias");
  for (size_t slot = op::kBiasSlot + 1; slot < in.count(); ++slot) {
    in.expect_broadcast(slot, retyped(output, in[slot].dtype), "an epilogue operand");
  }
  const Expr& epilogue = *epilogue_of(in.node.op);
  check_operands(epilogue, [&](size_t operand) {
    return operand == 0 ? output.dtype : in[op::kBiasSlot + operand].dtype;
  });
  require(epilogue.empty() || epilogue.dtype() == output.dtype, "the epilogue changes the type");
  return {output};
}

Types infer(const op::MatMul& /*product*/, const Operands& in) {
  const Type& a = in[0];
  const Type& b = in[1];
  require(a.dtype == b.dtype, "cannot multiply {} by {}", a, b);
  if (!a.ranked || !b.ranked) {
    return with_bias_and_epilogue(in, Type::unranked(a.dtype),
                                  b.shape.rank() > 1 ? b.shape.back() : kFree);
  }
  const int a_rank = a.shape.rank();
  const int b_rank = b.shape.rank();
  require(a_rank > 0 && b_rank > 0 && may_equal(a.shape.back(), b.shape[std::max(b_rank - 2, 0)]),
          "cannot multiply matrices of shapes {} and {}", a.shape, b.shape);
  Shape output = broadcast(a.shape.slice(0, std::max(a_rank - 2, 0)),
                           b.shape.slice(0, std::max(b_rank - 2, 0)));
  if (a_rank > 1) output.push_back(a.shape[a_rank - 2]);
  if (b_rank > 1) output.push_back(b.shape.back());
  return with_bias_and_epilogue(in, {a.dtype, output}, b_rank > 1 ? b.shape.back() : 1);
}

Types infer(const op::Reduce& reduce, const Operands& in) {
  const bool finds_index = reduce.kind >= op::Reduce::Kind::kArgMax;
  const DType dtype = finds_index ? DType::kInt64 : in[0].dtype;
  if (reduce.integers) {
    require(reduce.kind == op::Reduce::Kind::kMean, "only a mean computes in integers");
    check_integer_average(*reduce.integers, in, reduced_cells(in));
  }
  if (finds_index) {
    require(in.has(1), "the axis is missing");
    in.expect_single(1, "the axis");
  }
  if (!in.has(1) && !reduce.keep_dims) return {{dtype, {}}};
  if (!in[0].ranked) return {Type::unranked(dtype)};
  const Shape& input = in[0].shape;
  if (!in.decided()) {
    if (reduce.keep_dims) return {free_type(dtype, input.rank())};
    return {free_type(dtype, in.length(1) == kFree ? kFree : input.rank() - in.length(1))};
  }
  const Shape reduced = reduced_axes(in.graph, in.node);
  Shape output;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (reduced[axis] == 0) {
      output.push_back(input[axis]);
      continue;
    }
    require(!finds_index || input[axis] != 0, "axis {} of shape {} is empty", axis, input);
    if (reduce.keep_dims) output.push_back(1);
  }
  return {{dtype, output}};
}

Types infer(const op::Cumulative& /*scan*/, const Operands& in) {
  in.expect_single(1, "the axis");
  if (!in.decided()) return {in[0]};
  return same_shape_along(constant_list(in.graph, in.node.inputs[1])[0], in);
}

Types infer(const op::Softmax& softmax, const Operands& in) {
  in.expect_float(0);
  return same_shape_along(softmax.axis, in);
}

Types infer(const op::Norm& norm, const Operands& in) {
  in.expect_float(0);
  in.expect_broadcast(1, in[0], "a scale");
  in.expect_broadcast(2, in[0], "a bias");
  return same_shape_along(norm.axis, in);
}

Types infer(const op::Map& map, const Operands& in) {
  require(!map.expr.empty(), "the expression is empty");
  check_operands(map.expr, [&](size_t operand) { return in[operand].dtype; });
  Shape shape;
  for (size_t slot = 0; slot < in.count(); ++slot) {
    if (!in[slot].ranked) return {Type::unranked(map.expr.dtype())};
    shape = broadcast(shape, in[slot].shape);
  }
  return {{map.expr.dtype(), shape}};
}

Types infer(const op::Quantize& quantize, const Operands& in) {
  require(quantize.min <= quantize.max, "the range from {} to {} is empty", quantize.min,
          quantize.max);
  check_scale_and_zero_point(in, quantize.dtype);
  return {retyped(in[0], quantize.dtype)};
}

Types infer(const op::Dequantize& /*dequantize*/, const Operands& in) {
  check_scale_and_zero_point(in, in[0].dtype);
  return {retyped(in[0], in[1].dtype)};
}

Types infer(const op::TopK& top, const Operands& in) {
  in.expect_single(1, "k");
  Type values = in[0];
  if (values.ranked) {
    int64_t& size = values.shape[normalize_axis(top.axis, values.shape.rank())];
    const int64_t k = in.decided() ? constant_list(in.graph, in.node.inputs[1])[0] : kFree;
    require(!in.decided() || (k >= 0 && (size == kFree || k <= size)),
            "cannot take the top {} of axis {} of shape {}", k, top.axis, in[0].shape);
    size = k;
  }
  return {values, retyped(values, DType::kInt64)};
}

Types infer(const op::Rnn& rnn, const Operands& in) {
  using enum rnn::Slot;
  in.expect_float(kX);
  const DType dtype = in[kX].dtype;
  const bool lstm = rnn.cell == op::Rnn::Cell::kLstm;
  const bool gru = rnn.cell == op::Rnn::Cell::kGru;
  const int64_t directions = rnn.direction == op::Rnn::Direction::kBoth ? 2 : 1;
  const int64_t gates = lstm ? 4 : gru ? 3 : 1;
  const int64_t functions = directions * (lstm ? 3 : gru ? 2 : 1);
  require(rnn.activations.empty() || std::ssize(rnn.activations) == functions,
          "expected {} activations, found {}", functions, rnn.activations.size());

  const Shape input = in.shape(kX, 3, "a sequence");
  const int64_t batch = input[1];
  const int64_t hidden = in.shape(kHiddenWeights, 3, "recurrent weights")[2];
  const auto hidden_times = [&](int64_t count) { return hidden == kFree ? kFree : hidden * count; };
  const Shape state{directions, batch, hidden};
  in.expect(kInputWeights, dtype, {directions, hidden_times(gates), input[2]}, "input weights");
  in.expect(kHiddenWeights, dtype, {directions, hidden_times(gates), hidden}, "recurrent weights");
  in.expect(kBias, dtype, {directions, hidden_times(2 * gates)}, "a bias");
  in.expect_integer(kLengths, "lengths");
  if (in.has(kLengths)) in.expect(kLengths, in[kLengths].dtype, {batch}, "lengths");
  in.expect(kFirstHidden, dtype, state, "a hidden state");
  in.expect(kFirstCell, dtype, state, "a cell state");
  in.expect(kPeepholes, dtype, {directions, hidden_times(3)}, "peepholes");

  Types outputs{{dtype, {input[0], directions, batch, hidden}}, {dtype, state}};
  if (lstm) outputs.push_back({dtype, state});
  return outputs;
}

}  // namespace skiff::rules
