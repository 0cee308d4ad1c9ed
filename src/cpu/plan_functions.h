// The functions that kernel_table.cpp lists, by the folder that holds them.
#pragma once

#include <vector>

#include "cpu/planner.h"

namespace skiff::cpu {

using Nodes = std::vector<const Node*>;

/// Why the node cannot be planned, or null.
using RefusesNode = const char*(const Graph& graph, const Node& node);
/// For a fusion that rests on this machine's caches or on these kernels, and so is no composite:
/// the earlier nodes that it computes too, or none if it does not apply. Only a Map that
/// refuses_map() takes can be an Epilogue.
using MatchesFusion = Nodes(const Planner& planner, const Node& node);
/// Adds the steps.
using PlansNode = void(Planner& planner, const Node& node);

// conv/
RefusesNode refuses_conv_transpose, refuses_convolution;
MatchesFusion match_inverted_residual, match_map_and_pointwise;
PlansNode plan_f32_conv_transpose, plan_f32_convolution, plan_int8_conv_transpose,
    plan_int8_convolution, plan_inverted_residual, plan_map_and_pointwise;

// gemm/
RefusesNode refuses_epilogue, refuses_rnn;
MatchesFusion match_int8_chain;
PlansNode plan_f32_matmul, plan_int8_chain, plan_int8_matmul, plan_rnn;

// attention/
RefusesNode refuses_attention;
PlansNode plan_attention, plan_attention_composite;

// packed/
RefusesNode refuses_packed_matmul;
PlansNode plan_f32_packed_matmul, plan_int8_packed_matmul;

// resample/
RefusesNode refuses_grid_sample, refuses_pool, refuses_resize, refuses_roi_align;
MatchesFusion match_resize_and_map;
PlansNode plan_f32_pool, plan_f32_resize, plan_grid_sample, plan_int8_pool, plan_int8_resize,
    plan_resize_and_map, plan_roi_align;

// reduce/
RefusesNode refuses_reduce, refuses_running_total;
PlansNode plan_cumulative, plan_f32_reduce, plan_int8_reduce, plan_norm, plan_running_reduce,
    plan_softmax;

// elementwise/
RefusesNode refuses_map, refuses_quantization, refuses_wide_map;
PlansNode plan_dequantize, plan_int8_binary, plan_int8_lut, plan_map, plan_quantize, plan_wide_map;

// indexing/
RefusesNode refuses_indices, refuses_scatter, refuses_top_k;
PlansNode plan_gather, plan_packed_gather, plan_scatter, plan_top_k;

// movement/
PlansNode plan_concat, plan_f32_shuffle, plan_int8_shuffle, plan_pad, plan_view;

}  // namespace skiff::cpu
