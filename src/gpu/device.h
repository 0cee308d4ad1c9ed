// Finding devices, and what each of them can do.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "gpu/device_table.h"
#include "gpu/driver.h"

namespace skiff::opencl {

struct Device {
  const Driver* driver = nullptr;
  cl_device_id id = nullptr;
  std::string name;
  std::string platform;
  std::string version;  ///< of the platform, the device and its driver
  Family family;        ///< less what the device lacks, such as half arithmetic
  bool is_gpu = false;
  bool exact_division = false;  ///< can round a float quotient correctly
  bool has_int64 = true;
  int64_t compute_units = 1;
  int64_t megahertz = 1000;
  int64_t max_image_width = 0;  ///< 0 without images
  int64_t max_image_height = 0;
  int64_t max_group_size = 1;
  std::array<int64_t, 3> max_group_sides{};
  int64_t local_bytes = 0;
  int64_t max_argument_bytes = 0;  ///< of one kernel, all together
  int64_t max_buffer_bytes = 0;
  int64_t memory_bytes = 0;

  /// Changes with the device and with its driver.
  std::string identity() const { return platform + name + version; }
};

Device describe_device(const Driver& driver, cl_device_id id);

/// The devices of the first library that has any, the best first. Throws Error, with the cause, if
/// there is none.
std::vector<Device> find_devices();

}  // namespace skiff::opencl
