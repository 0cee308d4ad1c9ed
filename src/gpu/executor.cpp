#include "gpu/executor.h"

#include "base/error.h"
#include "base/hash.h"

namespace skiff::opencl {
namespace {

constexpr size_t kBakedShapesOfARegion = 2;
constexpr int64_t kTensorCoreGroup = 32;
/// A work item of a reduction shares up to half of this, and drivers keep a little for themselves.
constexpr int64_t kLocalBytesOfAnItem = 64;

cl_command_queue callers_queue(const BackendContext& context) {
  return static_cast<cl_command_queue>(context.options.opencl.queue);
}

Device callers_device(const Driver& driver, cl_command_queue queue) {
  const auto get = driver.clGetCommandQueueInfo;
  require((query<cl_command_queue_properties>(get, queue, CL_QUEUE_PROPERTIES) &
           CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0,
          "the OpenCL queue must run its commands in order");
  return describe_device(driver, query<cl_device_id>(get, queue, CL_QUEUE_DEVICE));
}

void apply_options(const OpenClOptions& options, Device& device) {
  require(options.storage.empty() || options.storage == "image" || options.storage == "buffer",
          "the OpenCL storage must be 'image' or 'buffer', found '{}'", options.storage);
  require(options.max_image_size >= 0 && options.max_work_group_size >= 0,
          "the OpenCL limits on images and work-groups must not be negative");
  require(options.storage != "image" || device.max_image_width > 0, "{} has no images",
          device.name);
  Family& family = device.family;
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
}

/// Also gives the device's name for Options::device.
Target make_target(const BackendContext& context, std::string& name) {
  const std::vector<Device> devices = find_devices();
  cl_command_queue queue = callers_queue(context);
  int64_t index = std::max(context.device_index, 0);
  require(index < std::ssize(devices), "there is no device opencl:{}: the last is opencl:{}", index,
          devices.size() - 1);
  Device device = queue != nullptr ? callers_device(*devices[0].driver, queue) : devices[index];
  const auto found = std::find_if(devices.begin(), devices.end(),
                                  [&](const Device& other) { return other.id == device.id; });
  name = found != devices.end() ? skiff::format("opencl:{}", found - devices.begin()) : "opencl";
  apply_options(context.options.opencl, device);
  return {device,
          queue != nullptr
              ? Context::of_caller(device, query<cl_context>(device.driver->clGetCommandQueueInfo,
                                                             queue, CL_QUEUE_CONTEXT))
              : Context::of_device(device),
          context.weights, context.options.precision != "fp32"};
}

Handle<cl_command_queue> open_queue(const BackendContext& context, const Target& target) {
  cl_command_queue queue = callers_queue(context);
  if (queue == nullptr) return target.context->make_queue(false);
  check(target.driver().clRetainCommandQueue(queue), "share the caller's queue");
  return {queue, {target.driver().clReleaseCommandQueue}};
}

}  // namespace

Executor::Executor(const BackendContext& context)
    : target(make_target(context, name)),
      queue(open_queue(context, target)),
      cache(context.options, "opencl", target.device.identity()),
      tuner(target, cache, context.options.tune_seconds),
      workspace(target, queue.get()),
      cancelled(context.cancelled),
      fixed_shapes(context.fixed_shapes),
      smooth_ui(context.options.opencl.smooth_ui),
      has_callers_queue(callers_queue(context) != nullptr),
      half_was_asked_for(context.options.precision == "fp16") {
  for (const std::string& layer : context.fp32_layers) fp32_layers[layer] = Fp32Reason::kPlan;
  if (!cache.distrust().empty()) warnings.push_back(cache.distrust());
}

cl_command_queue Executor::profiling_queue() {
  if (!profiling_queue_) profiling_queue_ = target.context->make_queue(true);
  return profiling_queue_.get();
}

void Executor::drain() const {
  target.driver().clFinish(queue.get());
  if (profiling_queue_) target.driver().clFinish(profiling_queue_.get());
}

void Executor::warn(const std::string& message) {
  std::vector<std::string>& list = half_was_asked_for ? warnings : repairs;
  if (std::find(list.begin(), list.end(), message) == list.end()) list.push_back(message);
}

bool Executor::may_bake(const Graph& region) {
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

}  // namespace skiff::opencl
