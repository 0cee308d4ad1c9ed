#include "runtime/auto_device.h"

#include <bit>
#include <cmath>
#include <system_error>

#include "backend/disk_cache.h"
#include "base/clock.h"
#include "base/components.h"
#include "base/error.h"
#include "base/hash.h"
#include "ir/nested.h"
#include "ir/text.h"
#include "skiff/skiff.h"

namespace skiff {
namespace {

constexpr int kTimedRuns = 5;
/// Without any, the compiler drops the thread and the timing.
constexpr bool kHasAccelerators = has_component("opencl") || has_component("fpga");

/// All that the choice depends on but the weights' values.
uint64_t choice_key(const Model::State& model, const Options& options,
                    std::span<const DeviceInfo> candidates, std::span<const Tensor> inputs) {
  std::string key =
      skiff::format("{} {} {} {} {} {}", options.precision, options.threads, options.strict,
                    options.max_isa, options.opencl.storage, options.opencl.portable);
  for (const DeviceInfo& device : candidates) key += device.name + device.description;
  // Only the rough size counts, or each new width of a text line would be measured again.
  for (const Tensor& input : inputs) {
    key += std::to_string(std::bit_width(static_cast<uint64_t>(input.elements())) / 2) + " ";
  }
  key += to_string(model.network.graph);
  return hash_bytes(as_bytes(key));
}

/// The best of a few runs. A device that is far behind `to_beat` gets only one.
double time_runs(GuardedEngine& engine, std::span<const Tensor> inputs, size_t output_count,
                 double to_beat) {
  std::vector<Tensor> outputs(output_count);
  engine.run_guarded(inputs, outputs);
  double best = INFINITY;
  for (int run = 0; run < kTimedRuns; ++run) {
    const double start = now_seconds();
    engine.run_guarded(inputs, outputs);
    best = std::min(best, now_seconds() - start);
    if (best > 4 * to_beat) break;
  }
  return best;
}

/// The devices that may run a model, and the cache folder's note of the fastest.
struct Contest {
  Contest(const Model::State& model, const Options& options, std::span<const Tensor> inputs)
      : candidates(devices()), cache(options, "auto", version()) {
    std::erase_if(candidates, [&](const DeviceInfo& device) {
      // An FPGA rounds even a float model to int8, so that must have been asked for.
      return !device.available || device.name == "reference" || device.name == "fpga:sim" ||
             (device.name == "fpga" && options.precision != "int8");
    });
    key = choice_key(model, options, candidates, inputs);
    const std::optional<std::string> remembered = cache.read(key);
    for (const DeviceInfo& device : candidates) {
      if (device.name == remembered) winner = device.name;
    }
  }

  std::vector<DeviceInfo> candidates;
  DiskCache cache;
  uint64_t key = 0;
  std::string winner;  ///< empty if that must be measured
};

void prepare_accelerators(const Model::State& model, const BackendContext& context,
                          std::span<const Tensor> inputs) {
  const LimitScope scope(model.limits);
  const Contest contest(model, context.options, inputs);
  BackgroundTask::stop_before_libraries();
  for (const DeviceInfo& device : contest.candidates) {
    const bool has_lost = !contest.winner.empty() && device.name != contest.winner;
    if (device.name == "cpu" || has_lost || context.cancelled) continue;
    try {
      std::vector<Tensor> outputs(model.network.outputs.size());
      GuardedEngine(model, device.name, context).run_guarded(inputs, outputs);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it will fail again, and lose
    }
  }
}

/// Replaces `engine`, which is null or the CPU's, by the fastest.
void choose_engine(std::unique_ptr<GuardedEngine>& engine, const Model::State& model,
                   const BackendContext& context, std::span<const Tensor> inputs) {
  const Contest contest(model, context.options, inputs);
  const auto open = [&](const std::string& name) {
    return name == "cpu" && engine ? nullptr
                                   : std::make_unique<GuardedEngine>(model, name, context);
  };
  try {
    if (!contest.winner.empty()) {
      if (auto opened = open(contest.winner)) engine = std::move(opened);
      return;
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a device that fails is measured anew
  }

  std::unique_ptr<GuardedEngine> fastest;
  std::string fastest_name;
  std::exception_ptr first_failure;
  double to_beat = INFINITY;
  for (const DeviceInfo& device : contest.candidates) {
    try {
      auto opened = open(device.name);
      const double seconds =
          time_runs(opened ? *opened : *engine, inputs, model.network.outputs.size(), to_beat);
      if (seconds >= to_beat) continue;
      to_beat = seconds;
      fastest = std::move(opened);
      fastest_name = device.name;
    } catch (const Error&) {
      if (context.cancelled) throw;
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  if (fastest_name.empty() && first_failure) std::rethrow_exception(first_failure);
  require(!fastest_name.empty(), "no device is available");
  contest.cache.write(contest.key, fastest_name);
  if (fastest) engine = std::move(fastest);
}

/// The caller's own code and the caller's queue are used only on the caller's thread.
bool may_prepare_in_background(const Model::State& model, const Options& options) {
  bool has_custom = false;
  for_each_graph(model.network.graph, [&](const Graph& graph) {
    for (const Node& node : graph.nodes) has_custom = has_custom || node.is<op::Custom>();
  });
  return has_component("cpu") && !has_custom && options.opencl.queue == nullptr;
}

}  // namespace

bool AutoDevice::before_run(std::unique_ptr<GuardedEngine>& engine, std::span<const Tensor> inputs,
                            bool must_choose) {
  if (kHasAccelerators) {
    const bool on_device = std::any_of(inputs.begin(), inputs.end(), [](const Tensor& input) {
      return input.opencl_buffer() != nullptr;
    });
    const bool is_due = preparation_ ? preparation_->has_finished()
                                     : !may_prepare_in_background(model_, context_.options);
    if (must_choose || on_device || is_due) {
      preparation_.reset();
      choose_engine(engine, model_, context_, on_device || sample_.empty() ? inputs : sample_);
      return true;
    }
  }
  if (!engine) engine = std::make_unique<GuardedEngine>(model_, "cpu", context_);
  return !kHasAccelerators;
}

void AutoDevice::after_run(std::span<const Tensor> inputs) {
  if (kHasAccelerators) {
    if (preparation_) return;
    std::vector<Tensor> sample;
    sample.reserve(inputs.size());
    for (const Tensor& input : inputs) sample.push_back(input.clone());
    sample_ = std::move(sample);
    const auto prepare = [this](const Cancellation& cancelled) {
      prepare_accelerators(model_,
                           {context_.options, context_.weights, cancelled, -1,
                            context_.fixed_shapes, context_.fp32_layers},
                           sample_);
    };
    try {
      preparation_ = std::make_unique<BackgroundTask>(prepare);
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the next run tries again
    }
  }
}

}  // namespace skiff
