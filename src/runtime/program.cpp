#include "runtime/program.h"

#include <cstring>

#include "backend/memory_planner.h"
#include "base/error.h"
#include "ir/cost.h"
#include "ir/split.h"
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

}  // namespace

void Machine::throw_if_cancelled() const { require(!cancelled, "the run was cancelled"); }

Outline::Outline(const Graph& stage, std::span<const Value> inputs, const Machine& machine)
    : graph(specialize(stage, inputs, machine.devices[0].backend->form().epilogues)),
      parts(partition(graph, machine.devices, machine.options)) {}

Program::Program(Outline outline, Machine& machine)
    : machine_(machine), outputs_(outline.graph.outputs) {
  Splitter splitter(outline.graph);
  for (const Region& region : outline.parts.regions) {
    Subgraph part = splitter.take(region.nodes);
    const Device& device = machine.devices[region.device];
    if (!device.is_host) {
      for (const Node& node : part.graph.nodes) accelerated_macs_ += count_macs(part.graph, node);
    }
    std::vector<Tensor> tensors(part.inputs.size() + part.outputs.size());
    steps_.push_back({&device, device.backend->plan(part.graph), std::move(part.inputs),
                      std::move(part.outputs), std::move(tensors)});
  }
  assign_homes(outline.graph);
}

void Program::assign_homes(const Graph& graph) {
  std::vector<ValueId> numbers(graph.values.size(), kNone);
  const auto renumber = [&](std::vector<ValueId>& ids) {
    for (ValueId& id : ids) {
      if (numbers[id] == kNone) {
        numbers[id] = static_cast<ValueId>(homes_.size());
        homes_.push_back({.value = graph.values[id]});
      }
      id = numbers[id];
    }
  };
  std::vector<ValueId> inputs = graph.inputs;
  renumber(inputs);
  renumber(outputs_);
  for (Step& step : steps_) {
    renumber(step.inputs);
    renumber(step.outputs);
  }
  const auto settle = [&](ValueId id, Home::Kind kind, int64_t at) {
    homes_[id].kind = kind;
    homes_[id].at = at;
  };
  for (int64_t i = std::ssize(outputs_) - 1; i >= 0; --i) {
    if (!homes_[outputs_[i]].value.constant) settle(outputs_[i], Home::kOutput, i);
  }
  for (int64_t i = 0; i < std::ssize(inputs); ++i) settle(inputs[i], Home::kInput, i);

  std::vector<Block> blocks;
  for (int step = 0; step < std::ssize(steps_); ++step) {
    for (const ValueId id : steps_[step].inputs) {
      if (homes_[id].kind == Home::kArena) blocks[homes_[id].at].last_step = step;
    }
    for (const ValueId id : steps_[step].outputs) {
      if (homes_[id].kind != Home::kNowhere) continue;
      settle(id, Home::kArena, std::ssize(blocks));
      blocks.push_back({homes_[id].value.type.bytes(), step, step});
    }
  }
  arena_bytes_ = place_blocks(blocks);
  for (Home& home : homes_) {
    if (home.kind == Home::kArena) home.at = blocks[home.at].offset;
  }
}

Tensor Program::locate(ValueId id, std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                       const std::byte* arena) const {
  const Home& home = homes_[id];
  switch (home.kind) {
    case Home::kInput: return borrowed(inputs[home.at]);
    case Home::kOutput: return borrowed(outputs[home.at]);
    case Home::kArena:
      return Tensor::view(home.value.type.dtype, home.value.type.shape, arena + home.at);
    default: return home.value.constant;
  }
}

void Program::run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                  std::vector<StepProfile>* profile) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Type& type = homes_[outputs_[i]].value.type;
    if (outputs[i] && Type::of(outputs[i]) == type) continue;
    require(outputs[i].opencl_buffer() == nullptr, "an OpenCL buffer of {} is to receive {}",
            Type::of(outputs[i]), type);
    outputs[i] = Tensor(type.dtype, type.shape);
  }
  machine_.accelerated_macs += accelerated_macs_;
  const std::byte* arena = machine_.arena.reserve(arena_bytes_);
  for (Step& step : steps_) {
    Tensor* tensor = step.tensors.data();
    for (const ValueId id : step.inputs) *tensor++ = locate(id, inputs, outputs, arena);
    for (const ValueId id : step.outputs) *tensor++ = locate(id, inputs, outputs, arena);
    if (step.device->is_host)
      std::for_each(step.tensors.begin(), step.tensors.end(), require_on_host);
    const std::span<Tensor> tensors(step.tensors);
    step.plan->run(tensors.first(step.inputs.size()), tensors.last(step.outputs.size()), profile);
    machine_.throw_if_cancelled();
  }
  // What is left: outputs that turned out to be an input, a constant or another output.
  for (int64_t i = 0; i < std::ssize(outputs); ++i) {
    const Home& home = homes_[outputs_[i]];
    if ((home.kind == Home::kOutput && home.at == i) || outputs[i].bytes() == 0) continue;
    const Tensor source = locate(outputs_[i], inputs, outputs, arena);
    require_on_host(source);
    require_on_host(outputs[i]);
    std::memcpy(outputs[i].data(), source.data(), source.bytes());
  }
}

}  // namespace skiff
