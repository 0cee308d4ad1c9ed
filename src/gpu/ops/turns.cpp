#include "gpu/ops/turns.h"

#include <bit>

#include "base/math.h"

namespace skiff::gpu {
namespace {

constexpr int64_t kSumBytes = 16;
/// Neighbours then read whole cache lines of weights.
constexpr int64_t kLeastLanes = 4;
/// The rows of a work item, where there are several. With 8, SmolLM2's prompts were a fifth faster
/// on an H100, but the sums alone would fill half of the registers of a Mali's work item.
constexpr int16_t kRowsOfAnItem = 4;
/// The sums are shared out until each lane of the device has so many work items. With 2, 4 and 16
/// those prompts ran at 20, 29 and 34 thousand tokens a second, and single tokens all alike.
constexpr int64_t kItemsOfALane = 16;

int16_t power_of_two_within(std::initializer_list<int64_t> limits) {
  return static_cast<int16_t>(std::bit_floor<uint64_t>(std::max<int64_t>(std::min(limits), 1)));
}

}  // namespace

Variant turns_variant(const DeviceSpec& device, const TurnsShape& shape, int64_t group_limit) {
  const int16_t pixels = shape.rows == 1 ? 1 : kRowsOfAnItem;
  const int64_t items =
      power_of_two_within({group_limit, device.local_bytes / (2 * kSumBytes * pixels)});
  const int64_t wanted = device.compute_units * device.family.unit_lanes * kItemsOfALane;
  const int64_t tiles = shape.slices * ceil_div(shape.rows, pixels);
  const int16_t turns = power_of_two_within({wanted / (shape.groups * tiles), 2 * shape.steps - 1,
                                             items / kLeastLanes, device.max_group_sides[1]});
  return {.pixels = pixels,
          .lanes = power_of_two_within({items / turns, 2 * tiles - 1, device.max_group_sides[0]}),
          .rows = turns};
}

Launch over_turns(KernelSource& source, const TurnsShape& shape, const Variant& variant,
                  int64_t more_bytes) {
  const int64_t tiles = shape.slices * ceil_div(shape.rows, variant.pixels);
  source.constant("PIXELS", variant.pixels);
  source.count("ALL_PIXELS", shape.rows);
  source.size("OUT_SLICES", shape.slices);
  source.size("STEPS", shape.steps);
  source.shares(variant.group_size() * variant.pixels * kSumBytes + more_bytes);
  return source.over_groups({ceil_div(tiles, variant.lanes), shape.groups, 1});
}

}  // namespace skiff::gpu
