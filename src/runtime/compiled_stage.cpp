#include "runtime/compiled_stage.h"

#include <cstring>

#include "backend/memory_planner.h"
#include "base/error.h"
#include "ir/cost.h"
#include "ir/graph_splitter.h"
#include "passes/fusion/composites.h"
#include "passes/specialize.h"

namespace skiff {
namespace {

/// A view that does not share ownership, so that a step keeps nothing alive between runs.
Tensor borrowed(const Tensor& tensor) {
  void* buffer = tensor.opencl_buffer();
  return buffer != nullptr ? Tensor::view_opencl(tensor.dtype(), tensor.shape(), buffer)
                           : Tensor::view(tensor.dtype(), tensor.shape(), tensor.data());
}

void require_on_host(const Tensor& tensor) {
  require(tensor.opencl_buffer() == nullptr,
          "a tensor is in an OpenCL buffer, but the step that uses it runs on the host");
}

void offer_composites(Graph& region, const Backend& backend, const PassObserver& observer) {
  if (observer) {
    Graph offered = region;
    fusion::find_composites(offered, [](const Node& /*composite*/) { return true; });
    observer("find_composites, with every match", offered);
  }
  fusion::find_composites(
      region, [&](const Node& composite) { return backend.takes_whole(region, composite); });
  after_pass("find_composites, as " + backend.device() + " takes them", region, observer);
}

}  // namespace

void ExecutionContext::throw_if_cancelled() const { require(!cancelled, "the run was cancelled"); }

PartitionedGraph::PartitionedGraph(const Graph& stage, std::span<const Value> inputs,
                                   const ExecutionContext& execution)
    : graph(specialize(stage, inputs, execution.devices[0].backend->lowering_options().epilogues,
                       execution.observer)),
      parts(partition(graph, execution.devices, execution.options)) {}

CompiledStage::CompiledStage(PartitionedGraph partitioned, ExecutionContext& execution)
    : execution_(execution), outputs_(partitioned.graph.outputs) {
  GraphSplitter splitter(partitioned.graph);
  for (const DeviceRegion& region : partitioned.parts.regions) {
    Subgraph part = splitter.take(region.nodes);
    const Device& device = execution.devices[region.device];
    if (!device.is_host) {
      for (const Node& node : part.graph.nodes) accelerated_macs_ += count_macs(part.graph, node);
    }
    offer_composites(part.graph, *device.backend, execution.observer);
    std::vector<Tensor> tensors(part.inputs.size() + part.outputs.size());
    steps_.push_back({&device, device.backend->plan(part.graph), std::move(part.inputs),
                      std::move(part.outputs), std::move(tensors)});
  }
  assign_locations(partitioned.graph);
}

void CompiledStage::assign_locations(const Graph& graph) {
  std::vector<ValueId> numbers(graph.values.size(), kNone);
  const auto renumber = [&](std::vector<ValueId>& ids) {
    for (ValueId& id : ids) {
      if (numbers[id] == kNone) {
        numbers[id] = static_cast<ValueId>(locations_.size());
        locations_.push_back({.value = graph.values[id]});
      }
      id = numbers[id];
    }
  };
  std::vector<ValueId> inputs = graph.inputs;
  renumber(inputs);
  renumber(outputs_);
  for (PlannedRegion& step : steps_) {
    renumber(step.inputs);
    renumber(step.outputs);
  }
  const auto settle = [&](ValueId id, ValueLocation::Kind kind, int64_t at) {
    locations_[id].kind = kind;
    locations_[id].at = at;
  };
  for (int64_t i = std::ssize(outputs_) - 1; i >= 0; --i) {
    if (!locations_[outputs_[i]].value.constant) settle(outputs_[i], ValueLocation::kOutput, i);
  }
  for (int64_t i = 0; i < std::ssize(inputs); ++i) settle(inputs[i], ValueLocation::kInput, i);

  std::vector<ArenaBlock> blocks;
  for (int step = 0; step < std::ssize(steps_); ++step) {
    for (const ValueId id : steps_[step].inputs) {
      if (locations_[id].kind == ValueLocation::kArena) blocks[locations_[id].at].last_step = step;
    }
    for (const ValueId id : steps_[step].outputs) {
      if (locations_[id].kind != ValueLocation::kNowhere) continue;
      settle(id, ValueLocation::kArena, std::ssize(blocks));
      blocks.push_back({locations_[id].value.type.bytes(), step, step});
    }
  }
  arena_bytes_ = place_blocks(blocks);
  for (ValueLocation& location : locations_) {
    if (location.kind == ValueLocation::kArena) location.at = blocks[location.at].offset;
  }
}

Tensor CompiledStage::locate(ValueId id, std::span<const Tensor> inputs,
                             std::span<const Tensor> outputs, const std::byte* arena) const {
  const ValueLocation& location = locations_[id];
  switch (location.kind) {
    case ValueLocation::kInput: return borrowed(inputs[location.at]);
    case ValueLocation::kOutput: return borrowed(outputs[location.at]);
    case ValueLocation::kArena:
      return Tensor::view(location.value.type.dtype, location.value.type.shape,
                          arena + location.at);
    default: return location.value.constant;
  }
}

void CompiledStage::run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                        std::vector<StepProfile>* profile) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Type& type = locations_[outputs_[i]].value.type;
    if (outputs[i] && Type::of(outputs[i]) == type) continue;
    require(outputs[i].opencl_buffer() == nullptr, "an OpenCL buffer of {} is to receive {}",
            Type::of(outputs[i]), type);
    outputs[i] = Tensor(type.dtype, type.shape);
  }
  execution_.accelerated_macs += accelerated_macs_;
  const std::byte* arena = execution_.arena.reserve(arena_bytes_);
  for (PlannedRegion& step : steps_) {
    Tensor* tensor = step.tensors.data();
    for (const ValueId id : step.inputs) *tensor++ = locate(id, inputs, outputs, arena);
    for (const ValueId id : step.outputs) *tensor++ = locate(id, inputs, outputs, arena);
    if (step.device->is_host)
      std::for_each(step.tensors.begin(), step.tensors.end(), require_on_host);
    const std::span<Tensor> tensors(step.tensors);
    step.plan->run(tensors.first(step.inputs.size()), tensors.last(step.outputs.size()), profile);
    execution_.throw_if_cancelled();
  }
  // What is left: outputs that turned out to be an input, a constant or another output.
  for (int64_t i = 0; i < std::ssize(outputs); ++i) {
    const ValueLocation& location = locations_[outputs_[i]];
    if ((location.kind == ValueLocation::kOutput && location.at == i) || outputs[i].bytes() == 0)
      continue;
    const Tensor source = locate(outputs_[i], inputs, outputs, arena);
    require_on_host(source);
    require_on_host(outputs[i]);
    std::memcpy(outputs[i].data(), source.data(), source.bytes());
  }
}

}  // namespace skiff
