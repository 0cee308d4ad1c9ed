// For a program that shares its work among several predictors.
#pragma once

#include "skiff/options.h"
#include "skiff/tensor.h"

namespace skiff {

/// How many threads a predictor with these options has on the CPU.
SKIFF_API int thread_count(const Options& options);

}  // namespace skiff
