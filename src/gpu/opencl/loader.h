// The OpenCL driver, loaded at run time so that Skiff starts where there is none.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace skiff::gpu::opencl {

// All that Skiff needs. None is newer than OpenCL 1.2.
#define SKIFF_OPENCL_FUNCTIONS(X) \
  X(clBuildProgram)               \
  X(clCreateBuffer)               \
  X(clCreateCommandQueue)         \
  X(clCreateContext)              \
  X(clCreateImage)                \
  X(clCreateKernel)               \
  X(clCreateProgramWithBinary)    \
  X(clCreateProgramWithSource)    \
  X(clEnqueueCopyBuffer)          \
  X(clEnqueueMapBuffer)           \
  X(clEnqueueNDRangeKernel)       \
  X(clEnqueueReadBuffer)          \
  X(clEnqueueUnmapMemObject)      \
  X(clEnqueueWriteBuffer)         \
  X(clFinish)                     \
  X(clFlush)                      \
  X(clGetCommandQueueInfo)        \
  X(clGetDeviceIDs)               \
  X(clGetDeviceInfo)              \
  X(clGetEventProfilingInfo)      \
  X(clGetKernelWorkGroupInfo)     \
  X(clGetMemObjectInfo)           \
  X(clGetPlatformIDs)             \
  X(clGetPlatformInfo)            \
  X(clGetProgramBuildInfo)        \
  X(clGetProgramInfo)             \
  X(clReleaseCommandQueue)        \
  X(clReleaseContext)             \
  X(clReleaseEvent)               \
  X(clReleaseKernel)              \
  X(clReleaseMemObject)           \
  X(clReleaseProgram)             \
  X(clRetainCommandQueue)         \
  X(clRetainContext)              \
  X(clSetKernelArg)

struct DriverApi {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define SKIFF_DECLARE(name) decltype(&::name) name = nullptr;
  SKIFF_OPENCL_FUNCTIONS(SKIFF_DECLARE)
#undef SKIFF_DECLARE
  /// Any other function of the library; null if it has none.
  std::function<void*(const char*)> find;
};

void* find_extension_address(const DriverApi& driver, cl_platform_id platform, const char* name);

/// Sets `function` to that of an extension which the device lists, and returns whether there is
/// one.
template <class Function>
bool bind_extension(Function*& function, const DriverApi& driver, cl_platform_id platform,
                    const char* name) {
  function = reinterpret_cast<Function*>(find_extension_address(driver, platform, name));
  return function != nullptr;
}

/// Where a driver may be, the likeliest first; only $SKIFF_OPENCL_LIBRARY, if that is set.
std::vector<std::string> driver_libraries();

/// A library is never unloaded, as drivers keep threads of their own. Throws Error, with the
/// cause, if it is no driver, and in a forked child, where those threads are gone. Null, with the
/// cause in `absence`, if there is no such library.
const DriverApi* load_driver(const std::string& library, std::string& absence);

/// Throws Error unless `status` is CL_SUCCESS. `action` completes "OpenCL failed to".
void check(cl_int status, std::string_view action);

template <class Object>
struct Releaser {
  cl_int(CL_API_CALL* release)(Object) = nullptr;
  // The status is dropped: nothing can be done about an object that will not go.
  void operator()(Object object) const { release(object); }
};

/// Owns one reference to an OpenCL object.
template <class Object>
using Handle = std::unique_ptr<std::remove_pointer_t<Object>, Releaser<Object>>;

/// Calls a function that makes an object and takes its status last.
template <class Object, class Create, class... Arguments>
Handle<Object> create(std::string_view action, cl_int(CL_API_CALL* release)(Object), Create make,
                      Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  Object object = make(arguments..., &status);
  check(status, action);
  return {object, {release}};
}

/// Calls one of the clGet...Info functions for a value of fixed size.
template <class T, class Get, class... Keys>
T query(Get get, Keys... keys) {
  T value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some answers are handles
  check(get(keys..., sizeof(T), &value, nullptr), "answer a query");
  return value;
}

/// The same for text.
template <class Get, class... Keys>
std::string query_text(Get get, Keys... keys) {
  size_t size = 0;
  check(get(keys..., 0, nullptr, &size), "answer a query");
  std::string text(size, '\0');
  if (size > 0) check(get(keys..., size, text.data(), nullptr), "answer a query");
  text.erase(text.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
  return text;
}

}  // namespace skiff::gpu::opencl
