#include "runtime/auto_device.h"

#include <bit>
#include <cmath>

#include "backend/disk_cache.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/hash.h"
#include "ir/text.h"
#include "skiff/skiff.h"

namespace skiff {
namespace {

constexpr int kTimedRuns = 5;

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

}  // namespace

std::unique_ptr<GuardedEngine> fastest_engine(const Model::State& model,
                                              const BackendContext& context,
                                              std::span<const Tensor> inputs) {
  std::vector<DeviceInfo> candidates = devices();
  std::erase_if(candidates, [&](const DeviceInfo& device) {
    // An FPGA rounds even a float model to int8, so that must have been asked for.
    return !device.available || device.name == "reference" || device.name == "fpga:sim" ||
           (device.name == "fpga" && context.options.precision != "int8");
  });
  const DiskCache cache(context.options, "auto", version());
  const uint64_t key = choice_key(model, context.options, candidates, inputs);
  const std::optional<std::string> remembered = cache.read(key);
  try {
    for (const DeviceInfo& device : candidates) {
      if (device.name == remembered)
        return std::make_unique<GuardedEngine>(model, device.name, context);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a device that fails is measured anew
  }

  std::unique_ptr<GuardedEngine> fastest;
  std::string fastest_name;
  std::exception_ptr first_failure;
  double to_beat = INFINITY;
  for (const DeviceInfo& device : candidates) {
    try {
      auto engine = std::make_unique<GuardedEngine>(model, device.name, context);
      const double seconds = time_runs(*engine, inputs, model.network.outputs.size(), to_beat);
      if (seconds >= to_beat) continue;
      to_beat = seconds;
      fastest = std::move(engine);
      fastest_name = device.name;
    } catch (const Error&) {
      if (context.cancelled) throw;
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  if (!fastest && first_failure) std::rethrow_exception(first_failure);
  require(fastest != nullptr, "no device is available");
  cache.write(key, fastest_name);
  return fastest;
}

}  // namespace skiff
