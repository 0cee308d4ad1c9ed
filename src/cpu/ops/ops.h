// The functions that kernel_table.cpp lists. A `refuses` gives its reason, or null; a `match` gives
// the nodes that a fusion absorbs; a `plan` adds the steps.
#pragma once

#include <vector>

#include "cpu/planner.h"

namespace skiff::cpu {

using Nodes = std::vector<const Node*>;

const char* refuses_byte_pool(const Graph& graph, const Node& node);
const char* refuses_byte_reduce(const Graph& graph, const Node& node);
const char* refuses_byte_resize(const Graph& graph, const Node& node);
const char* refuses_conv_transpose(const Graph& graph, const Node& node);
const char* refuses_convolution(const Graph& graph, const Node& node);
const char* refuses_epilogue(const Graph& graph, const Node& node);
const char* refuses_gather(const Graph& graph, const Node& node);
const char* refuses_integer_product(const Graph& graph, const Node& node);
const char* refuses_map(const Graph& graph, const Node& node);
const char* refuses_pool(const Graph& graph, const Node& node);
const char* refuses_quantization(const Graph& graph, const Node& node);
const char* refuses_reduce(const Graph& graph, const Node& node);
const char* refuses_resize(const Graph& graph, const Node& node);
const char* refuses_rnn(const Graph& graph, const Node& node);

Nodes match_attention(const Region& region, const Node& node);
Nodes match_block(const Region& region, const Node& node);
Nodes match_integer_product(const Region& region, const Node& node);
Nodes match_resize_and_map(const Region& region, const Node& node);
Nodes match_shuffle(const Region& region, const Node& node);

void plan_attention(Planner& planner, const Node& node);
void plan_block(Planner& planner, const Node& node);
void plan_byte_pool(Planner& planner, const Node& node);
void plan_byte_reduce(Planner& planner, const Node& node);
void plan_byte_resize(Planner& planner, const Node& node);
void plan_byte_shuffle(Planner& planner, const Node& node);
void plan_combine(Planner& planner, const Node& node);
void plan_concat(Planner& planner, const Node& node);
void plan_conv_transpose(Planner& planner, const Node& node);
void plan_convolution(Planner& planner, const Node& node);
void plan_dequantize(Planner& planner, const Node& node);
void plan_expand(Planner& planner, const Node& node);
void plan_gather(Planner& planner, const Node& node);
void plan_integer_product(Planner& planner, const Node& node);
void plan_lookup(Planner& planner, const Node& node);
void plan_map(Planner& planner, const Node& node);
void plan_matmul(Planner& planner, const Node& node);
void plan_norm(Planner& planner, const Node& node);
void plan_pad(Planner& planner, const Node& node);
void plan_pool(Planner& planner, const Node& node);
void plan_quantize(Planner& planner, const Node& node);
void plan_reduce(Planner& planner, const Node& node);
void plan_reshape(Planner& planner, const Node& node);
void plan_resize(Planner& planner, const Node& node);
void plan_resize_and_map(Planner& planner, const Node& node);
void plan_rnn(Planner& planner, const Node& node);
void plan_shuffle(Planner& planner, const Node& node);
void plan_slice(Planner& planner, const Node& node);
void plan_softmax(Planner& planner, const Node& node);
void plan_transpose(Planner& planner, const Node& node);

}  // namespace skiff::cpu
