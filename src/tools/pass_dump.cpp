#include "tools/pass_dump.h"

#include "formats/open.h"
#include "ir/text.h"
#include "passes/optimize.h"
#include "runtime/engine.h"
#include "runtime/precision/precision_plan.h"

namespace skiff::tools {

std::vector<GraphDump> dump_passes(const Model& model, const Options& options,
                                   const NamedTensors* inputs) {
  std::vector<GraphDump> dumps;
  const PassObserver observer = [&](std::string_view pass, const Graph& graph) {
    std::string text = to_string(graph);
    // A stage always begins with its specialised graph, even if no size was free.
    if (dumps.empty() || pass == "specialize" || text != dumps.back().text) {
      dumps.push_back({std::string(pass), std::move(text)});
    }
  };
  Model::State& state = model.state();
  Network imported = open_model(model.path());
  observer("import", imported.graph);
  // A packed file holds the optimised graph.
  if (imported.format != "skiff") optimize(std::move(imported.graph), observer);

  const Cancellation cancelled;
  Engine engine(state, options.device,
                {.options = options,
                 .weights = state.packed_weights,
                 .cancelled = cancelled,
                 .fp32_layers = planned_fp32_layers(state, options.precision_plan)});
  lowered(state.network.graph, engine.chosen().lowering_options().quantized, observer);
  if (inputs == nullptr) return dumps;

  std::vector<Tensor> given;
  for (const NamedTensor& input : *inputs) given.push_back(input.tensor);
  std::vector<Tensor> outputs(model.outputs().size());
  engine.observe_passes(observer);
  engine.run(given, outputs);
  return dumps;
}

}  // namespace skiff::tools
