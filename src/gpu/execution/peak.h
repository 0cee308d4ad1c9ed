// A device's ceilings of arithmetic and of bandwidth.
#pragma once

#include "gpu/execution/session.h"

namespace skiff::gpu {

/// Times a loop of multiply-adds, on the tensor cores if the predictor uses them, and a copy.
PeakRates measure_peak_rates(GpuSession& session);

}  // namespace skiff::gpu
