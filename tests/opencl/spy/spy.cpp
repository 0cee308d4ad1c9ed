#include "spy.h"

#include <dlfcn.h>

#include <cstring>
#include <map>
#include <mutex>
#include <tuple>

#include "opencl/driver.h"
#include "skiff/export.h"

namespace {

using skiff::opencl::Driver;

Spy spy;
Driver real;
std::mutex mutex;
std::map<cl_mem, long> sizes;

template <auto kMember, auto kOther>
constexpr bool kIs = std::is_same_v<std::integral_constant<decltype(kMember), kMember>,
                                    std::integral_constant<decltype(kOther), kOther>>;

void note_memory(cl_mem memory, long bytes) {
  const std::lock_guard lock(mutex);
  spy.live_bytes += bytes - sizes[memory];
  sizes[memory] = bytes;
}

cl_int note_launch(const size_t* global, const size_t* local, const cl_event* event) {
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
  }
  if (spy.on_launch) spy.on_launch();
  return CL_SUCCESS;
}

/// Does what must come before a call, and returns the status with which it is to fail.
template <auto kMember, class Arguments>
cl_int before(std::string_view name, const Arguments& arguments) {
  const bool releases = name.starts_with("clRelease");
  if (!releases && --spy.calls_to_failure == 0) return CL_OUT_OF_RESOURCES;
  if (releases) --spy.live_objects;
  if (name.starts_with("clRetain")) ++spy.live_objects;
  if constexpr (kIs<kMember, &Driver::clGetPlatformIDs>) {
    if (!spy.has_platforms) return -1001;
  } else if constexpr (kIs<kMember, &Driver::clCreateProgramWithBinary>) {
    if (spy.refuses_binaries) return CL_INVALID_BINARY;
  } else if constexpr (kIs<kMember, &Driver::clCreateProgramWithSource>) {
    ++spy.compiles;
  } else if constexpr (kIs<kMember, &Driver::clReleaseMemObject>) {
    note_memory(std::get<0>(arguments), 0);
  } else if constexpr (kIs<kMember, &Driver::clFlush> || kIs<kMember, &Driver::clFinish>) {
    const std::lock_guard lock(mutex);
    spy.unflushed = 0;
  } else if constexpr (kIs<kMember, &Driver::clEnqueueNDRangeKernel>) {
    return note_launch(std::get<4>(arguments), std::get<5>(arguments), std::get<8>(arguments));
  }
  return CL_SUCCESS;
}

template <auto kMember, class Arguments, class Result>
void after(std::string_view name, const Arguments& arguments, Result result) {
  if (name.starts_with("clCreate") && result != Result{}) ++spy.live_objects;
  if constexpr (kIs<kMember, &Driver::clCreateBuffer>) {
    if (std::get<3>(arguments) == nullptr) note_memory(result, std::get<2>(arguments));
  } else if constexpr (kIs<kMember, &Driver::clCreateImage>) {
    const cl_image_desc& size = *std::get<3>(arguments);
    const long texel = std::get<2>(arguments)->image_channel_data_type == CL_FLOAT ? 16 : 8;
    note_memory(result, size.image_width * size.image_height * texel);
    ++spy.images;
  } else if constexpr (kIs<kMember, &Driver::clGetKernelWorkGroupInfo>) {
    if (spy.kernel_group_limit > 0)
      *static_cast<size_t*>(std::get<4>(arguments)) = spy.kernel_group_limit;
  } else if constexpr (kIs<kMember, &Driver::clGetDeviceInfo>) {
    const auto [device, key, size, text, size_out] = arguments;
    if (key == CL_DRIVER_VERSION && text != nullptr) {
      std::memcpy(text, spy.driver_version.data(), std::min(size - 1, spy.driver_version.size()));
    }
  }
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
    const Result result = (real.*kMember)(parameters...);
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
#define SKIFF_WRAP(name)                                                                           \
  if (std::string_view(wanted) == #name) {                                                         \
    return wrap<&Driver::name>(#name, reinterpret_cast<decltype(&::name)>(dlsym(library, #name))); \
  }
  SKIFF_OPENCL_FUNCTIONS(SKIFF_WRAP)
  return nullptr;
}
