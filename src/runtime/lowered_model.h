// A model's graph in the form that a back end asks for, ready to be planned.
#pragma once

#include <string>
#include <vector>

#include "backend/backend.h"
#include "passes/run_passes.h"
#include "runtime/staged_graph.h"

namespace skiff {

/// The device-neutral graph with its quantised layers in that form.
Graph lowered(Graph neutral, LoweringOptions::Quantized form, const PassObserver& observer = {});

/// Spells out what only the host has kernels for.
void prepare_for_accelerator(Graph& graph);
/// Takes what follows a key-value cache out of the plans, if the model has one.
void prepare_for_host(Graph& graph, std::span<const TensorInfo> inputs);

struct LoweredModel {
  LoweredModel(const Graph& neutral, Graph graph);

  int64_t weight_bytes;  ///< of the constants of both graphs
  /// The layers that have quantised operands and yet compute in floats.
  std::vector<std::string> float_layers;
  bool has_integers;
  StagedGraph staged;
};

}  // namespace skiff
