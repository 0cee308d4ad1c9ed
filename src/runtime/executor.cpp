#include "runtime/executor.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/clock.h"
#include "base/components.h"
#include "base/convert.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/limits.h"
#include "ir/custom.h"
#include "reference/evaluate.h"
#include "runtime/eager.h"
#include "runtime/reporter.h"

namespace skiff {
namespace {

/// A build for packed files alone refuses those with operators that it lacks.
constexpr bool kMayMeetDynamicStages =
    kHasImporter || has_component("decoder") ||
    std::any_of(kOps.begin(), kOps.end(), [](const OpInfo& row) {
      return row.kind == OpInfo::kDynamic && has_operator(row.name);
    });

bool matches(const Value& key, const Tensor& input) {
  if (key.type.dtype != input.dtype() || key.type.shape != input.shape()) return false;
  return !key.constant || input.bytes() == 0 ||
         (input.data() != nullptr &&
          std::memcmp(key.constant.data(), input.data(), input.bytes()) == 0);
}

std::vector<Value> key_of(const Stage& stage, std::span<const Tensor> inputs) {
  std::vector<Value> key;
  key.reserve(inputs.size());
  for (const Tensor& input : inputs) {
    key.push_back({Type::of(input), stage.by_value[key.size()] ? input.clone() : Tensor()});
  }
  return key;
}

/// Makes a result an output of the graph: in the caller's tensor if that suits, and else in one
/// that shares nothing with `operands`.
void deliver(const Tensor& result, std::span<const Tensor> operands, Tensor& output) {
  if (output && Type::of(output) == Type::of(result)) {
    require(output.opencl_buffer() == nullptr, "it cannot write an OpenCL buffer");
    if (output.data() != result.data() && result.bytes() > 0) {
      std::memcpy(output.data(), result.data(), result.bytes());
    }
    return;
  }
  const auto is_shared = [&](const Tensor& operand) { return operand.data() == result.data(); };
  output = std::any_of(operands.begin(), operands.end(), is_shared) ? result.clone() : result;
}

int64_t single_integer(const Tensor& tensor) {
  require(tensor.elements() == 1, "expected one element, found shape {}", tensor.shape());
  return to_integers(tensor)[0];
}

bool is_true(const Tensor& condition) {
  return single_integer(convert(condition, DType::kBool)) != 0;
}

/// The key of the next draw in this run.
Tensor next_key(const op::Random& random, ExecutionContext& execution) {
  const RunCount runs = execution.runs != nullptr ? *execution.runs : RunCount();
  const int64_t seed = execution.options.seed;
  const std::array<uint64_t, 5> parts = {static_cast<uint64_t>(seed),
                                         static_cast<uint64_t>(random.seed),
                                         seed < 0 && random.seed < 0 ? runs.entropy : 0,
                                         runs.finished, static_cast<uint64_t>(execution.draws++)};
  const auto key = static_cast<int64_t>(hash_bytes(std::as_bytes(std::span(parts))));
  return Tensor::copy_of({}, std::array{key});
}

/// Stacks the values that a Loop's body gave on each trip. `type` is the body's own, for no trips.
Tensor stacked(std::vector<Tensor> trips, const Type& type) {
  Shape shape{std::ssize(trips)};
  for (const int64_t size : trips.empty() ? type.shape : trips[0].shape()) {
    shape.push_back(std::max<int64_t>(size, 0));
  }
  if (trips.empty()) return {type.dtype, shape};
  shape[0] = 1;
  for (Tensor& trip : trips) {
    require(trip.shape() == shape.slice(1, shape.rank()),
            "a scanned value changes its shape from {} to {}", shape.slice(1, shape.rank()),
            trip.shape());
    trip = trip.reshaped(shape);
  }
  return reference::evaluate(op::Concat{0}, trips)[0];
}

/// The same for values that are joined along their first axis.
Tensor joined_trips(const std::vector<Tensor>& trips, const Type& type) {
  if (!trips.empty()) return reference::evaluate(op::Concat{0}, trips)[0];
  return stacked({}, {type.dtype, type.ranked ? type.shape.slice(1, type.shape.rank()) : Shape()});
}

}  // namespace

Executor::Executor(const StagedGraph& staged, ExecutionContext& execution)
    : staged_(staged),
      execution_(execution),
      stages_(staged.stages.size()),
      values_(staged.value_count) {
  for (size_t i = 0; i < stages_.size(); ++i) {
    const Stage& stage = staged.stages[i];
    stages_[i].inputs.resize(stage.inputs.size());
    stages_[i].outputs.resize(stage.outputs.size());
    for (const StagedGraph& child : stage.children)
      stages_[i].children.emplace_back(child, execution);
  }
}

void Executor::run(std::span<const Tensor> inputs, std::span<Tensor> outputs, const Trace& trace) {
  for (size_t i = 0; i < inputs.size(); ++i) values_[staged_.inputs[i]] = inputs[i];
  for (size_t i = 0; i < outputs.size(); ++i) values_[staged_.outputs[i]] = outputs[i];
  try {
    for (size_t i = 0; i < stages_.size(); ++i) run_stage(staged_.stages[i], stages_[i], trace);
  } catch (...) {
    release();
    throw;
  }
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = values_[staged_.outputs[i]];
  release();
}

void Executor::release() {
  for (const ValueId id : staged_.inputs) values_[id] = {};
  for (size_t i = 0; i < stages_.size(); ++i) {
    for (const ValueId id : staged_.stages[i].outputs) values_[id] = {};
    std::fill(stages_[i].inputs.begin(), stages_[i].inputs.end(), Tensor());
    std::fill(stages_[i].outputs.begin(), stages_[i].outputs.end(), Tensor());
  }
}

void Executor::run_stage(const Stage& stage, StageState& state, const Trace& trace) {
  execution_.throw_if_cancelled();
  for (size_t i = 0; i < stage.inputs.size(); ++i) state.inputs[i] = values_[stage.inputs[i]];
  for (size_t i = 0; i < stage.outputs.size(); ++i) state.outputs[i] = values_[stage.outputs[i]];
  if (kMayMeetDynamicStages && stage.is_dynamic) {
    run_dynamic(stage, state, trace);
  } else {
    CompiledStage& compiled = compiled_for(stage, state);
    run_compiled(compiled, stage, state.compiled.front().key, state, trace);
  }
  for (size_t i = 0; i < stage.outputs.size(); ++i) {
    values_[stage.outputs[i]] = std::exchange(state.outputs[i], {});
  }
  std::fill(state.inputs.begin(), state.inputs.end(), Tensor());
  for (const ValueId id : stage.spent) values_[id] = {};
}

void Executor::run_compiled(CompiledStage& compiled, const Stage& stage, std::span<const Value> key,
                            StageState& state, const Trace& trace) {
  compiled.run(state.inputs, state.outputs, trace.profile);
  if (trace.reporter != nullptr) {
    const PartitionedGraph partitioned(stage.graph, key, execution_);
    trace.reporter->add_stage(partitioned, execution_.devices, state.inputs, state.outputs);
  }
}

CompiledStage& Executor::compiled_for(const Stage& stage, StageState& state) {
  std::vector<CachedStage>& cache = state.compiled;
  auto found = std::find_if(cache.begin(), cache.end(), [&](const CachedStage& entry) {
    return std::equal(entry.key.begin(), entry.key.end(), state.inputs.begin(), matches);
  });
  if (found == cache.end()) {
    std::vector<Value> key = key_of(stage, state.inputs);
    auto compiled =
        std::make_unique<CompiledStage>(PartitionedGraph(stage.graph, key, execution_), execution_);
    if (cache.size() == kCachedShapes) {
      cache.pop_back();
      execution_.weights.sweep();
    }
    found = cache.insert(cache.end(), {std::move(key), std::move(compiled)});
  }
  std::rotate(cache.begin(), found, found + 1);
  return *cache.front().compiled;
}

void Executor::run_dynamic(const Stage& stage, StageState& state, const Trace& trace) {
  const Graph& graph = stage.graph;
  const Node& node = graph.nodes[0];
  const auto position = [](const std::vector<ValueId>& ids, ValueId id) {
    return std::find(ids.begin(), ids.end(), id) - ids.begin();
  };
  std::vector<Tensor> operands;
  operands.reserve(node.inputs.size());
  for (const ValueId id : node.inputs) {
    operands.push_back(id == kNone             ? Tensor()
                       : graph.is_constant(id) ? graph.constant(id)
                                               : state.inputs[position(graph.inputs, id)]);
  }

  std::vector<Tensor> results;
  try {
    if (node.is<op::If>()) {
      results =
          state.children[is_true(operands[0]) ? 0 : 1].call(std::span(operands).subspan(1), trace);
    } else if (const auto* repeat = node.as<op::Loop>()) {
      results = state.children[0].loop(*repeat, operands, trace);
    } else if (!node.eager || !repays_planning(node, operands)) {
      results = run_on_host(node, operands, state.outputs[0], trace);
    }
  } catch (const Error&) {
    rethrow_within(describe(node));
  }
  if (results.empty()) {
    const std::vector<Value> key = key_of(stage, state.inputs);
    CompiledStage once(PartitionedGraph(graph, key, execution_), execution_);
    return run_compiled(once, stage, key, state, trace);
  }

  if (trace.reporter != nullptr) trace.reporter->add_dynamic(node, operands, results);
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const Tensor& result = results[position(node.outputs, graph.outputs[i])];
    if (stage.makes_output) {
      deliver(result, operands, state.outputs[i]);
    } else {
      state.outputs[i] = result;
    }
  }
}

