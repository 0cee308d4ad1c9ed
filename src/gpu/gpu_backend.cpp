#include "gpu/gpu_backend.h"

#include "base/format.h"
#include "gpu/cache.h"
#include "gpu/execution/peak.h"
#include "gpu/execution/plan.h"
#include "gpu/kernel_table.h"
#include "ir/cost.h"

namespace skiff::gpu {
namespace {

class GpuBackend final : public Backend {
 public:
  GpuBackend(const BackendContext& context, OpenedDevice opened)
      : session_(context, std::move(opened)), in_int8_(context.options.precision == "int8") {}

  std::string device() const override { return session_.name; }
  std::string precision() const override { return session_.target.half ? "fp16" : "fp32"; }

  Support supports(const Graph& graph, const Node& node) const override {
    const DeviceSpec& device = session_.target.device;
    std::string cause = refusal(device, graph, node);
    if (!cause.empty() || info(node.op).kind == OpInfo::kMovement) return {std::move(cause)};
    // Kernels reach about a third of the peak, and move about a byte for two multiply-adds.
    const double macs_per_second =
        1e6 / 3 *
        static_cast<double>(device.compute_units * device.family.unit_lanes * device.megahertz);
    const auto work = static_cast<double>(count_macs(graph, node) + 2 * count_bytes(graph, node));
    return {{}, device.family.launch_seconds + work / macs_per_second};
  }

  bool takes_whole(const Graph& region, const Node& composite) const override {
    return takes_composite(session_.target, region, composite);
  }

  std::unique_ptr<Plan> plan(const Graph& region) override { return make_plan(session_, region); }

  LoweringOptions lowering_options() const override {
    using enum LoweringOptions::Quantized;
    return {.quantized = in_int8_ ? kIntegers : kFloats, .keeps_caches = true};
  }
  DeviceCache make_cache(const Type& type, const Tensor& kept, int64_t rows) override {
    return allocate_cache(session_.target, *session_.queue, type, kept, rows);
  }

  double transfer_seconds(int64_t bytes) const override {
    constexpr double kBytesPerSecond = 10e9;
    return 2 * session_.target.family().launch_seconds +
           static_cast<double>(bytes) / kBytesPerSecond;
  }
  PeakRates peak_rates() override { return measure_peak_rates(session_); }
  int64_t activation_bytes() const override { return session_.workspace.bytes(); }
  void trim() override { session_.workspace.release(); }
  std::vector<std::string> warnings() const override { return session_.warnings; }

  Fp32Layers* fp32_layers() override { return &session_.fp32_layers; }
  std::string identity() const override {
    const GpuFamily& family = session_.target.family();
    return skiff::format("{} {} {} {} {}", session_.target.device.identity(), family.name,
                         family.images, family.half_arithmetic, family.tensor_cores);
  }
  std::vector<std::string> repairs() const override { return session_.repairs; }

 private:
  GpuSession session_;
  const bool in_int8_;
};

}  // namespace

std::unique_ptr<Backend> make_gpu_backend(const BackendContext& context, OpenedDevice opened) {
  return std::make_unique<GpuBackend>(context, std::move(opened));
}

DeviceInfo device_info(const std::string& name, const DeviceSpec& device) {
  const auto yes_or_no = [](bool yes) { return yes ? "yes" : "no"; };
  const auto number = [](int64_t value) { return skiff::format("{}", value); };
  const GpuFamily& family = device.family;
  return {
      name,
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

}  // namespace skiff::gpu
