#include "gpu/peak.h"

#include "base/math.h"
#include "gpu/kernel_source.h"

namespace skiff::opencl {
namespace {

constexpr int64_t kItemBytes = 16;
constexpr int64_t kRounds = 1024;
/// In each round of kernels/peak.cl: 32 sums, or for a warp 8 products of 16x8x16.
constexpr int64_t kMacsInRound = 32;
constexpr int64_t kTensorCoreMacsInRound = 8 * 16 * 8 * 16 / 32;

double time_peak(Executor& executor, int64_t items, bool copy, bool tensor_cores) {
  const Target& target = executor.target;
  const Variant variant = group_sizes(target.device, target.device.max_group_size).front().variant;
  Store store;
  KernelSource source(target, variant, {"peak"});
  source.constant("COPY", copy);
  source.constant("TENSOR_CORES", tensor_cores);
  source.count("ROUNDS", kRounds);
  source.count("ITEMS", items);
  source.writes({&store});
  const Launch launch = source.over_groups({items / variant.lanes, 1, 1});
  Command command(target, launch,
                  target.context->programs(std::array{&launch.source}, executor.cache)[0]);
  const Handle<cl_mem> buffer =
      target.context->make_buffer(CL_MEM_READ_WRITE, items * kItemBytes * (copy ? 2 : 1));
  command.bind([&](const Store*) { return Location{buffer.get()}; }, 0);
  return std::max(command.time(executor.profiling_queue(), 4), 1e-9);
}

}  // namespace

PeakRates measure_peak_rates(Executor& executor) {
  const Device& device = executor.target.device;
  const bool tensor_cores = device.family.tensor_cores && executor.target.half;
  const int64_t workers = round_up(device.compute_units * device.family.unit_lanes * 64, 256);
  const int64_t macs = workers * kRounds * (tensor_cores ? kTensorCoreMacsInRound : kMacsInRound);
  // Larger than the caches, and small beside the memory.
  const int64_t bytes = std::min({device.memory_bytes / 256, device.max_buffer_bytes / 2,
                                  int64_t{device.is_gpu ? 256 : 64} << 20});
  const int64_t slices = round_up(bytes / kItemBytes, 256);
  return {static_cast<double>(macs) / time_peak(executor, workers, false, tensor_cores),
          static_cast<double>(2 * slices * kItemBytes) / time_peak(executor, slices, true, false)};
}

}  // namespace skiff::opencl
