// Finding devices, and what each of them can do.
#pragma once

#include "gpu/driver.h"
#include "gpu/opencl/loader.h"

namespace skiff::gpu::opencl {

struct ClDevice : DeviceSpec {
  const DriverApi* driver = nullptr;
  cl_device_id id = nullptr;
  cl_platform_id platform_id = nullptr;
  std::string extensions;

  bool has_extension(std::string_view extension) const;
};

ClDevice describe_device(const DriverApi& driver, cl_device_id id);

/// The devices of the first library that has any, the best first. Throws Error, with the cause, if
/// there is none.
std::vector<ClDevice> find_devices();

}  // namespace skiff::gpu::opencl
