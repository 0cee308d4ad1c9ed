#include "opencl/product_tiles.h"

#include <bit>
#include <cmath>

#include "base/math.h"

namespace skiff::opencl {
namespace {

struct Tile {
  int16_t pixels;
  int16_t slices;
  int16_t unroll;
};

constexpr Tile kPortableTiles[] = {{4, 2, 1}, {4, 2, 2}, {4, 1, 2}, {2, 2, 2},
                                   {2, 1, 2}, {1, 1, 4}, {8, 2, 1}};
constexpr Tile kTensorCoreTiles[] = {{2, 1, 1}, {2, 1, 4}, {2, 2, 1}, {2, 2, 2}, {2, 4, 1},
                                     {4, 2, 1}, {4, 2, 2}, {4, 4, 1}, {4, 4, 2}, {8, 4, 1}};

constexpr double kLoadCycles = 500;
constexpr double kBytesPerCycle = 40;
constexpr int64_t kResidentItems = 768;

/// What one work item does.
struct Work {
  double turns = 0;  ///< waits for memory, one after another
  double instructions = 0;
  double lines = 0;  ///< cache lines that its wave touches
};

double real(int64_t value) { return static_cast<double>(value); }

Work portable_work(const ProductSize& size, const Variant& v) {
  const int64_t in_slices = slices_of(size.inputs);
  const int64_t slice_parts =
      std::min<int64_t>(v.split, std::bit_floor(static_cast<uint64_t>(in_slices)));
  const int64_t taps = ceil_div(size.taps, v.split / slice_parts);
  const int64_t turns = taps * ceil_div(in_slices, slice_parts * v.unroll);
  const int64_t wave_rows = std::clamp<int64_t>(32 / v.lanes, 1, v.rows);
  const int64_t wave_parts = std::max<int64_t>(1, 32 / (v.lanes * v.rows));
  const int64_t units = turns * v.unroll;
  Work work{
      real(turns),
      real(units * (v.pixels * v.slices * 16 + v.pixels * 12 + v.slices * 24) +
           taps * v.pixels * 12),
      real(units * (v.pixels * wave_rows + v.slices * 2 * wave_parts * ceil_div(v.lanes, 8)))};
  if (v.staged != 0) {
    const int64_t passes = ceil_div(in_slices, int64_t{v.lanes} * v.split);
    const int64_t loads = passes * v.pixels * std::max<int64_t>(1, size.depthwise_taps);
    work.turns += real(passes);
    work.instructions += real(loads * 20);
    work.lines += real(loads * (wave_rows + 1));
  }
  return work;
}

Work tensor_core_work(const ProductSize& size, const Variant& v) {
  const int64_t steps = ceil_div(size.taps * slices_of(size.inputs), 8);
  const int64_t turns = ceil_div(steps, int64_t{v.split} * v.unroll);
  const int64_t loads = size.raw_input ? 1 : 2 * std::max<int64_t>(1, size.depthwise_taps);
  const int64_t per_pixel = loads * (size.raw_input ? 10 : 24) + (size.taps > 1 ? 14 : 0);
  return {real(turns),
          real(turns * v.unroll * (v.pixels * v.slices * 10 + v.pixels * per_pixel + v.slices * 6)),
          real(turns * v.unroll * (v.pixels * loads * 8 + v.slices * 8))};
}

double estimate(const Device& device, const ProductSize& size, const Variant& v) {
  Work work = size.tensor_cores ? tensor_core_work(size, v) : portable_work(size, v);
  const int64_t tile = int64_t{v.pixels} * v.slices;
  const int64_t finished = ceil_div(tile, v.split);
  work.instructions += real(40 + finished * (40 + (v.split > 1 ? v.split * 6 : 0)) + v.pixels * 10);
  work.turns += v.split > 1 ? real(finished) * (1 + v.split / 32.0) : 1;

  const auto [across, down, deep] = product_groups(size, v);
  const int64_t groups = ceil_div(across * down * deep, device.compute_units);
  const int64_t items = groups * round_up(v.group_size(), device.family.wave);
  const double issue = real(items) * work.instructions / device.family.unit_lanes;
  const double latency =
      real(ceil_div(items, kResidentItems)) * (work.turns * kLoadCycles + work.instructions * 2);
  const double cache = real(items) / 32 * work.lines;
  const double bytes =
      real(groups * size.inputs * 2 *
           (v.rows * v.pixels * (size.taps > 1 || size.depthwise_taps > 0 ? 3 : 1) +
            size.taps * v.lanes * v.slices * 4));
  const double cycles = std::hypot(std::hypot(issue, latency), cache, bytes / kBytesPerCycle);
  return cycles / 1e6 / real(device.megahertz);
}

/// Whether a work-group is so large that half of it would have nothing to do.
bool is_wasteful(const ProductSize& size, const Variant& v) {
  const int64_t units = size.taps * slices_of(size.inputs);
  const int64_t least_lanes = size.tensor_cores ? 4 : 1;
  return (v.split > 1 && v.split >= 2 * (size.tensor_cores ? ceil_div(units, 8) : units)) ||
         (v.lanes > least_lanes && v.lanes * v.slices >= 2 * slices_of(size.outputs));
}

}  // namespace

std::array<int64_t, 3> product_groups(const ProductSize& size, const Variant& variant) {
  return {ceil_div(slices_of(size.outputs), int64_t{variant.lanes} * variant.slices),
          ceil_div(size.pixels, int64_t{variant.rows} * variant.pixels), size.groups};
}

int64_t product_local_bytes(const ProductSize& size, const Variant& variant) {
  const int64_t partial_sums = variant.split > 1 ? variant.group_size() * variant.slices : 0;
  const int64_t stage = variant.staged != 0 ? variant.rows * (slices_of(size.inputs) | 1) : 0;
  return std::max(partial_sums, stage) * variant.pixels * 16;
}

std::vector<Candidate> product_candidates(const Device& device, const ProductSize& size,
                                          int64_t group_limit) {
  std::vector<Candidate> candidates;
  const auto offer = [&](const Variant& variant) {
    // Drivers keep a little of the local memory for themselves.
    if (fits_device(variant, device, group_limit) && !is_wasteful(size, variant) &&
        product_local_bytes(size, variant) < device.local_bytes) {
      candidates.push_back(
          {variant, device.family.few_programs ? 0 : estimate(device, size, variant)});
    }
  };
  if (device.family.few_programs) {
    for (const Tile& tile : kPortableTiles) {
      for (const int16_t rows : {16, 1}) offer({tile.pixels, tile.slices, tile.unroll, 1, rows});
    }
    return candidates;
  }

  const bool must_stage = size.depthwise_taps > 0 && !size.tensor_cores;
  const int least_lanes = size.tensor_cores ? 4 : 1;
  const int most_lanes = size.tensor_cores ? 4 : 32;
  const int least_rows = size.tensor_cores ? 8 : 1;
  const auto largest = static_cast<int>(std::bit_floor(static_cast<uint64_t>(group_limit)));
  for (const Tile& tile :
       size.tensor_cores ? std::span<const Tile>(kTensorCoreTiles) : kPortableTiles) {
    // Each copy of a fused layer takes registers, and the compiler's time.
    if (size.depthwise_taps > 0 && size.tensor_cores && tile.pixels * tile.unroll > 2) continue;
    for (int items = largest; items >= 1 && (items >= largest / 4 || candidates.empty());
         items /= 2) {
      for (int lanes = least_lanes; lanes <= most_lanes; lanes *= 2) {
        for (int rows = least_rows; lanes * rows <= items; rows *= 2) {
          Variant variant{tile.pixels,
                          tile.slices,
                          tile.unroll,
                          static_cast<int16_t>(lanes),
                          static_cast<int16_t>(rows),
                          static_cast<int16_t>(items / lanes / rows)};
          if (!must_stage) offer(variant);
          variant.staged = 1;
          if (must_stage || (size.may_stage && !size.tensor_cores && lanes >= 8)) offer(variant);
        }
      }
    }
  }
  sort_by_seconds(candidates);
  return candidates;
}

double with_launch(const Device& device, double kernel_seconds) {
  return std::hypot(device.family.launch_seconds, kernel_seconds);
}

double product_seconds(const Device& device, const ProductSize& size) {
  const std::vector<Candidate> candidates = product_candidates(device, size, device.max_group_size);
  return candidates.empty() ? INFINITY : with_launch(device, candidates.front().seconds);
}

double items_seconds(const Device& device, int64_t items, int64_t instructions, int64_t bytes) {
  const double each_unit = real(ceil_div(items, device.compute_units));
  const double cycles =
      std::hypot(each_unit * real(instructions) / device.family.unit_lanes,
                 each_unit * real(bytes) / kBytesPerCycle, kLoadCycles + 2 * real(instructions));
  return with_launch(device, cycles / 1e6 / real(device.megahertz));
}

}  // namespace skiff::opencl
