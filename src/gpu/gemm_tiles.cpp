#include "gpu/gemm_tiles.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/math.h"
#include "gpu/gemm_costs.h"

namespace skiff::gpu {
namespace {

constexpr double kOnlyIfTunedPenalty = 1.4;
/// On a phone such a tile may spill under Mesa. Only a trial can tell what the vendor's compiler
/// does.
constexpr double kMaySpillPenalty = 8;
constexpr size_t kMaxRankings = 512;

/// What one work item does.
struct Work {
  int64_t turns = 0;  ///< waits for memory, one after another
  int64_t instructions = 0;
  int64_t lines = 0;  ///< cache lines that its wave touches
};

double real(int64_t value) { return static_cast<double>(value); }

int64_t rows_in_wave(const GemmCosts& costs, const Variant& v) {
  return std::clamp<int64_t>(costs.wave / v.lanes, 1, v.rows);
}

Work portable_work(const GemmCosts& costs, const GemmShape& size, const Variant& v) {
  const int64_t in_slices = slices_of(size.inputs);
  const auto slice_parts = std::min<int64_t>(v.split, std::bit_floor<uint64_t>(in_slices));
  const int64_t taps = ceil_div(size.taps, v.split / slice_parts);
  const int64_t turns = taps * ceil_div(in_slices, slice_parts * v.unroll);
  const int64_t parts_in_wave = std::max<int64_t>(1, costs.wave / (int64_t{v.lanes} * v.rows));
  const bool staged = v.staged != 0;
  const TurnInstructions& turn = costs.turn;
  const int64_t instructions = v.pixels * v.slices * turn.for_block +
                               v.pixels * (staged ? 4 : turn.for_pixel) +
                               v.slices * turn.for_slice + turn.for_turn;
  const int64_t lines = v.pixels * (staged ? 1 : rows_in_wave(costs, v)) +
                        2 * parts_in_wave * v.slices * ceil_div(v.lanes, 8);
  const int64_t passes = staged ? ceil_div(in_slices, int64_t{v.lanes} * v.split) : 0;
  const int64_t stage_loads =
      passes * v.pixels * (size.normed ? 4 : std::max<int64_t>(1, size.depthwise_taps));
  return {turns + passes, turns * v.unroll * instructions + taps * v.pixels * 12 + stage_loads * 20,
          turns * v.unroll * lines + stage_loads * (rows_in_wave(costs, v) + 1)};
}

Work tensor_core_work(const GemmShape& size, const Variant& v) {
  const int64_t steps = ceil_div(size.taps * slices_of(size.inputs), 8);
  const int64_t turns = ceil_div(steps, int64_t{v.split} * v.unroll);
  const int64_t loads = size.raw_input ? 1 : 2 * std::max<int64_t>(1, size.depthwise_taps);
  const int64_t for_pixel = loads * (size.raw_input ? 10 : 24) + (size.taps > 1 ? 14 : 0);
  const int64_t for_slice = size.half_weights ? 6 : 100;
  const int64_t instructions = v.pixels * (v.slices * 10 + for_pixel) + v.slices * for_slice;
  return {turns * (size.depthwise_taps > 0 ? 3 : 1), turns * v.unroll * instructions,
          turns * v.unroll * (v.pixels * loads + v.slices) * 8};
}

/// A smooth maximum of four bounds: issue, latency, and the traffic of the two caches.
double estimate(const DeviceSpec& device, const GemmShape& size, const Variant& v) {
  const GemmCosts& costs = gemm_costs(device.family.basis, size.tensor_cores);
  const Work work = size.tensor_cores ? tensor_core_work(size, v) : portable_work(costs, size, v);
  const int64_t tile = int64_t{v.pixels} * v.slices;
  const int64_t finished = ceil_div(tile, v.split);
  const bool splits = v.split > 1;
  const double instructions =
      real(work.instructions + 10 * (v.pixels + 1)) + real(finished) * costs.finish_instructions +
      real(splits ? finished * v.split + tile : 0) * costs.partial_instructions;
  const double turns = real(work.turns + 1) + real(splits ? finished : 0) * costs.turns_to_join;
  const double lines = real(work.lines) + real(finished * rows_in_wave(costs, v)) / 2;

  const auto [across, down, deep] = gemm_groups(size, v);
  const int64_t groups = ceil_div(across * down * deep, device.compute_units);
  const double items = real(groups * round_up(v.group_size(), device.family.wave));
  const double rounds =
      items * (1 + real(tile * v.unroll) * costs.registers) / costs.resident_items;
  const int64_t input_rows = size.taps > 1 || size.depthwise_taps > 0 ? 3 : 1;
  const int64_t bytes = groups * size.inputs * 2 *
                        (input_rows * v.rows * v.pixels + size.taps * v.lanes * v.slices * 4);

  const double issue = items * instructions * costs.cycles_in_crowd / device.family.unit_lanes;
  const double latency =
      std::max(1.0, rounds) * (turns * costs.load_cycles + instructions * costs.cycles_alone);
  const double near = items / real(costs.wave) * lines * costs.cycles_for_line;
  const double far = real(bytes) / costs.bytes_per_cycle;
  return std::sqrt(issue * issue + latency * latency + near * near + far * far) / 1e6 /
         real(device.megahertz);
}

/// Whether a work-group is so large that half of it would have nothing to do.
bool is_wasteful(const GemmShape& size, const Variant& v) {
  const int64_t units = size.taps * slices_of(size.inputs);
  const int64_t least_lanes = size.tensor_cores ? 4 : 1;
  // On an H100, a transformer's layers took a third longer in tiles of 256 pixels than of 128.
  if (size.tensor_cores && v.slices >= 4 && v.rows * v.pixels > 128) return true;
  return (v.split > 1 && v.split >= 2 * (size.tensor_cores ? ceil_div(units, 8) : units)) ||
         (v.lanes > least_lanes && int64_t{v.lanes} * v.slices >= 2 * slices_of(size.outputs));
}

/// What a tile's estimate is multiplied by.
double penalty(const DeviceSpec& device, const GemmShape& size, GemmTile::Use use) {
  const bool unfused = size.depthwise_taps == 0 && !size.normed;
  const bool plain = unfused && size.may_stage && size.inputs % 4 == 0 && size.half_weights;
  if (use == GemmTile::Use::kAlways || (use == GemmTile::Use::kIfUnfused && unfused) ||
      (use == GemmTile::Use::kIfPlain && plain)) {
    return 1;
  }
  return device.family.is_short_of_registers() ? kMaySpillPenalty : kOnlyIfTunedPenalty;
}

/// Collects the variants that the device can run.
struct Offers {
  const DeviceSpec& device;
  const GemmShape& size;
  int64_t group_limit;
  std::vector<Candidate> candidates;

