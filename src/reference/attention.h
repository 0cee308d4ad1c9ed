// The one step of UpdateCache that a decoder takes by itself, on the cache that it owns.
#pragma once

#include "skiff/tensor.h"

namespace skiff::reference {

/// Writes `update` [B,H,S,D] into `cache` [B,H,P,D] from row `at` on, as op::UpdateCache has those.
void write_cache_rows(Tensor& cache, const Tensor& update, const Tensor& at);

}  // namespace skiff::reference
