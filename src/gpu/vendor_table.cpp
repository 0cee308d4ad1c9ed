#include "gpu/vendor_table.h"

#include <string>

#include "base/ascii.h"
#include "base/error.h"
#include "platform/process.h"

namespace skiff::gpu {
namespace {

// Only the nvidia row has run on its hardware. In every other row `wave` and `unit_lanes` are the
// nominal figures that its comment names, and `launch_seconds` and `flush_every` are guesses. A row
// with no `basis` borrows the H100's tiles and coefficients.
constexpr GpuFamily kFamilies[] = {
    // Untimed: eight-wide vectors. It has one tile, so its costs only weigh it against the host.
    {.name = "cpu",
     .few_programs = true,
     .bake_sizes = false,
     .replays = false,
     .wave = 8,
     .unit_lanes = 8},
    // Untimed: nothing is known of the device, so it has the defaults.
    {.name = "generic", .transfer = TransferMode::kDirect},
    // Untimed: the narrower wave and one shader processor of a large Adreno 6xx.
    {.name = "adreno",
     .keywords = {"adreno", "qualcomm"},
     .images = true,
     .flush_every = 16,
     .wave = 64,
     .unit_lanes = 256,
     .basis = CostBasis::kAdreno660},
    // Untimed: the warp and one shader core of a Mali-G610.
    {.name = "mali",
     .keywords = {"mali", "immortalis"},
     .images = true,
     .flush_every = 24,
     .largest_group = 64,
     .wave = 16,
     .unit_lanes = 64,
     .basis = CostBasis::kMaliG610},
    // Untimed: `unit_lanes` is a guess too. It borrows Mali's tiles, which are the smallest.
    // Older PowerVR drivers multiply halves too roughly.
    {.name = "powervr",
     .keywords = {"powervr", "imagination"},
     .images = true,
     .half_arithmetic = false,
     .flush_every = 16,
     .largest_group = 128,
     .unit_lanes = 64,
     .basis = CostBasis::kMaliG610},
    // Untimed: SIMD16, and one execution unit of Gen9 to Xe-LP.
    {.name = "intel", .keywords = {"intel"}, .wave = 16, .unit_lanes = 8, .launch_seconds = 10e-6},
    // Untimed: the wavefront and one compute unit of GCN.
    {.name = "amd",
     .keywords = {"advanced micro devices", "amd", "radeon"},
     .transfer = TransferMode::kPinned,
     .wave = 64,
     .unit_lanes = 64,
     .launch_seconds = 10e-6},
    // Measured on an H100; no other NVIDIA GPU has been timed.
    // Each of its compiler's two stages takes one program at a time, and the first spends 43 ms on
    // an empty one. So layers share kernels, and kernels share enough programs to keep both busy.
    {.name = "nvidia",
     .keywords = {"nvidia"},
     .half_arithmetic = false,
     .tensor_cores = true,
     .bake_sizes = false,
     .bundle_size = 4,
     .transfer = TransferMode::kPinned,
     .launch_seconds = 6e-6},
};

bool is_oclgrind(std::string_view name) { return name.starts_with("Oclgrind"); }

const GpuFamily& family_named(std::string_view name, const char* variable) {
  std::string names;
  for (const GpuFamily& family : kFamilies) {
    if (family.name == name) return family;
    names.append(names.empty() ? "" : ", ").append(family.name);
  }
  fail("{} is '{}', which is none of {}", variable, name, names);
}

}  // namespace

bool builds_in_parallel(std::string_view device_name) { return !is_oclgrind(device_name); }

const GpuFamily& find_family(std::string_view name_and_vendor, bool is_gpu, const char* variable) {
  const std::string chosen = platform::environment_variable(variable);
  if (!chosen.empty()) return family_named(chosen, variable);
  // Oclgrind is there to find races, and the kernels that could have any are those for GPUs.
  if (!is_gpu) return family_named(is_oclgrind(name_and_vendor) ? "generic" : "cpu", variable);
  const std::string lowered = lower_case(std::string(name_and_vendor));
  for (const GpuFamily& family : kFamilies) {
    for (const std::string_view keyword : family.keywords) {
      if (!keyword.empty() && lowered.find(keyword) != std::string::npos) return family;
    }
  }
  return family_named("generic", variable);
}

}  // namespace skiff::gpu
