// What an importer produces: a graph, and the names by which users know it.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/file_ledger.h"
#include "ir/graph.h"
#include "skiff/model.h"

namespace skiff {

struct Network {
  Graph graph;
  /// As the file declares them, in the order of graph.inputs and graph.outputs. A run is held to
  /// the types of graph.inputs alone, so a format whose sizes are only hints leaves those free.
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::string format;
  std::string path;
  std::map<std::string, std::string> metadata;
  /// All that it was read from, for the ledger of a call that writes.
  std::vector<NotedFile> files;

  // Only a packed file gives the rest.
  /// Sorted, from before any were fused.
  std::vector<std::string> packed_layers;
  /// Its precision plan, sorted.
  std::vector<std::string> fp32_layers;
  /// Throws Error if a constant is damaged, or has changed in the mapped file. Call it before
  /// anything that was computed from them leaves the library. It takes time only at first, and
  /// after a change.
  std::function<void()> check_weights;
  /// The same, but only if the file has changed. Call it before reading constants outside a run:
  /// reading a file that has been cut ends the process.
  std::function<void()> check_file;
};

}  // namespace skiff
