#pragma once

#include "gpu/executor.h"

namespace skiff::opencl {

/// Times a loop of multiply-adds, on the tensor cores if the predictor uses them, and a copy.
PeakRates measure_peak_rates(Executor& executor);

}  // namespace skiff::opencl
