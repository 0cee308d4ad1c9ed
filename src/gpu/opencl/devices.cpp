#include "gpu/opencl/devices.h"

#include <algorithm>
#include <mutex>

#include "base/error.h"
#include "platform/process.h"

namespace skiff::gpu::opencl {
namespace {

constexpr cl_int kNoPlatform = -1001;                       // CL_PLATFORM_NOT_FOUND_KHR
constexpr cl_device_info kComputeCapabilityMajor = 0x4000;  // of cl_nv_device_attribute_query
constexpr cl_device_info kHalfConfig = 0x1033;              // of cl_khr_fp16
/// A GEMM may read its input and two epilogues' operands. The embedded profile promises 8.
constexpr int64_t kImagesOfAKernel = 16;

std::vector<cl_platform_id> find_platforms(const DriverApi& driver) {
  cl_uint count = 0;
  const cl_int status = driver.clGetPlatformIDs(0, nullptr, &count);
  if (status != kNoPlatform) check(status, "list its platforms");
  require(status == CL_SUCCESS && count > 0,
          "no OpenCL driver is installed: the OpenCL library lists no platform");
  std::vector<cl_platform_id> platforms(count);
  check(driver.clGetPlatformIDs(count, platforms.data(), nullptr), "list its platforms");
  return platforms;
}

std::vector<cl_device_id> find_ids(const DriverApi& driver, cl_platform_id platform) {
  cl_uint count = 0;
  const cl_int status = driver.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
  if (status == CL_DEVICE_NOT_FOUND) return {};
  check(status, "list its devices");
  std::vector<cl_device_id> ids(count);
  check(driver.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, ids.data(), nullptr),
        "list its devices");
  return ids;
}

/// A loader has all the functions of 1.2, whatever the driver behind it has.
void require_compiler(const DriverApi& driver, cl_device_id id, const std::string& name) {
  const auto get = driver.clGetDeviceInfo;
  require(query<cl_bool>(get, id, CL_DEVICE_COMPILER_AVAILABLE) != 0, "{} has no compiler", name);
  const std::string language = query_text(get, id, CL_DEVICE_OPENCL_C_VERSION);
  require(!language.starts_with("OpenCL C 1.0") && !language.starts_with("OpenCL C 1.1"),
          "{} has {}: Skiff needs OpenCL 1.2", name, language);
}

/// GEMMs find their overflows as infinities. Halves that round towards zero stop at 65504.
bool halves_overflow_to_infinity(const DriverApi& driver, cl_device_id id) {
  constexpr cl_device_fp_config kWanted = CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN;
  cl_device_fp_config config = 0;
  driver.clGetDeviceInfo(id, kHalfConfig, sizeof(config), &config, nullptr);  // no answer is a no
  return (config & kWanted) == kWanted;
}

double speed(const ClDevice& device) {
  return static_cast<double>(device.compute_units * device.family.unit_lanes * device.megahertz);
}

std::vector<ClDevice> devices_of(const DriverApi& driver) {
  // Several drivers fail if two threads make their first call at once.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  std::vector<ClDevice> devices;
  std::string cause = "its platforms list none";
  // One broken driver or device must not hide the others.
  const auto attempt = [&](const auto& action) {
    try {
      action();
    } catch (const Error& error) {
      cause = error.what();
    }
  };
  for (cl_platform_id platform : find_platforms(driver)) {
    std::vector<cl_device_id> ids;
    attempt([&] { ids = find_ids(driver, platform); });
    for (cl_device_id id : ids) attempt([&] { devices.push_back(describe_device(driver, id)); });
  }
  require(!devices.empty(), "OpenCL has no device: {}", cause);
  std::stable_sort(devices.begin(), devices.end(), [](const ClDevice& a, const ClDevice& b) {
    return a.is_gpu != b.is_gpu ? a.is_gpu : a.is_gpu && speed(a) > speed(b);
  });
  return devices;
}

}  // namespace

bool ClDevice::has_extension(std::string_view extension) const {
  return (" " + extensions + " ").find(skiff::format(" {} ", extension)) != std::string::npos;
}

