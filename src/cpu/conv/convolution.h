// The algorithms for Conv. convolution.cpp chooses among them.
#pragma once

#include "cpu/gemm/gemm.h"

namespace skiff::cpu {

inline Folding result_images(const Planner& planner, const Node& node) {
  return Folding::images(planner.graph.shape(node.output()));
}

/// One matrix for each group, whose depth runs through the taps and, within each, the channels.
WeightSource conv_weights(Planner& planner, const Node& node, const ConvSizes& sizes);

/// Plans the chain and returns true, if the algorithm suits it.
using ConvAlgorithm = bool(Planner& planner, const GemmChain& chain, const ConvSizes& sizes);
ConvAlgorithm try_f32_depthwise, try_f32_stem, try_f32_winograd, try_f32_winograd_1d;
ConvAlgorithm try_int8_depthwise, try_int8_winograd;

}  // namespace skiff::cpu
