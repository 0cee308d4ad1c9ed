// Rotary position embedding, which turns pairs of a head's features by angles that grow with the
// token's position.
//
// It is x * cos + partners(x) * sin, with tables that have an entry for each feature. The layers
// share those, so that each pays for one copy and one Map.
#pragma once

#include "formats/onnx/lower/attention/heads.h"

namespace skiff::onnx {

struct Rotation {
  /// Both broadcast to the features that turn. The sine is negated for the first of each pair.
  Var cos;
  Var sin;
  /// Pairs are neighbours, and not half the turning features apart.
  bool interleaved = false;
};

/// From tables [batch, tokens, pairs], for an x of rank 4 that has its heads on `head_axis`.
Rotation rotation_of(Var cos, Var sin, bool interleaved, int64_t head_axis);
/// Turns as many of the first features of x as the tables have.
Var rotate(Var x, const Rotation& rotation);

}  // namespace skiff::onnx
