#include "ir/shape_rules.h"

#include "base/builtins.h"
#include "base/limits.h"
#include "ir/rules/rules.h"

namespace skiff {
namespace rules {

const Type& Operands::operator[](size_t slot) const {
  require(has(slot), "operand {} is missing", slot + 1);
  return graph.type(node.inputs[slot]);
}

Shape Operands::shape(size_t slot, int rank, std::string_view what) const {
  const Type& type = (*this)[slot];
  if (!type.ranked) return Shape::filled(rank, kFree);
  require(type.shape.rank() == rank, "expected {} of rank {}, found shape {}", what, rank,
          type.shape);
  return type.shape;
}

void Operands::expect(size_t slot, DType dtype, const Shape& shape, std::string_view what) const {
  if (!has(slot)) return;
  const Type& type = (*this)[slot];
  const bool fits = !type.ranked || std::equal(shape.begin(), shape.end(), type.shape.begin(),
                                               type.shape.end(), may_equal);
  require(type.dtype == dtype && fits, "expected {} of type {}{}, found {}", what, dtype, shape,
          type);
}

void Operands::expect_broadcast(size_t slot, const Type& to, std::string_view what) const {
  if (!has(slot)) return;
  const Type& type = (*this)[slot];
  bool fits = true;
  if (type.ranked && to.ranked) {
    const int extra = to.shape.rank() - type.shape.rank();
    fits = extra >= 0;
    for (int axis = 0; fits && axis < type.shape.rank(); ++axis) {
      fits = type.shape[axis] == 1 || may_equal(type.shape[axis], to.shape[axis + extra]);
    }
  }
  require(type.dtype == to.dtype && fits, "expected {} that broadcasts to {}, found {}", what, to,
          type);
}

void Operands::expect_single(size_t slot, std::string_view what) const {
  if (!has(slot)) return;
  require(may_equal(length(slot), 1), "expected one element as {}, found {}", what, (*this)[slot]);
}

void Operands::expect_float(size_t slot) const {
  require(is_float((*this)[slot].dtype), "expected floats, found {}", (*this)[slot]);
}

void Operands::expect_integer(size_t slot, std::string_view what) const {
  if (!has(slot)) return;
  const Type& type = (*this)[slot];
  require(!is_float(type.dtype) && type.dtype != DType::kBool, "expected integer {}, found {}",
          what, type);
}

bool Operands::decided() const {
  const OpInfo& row = info(node.op);
  for (size_t slot = 0; slot < row.slots; ++slot) {
    if (row.is_shape_operand(slot) && has(slot) && !graph.is_constant(node.inputs[slot])) {
      return false;
    }
  }
  return true;
}

int64_t Operands::length(size_t slot) const {
  const Type& type = (*this)[slot];
  return type.ranked ? type.shape.elements() : kFree;
}

Type Operands::blurred() const {
  const Type& x = (*this)[0];
  return free_type(x.dtype, x.ranked ? x.shape.rank() : kFree);
}

Type free_type(DType dtype, int64_t rank) {
  return rank < 0 ? Type::unranked(dtype) : Type{dtype, Shape::filled(rank, kFree)};
}

}  // namespace rules

std::vector<Type> infer_types(const Graph& graph, const Node& node) {
  const OpInfo& row = info(node.op);
  require(node.inputs.size() >= row.slots, "expected {} operands, found {}", int{row.slots},
          node.inputs.size());
  for (size_t slot = 0; slot < row.required; ++slot) {
    require(node.has(slot), "operand {} is missing", slot + 1);
  }
  const rules::Operands in{graph, node};
  std::vector<Type> types;
  std::visit([&](const auto& op) { types = rules::infer(op, in); }, node.op);
  for (const Type& type : types) check_size(type);
  return types;
}

void check_size(const Type& type) {
  constexpr int64_t kMaxElements = int64_t{1} << 40;
  int64_t product = 1;
  for (const int64_t size : type.shape) {
    require(size >= kFree, "shape {} has a negative size", type.shape);
    require(!multiply_overflows(product, std::max<int64_t>(size, 1), product) &&
                product <= kMaxElements,
            "shape {} is past the limit of 2^40 elements", type.shape);
  }
  require(type.shape.rank() <= limits().rank, "shape {} has more than {} axes (the limit 'rank')",
          type.shape, limits().rank);
  // Sizes that are free or 0 count as 1 above, and may still make the tensor empty.
  if (product > limits().tensor_bytes / 8 && type.is_fixed()) {
    check_tensor_bytes(static_cast<double>(type.bytes()));
  }
}

Shape broadcast(const Shape& a, const Shape& b) {
  const bool a_longer = a.rank() >= b.rank();
  const Shape& shorter = a_longer ? b : a;
  Shape result = a_longer ? a : b;
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    const int64_t other = shorter[axis];
    int64_t& size = result[axis + result.rank() - shorter.rank()];
    if (other == 1) continue;
    require(size == 1 || rules::may_equal(size, other), "shapes {} and {} do not broadcast", a, b);
    if (size == 1 || size == kFree) size = other;
  }
  return result;
}

bool broadcasts_into(const Type& from, const Type& to) {
  if (!from.ranked) return false;
  if (!to.ranked) return from.shape.rank() == 0;
  const int extra = to.shape.rank() - from.shape.rank();
  if (extra < 0) return false;
  for (int axis = 0; axis < from.shape.rank(); ++axis) {
    const int64_t size = from.shape[axis];
    if (size != 1 && (size == kFree || size != to.shape[axis + extra])) return false;
  }
  return true;
}

}  // namespace skiff
