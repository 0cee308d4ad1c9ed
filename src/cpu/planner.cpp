#include "cpu/planner.h"

#include "cpu/cpu_plan.h"
#include "cpu/elementwise/expr_bytecode.h"
#include "cpu/kernels/int8/kernels.h"
#include "cpu/kernels/packed/kernels.h"
#include "cpu/movement/copy.h"
#include "cpu/schedule/arena_layout.h"
#include "ir/cost.h"

namespace skiff::cpu {
namespace {

/// Handing a task to another core costs about a microsecond.
constexpr int64_t kMinTaskCycles = 8000;
/// Spare tasks let a fast core make up for one that was late or slow.
constexpr int64_t kTasksPerThread = 4;
/// Far less work is shared if its operand is spread over the threads' caches, since one thread
/// would have to fetch it all. On two cores of a Zen 3, small networks gain 3% by that, and some
/// 11%.
constexpr int64_t kMinSpreadBytes = 8 << 10;
constexpr int64_t kMinSpreadCycles = 500;

}  // namespace

Planner::Planner(const Graph& region, Resources& resources)
    // Kernels write whole vectors along a row, so not every view will do.
    : ViewPlanner(region, {.reads_destinations = true, .writes_any_strides = false}),
      threads(resources.pool.threads()),
      caches(resources.caches),
      resources_(resources),
      plan_(std::make_unique<CpuPlan>(resources)),
      copies_(region.values.size()),
      reads_left_(uses.count) {
  const auto callers_tensor = [this](ValueId id) {
    return View{add_buffer({}, nullptr), graph.dtype(id), graph.shape(id),
                dense_strides(graph.shape(id))};
  };
  for (const ValueId id : graph.inputs) views_[id] = callers_tensor(id);
  for (const ValueId id : graph.outputs) outputs_[id] = callers_tensor(id);
  plan_->steps.reserve(graph.nodes.size());
}

Planner::~Planner() = default;

const Node* Planner::private_producer(ValueId id) const {
  const bool is_private = id != kNone && uses.producer[id] >= 0 && sole_reader(id) != nullptr;
  return is_private ? &graph.nodes[uses.producer[id]] : nullptr;
}

std::unique_ptr<CpuPlan> Planner::plan(std::span<const KernelChoice> choices) {
  for (size_t index = 0; index < choices.size(); ++index) {
    if (choices[index].make != nullptr) plan_node(graph.nodes[index], choices[index]);
  }
  place_buffers();
  return std::move(plan_);
}

void Planner::plan_node(const Node& node, const KernelChoice& choice) {
  const auto& [make, absorbed] = choice;
  std::vector<Step>& steps = plan_->steps;
  const auto first = std::ssize(steps);
  node_scratch_bytes_ = 0;
  const auto is_kept = [this](const Node* layer) {
    const auto parts = parts_of(*layer);
    return std::any_of(parts.begin(), parts.end(), [this](const Node& part) {
      return std::count(resources_.fp32_layers.begin(), resources_.fp32_layers.end(), part.name) >
             0;
    });
  };
  halves_ = is_kept(&node) || std::any_of(absorbed.begin(), absorbed.end(), is_kept)
                ? nullptr
                : resources_.halves;
  precision_ = nullptr;
  make(*this, node);

  // A profile shows the node's work beside the step that does the most of it.
  if (std::ssize(steps) > first) {
    const auto found = std::find_if(steps.begin() + first, steps.end(),
                                    [](const Step& step) { return step.multiplies; });
    Step& main = found != steps.end() ? *found : steps.back();
    main.macs = count_macs(graph, node);
    main.bytes = count_bytes(graph, node);
    for (const Node* other : absorbed) {
      main.macs += count_macs(graph, *other);
      main.bytes += count_bytes(graph, *other) - 2 * graph.type(other->output()).bytes();
    }
  }
  const auto retire = [this](const Node& planned) {
    for (const ValueId id : planned.inputs) {
      if (id != kNone) --reads_left_[id];
    }
  };
  retire(node);
  for (const Node* other : absorbed) retire(*other);
  for (const ValueId id : node.outputs) {
    if (outputs_.contains(id)) add_copy(view(id), outputs_.at(id));
  }
  const auto name = std::make_shared<const std::string>(node.name);
  for (auto step = steps.begin() + first; step != steps.end(); ++step) step->name = name;
  end_layer(first);
}

void Planner::end_layer(int64_t first_step) {
  const Range steps{first_step, std::ssize(plan_->steps) - first_step};
  const Range used{first_use_, std::ssize(layers_.uses) - first_use_};
  first_use_ = used.end();
  reads_spread_ = false;
  if (steps.count == 0) return;
  const Layer& layer =
      layers_.in_order.emplace_back(Layer{steps, used, {std::ssize(layers_.in_order), 1}});
  for (const auto& [buffer, access] : layers_.uses_of(layer)) {
    if ((access & kWrites) != 0) buffers_[buffer].is_spread = plan_->steps.back().tasks > 1;
  }
}

void Planner::place_buffers() {
  plan_->thread_bytes = checked_add(ExprBytecode::kRegisterBytes, most_scratch_bytes_);
  const int64_t start = checked_mul(threads, plan_->thread_bytes);

  layers_.buffers = static_cast<int>(buffers_.size());
  if (threads > 1) resources_.find_branches(layers_, plan_->steps, threads, kernels().lanes);
  plan_->follow(layers_);

  std::vector<int64_t> sizes;
  sizes.reserve(buffers_.size());
  for (const Buffer& buffer : buffers_) sizes.push_back(buffer.arena_bytes);
  ArenaLayout layout = lay_out_arena(layers_, sizes, threads > 1 ? threads * caches.l2 : -1);
  resources_.reserve_arena(checked_add(start, layout.bytes));
  plan_->in_arena = std::move(layout.placements);
}

const F32Kernels& Planner::kernels(int64_t lanes) const {
  return *best_table(resources_.instruction_sets, &InstructionSet::floats, lanes);
}

const Int8Kernels& Planner::int8_kernels(int64_t lanes) const {
  return *best_table(resources_.instruction_sets, &InstructionSet::integers, lanes);
}

const PackedFloatKernels& Planner::packed_floats() const {
  return *best_table(resources_.instruction_sets, &InstructionSet::packed_floats);
}

const PackedByteKernels& Planner::packed_bytes() const {
  return *best_table(resources_.instruction_sets, &InstructionSet::packed_bytes);
}

int64_t Planner::tasks_for(int64_t cycles) const {
  const int64_t most = cycles / kMinTaskCycles;
  if (most < threads && reads_spread_ && cycles >= kMinSpreadCycles) return threads;
  if (threads == 1 || most < 2) return 1;
  return most < threads ? most : std::min(most / threads, kTasksPerThread) * threads;
}

View Planner::constant_view(ValueId id) {
  const Tensor& constant = graph.constant(id);
  return {add_constant(constant.data(), constant.owner()), constant.dtype(), constant.shape(),
          dense_strides(constant.shape())};
}

Shape Planner::strides(ValueId id) {
  return graph.is_constant(id) ? dense_strides(graph.shape(id)) : view(id).strides;
}

Grid Planner::read(ValueId id, const Folding& folding, bool may_broadcast) {
  const auto try_fold = [&](const View& candidate) {
    const auto grid = fold(candidate, folding);
    const bool fits = grid && (grid->column_stride == 1 ||  //
                               (may_broadcast && grid->column_stride == 0));
    return fits ? grid : std::nullopt;
  };
  const View own = view(id);
  if (const auto grid = try_fold(own)) return *grid;
  for (const View& copy : copies_[id]) {
    if (copy.shape == folding.shape && try_fold(copy)) return *try_fold(touch(copy, kReads));
  }
  const View copy = touch(fresh_view(own.dtype, folding), kWrites);
  add_copy(own.broadcast(folding.shape), copy);
  copies_[id].push_back(copy);
  return *fold(copy, folding);
}

Address Planner::read_dense(ValueId id) {
  return id == kNone ? Address{} : read(id, Folding::flat(graph.shape(id))).origin;
}

bool Planner::can_write(const View& view, const ResultLayout& layout) const {
  const auto grid = fold(view, layout.folding);
  return grid && grid->column_stride == 1;
}

View Planner::allocate(ValueId id, const ResultLayout& layout) {
  const ValueId spent = layout.spent;
  const bool overwrites = spent != kNone && reads_left_[spent] == 1 && is_alone(spent) &&
                          graph.type(spent) == graph.type(id) && can_write(views_[spent], layout);
  return overwrites ? views_[spent] : fresh_view(graph.dtype(id), layout.folding);
}

View Planner::fresh_view(DType dtype, const Folding& folding) {
  // Pixels that lie a multiple of 1 KiB apart compete for the same few sets of L1.
  Shape padded = folding.shape;
  const auto element = static_cast<int64_t>(size_of(dtype));
  if (padded.rank() == 4 && folding.order.back() == 1 && folding.first_column_axis == 3 &&
      folding.rows() > 1 && padded[1] * element % 1024 == 0) {
    padded[1] += 64 / element;
  }
  const int64_t bytes = Type{dtype, padded}.bytes();
  return {add_buffer({bytes}, nullptr), dtype, folding.shape,
          strides_in_order(padded, folding.order)};
}

int64_t Planner::reserve_scratch(int64_t bytes) {
  const int64_t offset = node_scratch_bytes_;
  node_scratch_bytes_ = checked_add(offset, round_up(bytes, kAlignment));
  most_scratch_bytes_ = std::max(most_scratch_bytes_, node_scratch_bytes_);
  return offset;
}

Address Planner::pack_bytes(ValueId id, std::string_view form, int64_t bytes, int64_t tasks,
                            Pack body) {
  const int64_t groups = std::min(tasks, tasks_for(bytes / kStreamedBytesPerCycle));
  const auto pack_group = [=, body = std::move(body)](const void* source, void* packed,
                                                      int64_t group) {
    const Range range = part_of(tasks, groups, group);
    for (int64_t task = range.first; task < range.end(); ++task) body(source, packed, task);
  };
  if (!graph.is_constant(id)) {
    const Address source = view(id).origin;
    const Address packed = temporary<std::byte>(bytes);
    add({.kernel = "pack", .tasks = groups, .body = [=](const Task& task) {
           pack_group(task.at<void>(source), task.at<void>(packed), task.index);
         }});
    return packed;
  }
  const Tensor& source = graph.constant(id);
  const auto packed = resources_.weights.get<std::byte>(source, form, [&] {
    const std::shared_ptr<std::byte> block = resources_.slabs.allocate(bytes);
    resources_.pool.run(groups, false, [&](int64_t group, int /*thread*/) {
      pack_group(source.data(), block.get(), group);
    });
    return WeightCache::Packed{block, bytes};
  });
  return add_constant(packed.get(), packed);
}

Address Planner::add_buffer(const Buffer& buffer, const void* data) {
  buffers_.push_back(buffer);
  plan_->buffers.push_back(static_cast<std::byte*>(const_cast<void*>(data)));
  return {static_cast<int>(buffers_.size()) - 1};
}

Address Planner::add_constant(const void* data, std::shared_ptr<const void> owner) {
  plan_->constants.push_back(std::move(owner));
  return add_buffer({}, data);
}

View Planner::touch(const View& view, Access access) {
  Buffer& buffer = buffers_[view.origin.buffer];
  if (buffer.use < first_use_) {
    buffer.use = std::ssize(layers_.uses);
    layers_.uses.push_back({view.origin.buffer, 0});
  }
  layers_.uses[buffer.use].access |= access;
  if (access == kReads && buffer.is_spread) {
    reads_spread_ = reads_spread_ || Type{view.dtype, view.shape}.bytes() >= kMinSpreadBytes;
  }
  return view;
}

void Planner::add(Step step) {
  if (step.multiplies && precision_ != nullptr) step.precision = precision_;
  plan_->steps.push_back(std::move(step));
}

void Planner::add_copy(const View& from, const View& to) {
  if (from.coincides(to) || to.shape.elements() == 0) return;
  touch(from, kReads);
  touch(to, kWrites);
  add(copy_step(from, to, tasks_for(to.shape.elements() / 2)));
}

}  // namespace skiff::cpu
