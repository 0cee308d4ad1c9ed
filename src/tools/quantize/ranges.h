// Calibration: the steps of each int8 tensor, from the values that it takes on the samples.
#pragma once

#include <algorithm>
#include <cmath>

#include "tools/quantize/observer.h"
#include "tools/quantize/placement.h"

namespace skiff::tools::quantizer {

/// A uint8 level stands for (level - zero) * size. Other engines are fastest on unsigned levels.
struct QuantParams {
  float size = 1;
  uint8_t zero = 0;

  /// The nearest value that has a level.
  float rounded(float value) const {
    return (std::clamp(std::nearbyint(value / size) + zero, 0.0F, 255.0F) - zero) * size;
  }
};

enum class Method : uint8_t { kLeastError, kMinMax, kPercentile };

/// Throws Error for a name that QuantizeOptions does not list.
Method method_named(std::string_view name);

/// An entry for each value; those of the quantised ones count.
std::vector<QuantParams> calibrate(const Graph& graph, const Placement& placement,
                                   const Observer& observer, Method method, double percentile);

}  // namespace skiff::tools::quantizer
