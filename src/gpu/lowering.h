// Turns a region into steps: decides where each value lives, and collects what the operators add.
//
// Data movement mostly vanishes here. A Slice, Transpose or Expand is another view of its input,
// and a value whose only use is to be joined, rearranged or returned is written straight there.
#pragma once

#include <deque>
#include <map>

#include "gpu/kernel_source.h"
#include "gpu/precision.h"
#include "gpu/weights.h"
#include "ir/graph.h"

namespace skiff::opencl {

struct Schedule {
  std::deque<Store> stores;
  std::vector<Step> steps;
  std::vector<std::string> warnings;
};

/// `fixed_shapes` says whether decisions may rest on sizes: where shapes are free, they must not,
/// or each new shape could need new programs.
Schedule lower(const Target& target, const Graph& region, const Fp32Layers& fp32_layers,
               bool fixed_shapes);

/// How a kernel will write a value.
struct Layout {
  int lanes = kNoAxis;
  bool may_be_image = true;
  bool may_pad = true;
};

class Lowering {
 public:
  Lowering(const Target& target, const Graph& graph, const Fp32Layers& fp32_layers,
           bool fixed_shapes);
  Schedule finish();

  const Target& target;
  const Graph& graph;
  const bool fixed_shapes;

  /// Where a value is. A constant is uploaded.
  View view(ValueId id);
  /// Decides where a value that is about to be computed goes.
  View place(ValueId id, const Layout& layout);
  /// Says that a value is another view of what is there already.
  void alias(ValueId id, const View& view) { views_[id] = view; }
  bool is_placed(ValueId id) const { return static_cast<bool>(views_[id]); }
  /// Whether the value was written into the result of its only reader.
  bool is_written_through(ValueId id) const { return written_through_[id]; }
  /// Where input `slot` of a Concat belongs.
  View concat_part(const Node& concat, size_t slot, const Layout& layout);
  /// The lanes that suit the readers of a value.
  int wanted_lanes(ValueId id) const;

  /// Memory for floats that only one node's steps use.
  View scratch(const Shape& shape, bool half, const Layout& layout);
  Store* constant(Constant buffer);

  /// Whether the node may use half weights and half intermediate values.
  bool in_half(const Node& node) const;
  /// Whether a view holds floats that are known, or at least expected, to fit half.
  static bool fits_half(const Store& store);

  /// The one node that reads the value, if it reads it once and the region does not return it.
  const Node* sole_reader(ValueId id) const;
  /// Leaves a node for its sole reader to compute. deferred() finds it by its output.
  void defer(const Node& node) { deferred_[node.output()] = &node; }
  const Node* deferred(ValueId id) const;

  /// `fused` is the deferred node that the step also computes.
  void add(const Node& node, Step step, const Node* fused = nullptr);
  /// A step with one work item for each slice of the output, whose source `describe` fills in.
  void add_simple(const Node& node, std::string_view file,
                  std::function<void(KernelSource&)> describe);
  void add_map(const Node& node, const Function& map, const Access& to);
  /// Where the two shapes differ, the elements keep their row-major order.
  void copy(const Node& node, const View& from, const View& to);
  void fill_with_zeros(const Node& node, const Access& to);
  void warn(std::string message) { schedule_.warnings.push_back(std::move(message)); }

 private:
  View allocate(const Shape& shape, DType dtype, bool narrowed, const Layout& layout);
  View allocate(ValueId id, Layout layout);
  View boundary_view(ValueId id, Store::Kind kind, size_t index);
  View destination(ValueId id, const Layout& layout);
  View behind_rearrangement(const Node& node, ValueId id);
  View shuffled_part(const Node& concat, size_t slot);
  bool suits_image(ValueId id) const;

  const Fp32Layers& fp32_layers_;
  Schedule schedule_;
  std::vector<View> views_;
  std::vector<bool> wide_;
  std::vector<bool> written_through_;
  std::vector<std::vector<std::pair<const Node*, size_t>>> readers_;
  std::vector<const Node*> producers_;
  std::map<ValueId, View> returned_;
  std::map<ValueId, const Node*> deferred_;
  const Node* last_added_ = nullptr;
};

}  // namespace skiff::opencl
