// The vector form of ir/integers.h's rule, where random graphs seldom take it.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "cpu/isa_table.h"
#include "cpu/kernels/int8/kernels.h"

namespace skiff::cpu {
namespace {

/// The sums on both sides of each tie, whose products a float cannot tell from it, and the ends.
std::vector<int32_t> sums_beside_ties(FixedPointMultiplier scale) {
  std::vector<int32_t> sums{0, 1, -1, INT32_MIN, INT32_MAX};
  for (int result = -131; result < 131; ++result) {
    const double tie = std::floor(std::ldexp(result + 0.5, scale.shift) / scale.multiplier);
    for (const double sum : {tie, tie + 1}) {
      sums.push_back(static_cast<int32_t>(std::clamp<double>(sum, INT32_MIN, INT32_MAX)));
    }
  }
  sums.resize(sums.size() + kMaxLanes - sums.size() % kMaxLanes);
  return sums;
}

void expect_the_rule(const Int8Kernels& set, FixedPointMultiplier scale) {
  constexpr QuantizedBounds kBounds{.zero = 3};
  const std::vector<int32_t> sums = sums_beside_ties(scale);
  const int64_t count = std::ssize(sums);
  const std::vector scales(sums.size(), scale.after_early_shift());
  const std::vector<int32_t> shifts(sums.size(), scale.early_shift());
  std::vector<int32_t> block = sums;
  std::vector<int8_t> found(sums.size());
  set.sums.requantize({block.data(), count, 1, count}, scales.data(), shifts.data(), kBounds,
                      found.data(), count);
  for (size_t i = 0; i < sums.size(); ++i) {
    ASSERT_EQ(found[i], requantize(sums[i], scale, kBounds))
        << set.name << ": " << sums[i] << " * " << scale.multiplier << " >> " << scale.shift;
  }
}

TEST(CpuFunctions, RequantizeRoundsTheExactProductOnce) {
  for (const InstructionSet* set : instruction_sets({})) {
    if (set->integers == nullptr) continue;
    for (int shift = FixedPointMultiplier::kMinShift; shift <= FixedPointMultiplier::kMaxShift;
         ++shift) {
      for (const int32_t multiplier : {65536, 65537, 98304, 131071, -65536, -77773}) {
        expect_the_rule(*set->integers, {multiplier, shift});
      }
    }
  }
}

}  // namespace
}  // namespace skiff::cpu
