#include "runtime/program.h"

#include <cstring>

#include "backend/memory_planner.h"
#include "base/error.h"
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

Program::Program(const Graph& stage, std::span<const Value> inputs, Machine& machine)
    : machine_(machine), graph_(specialize(stage, inputs)) {
  Partition parts = partition(graph_, machine.devices, machine.options);
  placements_ = std::move(parts.placements);
  for (const Region& region : parts.regions) {
    Subgraph part = extract(graph_, region.nodes);
    const Device& device = machine.devices[region.device];
    std::vector<Tensor> tensors(part.inputs.size() + part.outputs.size());
    steps_.push_back({&device, device.backend->plan(part.graph), std::move(part.inputs),
                      std::move(part.outputs), std::move(tensors)});
  }
  assign_homes();
}

void Program::assign_homes() {
  homes_.resize(graph_.values.size());
  for (int64_t i = std::ssize(graph_.outputs) - 1; i >= 0; --i) {
    if (!graph_.is_constant(graph_.outputs[i])) homes_[graph_.outputs[i]] = {Home::kOutput, i};
  }
  for (int64_t i = 0; i < std::ssize(graph_.inputs); ++i)
    homes_[graph_.inputs[i]] = {Home::kInput, i};

  std::vector<Block> blocks;
  for (int step = 0; step < std::ssize(steps_); ++step) {
    for (const ValueId id : steps_[step].inputs) {
      if (homes_[id].kind == Home::kArena) blocks[homes_[id].at].last_step = step;
    }
    for (const ValueId id : steps_[step].outputs) {
      if (homes_[id].kind != Home::kNowhere) continue;
      homes_[id] = {Home::kArena, std::ssize(blocks)};
      blocks.push_back({graph_.type(id).bytes(), step, step});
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
    case Home::kArena: return Tensor::view(graph_.dtype(id), graph_.shape(id), arena + home.at);
    default: return graph_.constant(id);
  }
}

void Program::run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                  std::vector<StepProfile>* profile) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Type& type = graph_.type(graph_.outputs[i]);
    if (outputs[i] && Type::of(outputs[i]) == type) continue;
    require(outputs[i].opencl_buffer() == nullptr, "an OpenCL buffer of {} is to receive {}",
            Type::of(outputs[i]), type);
    outputs[i] = Tensor(type.dtype, type.shape);
  }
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
    const Home& home = homes_[graph_.outputs[i]];
    if ((home.kind == Home::kOutput && home.at == i) || outputs[i].bytes() == 0) continue;
    const Tensor source = locate(graph_.outputs[i], inputs, outputs, arena);
    require_on_host(source);
    require_on_host(outputs[i]);
    std::memcpy(outputs[i].data(), source.data(), source.bytes());
  }
}

}  // namespace skiff
