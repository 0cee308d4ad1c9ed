// The values of an ONNX graph, while it is imported.
#pragma once

#include <memory>
#include <span>

#include "base/error.h"
#include "builder/builder.h"
#include "formats/onnx/sequences/sequence.h"

namespace skiff::onnx {

/// A constant of 2 or 4 bits, whose elements share bytes as they do in the file.
struct PackedCodes {
  Type type;
  Tensor bytes;

  /// With a byte for each element, in the type that carries them. It is made once.
  const Tensor& unpacked() const;

  mutable Tensor cache;
};

/// What a name in an ONNX graph stands for: a tensor, a sequence, or nothing.
///
/// Sequences and optionals exist only during import. The IR has tensors alone.
struct Item {
  Var tensor;
  std::shared_ptr<const Sequence> sequence;
  /// If it is set, `tensor` holds its bytes.
  std::shared_ptr<const PackedCodes> packed;
  /// For the int32 sums of quantised operands: the same sums made in float32, for a Cast to take.
  Var in_floats;

  static Item of(Sequence tensors) {
    return {.sequence = std::make_shared<const Sequence>(std::move(tensors))};
  }
  bool is_absent() const { return !tensor && !sequence; }
  /// The elements' type, which for a packed constant is known without unpacking it.
  DType dtype() const { return packed ? packed->type.dtype : var().dtype(); }
  /// Throws unless this is a tensor.
  Var var() const {
    if (sequence) unsupported("a sequence is not supported here");
    require(static_cast<bool>(tensor), "a required tensor is absent");
    if (!packed) return tensor;
    const Tensor& codes = packed->unpacked();
    return tensor.builder().constant(
        Tensor::view(packed->type.dtype, codes.shape(), codes.data(), codes.owner()));
  }
};
using Items = std::vector<Item>;

inline Items to_items(const Vars& tensors) {
  Items items;
  for (const Var tensor : tensors) items.push_back({tensor});
  return items;
}

inline Vars to_vars(std::span<const Item> items) {
  Vars tensors;
  for (const Item& item : items) tensors.push_back(item.var());
  return tensors;
}

}  // namespace skiff::onnx
