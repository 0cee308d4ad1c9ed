// From a file's bytes to a Network: the model of a bundle, its signature, its inputs and outputs.
#include "formats/tflite/import.h"

#include <set>

#include "base/ascii.h"
#include "formats/tflite/graph_importer.h"
#include "formats/tflite/lower/families.h"
#include "formats/tflite/metadata.h"
#include "formats/tflite/quantization.h"
#include "formats/tflite/zip.h"

namespace skiff::tflite {
namespace {

bool has_identifier(Bytes bytes) {
  return bytes.size() >= 8 && as_text(bytes).substr(4, 4) == "TFL3";
}

/// Bundles of language models name their entries without an extension.
std::vector<ZipEntry> models_in_bundle(Bytes bytes) {
  // MediaPipe aligns the entries with leading zeros.
  const std::string_view head = as_text(bytes).substr(0, 128);
  if (!head.substr(std::min(head.find_first_not_of('\0'), head.size())).starts_with("PK\x03\x04")) {
    return {};
  }
  std::vector<ZipEntry> entries = list_zip(bytes);
  std::erase_if(entries, [](const ZipEntry& entry) {
    const std::string name = lower_case(std::string(entry.name));
    return name.starts_with("__macosx/") ||
           !(name.ends_with(".tflite") || name.ends_with(".task") || has_identifier(entry.stored));
  });
  return entries;
}

/// Takes the first "#NAME" off `part`.
std::string_view next_name(std::string_view& part) {
  const std::string_view name = part.substr(0, part.find('#', 1));
  part.remove_prefix(name.size());
  return name.substr(name.empty() ? 0 : 1);
}

/// A name may leave out the extension.
ZipEntry choose_model(const std::vector<ZipEntry>& models, std::string_view name) {
  if (name.empty() && models.size() == 1) return models[0];
  std::vector<std::string> names;
  std::vector<ZipEntry> matches;
  for (const ZipEntry& entry : models) {
    if (entry.name == name) return entry;
    if (entry.name.substr(0, entry.name.rfind('.')) == name) matches.push_back(entry);
    names.emplace_back(entry.name);
  }
  require(!name.empty(), "it is a bundle of models; add '#' and one of these to its path: {}",
          join(names, ", "));
  require(matches.size() == 1, "the bundle has no model '{}'; it has {}", name, join(names, ", "));
  return matches[0];
}

std::string signature_names(const ModelDef& model) {
  std::vector<std::string> names;
  for (const SignatureDef& signature : model.signatures) names.push_back(signature.key);
  return join(names, ", ");
}

/// Without a name it is the first subgraph, as in LiteRT's interpreter.
SignatureDef choose_signature(const ModelDef& model, std::string_view name) {
  for (const SignatureDef& signature : model.signatures) {
    if (name.empty() ? signature.subgraph == 0 : signature.key == name) return signature;
  }
  require(name.empty(), "the model has no signature '{}'; it has {}", name,
          model.signatures.empty() ? "none" : signature_names(model));
  return {};
}

/// Names the inputs or the outputs. A file may repeat a name, or give none.
class Edge {
 public:
  Edge(std::string_view role, std::vector<TensorInfo>& infos, TensorNames aliases)
      : role_(role), infos_(infos), aliases_(std::move(aliases)) {}

  /// A signature names a tensor once for each time that it is listed.
  void add(int64_t index, const TensorDef& tensor, const Type& type) {
    auto alias = aliases_.extract(index);
    add(alias ? alias.mapped() : tensor.name, type);
  }

  void add(const std::string& wanted, const Type& type) {
    std::string name = wanted.empty() ? skiff::format("{}{}", role_, infos_.size()) : wanted;
    while (!taken_.insert(name).second) name += skiff::format("#{}", infos_.size());
    infos_.push_back({name, type.dtype, type.ranked ? std::optional(type.shape) : std::nullopt});
  }

