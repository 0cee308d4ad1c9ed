// Sequences on their way into and out of a branch or a loop's body, which pass only tensors.
#pragma once

#include "formats/onnx/item.h"
#include "formats/onnx/proto.h"

namespace skiff::onnx {

/// What a list of items has in common on all the paths that give it.
class Crossing {
 public:
  /// One path's items as tensors. Throws Error if another path gave a tensor for a sequence.
  Vars flatten(Builder& builder, const Items& items);
  /// The reverse, from the first of `tensors`. Any others follow as they are.
  Items restore(const Vars& tensors) const;

  bool operator==(const Crossing&) const = default;

 private:
  /// PackedSequence::rank for a sequence, and nothing for a tensor.
  std::vector<std::optional<int>> ranks_;
};

/// Whether all that a Loop's body does with a carried sequence is to add one tensor at its end.
bool only_appends(const GraphProto& body, size_t carried);

}  // namespace skiff::onnx