std::vector<Tensor> Executor::run_on_host(const Node& node, std::span<Tensor> operands,
                                          Tensor destination, const Trace& trace) {
  const Device& chosen = execution_.devices[0];
  if (execution_.options.strict && !chosen.is_host) {
    refuse_fallback(*chosen.backend, std::array{"it: " + std::string(why_on_host(node))});
  }
  for (const Tensor& operand : operands) {
    require(operand.opencl_buffer() == nullptr, "it cannot read an OpenCL buffer");
  }
  if (const auto* random = node.as<op::Random>()) operands[1] = next_key(*random, execution_);
  const double start = trace.profile != nullptr ? now_seconds() : 0;
  std::optional<EagerKernel> eager;
  std::vector<Tensor> results;
  if (const auto* custom = node.as<op::Custom>()) {
    eager = EagerKernel{"custom", "cpu"};
    results = custom->node->run(operands);
  } else {
    eager = run_eagerly(node, operands, destination, execution_);
    results = eager ? std::vector{destination} : reference::evaluate(node.op, operands);
  }
  if (trace.profile != nullptr) {
    trace.profile->push_back({node.name, eager ? eager->kernel : std::string(info(node.op).name),
                              eager ? eager->device : "reference", "fp32", start,
                              now_seconds() - start});
  }
  return results;
}

