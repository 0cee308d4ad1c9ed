#include "gpu/device_table.h"

#include <string>

#include "base/error.h"
#include "base/letters.h"
#include "platform/process.h"

namespace skiff::opencl {
namespace {

// The nvidia row was measured on an H100. The other GPUs' rows follow their vendors' guides, and
// have not been timed.
constexpr Family kFamilies[] = {
    {.name = "cpu", .few_programs = true, .bake_sizes = false, .wave = 8, .unit_lanes = 8},
    {.name = "generic", .transfer = Transfer::kDirect},
    {.name = "adreno",
     .keywords = {"adreno", "qualcomm"},
     .images = true,
     .flush_every = 16,
     .wave = 64,
     .unit_lanes = 256},
    {.name = "mali",
     .keywords = {"mali", "immortalis"},
     .images = true,
     .flush_every = 24,
     .largest_group = 64,
     .wave = 16,
     .unit_lanes = 32},
    // Older PowerVR drivers multiply halves too roughly.
    {.name = "powervr",
     .keywords = {"powervr", "imagination"},
     .images = true,
     .half_arithmetic = false,
     .flush_every = 16,
     .largest_group = 128,
     .unit_lanes = 64},
    {.name = "intel", .keywords = {"intel"}, .wave = 16, .unit_lanes = 8, .launch_seconds = 10e-6},
    {.name = "amd",
     .keywords = {"advanced micro devices", "amd", "radeon"},
     .transfer = Transfer::kPinned,
     .wave = 64,
     .unit_lanes = 64,
     .launch_seconds = 10e-6},
    // Its compiler works on one program at a time, for 0.1 s or more, so layers share programs.
    {.name = "nvidia",
     .keywords = {"nvidia"},
     .half_arithmetic = false,
     .tensor_cores = true,
     .bake_sizes = false,
     .transfer = Transfer::kPinned,
     .launch_seconds = 6e-6},
};

bool is_oclgrind(std::string_view name) { return name.starts_with("Oclgrind"); }

const Family& family_named(std::string_view name) {
  std::string names;
  for (const Family& family : kFamilies) {
    if (family.name == name) return family;
    names.append(names.empty() ? "" : ", ").append(family.name);
  }
  fail("SKIFF_OPENCL_FAMILY is '{}', which is none of {}", name, names);
}

}  // namespace

bool builds_in_parallel(std::string_view device_name) { return !is_oclgrind(device_name); }

const Family& find_family(std::string_view name_and_vendor, bool is_gpu) {
  const std::string chosen = platform::environment_variable("SKIFF_OPENCL_FAMILY");
  if (!chosen.empty()) return family_named(chosen);
  // Oclgrind is there to find races, and the kernels that could have any are those for GPUs.
  if (!is_gpu) return family_named(is_oclgrind(name_and_vendor) ? "generic" : "cpu");
  const std::string lowered = lower_case(std::string(name_and_vendor));
  for (const Family& family : kFamilies) {
    for (const std::string_view keyword : family.keywords) {
      if (!keyword.empty() && lowered.find(keyword) != std::string::npos) return family;
    }
  }
  return family_named("generic");
}

}  // namespace skiff::opencl
