// The tiles of a GEMM on NVIDIA's tensor cores that has a norm in front, and their costs. They run
// kernels/gemm/gemm_staged.cl.
#include <algorithm>
#include <cmath>

#include "base/math.h"
#include "gpu/gemm_tiles.h"

namespace skiff::gpu {
namespace {

/// A work-group's tile, whose eight warps lie side by side but for a split.
constexpr Variant normed_tile(int pixels, int outputs, int split, int unroll) {
  const auto narrow = [](int value) { return static_cast<int16_t>(value); };
  const int across = 8 / split;
  return {narrow(pixels / 8),
          narrow(outputs / 16 / across),
          narrow(unroll),
          narrow(4 * across),
          8,
          narrow(split),
          1};
}

constexpr Variant kNormedTiles[] = {normed_tile(16, 64, 2, 3), normed_tile(16, 128, 1, 6),
                                    normed_tile(16, 256, 1, 6), normed_tile(32, 128, 1, 6),
                                    normed_tile(32, 256, 1, 3)};

int64_t turns_of(const GemmShape& size, const Variant& v) {
  return ceil_div(slices_of(size.inputs), 8 * int64_t{v.split});
}

/// A smooth maximum of one work-group's latency and a compute unit's throughput.
double normed_tile_seconds(const DeviceSpec& device, const GemmShape& size, const Variant& v) {
  // Cycles, fitted by least squares to every tile's time on 16 layers of transformers on an H100,
  // less the 3.9 us at which its shortest kernels are timed.
  constexpr double kStart = 2900;
  constexpr double kWait = 866;
  constexpr double kStepOfSlice = 14.6;
  constexpr double kFinishOfSlice = 36.1;
  constexpr double kMacsPerCycle = 1730;
  constexpr double kBytesPerCycle = 56.6;
  constexpr double kResult = 0.0869;
  constexpr double kNormedElement = 0.396;
  constexpr int64_t kUnitRegisters = 65536;

  const auto real = [](int64_t value) { return static_cast<double>(value); };
  const auto [across, down, deep] = gemm_groups(size, v);
  const double groups = real(ceil_div(across * down * deep, device.compute_units));
  const int64_t turns = turns_of(size, v);
  const int64_t slices = int64_t{v.pixels} * v.slices;
  const int64_t registers = 40 + 4 * (slices + v.pixels) + int64_t{8} * v.slices * v.unroll;
  const double rounds = std::max(1.0, groups / real(kUnitRegisters / (v.group_size() * registers)));
  // The norm passes twice over its pixel, four slices at a time.
  const int64_t waits = ceil_div(turns, v.unroll) + 2 * ceil_div(turns * 2 * v.pixels, v.lanes);
  const double latency = kStart + real(waits) * kWait + real(turns * (slices + 2)) * kStepOfSlice +
                         real(slices) / v.split * kFinishOfSlice;

  const double pixels = v.pixels * v.rows;
  const double outputs = 4 * v.slices * v.lanes;
  const double depth = real(turns * v.split * 32);
  const double work = pixels * outputs * (depth / kMacsPerCycle + kResult) +
                      (pixels + outputs) * depth * 2 / kBytesPerCycle +
                      pixels * depth * kNormedElement;
  return std::hypot(rounds * latency, groups * work) / 1e6 / real(device.megahertz);
}

}  // namespace

int64_t normed_tile_bytes(const GemmShape& size, const Variant& variant) {
  return turns_of(size, variant) * variant.split * variant.pixels * variant.rows * 64;
}

std::vector<Candidate> normed_tiles(const DeviceSpec& device, const GemmShape& size) {
  std::vector<Candidate> candidates;
  for (const Variant& variant : kNormedTiles)
    candidates.push_back({variant, normed_tile_seconds(device, size, variant)});
  return candidates;
}

}  // namespace skiff::gpu
