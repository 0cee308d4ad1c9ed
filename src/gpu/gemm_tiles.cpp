#include "gpu/gemm_tiles.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/math.h"

namespace skiff::gpu {
namespace {

struct GemmTile {
  int16_t pixels;
  int16_t slices;
  int16_t unroll;
  /// Each tile in use is one more program to build, and the model cannot tell when these win.
  bool only_if_tuned = false;
};

constexpr GemmTile kPortableTiles[] = {{4, 2, 1},       {2, 1, 2},       {4, 1, 2},
                                       {8, 2, 1, true}, {4, 2, 2, true}, {2, 2, 2, true},
                                       {1, 1, 4, true}};
constexpr GemmTile kTensorCoreTiles[] = {{2, 2, 1},       {4, 4, 2},       {2, 1, 4},
                                         {2, 4, 1, true}, {2, 1, 1, true}, {2, 2, 2, true},
                                         {4, 2, 1, true}, {4, 4, 1, true}, {8, 4, 1, true}};
constexpr double kOnlyIfTunedPenalty = 1.4;

/// The cost model's coefficients. They were fitted by least squares to the times of some 300
/// layers of ResNet-50 and the MobileNets on an H100, at batch 1 and 32, each in many variants.
/// Other families borrow them untested, and change only their GpuFamily's widths and launch time.
struct Costs {
  double load_cycles;      ///< the wait for one turn's loads
  double cycles_alone;     ///< for an instruction, when nothing else hides its latency
  double cycles_in_crowd;  ///< the same when the unit is full
  double cycles_for_line;  ///< in the first cache
  double bytes_per_cycle;  ///< from the second cache to one unit
  double resident_items;   ///< of one unit, before the tile's registers reduce them
  double registers;        ///< how much they do
  double finish_instructions;
  double partial_instructions;
  double turns_to_join;
};
constexpr Costs kPortableCosts{463, 1.9, 1.56, 0.95, 110, 8800, 0.75, 31, 6.3, 1.6};
constexpr Costs kTensorCoreCosts{338, 2.6, 1.66, 0.66, 49, 1570, 0.13, 77, 11, 0.3};

/// The width of the waves that the costs were fitted to.
constexpr int64_t kWarp = 32;
constexpr size_t kMaxRankings = 512;

/// What one work item does.
struct Work {
  int64_t turns = 0;  ///< waits for memory, one after another
  int64_t instructions = 0;
  int64_t lines = 0;  ///< cache lines that its wave touches
};

double real(int64_t value) { return static_cast<double>(value); }

int64_t rows_in_wave(const Variant& v) { return std::clamp<int64_t>(kWarp / v.lanes, 1, v.rows); }

Work portable_work(const GemmShape& size, const Variant& v) {
  const int64_t in_slices = slices_of(size.inputs);
  const auto slice_parts = std::min<int64_t>(v.split, std::bit_floor<uint64_t>(in_slices));
  const int64_t taps = ceil_div(size.taps, v.split / slice_parts);
  const int64_t turns = taps * ceil_div(in_slices, slice_parts * v.unroll);
  const int64_t parts_in_wave = std::max<int64_t>(1, kWarp / (int64_t{v.lanes} * v.rows));
  const bool staged = v.staged != 0;
  const int64_t instructions =
      v.pixels * v.slices * 16 + v.pixels * (staged ? 4 : 12) + v.slices * 24;
  const int64_t lines = v.pixels * (staged ? 1 : rows_in_wave(v)) +
                        2 * parts_in_wave * v.slices * ceil_div(v.lanes, 8);
  const int64_t passes = staged ? ceil_div(in_slices, int64_t{v.lanes} * v.split) : 0;
  const int64_t stage_loads = passes * v.pixels * std::max<int64_t>(1, size.depthwise_taps);
  return {turns + passes, turns * v.unroll * instructions + taps * v.pixels * 12 + stage_loads * 20,
          turns * v.unroll * lines + stage_loads * (rows_in_wave(v) + 1)};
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
  const Costs& costs = size.tensor_cores ? kTensorCoreCosts : kPortableCosts;
  const Work work = size.tensor_cores ? tensor_core_work(size, v) : portable_work(size, v);
  const int64_t tile = int64_t{v.pixels} * v.slices;
  const int64_t finished = ceil_div(tile, v.split);
  const bool splits = v.split > 1;
  const double instructions =
      real(work.instructions + 10 * (v.pixels + 1)) + real(finished) * costs.finish_instructions +
      real(splits ? finished * v.split + tile : 0) * costs.partial_instructions;
  const double turns = real(work.turns + 1) + real(splits ? finished : 0) * costs.turns_to_join;
  const double lines = real(work.lines) + real(finished * rows_in_wave(v)) / 2;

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
  const double near = items / kWarp * lines * costs.cycles_for_line;
  const double far = real(bytes) / costs.bytes_per_cycle;
  return std::sqrt(issue * issue + latency * latency + near * near + far * far) / 1e6 /
         real(device.megahertz);
}

/// Whether a work-group is so large that half of it would have nothing to do.
bool is_wasteful(const GemmShape& size, const Variant& v) {
  const int64_t units = size.taps * slices_of(size.inputs);
  const int64_t least_lanes = size.tensor_cores ? 4 : 1;
  return (v.split > 1 && v.split >= 2 * (size.tensor_cores ? ceil_div(units, 8) : units)) ||
         (v.lanes > least_lanes && int64_t{v.lanes} * v.slices >= 2 * slices_of(size.outputs));
}

/// Collects the variants that the device can run.
struct Offers {
  const DeviceSpec& device;
  const GemmShape& size;
  int64_t group_limit;
  std::vector<Candidate> candidates;