std::vector<Tensor> Executor::call(std::span<const Tensor> inputs, const Trace& trace) {
  std::vector<Tensor> outputs(staged_.outputs.size());
  run(inputs, outputs, trace);
  return outputs;
}

std::vector<Tensor> Executor::loop(const op::Loop& loop, std::vector<Tensor> operands,
                                   Trace trace) {
  // The body's arguments are the node's operands, with the first two slots put to another use.
  const int64_t trips = operands[0] ? single_integer(operands[0]) : INT64_MAX;
  const bool conditional = static_cast<bool>(operands[1]);
  bool going = !conditional || is_true(operands[1]);
  std::vector<std::vector<Tensor>> scanned(staged_.outputs.size() - 1 - loop.carried);
  for (int64_t trip = 0; going && trip < trips; ++trip) {
    require(++execution_.trips <= limits().loop_trips,
            "it has not ended after the limit of {} trips ('loop_trips')", limits().loop_trips);
    operands[0] = Tensor::copy_of({}, std::array{trip});
    operands[1] = Tensor::copy_of({}, std::array{true});
    const std::vector<Tensor> results = call(operands, trace);
    trace.reporter = nullptr;  // the first trip speaks for all
    going = !conditional || is_true(results[0]);
    std::copy_n(results.begin() + 1, loop.carried, operands.begin() + 2);
    for (size_t i = 0; i < scanned.size(); ++i) scanned[i].push_back(results[1 + loop.carried + i]);
  }
  std::vector<Tensor> results(operands.begin() + 2,
                              operands.begin() + 2 + static_cast<ptrdiff_t>(loop.carried));
  for (std::vector<Tensor>& values : scanned) {
    const Type& type = loop.body->type(loop.body->outputs[1 + results.size()]);
    const bool is_joined = results.size() + loop.joined >= loop.carried + scanned.size();
    results.push_back(is_joined ? joined_trips(values, type) : stacked(std::move(values), type));
  }
  return results;
}

}  // namespace skiff
