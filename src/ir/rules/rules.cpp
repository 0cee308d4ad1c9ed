#include "ir/rules/rules.h"

namespace skiff::rules {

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
  require(!is_float(type.dtype) && type.dtype < DType::kBool, "expected integer {}, found {}", what,
          type);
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

Types infer(const op::Composite& composite, const Operands& in) {
  Types types;
  for (const ValueId id : composite.parts->back().outputs) types.push_back(in.graph.type(id));
  return types;
}

}  // namespace skiff::rules
