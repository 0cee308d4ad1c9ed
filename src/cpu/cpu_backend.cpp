// The CPU back end: it owns the threads and the arena, and hands regions to the planner.
#include "cpu/cpu_backend.h"

#include "base/error.h"
#include "cpu/cpu_plan.h"
#include "cpu/isa_table.h"
#include "cpu/kernel_table.h"
#include "cpu/kernels/int8/kernels.h"
#include "cpu/peak_rates.h"
#include "ir/cost.h"

namespace skiff::cpu {
namespace {

ThreadPool make_pool(int threads) {
  if (threads == 1) return {1, {}};
  Cores cores = find_cores();
  if (threads > cores.count) cores.fast.clear();
  ThreadPool::SpeedOf speed_of;
  if (cores.are_unlike) speed_of = [](int /*thread*/) { return current_core_speed(); };
  return {threads > 0 ? threads : cores.count, std::move(cores.fast), std::move(speed_of)};
}

/// With AVX-512 but no VNNI, floats have twice as wide vectors as integers, and so are the default.
LoweringOptions form_for(std::string_view precision, const InstructionSets& sets) {
  using enum LoweringOptions::Quantized;
  if (!precision.empty()) return {precision == "int8" ? kIntegers : kFloats};
  const Int8Kernels* integers = best_table(sets, &InstructionSet::integers);
  const bool as_wide =
      integers != nullptr && integers->lanes >= best_table(sets, &InstructionSet::floats)->lanes;
  return {as_wide ? kFaster : kFloats};
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(const BackendContext& context, const CacheSizes& caches)
      : resources_{instruction_sets(context.options.max_isa),
                   make_pool(context.options.threads),
                   caches,
                   context.weights,
                   context.cancelled,
                   find_branches_if_built},
        form_(form_for(context.options.precision, resources_.instruction_sets)) {
    resources_.halves = find_halves(context.options.precision, context.options.max_isa);
    resources_.fp32_layers = context.fp32_layers;
  }

  std::string device() const override { return "cpu"; }
  std::string precision() const override {
    return resources_.halves != nullptr ? resources_.halves->precision : "fp32";
  }
  LoweringOptions lowering_options() const override { return form_; }

  Support supports(const Graph& graph, const Node& node) const override {
    // A core of about 2.5 GHz, with one FMA in each cycle and 10 GB/s.
    const double macs_per_second = 2.5e9 * floats().lanes;
    const double seconds = static_cast<double>(count_macs(graph, node)) / macs_per_second +
                           static_cast<double>(count_bytes(graph, node)) / 1e10;
    return {find_refusal(graph, node), seconds / resources_.pool.threads()};
  }

  bool takes_whole(const Graph& region, const Node& composite) const override {
    return find_composite_kernel(region, composite) != nullptr;
  }

  std::unique_ptr<Plan> plan(const Graph& region) override {
    Planner planner(region, resources_);
    return planner.plan(choose_kernels(planner));
  }

  bool attend(const op::Attention& attention, std::span<const Tensor> operands,
              Tensor& result) override {
    return attend_if_built(resources_, attention, operands, result);
  }

  PeakRates peak_rates() override {
    return measure_peak_rates(floats(), resources_.caches, resources_.pool);
  }

  int64_t activation_bytes() const override { return resources_.arena_bytes; }

  void trim() override {
    resources_.arena.reset();
    resources_.arena_bytes = 0;
  }

 private:
  const F32Kernels& floats() const {
    return *best_table(resources_.instruction_sets, &InstructionSet::floats);
  }

  Resources resources_;
  LoweringOptions form_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const BackendContext& context) {
  return make_backend_for(context, find_cache_sizes());
}

std::unique_ptr<Backend> make_backend_for(const BackendContext& context, const CacheSizes& caches) {
  return std::make_unique<CpuBackend>(context, caches);
}

std::vector<DeviceInfo> list_devices() {
  std::vector<std::string> names;
  for (const InstructionSet* set : instruction_sets({})) names.emplace_back(set->name);
  return {{.name = "cpu",
           .description = processor_name(),
           .properties = {{"instruction sets", join(names, ", ")},
                          {"threads", format("{}", find_cores().count)}}}};
}

}  // namespace skiff::cpu
