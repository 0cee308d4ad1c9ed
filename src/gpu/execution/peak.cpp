#include "gpu/execution/peak.h"

#include "base/math.h"
#include "gpu/kernel_source.h"

namespace skiff::gpu {
namespace {

constexpr int64_t kItemBytes = 16;
constexpr int64_t kRounds = 1024;
/// In each round of kernels/peak.cl: 32 sums, or for a warp 8 products of 16x8x16.
constexpr int64_t kMacsInRound = 32;
constexpr int64_t kTensorCoreMacsInRound = 8 * 16 * 8 * 16 / 32;

double time_peak(GpuSession& session, int64_t items, bool copy, bool tensor_cores) {
  const GpuTarget& target = session.target;
  const Variant variant = group_sizes(target.device, target.device.max_group_size).front().variant;
  Storage storage;
  KernelSource source(target, variant, {"peak"});
  source.constant("COPY", copy);
  source.constant("TENSOR_CORES", tensor_cores);
  source.count("ROUNDS", kRounds);
  source.count("ITEMS", items);
  source.writes({&storage});
  const Launch launch = source.over_groups({items / variant.lanes, 1, 1});
  BoundKernel kernel(target, launch, session.programs.get(launch.source, session.cache));
  const DeviceMemory buffer = target.context->make_buffer(items * kItemBytes * (copy ? 2 : 1));
  kernel.bind([&](const Storage*) { return MemoryRef{buffer.get()}; }, 0);
  return std::max(kernel.time(*session.queue, 4), 1e-9);
}

}  // namespace

PeakRates measure_peak_rates(GpuSession& session) {
  const DeviceSpec& device = session.target.device;
  const bool tensor_cores = device.family.tensor_cores && session.target.half;
  const int64_t workers = round_up(device.compute_units * device.family.unit_lanes * 64, 256);
  const int64_t macs = workers * kRounds * (tensor_cores ? kTensorCoreMacsInRound : kMacsInRound);
  // Larger than the caches, and small beside the memory.
  const int64_t bytes = std::min({device.memory_bytes / 256, device.max_buffer_bytes / 2,
                                  int64_t{device.is_gpu ? 256 : 64} << 20});
  const int64_t slices = round_up(bytes / kItemBytes, 256);
  return {static_cast<double>(macs) / time_peak(session, workers, false, tensor_cores),
          static_cast<double>(2 * slices * kItemBytes) / time_peak(session, slices, true, false)};
}

}  // namespace skiff::gpu
