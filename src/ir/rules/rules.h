// Private to the shape rules: a node's operands, and the rules by family.
#pragma once

#include <string_view>
#include <vector>

#include "base/math.h"
#include "ir/geometry.h"

namespace skiff::rules {

using Types = std::vector<Type>;

struct Operands {
  const Graph& graph;
  const Node& node;

  size_t count() const { return node.inputs.size(); }
  bool has(size_t slot) const { return node.has(slot); }
  const Type& operator[](size_t slot) const;

  /// The operand's shape, all free if its rank is unknown. Throws if the rank is another.
  Shape shape(size_t slot, int rank, std::string_view what) const;
  /// Throws unless the operand is absent, or could have this type; kFree allows any size.
  void expect(size_t slot, DType dtype, const Shape& shape, std::string_view what) const;
  /// Throws unless the operand is absent, or has `to`'s element type and could broadcast to it.
  void expect_broadcast(size_t slot, const Type& to, std::string_view what) const;
  /// Throws unless the operand is absent or could have one element.
  void expect_single(size_t slot, std::string_view what) const;
  void expect_float(size_t slot) const;
  void expect_integer(size_t slot, std::string_view what) const;

  /// Whether the values of all shape operands are known.
  bool decided() const;
  /// The number of elements in an operand, or kFree.
  int64_t length(size_t slot) const;
  /// The first operand's type and rank, with every size free.
  Type blurred() const;
};

/// `rank` free sizes; an unknown rank if that is kFree.
Type free_type(DType dtype, int64_t rank);

/// Checks the operands from kBiasSlot on, and returns `output` with the result's element type.
Types with_bias_and_epilogue(const Operands& in, Type output, int64_t channels);

// spatial.cpp
/// The shape of a Conv's result, from the shape of x and its numbers of channels.
Shape convolved_shape(const Window& window, const Shape& input, int64_t inputs, int64_t outputs);
Types infer(const op::Conv& conv, const Operands& in);
Types infer(const op::ConvTranspose& conv, const Operands& in);
Types infer(const op::Pool& pool, const Operands& in);
Types infer(const op::Resize& resize, const Operands& in);
Types infer(const op::GridSample& sample, const Operands& in);
Types infer(const op::RoiAlign& align, const Operands& in);

// arithmetic.cpp
Types infer(const op::MatMul& product, const Operands& in);
Types infer(const op::Reduce& reduce, const Operands& in);
Types infer(const op::Cumulative& scan, const Operands& in);
Types infer(const op::Softmax& softmax, const Operands& in);
Types infer(const op::Norm& norm, const Operands& in);
Types infer(const op::Map& map, const Operands& in);
Types infer(const op::Quantize& quantize, const Operands& in);
Types infer(const op::Dequantize& dequantize, const Operands& in);
Types infer(const op::TopK& top, const Operands& in);
Types infer(const op::Rnn& rnn, const Operands& in);

// attention.cpp
Types infer(const op::Attention& attention, const Operands& in);
Types infer(const op::UpdateCache& update, const Operands& in);

// packed.cpp
Types infer(const op::PackedMatMul& product, const Operands& in);
Types infer(const op::PackedGather& gather, const Operands& in);
Types infer(const op::DequantizeBlocks& blocks, const Operands& in);

// integer.cpp
/// Checks the `integers` of a Conv, ConvTranspose or MatMul, and returns the type of its result.
DType integer_product(const IntegerMath& math, const Operands& in, int64_t channels);
/// Checks the `integers` of a Pool, Reduce or Resize, whose sums have so many terms.
void check_integer_average(const IntegerMath& math, const Operands& in, int64_t cells);
Types infer(const op::QuantizedBinary& binary, const Operands& in);
Types infer(const op::LookupTable& lookup, const Operands& in);

// movement.cpp
Types infer(const op::Reshape& reshape, const Operands& in);
Types infer(const op::Transpose& transpose, const Operands& in);
Types infer(const op::Slice& slice, const Operands& in);
Types infer(const op::Concat& concat, const Operands& in);
Types infer(const op::Pad& pad, const Operands& in);
Types infer(const op::Expand& expand, const Operands& in);
Types infer(const op::Gather& gather, const Operands& in);
Types infer(const op::Scatter& scatter, const Operands& in);
Types infer(const op::ShapeOf& shape, const Operands& in);
Types infer(const op::Range& range, const Operands& in);
Types infer(const op::BitCast& cast, const Operands& in);

// dynamic.cpp
Types infer(const op::NonZero& non_zero, const Operands& in);
Types infer(const op::Nms& nms, const Operands& in);
Types infer(const op::Random& random, const Operands& in);
Types infer(const op::Custom& custom, const Operands& in);
Types infer(const op::If& branch, const Operands& in);
Types infer(const op::Loop& loop, const Operands& in);

// rules.cpp
Types infer(const op::Composite& composite, const Operands& in);

}  // namespace skiff::rules
