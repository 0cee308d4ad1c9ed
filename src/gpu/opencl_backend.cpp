#include "gpu/opencl_backend.h"

#include "base/error.h"
#include "gpu/kernel_table.h"
#include "gpu/peak.h"
#include "gpu/plan.h"
#include "ir/cost.h"

namespace skiff::opencl {
namespace {

class OpenClBackend final : public Backend {
 public:
  explicit OpenClBackend(const BackendContext& context) : executor_(context) {}

  std::string device() const override { return executor_.name; }
  std::string precision() const override { return executor_.target.half ? "fp16" : "fp32"; }

  Support supports(const Graph& graph, const Node& node) const override {
    const Device& device = executor_.target.device;
    std::string cause = refusal(device, graph, node);
    if (!cause.empty() || info(node.op).kind == OpInfo::kMovement) return {std::move(cause)};
    // Kernels reach about a third of the peak, and move about a byte for two multiply-adds.
    const double macs_per_second =
        1e6 / 3 *
        static_cast<double>(device.compute_units * device.family.unit_lanes * device.megahertz);
    const auto work = static_cast<double>(count_macs(graph, node) + 2 * count_bytes(graph, node));
    return {{}, device.family.launch_seconds + work / macs_per_second};
  }

  std::unique_ptr<Plan> plan(const Graph& region) override { return make_plan(executor_, region); }

  double transfer_seconds(int64_t bytes) const override {
    constexpr double kBytesPerSecond = 10e9;
    return 2 * executor_.target.family().launch_seconds +
           static_cast<double>(bytes) / kBytesPerSecond;
  }
  PeakRates peak_rates() override { return measure_peak_rates(executor_); }
  int64_t activation_bytes() const override { return executor_.workspace.bytes(); }
  void trim() override { executor_.workspace.release(); }
  std::vector<std::string> warnings() const override { return executor_.warnings; }

  Fp32Layers* fp32_layers() override { return &executor_.fp32_layers; }
  std::string identity() const override {
    const Family& family = executor_.target.family();
    return skiff::format("{} {} {} {} {}", executor_.target.device.identity(), family.name,
                         family.images, family.half_arithmetic, family.tensor_cores);
  }
  std::vector<std::string> repairs() const override { return executor_.repairs; }

 private:
  Executor executor_;
};

DeviceInfo report(const Device& device, size_t index) {
  const auto yes_or_no = [](bool yes) { return yes ? "yes" : "no"; };
  const auto number = [](int64_t value) { return skiff::format("{}", value); };
  const Family& family = device.family;
  return {
      skiff::format("opencl:{}", index),
      device.name,
      true,
      {{"type", device.is_gpu ? "gpu" : "cpu"},
       {"platform", device.platform},
       {"version", device.version},
       {"family", std::string(family.name)},
       {"storage", family.images ? "image" : "buffer"},
       {"half_arithmetic", yes_or_no(family.half_arithmetic)},
       {"tensor_cores", yes_or_no(family.tensor_cores)},
       {"compute_units", number(device.compute_units)},
       {"max_image_size", skiff::format("{}x{}", device.max_image_width, device.max_image_height)},
       {"max_work_group_size", number(device.max_group_size)},
       {"local_memory_bytes", number(device.local_bytes)},
       {"memory_bytes", number(device.memory_bytes)}}};
}

}  // namespace

std::unique_ptr<Backend> make_backend(const BackendContext& context) {
  return std::make_unique<OpenClBackend>(context);
}

std::vector<DeviceInfo> list_devices() {
  try {
    std::vector<DeviceInfo> list;
    for (const Device& device : find_devices()) list.push_back(report(device, list.size()));
    return list;
  } catch (const Error& error) {
    return {{"opencl", error.what(), false}};
  }
}

}  // namespace skiff::opencl
