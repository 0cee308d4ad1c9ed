// The graph between passes, as text: what `skiff inspect --ir` prints.
#pragma once

#include <string>
#include <vector>

#include "skiff/predictor.h"

namespace skiff::tools {

struct GraphDump {
  std::string after;  ///< "import", or a pass
  std::string text;   ///< as in ir/text.h
};

/// Compiles the model at its path anew for options.device, which is not "auto". Gives the graph as
/// imported, and after each pass that changed it. With `inputs`, in the model's order, the model is
/// run on them, and each stage is shown as it is specialised.
std::vector<GraphDump> dump_passes(const Model& model, const Options& options,
                                   const NamedTensors* inputs);

}  // namespace skiff::tools
