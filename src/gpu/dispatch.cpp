#include "gpu/dispatch.h"

#include <algorithm>

#include "base/math.h"

namespace skiff::gpu {

int64_t Launch::argument_bytes() const {
  const int64_t pointers = std::ssize(storages) + (local_bytes > 0 ? 1 : 0);
  return round_up(8 * pointers, 4 * kNumbersInVector) + 4 * std::ssize(numbers);
}

bool fits_device(const Variant& variant, const DeviceSpec& device, int64_t group_limit) {
  return variant.group_size() <= group_limit && variant.lanes <= device.max_group_sides[0] &&
         variant.rows <= device.max_group_sides[1] && variant.split <= device.max_group_sides[2];
}

std::vector<Candidate> group_sizes(const DeviceSpec& device, int64_t group_limit) {
  std::vector<Candidate> candidates;
  for (const int16_t size : {128, 64, 256, 32, 8, 1}) {
    const Variant variant{.lanes = size};
    const bool too_small = size < 32 && !candidates.empty();
    if (!too_small && fits_device(variant, device, group_limit)) candidates.push_back({variant});
  }
  return candidates;
}

void sort_by_seconds(std::vector<Candidate>& candidates) {
  std::stable_sort(candidates.begin(), candidates.end(),
                   [](const Candidate& a, const Candidate& b) { return a.seconds < b.seconds; });
}

}  // namespace skiff::gpu
