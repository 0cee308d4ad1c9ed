// All that Skiff knows about vendors. No other file asks whose device it is running on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace skiff::gpu {

/// How tensors pass between host and device.
enum class TransferMode : uint8_t {
  kDirect,  ///< the driver copies from and to ordinary memory
  kPinned,  ///< through page-locked memory, from which the device fetches by itself
  kMapped,  ///< the host maps the device's own buffers, as the two share their memory
};

/// The GPU whose tiles and cost coefficients a family takes (gemm_costs.h).
enum class CostBasis : uint8_t { kH100, kAdreno660, kMaliG610 };

/// The defaults of one family of devices.
struct GpuFamily {
  std::string_view name;
  /// Words in the device's name or vendor, in lower case, any of which picks this row.
  std::string_view keywords[3];
  bool images = false;
  /// Multiply in half where the device can, and rounds to nearest.
  bool half_arithmetic = true;
  /// Has mma.sync in inline PTX, from compute capability 8.
  bool tensor_cores = false;
  /// Builds cost more than kernels do, so the fewest programs win: one tile, and no fusion.
  bool few_programs = false;
  /// Compile a fixed-shape model's sizes into its programs. The tuner tries both ways.
  bool bake_sizes = true;
  /// The most kernels that are built as one program, where each build has a large fixed cost.
  size_t bundle_size = 1;
  TransferMode transfer = TransferMode::kMapped;
  /// Kernels between flushes; 0 leaves it to the driver.
  int flush_every = 0;
  /// Record launches and replay them, where the driver can.
  bool replays = true;
  int largest_group = 256;
  /// For the cost model: work items in step, multiply-adds a cycle in one compute unit, and the
  /// time that one more launch adds to a run.
  int wave = 32;
  int unit_lanes = 128;
  double launch_seconds = 20e-6;
  CostBasis basis = CostBasis::kH100;

  /// Whether kernels are to hold as little as they can, as a phone's would otherwise spill.
  bool is_short_of_registers() const { return basis != CostBasis::kH100; }
};

/// The row for a device, or the row that an environment variable names.
const GpuFamily& find_family(std::string_view name_and_vendor, bool is_gpu, const char* variable);

/// Whether the driver's compiler may run on several threads at once.
bool builds_in_parallel(std::string_view device_name);

}  // namespace skiff::gpu
