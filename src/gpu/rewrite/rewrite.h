// Changes to a region's graph that let one launch do the work of several. They come before the
// lowering, and leave alone the layers that are to run in fp32, which must keep their names.
#pragma once

#include "backend/backend.h"
#include "gpu/target.h"

namespace skiff::gpu {

Graph rewritten(const GpuTarget& target, Graph region, const Fp32Layers& fp32_layers);

/// Makes an epilogue of each Map that only Reshapes and Transposes part from a product.
void hoist_maps(Graph& graph, const Fp32Layers& fp32_layers);

/// Where whole rows are moved about next to a dense layer, as when tokens are rolled or dealt into
/// windows, makes that one Gather in front of the layer and its Norm. It then costs no launch.
void gather_rows(Graph& graph, const Fp32Layers& fp32_layers);

}  // namespace skiff::gpu
