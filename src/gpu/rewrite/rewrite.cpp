#include "gpu/rewrite/rewrite.h"

namespace skiff::gpu {

Graph rewritten(const GpuTarget& target, Graph region, const Fp32Layers& fp32_layers) {
  if (target.family().few_programs) return region;
  if (target.device.has_int64) gather_rows(region, fp32_layers);
  hoist_maps(region, fp32_layers);
  return region;
}

}  // namespace skiff::gpu
