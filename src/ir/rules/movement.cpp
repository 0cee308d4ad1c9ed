// Shape rules of the operators that rearrange elements.
#include <cmath>

#include "base/convert.h"
#include "ir/rules/rules.h"

namespace skiff::rules {
namespace {

using Kind = op::Reshape::Kind;

void append(Shape& shape, const Shape& more) {
  for (const int64_t size : more) shape.push_back(size);
}

bool contains(const Shape& list, int64_t value) {
  return std::find(list.begin(), list.end(), value) != list.end();
}

Shape reshape_to(const Type& input, const Shape& requested, bool zero_copies) {
  const auto check = [&](bool fits) {
    if (fits) return;
    std::vector<std::string> sizes;
    for (const int64_t size : requested) sizes.push_back(std::to_string(size));
    fail("cannot reshape {} to [{}]", input.shape, join(sizes, ","));
  };
  Shape output = requested;
  int inferred = -1;
  for (int axis = 0; axis < output.rank(); ++axis) {
    if (output[axis] == -1) {
      check(inferred < 0);
      inferred = axis;
      output[axis] = 1;
    } else if (output[axis] == 0 && zero_copies) {
      check(!input.ranked || axis < input.shape.rank());
      output[axis] = input.ranked ? input.shape[axis] : kFree;
    } else {
      check(output[axis] >= 0);
    }
  }
  if (!input.is_fixed()) {
    if (inferred >= 0) output[inferred] = kFree;
    return output;
  }
  const int64_t total = input.shape.elements();
  const int64_t given = output.elements();
  if (inferred >= 0 && given > 0) output[inferred] = total / given;
  if (inferred >= 0 && given == 0) {
    // An empty batch leaves the size open; what a batch of one would give is what users mean.
    const auto without_zeros = [](Shape shape) {
      std::replace(shape.begin(), shape.end(), 0, 1);
      return shape.elements();
    };
    output[inferred] = without_zeros(input.shape) / without_zeros(output);
  }
  check(output.elements() == total);
  return output;
}

Type squeezed(const Type& input, const Shape& named, bool must_drop) {
  Shape axes = named;
  for (int64_t& axis : axes) axis = normalize_axis(axis, input.shape.rank());
  Type output{input.dtype, {}};
  for (int axis = 0; axis < input.shape.rank(); ++axis) {
    const int64_t size = input.shape[axis];
    if (!contains(axes, axis) || !may_equal(size, 1)) {
      require(!must_drop || !contains(axes, axis), "cannot squeeze axis {} of shape {}", axis,
              input.shape);
      output.shape.push_back(size);
    } else if (size == kFree && !must_drop) {
      return Type::unranked(input.dtype);
    }
  }
  return output;
}

Shape unsqueezed(const Shape& input, const Shape& named) {
  const int rank = input.rank() + named.rank();
  const Shape axes = normalize_axes(named, rank);
  Shape output;
  const int64_t* next = input.begin();
  for (int axis = 0; axis < rank; ++axis) output.push_back(contains(axes, axis) ? 1 : *next++);
  return output;
}

Shape merged(const Shape& input, const Shape& run) {
  require(run.rank() == 2, "expected a first and a last axis");
  if (input.rank() == 0) return {1};
  const int first = normalize_axis(run[0], input.rank());
  const int last = normalize_axis(run[1], input.rank());
  require(first <= last, "axis {} comes after axis {}", first, last);
  Shape output = input.slice(0, first);
  output.push_back(input.slice(first, last + 1).elements());
  append(output, input.slice(last + 1, input.rank()));
  return output;
}

Shape as_matrix(const Shape& input, const Shape& at) {
  require(at.rank() == 1, "expected one axis");
  const int axis = at[0] == input.rank() ? input.rank() : normalize_axis(at[0], input.rank());
  return {input.slice(0, axis).elements(), input.slice(axis, input.rank()).elements()};
}

/// The rank of a Reshape whose argument or input rank is not known yet; negative if that is too.
int64_t reshaped_rank(Kind kind, const Operands& in) {
  const int64_t length = in.length(1);
  if (kind == Kind::kMatrix) return 2;
  if (kind == Kind::kShape || kind == Kind::kExact) return length;
  if (length == kFree || !in[0].ranked) return kFree;
  if (kind == Kind::kSqueeze) return in[0].shape.rank() - length;
  return kind == Kind::kUnsqueeze ? in[0].shape.rank() + length : kFree;
}

/// What Gather gives, and so what Scatter's updates must be.
Type gathered(op::Indexing indexing, int64_t named_axis, const Operands& in) {
  in.expect_integer(1, "indices");
  const DType dtype = in[0].dtype;
  if (!in[1].ranked) return Type::unranked(dtype);
  const Shape& indices = in[1].shape;
  if (indexing == op::Indexing::kElements) {
    const Shape data = in.shape(0, indices.rank(), "data");
    const int along = normalize_axis(named_axis, data.rank());
    for (int axis = 0; axis < data.rank(); ++axis) {
      require(axis == along || data[axis] == kFree || indices[axis] <= data[axis],
              "indices of shape {} reach past data of shape {}", indices, data);
    }
    return {dtype, indices};
  }
  if (!in[0].ranked) return in[0];
  const Shape& data = in[0].shape;
  if (indexing == op::Indexing::kSlices) {
    const int along = normalize_axis(named_axis, data.rank());
    Shape output = data.slice(0, along);
    append(output, indices);
    append(output, data.slice(along + 1, data.rank()));
    return {dtype, output};
  }
  require(named_axis >= 0 && named_axis < indices.rank(), "indices of shape {} lack {} batch axes",
          indices, named_axis);
  if (indices.back() == kFree) return Type::unranked(dtype);
  require(named_axis + indices.back() <= data.rank() &&
              std::equal(data.begin(), data.begin() + named_axis, indices.begin(), may_equal),
          "indices of shape {} do not suit data of shape {}", indices, data);
  Shape output = indices.slice(0, indices.rank() - 1);
  append(output, data.slice(static_cast<int>(named_axis + indices.back()), data.rank()));
  return {dtype, output};
}

/// The first operand's type, with the axes that the operand in `slot` names left free.
Type with_free_axes(const Operands& in, size_t slot) {
  if (!in[0].ranked || !in.graph.is_constant(in.node.inputs[slot])) return in.blurred();
  Type output = in[0];
  for (const int64_t axis : constant_list(in.graph, in.node.inputs[slot])) {
    output.shape[normalize_axis(axis, output.shape.rank())] = kFree;
  }
  return output;
}

}  // namespace

Types infer(const op::Reshape& reshape, const Operands& in) {
  const Type& input = in[0];
  if (reshape.kind == Kind::kSqueeze && !in.has(1)) {
    if (!input.is_fixed()) return {Type::unranked(input.dtype)};
    Shape output;
    for (const int64_t size : input.shape) {
      if (size != 1) output.push_back(size);
    }
    return {{input.dtype, output}};
  }
  const bool by_shape = reshape.kind == Kind::kShape || reshape.kind == Kind::kExact;
  if (!in.graph.is_constant(in.node.inputs[1]) || (!by_shape && !input.ranked)) {
    return {free_type(input.dtype, reshaped_rank(reshape.kind, in))};
  }
  const Shape argument = constant_list(in.graph, in.node.inputs[1]);
  switch (reshape.kind) {
    case Kind::kSqueeze:
    case Kind::kSqueezeIf: return {squeezed(input, argument, reshape.kind == Kind::kSqueeze)};
    case Kind::kUnsqueeze: return {{input.dtype, unsqueezed(input.shape, argument)}};
    case Kind::kMerge: return {{input.dtype, merged(input.shape, argument)}};
    case Kind::kMatrix: return {{input.dtype, as_matrix(input.shape, argument)}};
    default: return {{input.dtype, reshape_to(input, argument, reshape.kind == Kind::kShape)}};
  }
}

Types infer(const op::BitCast& cast, const Operands& in) {
  const auto suits = [&](DType dtype) {
    return size_of(dtype) == size_of(cast.dtype) && dtype != DType::kBool &&
           (!is_float(dtype) || size_of(dtype) > 2);
  };
  require(suits(in[0].dtype) && suits(cast.dtype), "cannot take the bits of {} as {}", in[0],
          cast.dtype);
  return {{cast.dtype, in[0].shape, in[0].ranked}};
}

Types infer(const op::Transpose& transpose, const Operands& in) {
  const int rank = transpose.permutation.rank();
  Type output = in[0];
  if (rank == 0) {
    std::reverse(output.shape.begin(), output.shape.end());
    return {output};
  }
  const Shape input = in.shape(0, rank, "an input");
  Shape shape = normalize_axes(transpose.permutation, rank);
  for (int64_t& axis : shape) axis = input[axis];
  return {{output.dtype, shape}};
}

Types infer(const op::Slice& /*slice*/, const Operands& in) {
  if (!in[0].ranked || !in.decided()) return {with_free_axes(in, 3)};
  return {{in[0].dtype, slice_ranges(in.graph, in.node).counts}};
}

Types infer(const op::Concat& concat, const Operands& in) {
  size_t first_ranked = 0;
  while (first_ranked + 1 < in.count() && !in[first_ranked].ranked) ++first_ranked;
  Type output = in[first_ranked];
  for (size_t slot = 0; slot < in.count(); ++slot) {
    require(in[slot].dtype == output.dtype, "cannot join {} and {}", output, in[slot]);
  }
  if (!output.ranked) return {output};
  const int along = normalize_axis(concat.axis, output.shape.rank());
  output.shape[along] = 0;
  for (size_t slot = 0; slot < in.count(); ++slot) {
    const Shape part = in.shape(slot, output.shape.rank(), "parts");
    for (int axis = 0; axis < part.rank(); ++axis) {
      int64_t& size = output.shape[axis];
      if (axis == along) {
        size = size == kFree || part[axis] == kFree ? kFree : checked_add(size, part[axis]);
        continue;
      }
      require(may_equal(size, part[axis]), "cannot join shapes {} and {} on axis {}",
              in[first_ranked].shape, part, along);
      size = std::max(size, part[axis]);
    }
  }
  return {output};
}

Types infer(const op::Pad& pad, const Operands& in) {
  in.expect_single(2, "the padding value");
  if (in.has(2)) require(in[2].dtype == in[0].dtype, "cannot pad {} with {}", in[0], in[2]);
  if (!in[0].ranked || !in.decided()) return {with_free_axes(in, 3)};
  const PadAmounts amounts = pad_amounts(in.graph, in.node);
  Type output = in[0];
  for (int axis = 0; axis < output.shape.rank(); ++axis) {
    int64_t& size = output.shape[axis];
    if (size == kFree) continue;
    const int64_t begin = amounts.begin[axis];
    const int64_t end = amounts.end[axis];
    const int64_t kept = checked_add(size + std::min<int64_t>(begin, 0), std::min<int64_t>(end, 0));
    size = checked_add(checked_add(size, begin), end);
    require(kept >= 0 && (kept > 0 || size == 0 || pad.mode == op::Pad::Mode::kConstant),
            "cannot pad axis {} of shape {} by {} and {}", axis, in[0].shape, begin, end);
  }
  return {output};
}

Types infer(const op::Expand& /*expand*/, const Operands& in) {
  if (!in[0].ranked || in.length(1) == kFree) return {Type::unranked(in[0].dtype)};
  Shape target = Shape::filled(in.length(1), kFree);
  if (in.decided()) {
    target = constant_list(in.graph, in.node.inputs[1]);
    for (const int64_t size : target) require(size >= 0, "cannot expand to size {}", size);
  }
  return {{in[0].dtype, broadcast(in[0].shape, target)}};
}

Types infer(const op::Gather& gather, const Operands& in) {
  return {gathered(gather.indexing, gather.axis, in)};
}

Types infer(const op::Scatter& scatter, const Operands& in) {
  const Type updates = gathered(scatter.indexing, scatter.axis, in);
  require(in[2].dtype == updates.dtype, "cannot update {} with {}", in[0], in[2]);
  if (updates.ranked) in.expect(2, updates.dtype, updates.shape, "updates");
  return {in[0]};
}

Types infer(const op::ShapeOf& /*shape*/, const Operands& in) {
  return {{DType::kInt64, {in[0].ranked ? in[0].shape.rank() : kFree}}};
}

Types infer(const op::Range& /*range*/, const Operands& in) {
  const DType dtype = in[0].dtype;
  for (size_t slot = 0; slot < 3; ++slot) {
    in.expect_single(slot, "a bound or step");
    require(in[slot].dtype == dtype, "the bounds and step mix {} and {}", dtype, in[slot].dtype);
  }
  if (!in.decided()) return {{dtype, {kFree}}};
  const auto operand = [&](size_t slot) { return in.graph.constant(in.node.inputs[slot]); };
  double span = to_doubles(operand(1))[0] - to_doubles(operand(0))[0];
  if (!is_float(dtype)) {  // past 2^53, neighbouring integers are one double
    const int64_t start = to_integers(operand(0))[0];
    const int64_t limit = to_integers(operand(1))[0];
    const uint64_t rise = static_cast<uint64_t>(limit) - static_cast<uint64_t>(start);
    span = limit >= start ? static_cast<double>(rise) : -static_cast<double>(0 - rise);
  }
  const double step = to_doubles(operand(2))[0];
  const double count = std::ceil(span / step);
  require(step != 0 && count < 0x1p40, "cannot cover a range of {} in steps of {}", span, step);
  return {{dtype, {static_cast<int64_t>(std::max(count, 0.0))}}};
}

}  // namespace skiff::rules
