#include "spy.h"

#include <dlfcn.h>

#include <cstring>
#include <map>
#include <mutex>
#include <tuple>

#include "extensions.h"
#include "gpu/opencl/loader.h"
#include "skiff/export.h"

namespace {

using skiff::gpu::opencl::DriverApi;

Spy spy;
DriverApi real;
std::mutex mutex;
std::map<cl_mem, long> sizes;

template <auto kMember, auto kOther>
constexpr bool kIs = std::is_same_v<std::integral_constant<decltype(kMember), kMember>,
                                    std::integral_constant<decltype(kOther), kOther>>;

void note_memory(cl_mem memory, long bytes) {
  const std::lock_guard lock(mutex);
  spy.live_bytes += bytes - sizes[memory];
  sizes[memory] = bytes;
  spy.largest_allocation = std::max<size_t>(spy.largest_allocation, bytes);
}

/// Arguments come in their order, and each is aligned to its size.
void note_argument(cl_uint index, size_t size, bool is_local) {
  thread_local size_t end = 0;
  const size_t bytes = is_local ? sizeof(void*) : size;
  end = (index == 0 ? 0 : (end + bytes - 1) / bytes * bytes) + bytes;
  const std::lock_guard lock(mutex);
  spy.most_argument_bytes = std::max(spy.most_argument_bytes, end);
  if (is_local) spy.most_local_bytes = std::max(spy.most_local_bytes, size);
}

void note_wait(cl_command_queue queue) {
  const std::lock_guard lock(mutex);
  spy.unfinished.erase(queue);
}

cl_int note_launch(cl_command_queue queue, const size_t* global, const size_t* local,
                   const cl_event* event) {
  const size_t group = local[0] * local[1] * local[2];
  const bool uniform = global[0] % local[0] + global[1] % local[1] + global[2] % local[2] == 0;
  if (!uniform || (spy.kernel_group_limit > 0 && group > spy.kernel_group_limit)) {
    return CL_INVALID_WORK_GROUP_SIZE;
  }
  ++spy.launches;
  if (event != nullptr) ++spy.timed_launches;
  if (event != nullptr) ++spy.live_objects;
  {
    const std::lock_guard lock(mutex);
    spy.largest_group = std::max(spy.largest_group, group);
    spy.most_unflushed = std::max(spy.most_unflushed, ++spy.unflushed);
    ++spy.unfinished[queue];
  }
  if (spy.on_launch) spy.on_launch();
  return CL_SUCCESS;
}

/// Does what must come before a call, and returns the status with which it is to fail.
template <auto kMember, class Arguments>
cl_int before(std::string_view name, const Arguments& arguments) {
  const bool releases = name.starts_with("clRelease");
  const bool may_fail = !releases && name.find(spy.failing_word) != name.npos;
  if (may_fail && --spy.calls_to_failure == 0) return CL_OUT_OF_RESOURCES;
  // A mapping counts as an object: a driver never frees a buffer that has one.
  if (releases || name == "clEnqueueUnmapMemObject") --spy.live_objects;
  if (name.starts_with("clRetain")) ++spy.live_objects;
  if constexpr (kIs<kMember, &DriverApi::clGetPlatformIDs>) {
    if (!spy.has_platforms) return -1001;
  } else if constexpr (kIs<kMember, &DriverApi::clCreateContext>) {
    // Without a platform, a driver may pick any.
    if (std::get<0>(arguments) == nullptr) return CL_INVALID_PLATFORM;
  } else if constexpr (kIs<kMember, &DriverApi::clSetKernelArg>) {
    note_argument(std::get<1>(arguments), std::get<2>(arguments), !std::get<3>(arguments));
  } else if constexpr (kIs<kMember, &DriverApi::clCreateProgramWithBinary>) {
    if (spy.refuses_binaries) return CL_INVALID_BINARY;
  } else if constexpr (kIs<kMember, &DriverApi::clCreateProgramWithSource>) {
    ++spy.compiles;
  } else if constexpr (kIs<kMember, &DriverApi::clReleaseMemObject>) {
    note_memory(std::get<0>(arguments), 0);
  } else if constexpr (kIs<kMember, &DriverApi::clFlush> || kIs<kMember, &DriverApi::clFinish>) {
    const std::lock_guard lock(mutex);
    spy.unflushed = 0;
  } else if constexpr (kIs<kMember, &DriverApi::clEnqueueNDRangeKernel>) {
    return note_launch(std::get<0>(arguments), std::get<4>(arguments), std::get<5>(arguments),
                       std::get<8>(arguments));
  }
  return CL_SUCCESS;
}

template <auto kMember, class Arguments, class Result>
void after(std::string_view name, const Arguments& arguments, Result result) {
  const bool makes = name.starts_with("clCreate") || name == "clEnqueueMapBuffer";
  if (makes && result != Result{}) ++spy.live_objects;
  if constexpr (kIs<kMember, &DriverApi::clCreateBuffer>) {
    if (std::get<3>(arguments) == nullptr) note_memory(result, std::get<2>(arguments));
  } else if constexpr (kIs<kMember, &DriverApi::clCreateImage>) {
    const cl_image_desc& size = *std::get<3>(arguments);
    const long texel = std::get<2>(arguments)->image_channel_data_type == CL_FLOAT ? 16 : 8;
    note_memory(result, size.image_width * size.image_height * texel);
    ++spy.images;
  } else if constexpr (kIs<kMember, &DriverApi::clGetKernelWorkGroupInfo>) {
    if (spy.kernel_group_limit > 0)
      *static_cast<size_t*>(std::get<4>(arguments)) = spy.kernel_group_limit;
  } else if constexpr (kIs<kMember, &DriverApi::clFinish>) {
    note_wait(std::get<0>(arguments));
  } else if constexpr (kIs<kMember, &DriverApi::clEnqueueReadBuffer> ||
                       kIs<kMember, &DriverApi::clEnqueueMapBuffer>) {
    if (std::get<2>(arguments) == CL_TRUE) note_wait(std::get<0>(arguments));
  }
}

/// Calls the real driver, but for what a test has asked to change.
template <auto kMember, class Arguments>
auto pass_on(Arguments arguments) {
  if constexpr (kIs<kMember, &DriverApi::clGetDeviceInfo>) {
    const auto [device, key, size, value, size_out] = arguments;
    if (const auto answer = spy.answers.find(key); answer != spy.answers.end()) {
      if (value != nullptr) answer->second.copy(static_cast<char*>(value), size);
      if (size_out != nullptr) *size_out = answer->second.size();
      return cl_int{CL_SUCCESS};
    }
  } else if constexpr (kIs<kMember, &DriverApi::clCreateProgramWithSource>) {
    if (spy.edit_source) {
      const std::string edited = spy.edit_source(*std::get<2>(arguments));
      const char* start = edited.c_str();
      std::get<2>(arguments) = &start;
      return std::apply(real.*kMember, arguments);
    }
  }
  return std::apply(real.*kMember, arguments);
}

template <auto kMember, class Result, class... Parameters>
void* wrap(const char* function_name, Result (*function)(Parameters...)) {
  static std::string_view name;
  name = function_name;
  real.*kMember = function;
  return reinterpret_cast<void*>(+[](Parameters... parameters) -> Result {
    const std::tuple arguments(parameters...);
    if (const cl_int status = before<kMember>(name, arguments); status != CL_SUCCESS) {
      if constexpr (std::is_pointer_v<Result>) {
        *std::get<sizeof...(Parameters) - 1>(arguments) = status;
        return nullptr;
      } else {
        return status;
      }
    }
    const Result result = pass_on<kMember>(arguments);
    after<kMember>(name, arguments, result);
    return result;
  });
}

}  // namespace

extern "C" SKIFF_API Spy* opencl_spy() { return &spy; }

// The way in which Pixel phones hand out their functions.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" SKIFF_API void* loadOpenCLPointer(const char* wanted) {
  void* library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr || wanted == spy.missing_function) return nullptr;
  void* function = with_extensions(spy, library, wanted);
#define SKIFF_WRAP(name)                 \
  if (std::string_view(wanted) == #name) \
    return wrap<&DriverApi::name>(#name, reinterpret_cast<decltype(&::name)>(function));
  SKIFF_OPENCL_FUNCTIONS(SKIFF_WRAP)
  return function;
}
