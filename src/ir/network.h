// What an importer produces: a graph, and the names by which users know it.
#pragma once

#include <map>
#include <string>
#include <vector>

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
};

}  // namespace skiff
