#include "runtime/precision/fp32_search.h"

#include <algorithm>
#include <utility>

namespace skiff {

std::vector<bool> find_fp32_layers(size_t layers,
                                   const std::function<bool(const Fp32Trial&)>& passes,
                                   size_t max_trials) {
  std::vector<bool> in_fp32(layers, true);
  std::vector<std::pair<size_t, size_t>> runs;
  if (layers > 0) runs.emplace_back(0, layers);
  for (size_t trial = 0; trial < std::min(runs.size(), max_trials); ++trial) {
    const auto [first, count] = runs[trial];
    const auto start = in_fp32.begin() + static_cast<ptrdiff_t>(first);
    std::fill_n(start, count, false);
    if (passes({in_fp32, first, count})) continue;
    std::fill_n(start, count, true);
    if (count == 1) continue;
    // Either end of a tensor can keep it in fp32. Giving back the reader first leaves its maker
    // named.
    runs.emplace_back(first + count / 2, count - count / 2);
    runs.emplace_back(first, count / 2);
  }
  return in_fp32;
}

}  // namespace skiff