 private:
  std::string_view role_;
  std::vector<TensorInfo>& infos_;
  TensorNames aliases_;
  std::set<std::string> taken_;
};

Items add_inputs(const Subgraph& graph, Builder& builder, Edge& edge) {
  Items items;
  for (const int64_t index : graph.inputs) {
    const TensorDef& tensor = graph.tensors[index];
    const Type type = tensor.declared_type();
    edge.add(index, tensor, type);
    items.push_back({to_reals(builder.input(type), tensor)});
  }
  return items;
}

Vars add_outputs(const Subgraph& graph, const Items& results, Edge& edge) {
  Vars outputs;
  for (const int64_t index : graph.outputs) {
    const TensorDef& tensor = graph.tensors[index];
    const DType dtype = tensor.dtype();
    const Var output = to_levels(results[outputs.size()].in_file_order(), tensor);
    edge.add(index, tensor, {dtype, output.type().shape, output.ranked()});
    outputs.push_back(output);
  }
  return outputs;
}

/// The state goes out of each run and comes back into the next, and starts as zeros. Where the file
/// starts it otherwise, one more input asks for that.
void add_state_inputs(Variables& variables, Builder& builder, Edge& edge) {
  Vars given;
  for (const Variable& variable : variables.state) {
    edge.add("state/" + variable.name, variable.type);
    given.push_back(builder.input(variable.type));
  }
  if (variables.starts_as_zeros()) return variables.set_values(given);
  const Type flag{DType::kBool, {}};
  edge.add("reset_state", flag);
  const Var resets = builder.input(flag);
  for (size_t i = 0; i < given.size(); ++i) {
    if (const Var first = variables.state[i].value) given[i] = select(resets, first, given[i]);
  }
  variables.set_values(given);
}

Network import_flat_buffer(Bytes bytes, std::string_view signature_name, Budget& budget) {
  FlatBuffer buffer(bytes);
  const ModelDef model = parse_model(buffer, bytes);
  const SignatureDef signature = choose_signature(model, signature_name);
  const Subgraph& graph = model.subgraph(signature.subgraph);
  require(!graph.outputs.empty(), "the model has no outputs");
  GraphImporter importer(model, signature.subgraph, budget);
  Builder& builder = importer.builder;

  Network network{.format = "tflite"};
  Edge inputs("input", network.inputs, signature.inputs);
  Edge outputs("output", network.outputs, signature.outputs);
  const Items arguments = add_inputs(graph, builder, inputs);
  builder.set_name("reset_state");
  add_state_inputs(importer.variables, builder, inputs);
  Vars results = add_outputs(graph, importer.run(signature.subgraph, arguments), outputs);
  for (const Variable& variable : importer.variables.state) {
    outputs.add("next_state/" + variable.name, variable.value.type());
    results.push_back(variable.value);
  }
  network.graph = builder.finish(results);

  network.metadata = read_metadata(model, signature.subgraph, bytes, budget);
  if (!model.signatures.empty()) network.metadata["tflite.signatures"] = signature_names(model);
  return network;
}

}  // namespace

bool is_model_or_bundle(Bytes bytes) {
  return has_identifier(bytes) || !models_in_bundle(bytes).empty();
}

Network import_model(Bytes bytes, std::string_view part) {
  Budget budget(bytes.size());
  Tensor inflated;
  for (int depth = 1; !has_identifier(bytes); ++depth) {
    check_nesting(depth);
    const std::vector<ZipEntry> models = models_in_bundle(bytes);
    require(!models.empty(), "the bundle's entry is not a TFLite model");
    const ZipEntry entry = choose_model(models, next_name(part));
    if (entry.is_stored()) {
      bytes = entry.stored;
      continue;
    }
    budget.spend(entry.size);
    inflated = unzip(entry);
    bytes = std::as_bytes(inflated.values<uint8_t>());
    // What is read from it is a second copy, and may itself be packed.
    if (has_identifier(bytes)) budget = Budget(bytes.size());
  }
  return import_flat_buffer(bytes, part.substr(part.empty() ? 0 : 1), budget);
}

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  const auto add = [&](const auto& families) {
    for (const auto family : families) {
      for (const OperatorImporter& importer : family()) names.emplace_back(importer.name);
    }
  };
  add(kBuiltinFamilies);
  add(kCustomFamilies);
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace skiff::tflite
