// Calibration: the scale and zero point of each int8 tensor, from its values on the samples.
#pragma once

#include "passes/quantization/quantized.h"
#include "tools/quantize/observer.h"
#include "tools/quantize/placement.h"

namespace skiff::tools::quantizer {

using passes::QuantParams;

enum class Method : uint8_t { kLeastError, kMinMax, kPercentile };

/// Throws Error for a name that QuantizeOptions does not list.
Method method_named(std::string_view name);

/// An entry for each value; those of the quantised ones count.
std::vector<QuantParams> calibrate(const Graph& graph, const Int8Placement& placement,
                                   const Observer& observer, Method method, double percentile);

}  // namespace skiff::tools::quantizer
