#include "formats/locate.h"

#include <algorithm>

#include "base/ascii.h"
#include "base/error.h"
#include "base/file.h"
#include "base/file_ledger.h"
#include "formats/mistaken_files.h"

namespace skiff {
namespace {

using Names = std::vector<std::string>;

std::string stem_of(const std::string& name) { return name.substr(0, name.rfind('.')); }
std::string extension_of(const std::string& name) {
  return lower_case(name.substr(stem_of(name).size()));
}

bool is_one_of(const std::string& text, std::initializer_list<std::string_view> choices) {
  return std::find(choices.begin(), choices.end(), text) != choices.end();
}

std::string inside(const std::string& folder, const std::string& name) {
  return folder.ends_with('/') ? folder + name : folder + "/" + name;
}

bool names_a_graph(const std::string& folder, const std::string& name) {
  const std::string path = inside(folder, name);
  if (name == "param.nb") return false;                       // the weights of a __model__.nb
  if (name.starts_with('.') || !is_file(path)) return false;  // macOS leaves "._model.onnx" about
  if (extension_of(name) == ".json") {
    // Model folders hold other JSON files too. A program opens with its magic, or has weights.
    return peek_at_file(path, 256).find("\"base_code\"") != std::string::npos ||
           !locate_parameters(path).empty();
  }
  return is_one_of(extension_of(name), {".onnx", ".pdmodel", ".nb", ".skiff"}) ||
         is_one_of(lower_case(name), {"__model__", "model"});
}

/// The graphs in a folder; with a stem, only those that have it. A packed file counts only where
/// there is no other, so that packing a model into its own folder changes nothing for that folder.
Names graphs_in(const std::string& folder, const std::string& stem = "") {
  Names graphs;
  Names packed;
  for (const std::string& name : list_folder(folder)) {
    if ((stem.empty() || stem_of(name) == stem) && names_a_graph(folder, name))
      (extension_of(name) == ".skiff" ? packed : graphs).push_back(name);
  }
  if (graphs.empty()) return packed;
  // Paddle 3 may save one model in both its encodings.
  const Names all = graphs;
  std::erase_if(graphs, [&](const std::string& name) {
    return extension_of(name) == ".pdmodel" &&
           std::any_of(all.begin(), all.end(), [&](const std::string& other) {
             return stem_of(other) == stem_of(name) && extension_of(other) == ".json";
           });
  });
  return graphs;
}

std::string the_only(const std::string& folder, const Names& graphs, const std::string& path) {
  require(graphs.size() == 1, "'{}' holds several models: name one of {}", path,
          join(graphs, ", "));
  return inside(folder, graphs[0]);
}

std::string locate_in_folder(const std::string& folder) {
  Names graphs = graphs_in(folder);
  if (!graphs.empty()) return the_only(folder, graphs, folder);
  // An archive often unpacks into a folder of its own, and hubs keep exports in one.
  for (const std::string& name : list_folder(folder)) {
    if (name.starts_with('.') || !is_folder(inside(folder, name))) continue;
    for (const std::string& graph : graphs_in(inside(folder, name)))
      graphs.push_back(inside(name, graph));
  }
  if (!graphs.empty()) return the_only(folder, graphs, folder);

  for (const std::string& name : list_folder(folder)) {
    const std::string path = inside(folder, name);
    if (!is_file(path) ||
        !is_one_of(extension_of(name), {".pdparams", ".pt", ".pth", ".bin", ".safetensors", ".tar",
                                        ".gz", ".tgz", ".zip", ".tflite"})) {
      continue;
    }
    const std::string_view explanation = explain_non_model(MappedFile(path).bytes());
    require(explanation.empty(), "'{}' holds no model; its '{}' {}", folder, name, explanation);
  }
  fail(
      "'{}' holds no model: expected a .onnx, .pdmodel, .nb or .skiff file, a Paddle .json, or "
      "__model__",
      folder);
}

}  // namespace

std::string locate_graph(const std::string& path) {
  require(!path.empty(), "the model's path is empty");
  if (is_folder(path)) return locate_in_folder(path);
  const std::string folder = folder_of(path);
  const std::string name = name_of(path);
  if (!is_file(path)) {
    const Names graphs = is_folder(folder) && !name.empty() ? graphs_in(folder, name) : Names();
    return graphs.empty() ? path : the_only(folder, graphs, path);
  }
  if (extension_of(name) != ".pdiparams" &&
      !is_one_of(lower_case(name), {"__params__", "params", "weights"})) {
    return path;
  }
  for (const std::string& graph : graphs_in(folder)) {
    if (name_of(locate_parameters(inside(folder, graph))) == name &&
        !is_one_of(extension_of(graph), {".onnx", ".nb", ".skiff"})) {
      return inside(folder, graph);
    }
  }
  fail(
      "'{}' holds only weights: put its graph, a .pdmodel or .json file of the same name, beside "
      "it",
      path);
}

std::string locate_parameters(const std::string& program) {
  const std::string folder = folder_of(program);
  const std::string name = name_of(program);
  const bool has_old_name = is_one_of(lower_case(name), {"__model__", "model"});
  std::string found;
  for (const std::string& other : list_folder(folder)) {
    if (stem_of(other) == stem_of(name) && extension_of(other) == ".pdiparams") {
      return inside(folder, other);
    }
    if (has_old_name && is_one_of(lower_case(other), {"__params__", "params", "weights"}) &&
        is_file(inside(folder, other))) {
      found = inside(folder, other);
    }
  }
  return found;
}

}  // namespace skiff
