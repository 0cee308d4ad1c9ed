#include "gpu/execution/session.h"

#include "base/ascii.h"
#include "base/error.h"
#include "base/hash.h"

namespace skiff::gpu {
namespace {

constexpr size_t kBakedShapesOfARegion = 2;
constexpr int64_t kTensorCoreGroup = 32;
/// A work item of a reduction shares up to half of this, and drivers keep a little for themselves.
constexpr int64_t kLocalBytesOfAnItem = 64;

DeviceSpec with_options(DeviceSpec device, const OpenClOptions& options) {
  require(options.storage.empty() || options.storage == "image" || options.storage == "buffer",
          "the {} storage must be 'image' or 'buffer', found '{}'", device.api, options.storage);
  require(options.max_image_size >= 0 && options.max_work_group_size >= 0,
          "the {} limits on images and work-groups must not be negative", device.api);
  require(options.storage != "image" || device.max_image_width > 0, "{} has no images",
          device.name);
  GpuFamily& family = device.family;
  if (!options.storage.empty()) family.images = options.storage == "image";
  const auto lower = [](int64_t& limit, int64_t to) {
    limit = to > 0 ? std::min(limit, to) : limit;
  };
  lower(device.max_image_width, options.max_image_size);
  lower(device.max_image_height, options.max_image_size);
  lower(device.max_group_size, options.max_work_group_size);
  lower(device.max_group_size, family.largest_group);
  lower(device.max_group_size, device.local_bytes / kLocalBytesOfAnItem);
  family.tensor_cores =
      family.tensor_cores && !options.portable && device.max_group_size >= kTensorCoreGroup;
  return device;
}

}  // namespace

GpuSession::GpuSession(const BackendContext& context, OpenedDevice opened)
    : name(std::move(opened.name)),
      target{with_options(std::move(opened.spec), context.options.opencl), opened.context,
             context.weights,
             context.options.precision != "fp32" && context.options.precision != "int8"},
      programs(opened.programs),
      queue(std::move(opened.queue)),
      cache(context.options, lower_case(std::string(target.device.api)),
            skiff::format("{} {:x}", target.device.identity(), target.context->kernels_hash())),
      tuner(target, programs, cache, context.options.tune_seconds),
      workspace(target, *queue),
      cancelled(context.cancelled),
      fixed_shapes(context.fixed_shapes),
      smooth_ui(context.options.opencl.smooth_ui),
      half_was_asked_for(context.options.precision == "fp16") {
  for (const std::string& layer : context.fp32_layers) fp32_layers[layer] = Fp32Reason::kPlan;
  if (!cache.distrust().empty()) warnings.push_back(cache.distrust());
}

void GpuSession::warn(const std::string& message) {
  std::vector<std::string>& list = half_was_asked_for ? warnings : repairs;
  if (std::find(list.begin(), list.end(), message) == list.end()) list.push_back(message);
}

bool GpuSession::may_bake(const Graph& region) {
  if (!fixed_shapes || target.family().few_programs) return false;
  const uint64_t identity = hash_bytes(as_bytes(region.nodes.front().name), region.nodes.size());
  uint64_t shapes = 0;
  for (const ValueId id : region.inputs)
    shapes = hash_bytes(as_bytes(to_string(region.shape(id))), shapes);
  std::vector<uint64_t>& seen = baked_shapes_[identity];
  if (std::find(seen.begin(), seen.end(), shapes) != seen.end()) return true;
  if (seen.size() == kBakedShapesOfARegion) return false;
  seen.push_back(shapes);
  return true;
}

}  // namespace skiff::gpu
