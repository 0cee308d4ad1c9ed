// Turns a region into dispatches: decides where each value lives, and collects the operators' work.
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

namespace skiff::gpu {

struct LoweredRegion {
  std::deque<Storage> storages;
  std::vector<Dispatch> dispatches;
  std::vector<std::string> warnings;
};

/// `fixed_shapes` says whether decisions may rest on sizes: where shapes are free, they must not,
/// or each new shape could need new programs.
LoweredRegion lower(const GpuTarget& target, const Graph& region, const Fp32Layers& fp32_layers,
                    bool fixed_shapes);

/// How a kernel will write a value.
struct WriteLayout {
  int lanes = kNoAxis;
  bool may_be_image = true;
  bool may_pad = true;
};

class GpuLowering {
 public:
  GpuLowering(const GpuTarget& target, const Graph& graph, const Fp32Layers& fp32_layers,
              bool fixed_shapes);
  LoweredRegion finish();

  const GpuTarget& target;
  const Graph& graph;
  const bool fixed_shapes;

  /// Where a value is. A constant is uploaded.
  GpuView view(ValueId id);
  /// Decides where a value that is about to be computed goes.
  GpuView place(ValueId id, const WriteLayout& layout);
  /// Says that a value is another view of what is there already.
  void alias(ValueId id, const GpuView& view) { views_[id] = view; }
  bool is_placed(ValueId id) const { return static_cast<bool>(views_[id]); }
  /// Whether the value was written into the result of its only reader.
  bool is_written_through(ValueId id) const { return written_through_[id]; }
  /// Where input `slot` of a Concat belongs.
  GpuView concat_part(const Node& concat, size_t slot, const WriteLayout& layout);
  /// The lanes that suit the readers of a value.
  int wanted_lanes(ValueId id) const;

  /// Memory for floats that only one node's dispatches use.
  GpuView scratch(const Shape& shape, bool half, const WriteLayout& layout);
  Storage* constant(SharedConstant buffer);

  /// Whether the node may use half weights and half intermediate values.
  bool in_half(const Node& node) const;
  /// Whether a view holds floats that are known, or at least expected, to fit half.
  static bool fits_half(const Storage& storage);

  /// The one node that reads the value, if it reads it once and the region does not return it.
  const Node* sole_reader(ValueId id) const;
  /// Leaves a node for its sole reader to compute. deferred() finds it by its output.
  void defer(const Node& node) { deferred_[node.output()] = &node; }
  const Node* deferred(ValueId id) const;

  /// `fused` is the deferred node that the dispatch also computes.
  void add(const Node& node, Dispatch dispatch, const Node* fused = nullptr);
  /// A dispatch with one work item for each slice of the output, whose source `describe` fills in.
  void add_simple(const Node& node, std::string_view file,
                  std::function<void(KernelSource&)> describe);
  void add_map(const Node& node, const BoundExpr& map, const Accessor& to);
  /// Where the two shapes differ, the elements keep their row-major order.
  void copy(const Node& node, const GpuView& from, const GpuView& to);
  void fill_with_zeros(const Node& node, const Accessor& to);
  void warn(std::string message) { lowered_.warnings.push_back(std::move(message)); }

 private:
  GpuView allocate(const Shape& shape, DType dtype, bool narrowed, const WriteLayout& layout);
  GpuView allocate(ValueId id, WriteLayout layout);
  GpuView boundary_view(ValueId id, Storage::Kind kind, size_t index);
  GpuView destination(ValueId id, const WriteLayout& layout);
  GpuView behind_rearrangement(const Node& node, ValueId id);
  GpuView shuffled_part(const Node& concat, size_t slot);
  bool suits_image(ValueId id) const;

  const Fp32Layers& fp32_layers_;
  LoweredRegion lowered_;
  std::vector<GpuView> views_;
  std::vector<bool> wide_;
  std::vector<bool> written_through_;
  std::vector<std::vector<std::pair<const Node*, size_t>>> readers_;
  std::vector<const Node*> producers_;
  std::map<ValueId, GpuView> returned_;
  std::map<ValueId, const Node*> deferred_;
  const Node* last_added_ = nullptr;
};

}  // namespace skiff::gpu
