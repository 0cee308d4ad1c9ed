// Turns a region into a CpuPlan, in one pass over its nodes.
//
// A row of the kernel table plans one node: it asks here for its operands and its result as it
// wants them folded, and adds steps. The planner copies an operand that does not fit. Where a
// result goes is for backend/view_planner.h to say.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "backend/view_planner.h"
#include "base/math.h"
#include "base/memory.h"
#include "cpu/cpu_info.h"
#include "cpu/isa_table.h"
#include "cpu/schedule/layers.h"
#include "cpu/view.h"

namespace skiff::cpu {

class Planner;
struct Resources;
struct CpuPlan;

/// What a core reads from beyond L2.
inline constexpr int64_t kStreamedBytesPerCycle = 4;

/// How a kernel will write its result: see Planner::write().
struct ResultLayout {
  Folding folding;
  ValueId spent = kNone;
};

/// How one node is planned.
struct KernelChoice {
  /// Null for a node that a later one has absorbed.
  void (*make)(Planner& planner, const Node& node) = nullptr;
  std::vector<const Node*> absorbed;
};

class Planner final : public ViewPlanner<View, ResultLayout> {
 public:
  Planner(const Graph& region, Resources& resources);
  ~Planner() override;

  const int threads;
  const CacheSizes caches;

  /// The node that makes a value, if nothing but one operand reads that value; else null.
  const Node* private_producer(ValueId id) const;

  /// Plans every node by its choice. The planner is then spent.
  std::unique_ptr<CpuPlan> plan(std::span<const KernelChoice> choices);

  /// The best kernels whose vectors are at most `lanes` wide, or else the narrowest.
  const F32Kernels& kernels(int64_t lanes = kMaxLanes) const;
  const Int8Kernels& int8_kernels(int64_t lanes = kMaxLanes) const;
  const PackedFloatKernels& packed_floats() const;
  const PackedByteKernels& packed_bytes() const;
  /// Null unless the current node may compute in 16 bits.
  const HalfKernels* half_kernels() const { return halves_; }
  /// Says that it does, so that a profile shows it beside the steps that multiply.
  void note_precision(const char* precision) { precision_ = precision; }
  /// Into how many tasks to cut work that takes one core about this many cycles. It depends on the
  /// operands that the node has asked for so far.
  int64_t tasks_for(int64_t cycles) const;

  /// An operand as it lies. Unlike the base's, it notes that the current step uses the memory.
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method)
  View view(ValueId id) { return touch(ViewPlanner::view(id), kReads); }
  /// Its strides alone, for pack(): a constant that is only packed is then not kept.
  Shape strides(ValueId id);
  /// Whether an operand folds this way with no copy.
  bool folds(ValueId id, const Folding& folding) { return fold(view(id), folding).has_value(); }
  /// An operand, broadcast and folded, with a column stride of 1.
  Grid read(ValueId id, const Folding& folding) { return read(id, folding, false); }
  /// The same, but the column stride may also be 0.
  Grid read_broadcast(ValueId id, const Folding& folding) { return read(id, folding, true); }
  /// A dense row-major operand; an absent address for an absent one.
  Address read_dense(ValueId id);

  /// Gives a result its place, with a column stride of 1. It may take the place of the operand
  /// `spent`, each element of which the kernel reads only before it writes that of the result.
  Grid write(ValueId id, const Folding& folding, ValueId spent = kNone) {
    return *fold(place(id, folding, spent), folding);
  }
  View place(ValueId id, const Folding& folding, ValueId spent = kNone) {
    return touch(ViewPlanner::place(id, {folding, spent}), kWrites);
  }

  /// Arrays of `count` elements, which live for the steps of the current node.
  template <class T>
  Address temporary(int64_t count) {
    return touch(fresh_view(DType::kUInt8, Folding::flat({checked_mul(count, sizeof(T))})), kWrites)
        .origin;
  }
  template <class T>
  Address zeros(int64_t count) {
    const Tensor tensor = Tensor::zeros(DType::kUInt8, {checked_mul(count, sizeof(T))});
    return add_constant(tensor.data(), tensor.owner());
  }
  /// Each thread has its own, which starts at a cache line.
  template <class T>
  Scratch<T> scratch(int64_t count) {
    return {reserve_scratch(checked_mul(count, sizeof(T)))};
  }

  /// An operand in a kernel's own form, which `tasks` calls of body(operand, packed, task) make:
  /// once for the model if it is a constant, and else in a step. `form` is as for WeightCache.
  template <class From, class To, class Body>
  Address pack(ValueId id, std::string_view form, int64_t count, int64_t tasks, Body body) {
    return pack_bytes(id, form, checked_mul(count, sizeof(To)), tasks,
                      [body = std::move(body)](const void* source, void* packed, int64_t task) {
                        body(static_cast<const From*>(source), static_cast<To*>(packed), task);
                      });
  }

  void add(Step step);
  /// Adds a step that copies between two views of one shape, unless they coincide.
  void add_copy(const View& from, const View& to);

 private:
  struct Buffer {
    int64_t arena_bytes = -1;  ///< negative if it lies elsewhere
    int64_t use = -1;          ///< its latest entry in layers_.uses
    bool is_spread = false;    ///< over the caches of several threads
  };

  View constant_view(ValueId id) override;
  View allocate(ValueId id, const ResultLayout& layout) override;
  bool can_write(const View& view, const ResultLayout& layout) const override;
  ResultLayout concat_layout(const Node& concat, const ResultLayout& part) const override {
    return {part.folding.of(graph.shape(concat.output()))};
  }
  ResultLayout dense_layout(ValueId id) const override { return {Folding::flat(graph.shape(id))}; }

  Grid read(ValueId id, const Folding& folding, bool may_broadcast);
  int64_t reserve_scratch(int64_t bytes);
  using Pack = std::function<void(const void* source, void* packed, int64_t task)>;
  Address pack_bytes(ValueId id, std::string_view form, int64_t bytes, int64_t tasks, Pack body);
  Address add_buffer(const Buffer& buffer, const void* data);
  Address add_constant(const void* data, std::shared_ptr<const void> owner);
  View fresh_view(DType dtype, const Folding& folding);
  /// Notes that the current node uses its buffer, which keeps that alive and the node in order.
  View touch(const View& view, Access access);
  void end_layer(int64_t first_step);
  void plan_node(const Node& node, const KernelChoice& choice);
  void place_buffers();

  Resources& resources_;
  std::unique_ptr<CpuPlan> plan_;
  std::vector<Buffer> buffers_;
  std::vector<std::vector<View>> copies_;  // by value
  std::vector<int> reads_left_;  // by value: the operands that name it in nodes not yet planned
  Layers layers_;
  int64_t first_use_ = 0;      // the current node's, in layers_.uses
  bool reads_spread_ = false;  // whether it has a sizeable operand that is spread
  int64_t node_scratch_bytes_ = 0;
  int64_t most_scratch_bytes_ = 0;
  const HalfKernels* halves_ = nullptr;
  const char* precision_ = nullptr;
};

}  // namespace skiff::cpu
