// The work-groups of a product whose items take turns along its sums, and join them at the end in
// local memory: see kernels/turns.cl.
#pragma once

#include "gpu/kernel_source.h"

namespace skiff::gpu {

struct TurnsShape {
  int64_t rows = 1;    ///< or pixels
  int64_t slices = 1;  ///< of outputs
  int64_t steps = 1;   ///< of one sum
  int64_t groups = 1;
};

/// Its partial sums leave half of the local memory free.
Variant turns_variant(const DeviceSpec& device, const TurnsShape& shape, int64_t group_limit);

/// Defines PIXELS, ALL_PIXELS, OUT_SLICES and STEPS, and finishes the source. The
/// partial sums come first in `shared`, with `more_bytes` after them.
Launch over_turns(KernelSource& source, const TurnsShape& shape, const Variant& variant,
                  int64_t more_bytes = 0);

/// For a product that has a TurnsShape `shape`, and `launch(target, variant)`.
template <class Product>
Dispatch in_turns(const GpuTarget& target, const std::string& kernel, const Product& product) {
  const auto candidates = [&target, shape = product.shape](int64_t limit) {
    return std::vector<Candidate>{{turns_variant(target.device, shape, limit)}};
  };
  const auto launch = [&target, product](const Variant& variant) {
    return product.launch(target, variant);
  };
  return {.kernel = kernel, .candidates = candidates, .launch = launch};
}

}  // namespace skiff::gpu
