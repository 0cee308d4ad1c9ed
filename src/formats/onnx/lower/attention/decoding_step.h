// The new tokens of an attention whose cache is a buffer: where they lie, and their queries, keys
// and values. The layers that are given the same lengths share all that depends on those alone.
#pragma once

#include <optional>

#include "formats/onnx/lower/attention/rotary.h"

namespace skiff::onnx {

class DecodingStep {
 public:
  struct Inputs {
    Var ends;  ///< each batch entry's length with the new tokens, or its last position
    bool ends_are_positions = false;
    Var total;
    /// The rest are optional.
    Var counts;  ///< of the new tokens that are no padding
    Var cos;
    Var sin;
    Var position_ids;
    Var query_norm;
    Var key_norm;
  };

  /// The node's inputs 0 to 2 are the queries, keys and values, or input 0 holds them all.
  DecodingStep(const Call& node, const Inputs& inputs);

  /// Normalised and rotated, as [batch, heads, tokens, size].
  Projections new_tokens() const;

  Var total() const { return total_; }      ///< [1]: the longest length, or more
  Var lengths() const { return lengths_; }  ///< [batch], with the new tokens
  Var first() const { return first_; }      ///< [batch]: the position of the first new one
  /// [batch, tokens]
  Var positions() const;

 private:
  Var rotary_positions() const;
  std::optional<Rotation> rotation() const;
  Projections projections() const;

  const Call& node_;
  Inputs in_;
  Var shape_;  ///< batch, tokens, -1
  Var total_;
  Var lengths_;
  Var first_;
};

}  // namespace skiff::onnx
