// The values of an ONNX graph, while it is imported.
#pragma once

#include <memory>
#include <span>

#include "base/error.h"
#include "builder/builder.h"

namespace skiff::onnx {

/// What a name in an ONNX graph stands for: a tensor, a sequence, or nothing.
///
/// Sequences and optionals exist only during import. The IR has tensors alone.
struct Item {
  Var tensor;
  std::shared_ptr<const Vars> sequence;
  /// The tensor is int4 or uint4 in the file. It has a byte for each element unless it is `packed`.
  bool four_bits = false;
  /// For a constant that holds two elements in each byte: the type that it would have with one.
  std::shared_ptr<const Type> packed;
  /// For the int32 sums of quantised operands: the same sums made in float32, for a Cast to take.
  Var in_floats;

  static Item of_sequence(Vars tensors) {
    return {.sequence = std::make_shared<const Vars>(std::move(tensors))};
  }
  bool is_absent() const { return !tensor && !sequence; }
  /// Throws unless this is an ordinary tensor.
  Var var() const {
    if (sequence) unsupported("a sequence is not supported here");
    if (four_bits) unsupported("4-bit tensors are supported only in quantisation operators");
    require(static_cast<bool>(tensor), "a required tensor is absent");
    return tensor;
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
