// Data movement as one step: a list of strided copies. A back end that runs such a list has
// Reshape, Transpose, Slice, Concat, Pad and Expand, and all that importers build from them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/graph.h"

namespace skiff {

/// Where element `index` of a tensor lies: offset + dot(index, strides), in elements.
struct Strided {
  int64_t offset = 0;
  Shape strides;
};

/// For every index within `extent`: output[to(index)] = inputs[slot][from(index)].
struct StridedCopy {
  /// Stands for the constant of a Pad that has no value operand: zero.
  static constexpr size_t kZeros = SIZE_MAX;
  size_t slot = 0;
  Shape extent;
  Strided from;  ///< strides may be zero or negative
  Strided to;
};

/// The result of a Transpose, Slice or Expand, or of a Reshape of a dense tensor, as a view of an
/// operand that lies at `input`.
Strided viewed_as(const Graph& graph, const Node& node, const Strided& input);

/// Why a Pad is no job for strided_copies, or null: it may repeat its input so often that the list
/// would be longer than is worth planning.
const char* refuses_pad(const Graph& graph, const Node& node);

/// Copies that write each element of the node's output exactly once. `inputs` gives the placement
/// of each operand that is copied from, by slot; the input of a Reshape must be dense.
/// `extent` has the output's rank.
std::vector<StridedCopy> strided_copies(const Graph& graph, const Node& node,
                                        std::span<const Strided> inputs, const Strided& output);
/// The same between dense row-major tensors.
std::vector<StridedCopy> strided_copies(const Graph& graph, const Node& node);

/// The strides under which a strided tensor has another shape with no copy, if there are any.
std::optional<Shape> reshaped_strides(const Shape& from, const Shape& strides, const Shape& to);

/// Orders the axes by falling output stride, drops those of size 1 and joins those that are
/// contiguous on both sides, so that the innermost loop is as long as it can be.
StridedCopy simplified(const StridedCopy& copy);

}  // namespace skiff
