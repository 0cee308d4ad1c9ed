#include "skiff/pack.h"

#include "base/components.h"
#include "base/file_ledger.h"
#include "formats/native/native.h"
#include "passes/weights/weights.h"
#include "runtime/model_state.h"
#include "runtime/out_of_memory.h"
#include "runtime/precision/precision_plan.h"

namespace skiff {
namespace {

std::optional<DType> narrow_type(const std::string& weights) {
  if (weights == "fp16") return DType::kFloat16;
  if (weights == "int8") return DType::kInt8;
  require(weights.empty() || weights == "fp32",
          "weights cannot be stored as '{}': choose fp32, fp16 or int8", weights);
  return std::nullopt;
}

}  // namespace

std::vector<std::byte> pack(const Model& model, const PackOptions& options) {
  return guarded([&] {
    const Model::State& state = model.state();
    Network network = state.network;
    // Damage must not get a new checksum.
    if (network.check_weights) network.check_weights();
    network.packed_layers = state.layer_names;
    network.fp32_layers = planned_fp32_layers(state, options.precision_plan);
    std::sort(network.fp32_layers.begin(), network.fp32_layers.end());
    for (const auto& [key, value] : options.metadata) network.metadata[key] = value;
    const std::optional<DType> narrow = narrow_type(options.weights);
    if constexpr (kHasImporter || has_operator("PackedMatMul")) {
      if (narrow) passes::narrow_packed_weights(network.graph, *narrow, network.fp32_layers);
    }
    return native::write(network, narrow);
  });
}

void pack(const Model& model, const std::string& path, const PackOptions& options) {
  guarded([&] {
    const FileLedger ledger(model.state().network.files);
    note_output(path);
    write_file(path, pack(model, options));
  });
}

}  // namespace skiff
