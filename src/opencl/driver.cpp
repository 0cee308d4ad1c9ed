#include "opencl/driver.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <mutex>

#include "base/error.h"

namespace skiff::opencl {
namespace {

constexpr const char* kLibraries[] = {
    "libOpenCL.so.1",
    "libOpenCL.so",
#ifdef __ANDROID__
    "libGLES_mali.so",
    "libmali.so",
    "libPVROCL.so",
    "libOpenCL-pixel.so",
    "libOpenCL-car.so",
#ifdef __LP64__
    "/system/vendor/lib64/libOpenCL.so",
    "/system/vendor/lib64/egl/libGLES_mali.so",
    "/system/lib64/libOpenCL.so",
#else
    "/system/vendor/lib/libOpenCL.so",
    "/system/vendor/lib/egl/libGLES_mali.so",
    "/system/lib/libOpenCL.so",
#endif
#endif
};

constexpr std::pair<cl_int, std::string_view> kStatuses[] = {
    {CL_DEVICE_NOT_AVAILABLE, "the device is not available"},
    {CL_COMPILER_NOT_AVAILABLE, "the driver has no compiler"},
    {CL_MEM_OBJECT_ALLOCATION_FAILURE, "the device is out of memory"},
    {CL_OUT_OF_RESOURCES, "the device is out of resources"},
    {CL_OUT_OF_HOST_MEMORY, "the host is out of memory"},
    {CL_IMAGE_FORMAT_NOT_SUPPORTED, "the image format is not supported"},
    {CL_INVALID_VALUE, "invalid value"},
    {CL_INVALID_CONTEXT, "invalid context"},
    {CL_INVALID_COMMAND_QUEUE, "invalid command queue"},
    {CL_INVALID_MEM_OBJECT, "invalid memory object"},
    {CL_INVALID_IMAGE_SIZE, "invalid image size"},
    {CL_INVALID_WORK_GROUP_SIZE, "invalid work-group size"},
    {CL_INVALID_BUFFER_SIZE, "invalid buffer size"},
};

void* open_library(const std::string& path) {
  constexpr int kFlags = RTLD_NOW | RTLD_LOCAL;
  if (!path.empty()) {
    void* library = dlopen(path.c_str(), kFlags);
    if (library == nullptr) fail("no OpenCL driver at $SKIFF_OPENCL_LIBRARY: {}", dlerror());
    return library;
  }
  // The program's own choice comes first: the library that it links, or a preloaded tool.
  if (dlsym(RTLD_DEFAULT, "clGetPlatformIDs") != nullptr) return dlopen(nullptr, kFlags);
  std::string first_cause;
  for (const char* name : kLibraries) {
    if (void* library = dlopen(name, kFlags)) return library;
    if (first_cause.empty()) first_cause = dlerror();
  }
  fail("no OpenCL driver is installed ({}); if there is one, set SKIFF_OPENCL_LIBRARY to its path",
       first_cause);
}

Driver bind_functions(void* library) {
  // Pixel phones and cars keep their functions behind these two.
  const auto enable = reinterpret_cast<void (*)()>(dlsym(library, "enableOpenCL"));
  const auto load = reinterpret_cast<void* (*)(const char*)>(dlsym(library, "loadOpenCLPointer"));
  if (enable != nullptr) enable();
  const auto find = [&](const char* name) {
    void* function = load != nullptr ? load(name) : dlsym(library, name);
    require(function != nullptr, "the OpenCL driver lacks {}: Skiff needs OpenCL 1.2", name);
    return function;
  };
  Driver driver;
#define SKIFF_BIND(name) driver.name = reinterpret_cast<decltype(driver.name)>(find(#name));
  SKIFF_OPENCL_FUNCTIONS(SKIFF_BIND)
#undef SKIFF_BIND
  return driver;
}

}  // namespace

const Driver& load_driver() {
  static const pid_t first_user = getpid();
  require(getpid() == first_user,
          "OpenCL cannot be used in a process forked from one that had used it: start workers "
          "with spawn, or fork before the first use of OpenCL or of the list of devices");
  static std::mutex mutex;
  static auto& loaded = *new std::map<std::string, Driver>;  // outlives every static predictor
  const char* override = std::getenv("SKIFF_OPENCL_LIBRARY");
  const std::string path = override != nullptr ? override : "";
  const std::lock_guard lock(mutex);
  const auto found = loaded.find(path);
  if (found != loaded.end()) return found->second;
  return loaded.emplace(path, bind_functions(open_library(path))).first->second;
}

void check(cl_int status, std::string_view action) {
  if (status == CL_SUCCESS) [[likely]] {
    return;
  }
  for (const auto& [known, meaning] : kStatuses) {
    if (known == status) fail("OpenCL failed to {}: {} (status {})", action, meaning, status);
  }
  fail("OpenCL failed to {}: status {}", action, status);
}

}  // namespace skiff::opencl
