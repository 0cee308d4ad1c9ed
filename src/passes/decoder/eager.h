// Lets a decoder's plans outlast the length of its context.
//
// Few of its nodes see that length: those that make masks and positions, the append to the cache,
// and attention. They become *eager*: the runtime runs each by itself, with no plan. All the others
// then have the same sizes at every step, and so keep their plans.
#pragma once

#include <span>

#include "passes/decoder/probe.h"
#include "skiff/model.h"

namespace skiff::decoding {

/// Makes op::Attention of the MatMuls, Maps and Softmax that spell it out over keys that vary.
void recognize_attention(Graph& graph, const ProbeInputs& inputs);

/// Marks the nodes whose sizes vary. That is only ever a matter of speed: a plan is still keyed by
/// the shapes that it meets.
void mark_eager_nodes(Graph& graph, const ProbeInputs& inputs);

/// Whether some input is a key-value cache, by its name.
bool takes_cache(std::span<const TensorInfo> inputs);

/// Both passes, for a caller that passes the cache in and out. A graph whose inputs are not
/// understood stays as it is.
void prepare_for_steps(Graph& graph, std::span<const TensorInfo> inputs);

}  // namespace skiff::decoding
