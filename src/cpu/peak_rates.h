#pragma once

#include "cpu/cpu_info.h"
#include "cpu/kernels/f32/kernels.h"
#include "cpu/thread_pool.h"
#include "skiff/report.h"

namespace skiff::cpu {

/// The ceilings of the roofline, on all the pool's threads: the GEMM kernel on operands that stay
/// in L1, and a read of more memory than caches hold. Each is the best of a few tries.
PeakRates measure_peak_rates(const F32Kernels& kernels, const CacheSizes& caches, ThreadPool& pool);

}  // namespace skiff::cpu
