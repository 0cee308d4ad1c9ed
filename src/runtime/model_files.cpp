#include "runtime/model_files.h"

#include "base/file.h"
#include "base/file_ledger.h"
#include "runtime/model_state.h"

namespace skiff {

Model load_model_files(const std::string& graph, const std::string& parameters,
                       const Limits& limits) {
  const FileLedger ledger;
  const MappedFile graph_file(graph);
  const MappedFile parameter_file(parameters);
  Model model = Model::load(graph_file.bytes(), parameter_file.bytes(), limits);
  model.state().network.files = ledger.inputs();
  return model;
}

}  // namespace skiff
