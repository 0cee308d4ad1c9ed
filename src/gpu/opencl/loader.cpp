#include "gpu/opencl/loader.h"

#include <map>
#include <mutex>

#include "base/error.h"
#include "platform/library.h"
#include "platform/process.h"

namespace skiff::gpu::opencl {
namespace {

/// Stands for the program's own choice: the library that it links, or a preloaded tool.
constexpr const char* kLinkedLibrary = "";

#if defined(_WIN32)
std::vector<std::string> system_libraries() { return {"OpenCL.dll"}; }
#elif defined(__APPLE__)
std::vector<std::string> system_libraries() {
  return {kLinkedLibrary, "/System/Library/Frameworks/OpenCL.framework/OpenCL"};
}
#else
constexpr const char* kLibraryNames[] = {
    kLinkedLibrary, "libOpenCL.so.1", "libOpenCL.so",       "libGLES_mali.so",
    "libmali.so",   "libPVROCL.so",   "libOpenCL-pixel.so", "libOpenCL-car.so",
};
/// Android's, where {} is "lib" or "lib64".
constexpr const char* kLibraryPaths[] = {
    "/system/vendor/{}/libOpenCL.so",        "/system/{}/libOpenCL.so",
    "/system/vendor/{}/egl/libGLES_mali.so", "/system/{}/egl/libGLES_mali.so",
    "/system/vendor/{}/libPVROCL.so",
};

std::vector<std::string> system_libraries() {
  std::vector<std::string> libraries(std::begin(kLibraryNames), std::end(kLibraryNames));
  for (const char* path : kLibraryPaths) {
    libraries.push_back(skiff::format(path, sizeof(void*) == 8 ? "lib64" : "lib"));
  }
  return libraries;
}
#endif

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

DriverApi bind_functions(const platform::Library& library) {
  // Pixel phones and cars keep their functions behind these two.
  auto* const enable = library.find<void()>("enableOpenCL");
  auto* const load = library.find<void*(const char*)>("loadOpenCLPointer");
  if (enable != nullptr) enable();
  DriverApi driver;
  driver.find = [library, load](const char* name) {
    return load != nullptr ? load(name) : library.find<void>(name);
  };
  const auto find = [&](const char* name) {
    void* function = driver.find(name);
    require(function != nullptr, "the OpenCL driver lacks {}: Skiff needs OpenCL 1.2", name);
    return function;
  };
#define SKIFF_BIND(name) driver.name = reinterpret_cast<decltype(driver.name)>(find(#name));
  SKIFF_OPENCL_FUNCTIONS(SKIFF_BIND)
#undef SKIFF_BIND
  return driver;
}

}  // namespace

std::vector<std::string> driver_libraries() {
  const std::string chosen = platform::environment_variable("SKIFF_OPENCL_LIBRARY");
  return chosen.empty() ? system_libraries() : std::vector{chosen};
}

const DriverApi* load_driver(const std::string& library, std::string& absence) {
  static const platform::ForkWatch kSinceFirstUse;
  require(!kSinceFirstUse.has_forked(),
          "OpenCL cannot be used in a process forked from one that had used it: start workers "
          "with spawn, or fork before the first use of OpenCL or of the list of devices");
  static std::mutex mutex;
  static auto& loaded = *new std::map<std::string, DriverApi>;  // outlives every static predictor
  const std::lock_guard lock(mutex);
  if (const auto found = loaded.find(library); found != loaded.end()) return &found->second;

  std::string cause;
  const auto opened = library == kLinkedLibrary ? platform::Library::linked()
                                                : platform::Library::open(library, cause);
  if (absence.empty()) absence = cause;
  if (!opened || (library == kLinkedLibrary && opened->find<void>("clGetPlatformIDs") == nullptr)) {
    return nullptr;
  }
  return &loaded.emplace(library, bind_functions(*opened)).first->second;
}

void* find_extension_address(const DriverApi& driver, cl_platform_id platform, const char* name) {
  const auto ask = reinterpret_cast<decltype(&clGetExtensionFunctionAddressForPlatform)>(
      driver.find("clGetExtensionFunctionAddressForPlatform"));
  void* function = ask != nullptr ? ask(platform, name) : nullptr;
  return function != nullptr ? function : driver.find(name);  // as phones' libraries export them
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

}  // namespace skiff::gpu::opencl