  void add(const GemmTile& tile, int lanes, int rows, int split, bool staged) {
    const auto narrow = [](int value) { return static_cast<int16_t>(value); };
    const Variant variant{tile.pixels,  tile.slices,   tile.unroll, narrow(lanes),
                          narrow(rows), narrow(split), staged};
    // Drivers keep a little of the local memory for themselves.
    if (!fits_device(variant, device, group_limit) || is_wasteful(size, variant) ||
        gemm_local_bytes(size, variant) >= device.local_bytes) {
      return;
    }
    const double seconds = device.family.few_programs ? 0 : estimate(device, size, variant);
    candidates.push_back({variant, seconds * (tile.only_if_tuned ? kOnlyIfTunedPenalty : 1)});
  }

  /// Every shape of a work-group of `items`. A warp of the tensor cores is 4 lanes by 8 rows.
  void add_groups(const GemmTile& tile, int items) {
    const bool warps = size.tensor_cores;
    const bool must_stage = size.depthwise_taps > 0 && !warps;
    for (int lanes = warps ? 4 : 1; lanes <= (warps ? 4 : 32); lanes *= 2) {
      for (int rows = warps ? 8 : 1; lanes * rows <= items; rows *= 2) {
        add(tile, lanes, rows, items / lanes / rows, must_stage);
        if (!must_stage && size.may_stage && lanes >= 8)
          add(tile, lanes, rows, items / lanes / rows, true);
      }
    }
  }
};

std::vector<Candidate> rank(const DeviceSpec& device, const GemmShape& size, int64_t group_limit) {
  Offers offers{device, size, group_limit};
  const auto largest = static_cast<int>(std::bit_floor<uint64_t>(group_limit));
  for (const GemmTile& tile :
       size.tensor_cores ? std::span<const GemmTile>(kTensorCoreTiles) : kPortableTiles) {
    if (device.family.few_programs) {
      for (const int rows : {16, 1}) offers.add(tile, 1, rows, 1, false);
      continue;
    }
    // Each copy of a fused layer takes registers, and the compiler's time.
    if (size.depthwise_taps > 0 && size.tensor_cores && tile.pixels * tile.unroll > 2) continue;
    const size_t before = offers.candidates.size();
    for (int items = largest; items >= 1; items /= 2) {
      if (items >= largest / 4 || offers.candidates.size() == before)
        offers.add_groups(tile, items);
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
  const int64_t partial_sums = variant.split > 1 ? variant.group_size() * variant.slices : 0;
  const int64_t stage = variant.staged != 0 ? variant.rows * (slices_of(size.inputs) | 1) : 0;
  return std::max(partial_sums, stage) * variant.pixels * 16;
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
  const Costs& costs = kPortableCosts;
  constexpr double kMemoryBytesPerCycle = 12;
  const double each_unit = real(ceil_div(items, device.compute_units));
  const double cycles =
      std::hypot(each_unit * real(instructions) * costs.cycles_in_crowd / device.family.unit_lanes,
                 each_unit * real(bytes) / kMemoryBytesPerCycle,
                 costs.load_cycles + real(instructions) * costs.cycles_alone);
  return with_launch(device, cycles / 1e6 / real(device.megahertz));
}

}  // namespace skiff::gpu