ClDevice describe_device(const DriverApi& driver, cl_device_id id) {
  const auto get = driver.clGetDeviceInfo;
  const auto text = [&](cl_device_info key) { return query_text(get, id, key); };
  const auto number = [&](auto type, cl_device_info key) {
    return static_cast<int64_t>(query<decltype(type)>(get, id, key));
  };
  const std::string extensions = text(CL_DEVICE_EXTENSIONS);
  const auto has = [&](std::string_view name) { return extensions.find(name) != extensions.npos; };
  auto* const platform = query<cl_platform_id>(get, id, CL_DEVICE_PLATFORM);

  ClDevice device{
      {.api = "OpenCL", .name = text(CL_DEVICE_NAME)}, &driver, id, platform, extensions};
  require_compiler(driver, id, device.name);
  device.platform = query_text(driver.clGetPlatformInfo, platform, CL_PLATFORM_NAME);
  device.version = skiff::format(
      "{}; {}; driver {}", query_text(driver.clGetPlatformInfo, platform, CL_PLATFORM_VERSION),
      text(CL_DEVICE_VERSION), text(CL_DRIVER_VERSION));
  const int64_t type = number(cl_device_type{}, CL_DEVICE_TYPE);
  device.is_gpu = (type & CL_DEVICE_TYPE_GPU) != 0 && (type & CL_DEVICE_TYPE_CPU) == 0;
  device.exact_division = (number(cl_device_fp_config{}, CL_DEVICE_SINGLE_FP_CONFIG) &
                           CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  device.has_int64 = text(CL_DEVICE_PROFILE) == "FULL_PROFILE" || has("cles_khr_int64");
  device.byte_dots = {has("cl_khr_integer_dot_product"),
                      has("cl_arm_integer_dot_product_accumulate_int8"),
                      has("cl_arm_integer_dot_product_int8"), has("cl_qcom_dot_product8")};
  device.compute_units = std::max<int64_t>(1, number(cl_uint{}, CL_DEVICE_MAX_COMPUTE_UNITS));
  // Some phones report a clock of 1 MHz.
  device.megahertz = std::max<int64_t>(500, number(cl_uint{}, CL_DEVICE_MAX_CLOCK_FREQUENCY));
  if (number(cl_bool{}, CL_DEVICE_IMAGE_SUPPORT) != 0) {
    device.max_image_width = number(size_t{}, CL_DEVICE_IMAGE2D_MAX_WIDTH);
    device.max_image_height = number(size_t{}, CL_DEVICE_IMAGE2D_MAX_HEIGHT);
  }
  device.max_group_size = number(size_t{}, CL_DEVICE_MAX_WORK_GROUP_SIZE);
  const auto sides = query<std::array<size_t, 8>>(get, id, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  std::copy_n(sides.begin(), 3, device.max_group_sides.begin());
  device.local_bytes = number(cl_ulong{}, CL_DEVICE_LOCAL_MEM_SIZE);
  device.max_argument_bytes = number(size_t{}, CL_DEVICE_MAX_PARAMETER_SIZE);
  device.max_buffer_bytes = number(cl_ulong{}, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  device.memory_bytes = number(cl_ulong{}, CL_DEVICE_GLOBAL_MEM_SIZE);

  GpuFamily& family = device.family;
  family =
      find_family(device.name + " " + text(CL_DEVICE_VENDOR), device.is_gpu, "SKIFF_OPENCL_FAMILY");
  if (!device.is_gpu && !family.few_programs) {
    // A CPU that stands in for a GPU must pick a GPU's kernels, and the same ones on any machine.
    device.compute_units = 32;
    device.megahertz = 1000;
  }
  family.images = family.images && device.max_image_width > 0 &&
                  number(cl_uint{}, CL_DEVICE_MAX_READ_IMAGE_ARGS) >= kImagesOfAKernel;
  family.half_arithmetic =
      family.half_arithmetic && has("cl_khr_fp16") && halves_overflow_to_infinity(driver, id);
  family.replays = family.replays && platform::environment_variable("SKIFF_OPENCL_REPLAY") != "0";
  family.tensor_cores = family.tensor_cores && has("cl_nv_device_attribute_query") &&
                        number(cl_uint{}, kComputeCapabilityMajor) >= 8;
  return device;
}

std::vector<ClDevice> find_devices() {
  // Many systems have a loader with no driver behind it, and the vendor's library elsewhere.
  std::string absence;
  std::exception_ptr first_failure;
  for (const std::string& library : driver_libraries()) {
    try {
      if (const DriverApi* driver = load_driver(library, absence)) return devices_of(*driver);
    } catch (const Error&) {
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  if (first_failure) std::rethrow_exception(first_failure);
  fail("no OpenCL driver is installed ({}); if there is one, set SKIFF_OPENCL_LIBRARY to its path",
       absence);
}

}  // namespace skiff::gpu::opencl
