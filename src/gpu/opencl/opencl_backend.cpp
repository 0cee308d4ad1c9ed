#include "gpu/opencl/opencl_backend.h"

#include <algorithm>

#include "base/error.h"
#include "gpu/gpu_backend.h"
#include "gpu/opencl/queue.h"

namespace skiff::gpu::opencl {
namespace {

ClDevice callers_device(const DriverApi& driver, cl_command_queue queue) {
  const auto get = driver.clGetCommandQueueInfo;
  require((query<cl_command_queue_properties>(get, queue, CL_QUEUE_PROPERTIES) &
           CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0,
          "the OpenCL queue must run its commands in order");
  return describe_device(driver, query<cl_device_id>(get, queue, CL_QUEUE_DEVICE));
}

struct ChosenDevice {
  std::string name;
  ClDevice device;
  std::shared_ptr<ClContext> context;
};

ChosenDevice choose_device(const Options& options, int device_index) {
  const std::vector<ClDevice> devices = find_devices();
  const DriverApi& driver = *devices[0].driver;
  auto* const queue = static_cast<cl_command_queue>(options.opencl.queue);
  const int64_t index = std::max(device_index, 0);
  require(index < std::ssize(devices), "there is no device opencl:{}: the last is opencl:{}", index,
          devices.size() - 1);
  const ClDevice device = queue != nullptr ? callers_device(driver, queue) : devices[index];
  const auto found = std::find_if(devices.begin(), devices.end(),
                                  [&](const ClDevice& other) { return other.id == device.id; });
  return {found != devices.end() ? skiff::format("opencl:{}", found - devices.begin()) : "opencl",
          device,
          queue != nullptr
              ? ClContext::of_caller(device, query<cl_context>(driver.clGetCommandQueueInfo, queue,
                                                               CL_QUEUE_CONTEXT))
              : ClContext::of_device(device)};
}

/// Keeps the context for as long as the buffer.
struct ImportedBuffer {
  ~ImportedBuffer() {
    if (buffer) context->imports().remove(buffer.get());
  }

  std::shared_ptr<ClContext> context;
  Handle<cl_mem> buffer;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const BackendContext& context) {
  const auto [name, device, shared] = choose_device(context.options, context.device_index);
  auto* const queue = static_cast<cl_command_queue>(context.options.opencl.queue);
  return make_gpu_backend(
      context, {name, device, shared, shared->programs(), open_queue(device, *shared, queue)});
}

std::shared_ptr<void> import_memory(const Options& options, int device_index,
                                    const ForeignMemory& memory) {
  const auto [name, device, context] = choose_device(options, device_index);
  const auto imported = std::make_shared<ImportedBuffer>();
  imported->context = context;
  Imports& imports = context->imports();
  imported->buffer =
      memory.hardware_buffer != nullptr
          ? imports.add_hardware_buffer(device, context->handle(), memory.hardware_buffer,
                                        memory.bytes)
          : imports.add_dma_buf(device, context->handle(), memory.dma_buf, memory.bytes);
  return {imported, imported->buffer.get()};
}

std::vector<DeviceInfo> list_devices() {
  try {
    std::vector<DeviceInfo> list;
    for (const ClDevice& device : find_devices()) {
      list.push_back(device_info(skiff::format("opencl:{}", list.size()), device));
    }
    return list;
  } catch (const Error& error) {
    return {{"opencl", error.what(), false}};
  }
}

}  // namespace skiff::gpu::opencl
