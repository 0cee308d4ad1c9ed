// The constants are those of Khronos's cl_ext.h and Qualcomm's cl_ext_qcom.h, which not every
// system's headers have.
#include "gpu/opencl/imports.h"

#include "base/error.h"
#include "platform/shared_descriptor.h"

namespace skiff::gpu::opencl {
namespace {

constexpr cl_mem_flags kImportFlags = CL_MEM_READ_ONLY;

constexpr intptr_t kArmImportType = 0x40B2;
constexpr intptr_t kArmDmaBuf = 0x40B4;
constexpr intptr_t kArmHardwareBuffer = 0x41E2;

constexpr cl_mem_flags kQcomHostPointer = 1 << 29;
constexpr cl_device_info kQcomPaddingBytes = 0x40A0;
constexpr cl_uint kQcomUncached = 0x40A4;
constexpr cl_uint kQcomWriteBack = 0x40A5;
constexpr cl_uint kQcomIon = 0x40A8;
constexpr cl_uint kQcomHardwareBuffer = 0x4119;
constexpr cl_uint kQcomDmaBuf = 0x411D;

constexpr cl_ulong kKhrDmaBuf = 0x2067;

/// Skiff never maps one of these, so it needs no address and leaves the host's caches alone.
struct QcomDescriptor {
  cl_uint type;
  cl_uint cache_policy = kQcomUncached;
  int descriptor;
  void* address = nullptr;
};

struct QcomHardwareBuffer {
  cl_uint type = kQcomHardwareBuffer;
  cl_uint cache_policy = kQcomWriteBack;
  void* buffer;
};

template <class Function>
void require_extension(Function*& function, const ClDevice& device, const char* name) {
  require(bind_extension(function, *device.driver, device.platform_id, name),
          "the OpenCL driver lacks {}", name);
}

Handle<cl_mem> import_as_arm(const ClDevice& device, cl_context context, intptr_t type,
                             void* memory, size_t bytes) {
  cl_mem(CL_API_CALL * import)(cl_context, cl_mem_flags, const intptr_t*, void*, size_t, cl_int*) =
      nullptr;
  require_extension(import, device, "clImportMemoryARM");
  const intptr_t properties[] = {kArmImportType, type, 0};
  return create("import a buffer", device.driver->clReleaseMemObject, import, context, kImportFlags,
                properties, memory, bytes);
}

Handle<cl_mem> import_as_qcom(const ClDevice& device, cl_context context, void* description,
                              size_t bytes) {
  return create("import a buffer", device.driver->clReleaseMemObject, device.driver->clCreateBuffer,
                context, kImportFlags | CL_MEM_USE_HOST_PTR | kQcomHostPointer, bytes, description);
}

/// The driver takes over the descriptor that it is given, but only if it succeeds.
Handle<cl_mem> import_as_khr(const ClDevice& device, cl_context context, int descriptor,
                             size_t bytes) {
  cl_mem(CL_API_CALL * import)(cl_context, const cl_ulong*, cl_mem_flags, size_t, void*, cl_int*) =
      nullptr;
  require_extension(import, device, "clCreateBufferWithProperties");
  const int given = platform::duplicate_descriptor(descriptor);
  require(given >= 0, "descriptor {} is not open, or the process has too many", descriptor);
  const cl_ulong properties[] = {kKhrDmaBuf, static_cast<cl_ulong>(given), 0};
  try {
    return create("import a buffer", device.driver->clReleaseMemObject, import, context, properties,
                  kImportFlags, bytes, nullptr);
  } catch (const Error&) {
    platform::close_descriptor(given);
    throw;
  }
}

}  // namespace

Handle<cl_mem> Imports::add_dma_buf(const ClDevice& device, cl_context context, int descriptor,
                                    size_t bytes) {
  if (device.has_extension("cl_arm_import_memory_dma_buf"))
    return add(import_as_arm(device, context, kArmDmaBuf, &descriptor, bytes), {bytes});

  // Before Linux had heaps of dma-bufs, Android's came from ION.
  const bool has_heaps = device.has_extension("cl_qcom_dmabuf_host_ptr");
  if (has_heaps || device.has_extension("cl_qcom_ion_host_ptr")) {
    const auto padding =
        query<size_t>(device.driver->clGetDeviceInfo, device.id, kQcomPaddingBytes);
    require(bytes > padding, "{} needs {} spare bytes at the end of a dma-buf, which has {}",
            device.name, padding, bytes);
    QcomDescriptor description{.type = has_heaps ? kQcomDmaBuf : kQcomIon,
                               .descriptor = descriptor};
    return add(import_as_qcom(device, context, &description, bytes - padding), {bytes - padding});
  }

  if (!device.has_extension("cl_khr_external_memory_dma_buf"))
    fail("{} cannot import a dma-buf: map it, and use Tensor::view", device.name);
  Import import{bytes};
  require_extension(import.acquire, device, "clEnqueueAcquireExternalMemObjectsKHR");
  require_extension(import.release, device, "clEnqueueReleaseExternalMemObjectsKHR");
  return add(import_as_khr(device, context, descriptor, bytes), import);
}

Handle<cl_mem> Imports::add_hardware_buffer(const ClDevice& device, cl_context context,
                                            void* buffer, size_t bytes) {
  if (device.has_extension("cl_arm_import_memory_android_hardware_buffer"))
    return add(import_as_arm(device, context, kArmHardwareBuffer, buffer, bytes), {bytes});
  if (!device.has_extension("cl_qcom_android_ahardwarebuffer_host_ptr"))
    fail("{} cannot import an AHardwareBuffer: lock it, and use Tensor::view", device.name);
  QcomHardwareBuffer description{.buffer = buffer};
  return add(import_as_qcom(device, context, &description, bytes), {bytes});
}

Handle<cl_mem> Imports::add(Handle<cl_mem> buffer, const Import& import) {
  const std::lock_guard lock(mutex_);
  imports_[buffer.get()] = import;
  return buffer;
}

void Imports::remove(cl_mem buffer) {
  const std::lock_guard lock(mutex_);
  imports_.erase(buffer);
}

std::optional<Imports::Import> Imports::find(cl_mem buffer) const {
  const std::lock_guard lock(mutex_);
  const auto found = imports_.find(buffer);
  return found != imports_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace skiff::gpu::opencl