  bool fits(const Variant& v) const {
    // Drivers keep a little of the local memory for themselves. A norm needs an item for each
    // pixel.
    return fits_device(v, device, group_limit) && gemm_local_bytes(size, v) < device.local_bytes &&
           (!size.normed || v.lanes * v.split >= v.pixels);
  }

  void add(const GemmTile& tile, int lanes, int rows, int split, bool staged) {
    const auto narrow = [](int value) { return static_cast<int16_t>(value); };
    const Variant variant{tile.pixels,  tile.slices,   tile.unroll, narrow(lanes),
                          narrow(rows), narrow(split), staged};
    if (!fits(variant) || is_wasteful(size, variant)) return;
    const double seconds = device.family.few_programs ? 0 : estimate(device, size, variant);
    candidates.push_back({variant, seconds * penalty(device, size, tile.use)});
  }

  /// Every shape of a work-group of `items`. A warp of the tensor cores is 4 lanes by 8 rows.
  void add_groups(const GemmTile& tile, int items) {
    const bool warps = size.tensor_cores;
    const bool must_stage = (size.depthwise_taps > 0 || size.normed) && !warps;
    // A phone's texture cache serves as well as local memory, and needs no barrier.
    const bool may_stage = size.may_stage && !device.family.is_short_of_registers();
    for (int lanes = warps ? 4 : 1; lanes <= (warps ? 4 : 32); lanes *= 2) {
      for (int rows = warps ? 8 : 1; lanes * rows <= items; rows *= 2) {
        add(tile, lanes, rows, items / lanes / rows, must_stage);
        if (!must_stage && may_stage && lanes >= 8)
          add(tile, lanes, rows, items / lanes / rows, true);
      }
    }
  }
};

std::vector<Candidate> rank(const DeviceSpec& device, const GemmShape& size, int64_t group_limit) {
  Offers offers{device, size, group_limit};
  const auto largest = static_cast<int>(std::bit_floor<uint64_t>(group_limit));
  for (const GemmTile& tile : gemm_costs(device.family.basis, size.tensor_cores).tiles) {
    if (device.family.few_programs) {
      for (const int rows : {16, 1}) offers.add(tile, 1, rows, 1, false);
      continue;
    }
    if (size.normed && size.tensor_cores) break;
    // Each copy of a fused layer takes registers, and the compiler's time.
    if (size.depthwise_taps > 0 && size.tensor_cores && tile.pixels * tile.unroll > 2) continue;
    const size_t before = offers.candidates.size();
    for (int items = largest; items >= 1; items /= 2) {
      if (items >= largest / 4 || offers.candidates.size() == before)
        offers.add_groups(tile, items);
    }
  }
  if (size.tensor_cores && size.normed) {
    for (const Candidate& candidate : normed_tiles(device, size)) {
      if (offers.fits(candidate.variant)) offers.candidates.push_back(candidate);
    }
  }
  sort_by_seconds(offers.candidates);
  return std::move(offers.candidates);
}

/// The time that a dispatch adds to a run: a kernel hides behind the launch of the next.
double with_launch(const DeviceSpec& device, double kernel_seconds) {
  return std::hypot(device.family.launch_seconds, kernel_seconds);
}

}  // namespace

std::array<int64_t, 3> gemm_groups(const GemmShape& size, const Variant& variant) {
  return {ceil_div(slices_of(size.outputs), int64_t{variant.lanes} * variant.slices),
          ceil_div(size.pixels, int64_t{variant.rows} * variant.pixels), size.groups};
}

int64_t gemm_local_bytes(const GemmShape& size, const Variant& variant) {
  const int64_t slices = int64_t{variant.pixels} * variant.slices;
  const int64_t partial_sums = variant.split > 1 ? variant.group_size() * slices * 16 : 0;
  const int64_t statistics = size.normed ? variant.group_size() * 8 : 0;
  int64_t input = 0;
  if (size.tensor_cores && size.normed) {
    input = normed_tile_bytes(size, variant);
  } else if (variant.staged != 0) {
    input = (slices_of(size.inputs) | 1) * variant.rows * variant.pixels * 16;
  }
  return std::max({partial_sums, statistics, input});
}

const std::vector<Candidate>& TileRanking::candidates(const DeviceSpec& device,
                                                      const GemmShape& size, int64_t group_limit) {
  if (ranked_.size() >= kMaxRankings) ranked_.clear();
  const auto [entry, is_new] = ranked_.try_emplace({size, group_limit});
  if (is_new) entry->second = rank(device, size, group_limit);
  return entry->second;
}

double TileRanking::seconds(const DeviceSpec& device, const GemmShape& size) {
  const std::vector<Candidate>& ranked = candidates(device, size, device.max_group_size);
  return ranked.empty() ? INFINITY : with_launch(device, ranked.front().seconds);
}

double items_seconds(const DeviceSpec& device, int64_t items, int64_t instructions, int64_t bytes) {
  const GemmCosts& costs = gemm_costs(device.family.basis, false);
  const double each_unit = real(ceil_div(items, device.compute_units));
  const double cycles =
      std::hypot(each_unit * real(instructions) * costs.cycles_in_crowd / device.family.unit_lanes,
                 each_unit * real(bytes) / costs.memory_bytes_per_cycle,
                 costs.load_cycles + real(instructions) * costs.cycles_alone);
  return with_launch(device, cycles / 1e6 / real(device.megahertz));
}

}  // namespace skiff::gpu
