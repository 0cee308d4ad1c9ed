// Turns a region into dispatches: gives values their memory, and collects the operators' work.
#pragma once

#include <deque>
#include <map>

#include "backend/view_planner.h"
#include "gpu/kernel_source.h"
#include "gpu/precision.h"
#include "gpu/weights.h"

namespace skiff::gpu {

struct LoweredRegion {
  std::shared_ptr<const Graph> graph;  ///< as rewrite/rewrite.h left it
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
  bool is_read_again = false;  ///< by other nodes than the one in whose result it may lie
};

class GpuLowering final : public ViewPlanner<GpuView, WriteLayout> {
 public:
  GpuLowering(const GpuTarget& target, const Graph& region, const Fp32Layers& fp32_layers,
              bool fixed_shapes);
  LoweredRegion finish();

  const GpuTarget& target;
  const bool fixed_shapes;

  /// ViewPlanner's, with `is_read_again` filled in.
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method)
  GpuView place(ValueId id, WriteLayout layout) {
    layout.is_read_again = uses.count[id] > 1;
    return ViewPlanner::place(id, layout);
  }
  /// For a value that is reached through a Reshape, or picked element by element.
  WriteLayout dense_layout(ValueId id) const override {
    return {wanted_lanes(id), false, false, uses.count[id] > 1};
  }
  /// The lanes that suit the readers of a value.
  int wanted_lanes(ValueId id) const;

  /// Memory for floats that only one node's dispatches use.
  GpuView scratch(const Shape& shape, bool half, const WriteLayout& layout);
  Storage* constant(SharedConstant buffer);

  /// Whether the node may use half weights and half intermediate values.
  bool in_half(const Node& node) const;
  /// Whether a view holds floats that are known, or at least expected, to fit half.
  static bool fits_half(const Storage& storage);

  /// Leaves a node for its first reader to compute. deferred() finds it by its output.
  void defer(const Node& node) { deferred_[node.output()] = &node; }
  const Node* deferred(ValueId id) const;

  /// The nodes that read a value, in running order, each with the slot. The parts of a composite
  /// count as nodes.
  using Readers = std::vector<std::pair<const Node*, size_t>>;
  const Readers& readers(ValueId id) const { return readers_[id]; }
  bool is_wide(ValueId id) const { return wide_[id]; }
  /// Whether the dispatch of an earlier node has computed this one too.
  bool was_fused(const Node& node) const { return fused_[node.output()]; }

  /// `fused` are the other nodes that the dispatch computes.
  void add(const Node& node, Dispatch dispatch, const std::vector<const Node*>& fused = {});
  /// A dispatch with one work item for each slice of the output, whose source `describe` fills in.
  void add_simple(const Node& node, std::string_view file,
                  std::function<void(KernelSource&)> describe,
                  const std::vector<const Node*>& fused = {});
  void add_map(const Node& node, const BoundExpr& map, const Accessor& to);
  /// Where the two shapes differ, the elements keep their row-major order.
  void copy(const Node& node, const GpuView& from, const GpuView& to);
  void fill_with_zeros(const Node& node, const Accessor& to);
  void warn(std::string message) { lowered_.warnings.push_back(std::move(message)); }

 private:
  GpuView constant_view(ValueId id) override;
  GpuView allocate(ValueId id, const WriteLayout& layout) override;
  bool can_write(const GpuView& view, const WriteLayout& layout) const override;
  WriteLayout concat_layout(const Node& concat, const WriteLayout& part) const override;

  GpuView allocate(const Shape& shape, DType dtype, bool narrowed, const WriteLayout& layout);
  GpuView boundary_view(ValueId id, Storage::Kind kind, size_t index);
  bool suits_image(ValueId id) const;

  const Fp32Layers& fp32_layers_;
  LoweredRegion lowered_;
  std::vector<bool> wide_;
  std::vector<bool> fused_;
  std::vector<Readers> readers_;
  std::map<ValueId, const Node*> deferred_;
  const Node* last_added_ = nullptr;
};

}  // namespace skiff::gpu
