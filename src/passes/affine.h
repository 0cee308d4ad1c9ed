// What the passes that rewrite a Conv, ConvTranspose or MatMul share: which weights belong to which
// output channel, and the per-channel scales and shifts that follow the layer.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace skiff::passes {

/// Whichever the operator, its weights are [groups, repeats, channels of a group, run].
struct Filters {
  int64_t groups;
  int64_t repeats;
  int64_t channels;  ///< of the output, in all groups
  int64_t run;
  int axes_after_channels;  ///< in the output

  /// Nothing for another operator, or one with an epilogue, a bias that is not constant, or
  /// weights that are not float32, or are empty, of free size or batched.
  static std::optional<Filters> of(const Graph& graph, const Node& node);

  /// Calls visit(channel, first) for each run of weights, in order.
  template <class Visitor>
  void for_each_run(const Visitor& visit) const {
    const int64_t in_group = channels / groups;
    int64_t first = 0;
    for (int64_t row = 0; row < groups * repeats; ++row) {
      const int64_t channel = row / repeats * in_group;
      for (int64_t i = 0; i < in_group; ++i, first += run) visit(channel + i, first);
    }
  }
};

/// scale * x + shift, for one channel.
struct Line {
  double scale = 0;
  double shift = 0;
};

/// The chain of Maps after a layer, for as long as it is affine in the layer's output, with
/// constants that vary only by channel.
struct AffineTail {
  std::vector<Line> lines;
  int last_map = -1;  ///< a node's index, or -1 if there is no such chain
};
AffineTail affine_tail(const Graph& graph, const Uses& uses, const Node& layer,
                       const Filters& filters);

}  // namespace skiff::passes
