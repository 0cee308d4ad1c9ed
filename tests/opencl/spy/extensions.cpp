// Written against Khronos's own header, so that a wrong constant of Skiff's does not pass.
#include "extensions.h"

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_ext.h>
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <vector>

namespace {

// Only Qualcomm's header has these.
constexpr cl_command_queue_properties kRecordableQueue = 1U << 30;
constexpr cl_uint kHardwareBufferType = 0x4119;
constexpr cl_uint kDmaBufType = 0x411D;

Spy* watcher = nullptr;
void* real_library = nullptr;

#define REAL(name) reinterpret_cast<decltype(&::name)>(dlsym(real_library, #name))

struct NotedLaunch {
  cl_kernel kernel;
  std::array<size_t, 3> global;
  std::array<size_t, 3> local;
};
using Notes = std::vector<NotedLaunch>;

cl_command_queue recordable_queue = nullptr;
Notes* open_notes = nullptr;

cl_command_queue create_queue(cl_context context, cl_device_id device,
                              cl_command_queue_properties properties, cl_int* status) {
  auto* const queue =
      REAL(clCreateCommandQueue)(context, device, properties & ~kRecordableQueue, status);
  if ((properties & kRecordableQueue) != 0) recordable_queue = queue;
  return queue;
}

cl_int enqueue_or_note(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t* offset,
                       const size_t* global, const size_t* local, cl_uint waits,
                       const cl_event* events, cl_event* event) {
  if (open_notes == nullptr || queue != recordable_queue) {
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, axes, offset, global, local, waits, events,
                                        event);
  }
  // The clone keeps the arguments as they are now.
  open_notes->push_back({REAL(clCloneKernel)(kernel, nullptr),
                         {global[0], global[1], global[2]},
                         {local[0], local[1], local[2]}});
  return CL_SUCCESS;
}

void* new_recording(cl_command_queue queue, cl_int* status) {
  *status = queue == recordable_queue ? CL_SUCCESS : CL_INVALID_COMMAND_QUEUE;
  if (*status != CL_SUCCESS) return nullptr;
  ++watcher->recordings;
  return open_notes = new Notes;
}

cl_int end_recording(void* /*recording*/) {
  open_notes = nullptr;
  return watcher->recording_status;
}

cl_int release_recording(void* recording) {
  const auto* notes = static_cast<Notes*>(recording);
  for (const NotedLaunch& launch : *notes) REAL(clReleaseKernel)(launch.kernel);
  --watcher->recordings;
  delete notes;
  return CL_SUCCESS;
}

// NOLINTNEXTLINE(readability-named-parameter): the lists of changes, which are empty
cl_int enqueue_recording(cl_command_queue queue, void* recording, size_t, const void*, size_t,
                         const void*, size_t, const void*, size_t, const void*, cl_uint,
                         const cl_event*, cl_event*) {
  if (watcher->replay_status != CL_SUCCESS) return watcher->replay_status;
  for (const auto& [kernel, global, local] : *static_cast<Notes*>(recording)) {
    REAL(clEnqueueNDRangeKernel)
    (queue, kernel, 3, nullptr, global.data(), local.data(), 0, nullptr, nullptr);
  }
  return CL_SUCCESS;
}

cl_mem buffer_over(cl_context context, void* memory, size_t bytes, cl_int* status) {
  if (memory == MAP_FAILED) {
    *status = CL_INVALID_VALUE;
    return nullptr;
  }
  return REAL(clCreateBuffer)(context, CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, bytes, memory,
                              status);
}

void* map_descriptor(int descriptor, size_t bytes) {
  return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
}

cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t bytes, void* host,
                     cl_int* status) {
  if ((flags & CL_MEM_EXT_HOST_PTR_QCOM) == 0)
    return REAL(clCreateBuffer)(context, flags, bytes, host, status);
  void* memory = MAP_FAILED;
  const cl_uint type = static_cast<cl_mem_ext_host_ptr*>(host)->allocation_type;
  if (type == CL_MEM_ION_HOST_PTR_QCOM || type == kDmaBufType)
    memory = map_descriptor(static_cast<cl_mem_ion_host_ptr*>(host)->ion_filedesc, bytes);
  if (type == kHardwareBufferType)
    memory = static_cast<cl_mem_android_native_buffer_host_ptr*>(host)->anb_ptr;
  return buffer_over(context, memory, bytes, status);
}

cl_mem import_memory(cl_context context, cl_mem_flags /*flags*/, const intptr_t* properties,
                     void* source, size_t bytes, cl_int* status) {
  const intptr_t type = properties[0] == CL_IMPORT_TYPE_ARM ? properties[1] : 0;
  void* memory = type == CL_IMPORT_TYPE_ANDROID_HARDWARE_BUFFER_ARM ? source : MAP_FAILED;
  if (type == CL_IMPORT_TYPE_DMA_BUF_ARM)
    memory = map_descriptor(*static_cast<int*>(source), bytes);
  auto* const buffer = buffer_over(context, memory, bytes, status);
  if (buffer != nullptr) ++watcher->live_objects;
  return buffer;
}

cl_mem create_with_properties(cl_context context, const cl_mem_properties* properties,
                              cl_mem_flags /*flags*/, size_t bytes, void* /*host*/,
                              cl_int* status) {
  const int descriptor =
      properties[0] == CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR ? static_cast<int>(properties[1]) : -1;
  auto* const buffer = buffer_over(context, map_descriptor(descriptor, bytes), bytes, status);
  if (buffer == nullptr) return nullptr;
  close(descriptor);  // it is now the driver's
  ++watcher->live_objects;
  return buffer;
}

template <int kChange>
cl_int hand_over(cl_command_queue /*queue*/, cl_uint count, const cl_mem* /*buffers*/,
                 cl_uint /*waits*/, const cl_event* /*events*/, cl_event* /*event*/) {
  watcher->acquired += kChange * static_cast<long>(count);
  return CL_SUCCESS;
}

void* find_for_platform(cl_platform_id platform, const char* name) {
  const bool is_offered =
      watcher->has_command_buffers && std::string_view(name).find("Command") != std::string::npos;
  return is_offered ? REAL(clGetExtensionFunctionAddressForPlatform)(platform, name) : nullptr;
}

}  // namespace

void* with_extensions(Spy& spy, void* library, const char* name) {
  watcher = &spy;
  real_library = library;
  const auto address = [](auto* function) { return reinterpret_cast<void*>(function); };
  const std::map<std::string_view, void*> stand_ins = {
      {"clCreateCommandQueue", address(create_queue)},
      {"clEnqueueNDRangeKernel", address(enqueue_or_note)},
      {"clNewRecordingQCOM", address(new_recording)},
      {"clEndRecordingQCOM", address(end_recording)},
      {"clReleaseRecordingQCOM", address(release_recording)},
      {"clEnqueueRecordingQCOM", address(enqueue_recording)},
      {"clCreateBuffer", address(create_buffer)},
      {"clImportMemoryARM", address(import_memory)},
      {"clCreateBufferWithProperties", address(create_with_properties)},
      {"clEnqueueAcquireExternalMemObjectsKHR", address(hand_over<1>)},
      {"clEnqueueReleaseExternalMemObjectsKHR", address(hand_over<-1>)},
      {"clGetExtensionFunctionAddressForPlatform", address(find_for_platform)},
  };
  const auto found = stand_ins.find(name);
  if (found != stand_ins.end()) return found->second;
  return std::string_view(name).ends_with("KHR") ? nullptr : dlsym(library, name);
}
