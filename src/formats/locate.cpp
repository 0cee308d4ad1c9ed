#include "formats/locate.h"

#include <algorithm>
#include <span>

#include "base/ascii.h"
#include "base/error.h"
#include "base/file.h"
#include "base/file_ledger.h"
#include "formats/external_data.h"
#include "formats/mistaken_files.h"

namespace skiff {
namespace {

using Names = std::vector<std::string>;

/// Enough for explain_non_model.
constexpr size_t kHeadBytes = 512;

std::string bare_name(const std::string& file) { return file.substr(file.rfind('/') + 1); }
/// With its folder.
std::string stem_of(const std::string& file) {
  return folder_prefix(file) + bare_name(file).substr(0, bare_name(file).rfind('.'));
}
std::string extension_of(const std::string& file) {
  return lower_case(file.substr(stem_of(file).size()));
}

bool is_one_of(const std::string& text, std::initializer_list<std::string_view> choices) {
  return std::find(choices.begin(), choices.end(), text) != choices.end();
}

std::string inside(const std::string& folder, const std::string& name) {
  return folder.ends_with('/') ? folder + name : folder + "/" + name;
}

FileTree tree_of(const std::string& folder) { return {folder, list_folder(folder)}; }

/// A folder's listing also names its folders and its broken links.
bool is_real(const FileTree& tree, const std::string& file) {
  return tree.root.empty() || is_file(inside(tree.root, file));
}

std::span<const std::string> starting_with(const FileTree& tree, const std::string& prefix) {
  const auto first = std::lower_bound(tree.files.begin(), tree.files.end(), prefix);
  return {first, std::find_if(first, tree.files.end(),
                              [&](const std::string& file) { return !file.starts_with(prefix); })};
}

bool is_old_graph_name(const std::string& file) {
  return is_one_of(lower_case(bare_name(file)), {"__model__", "model"});
}
bool is_old_weights_name(const std::string& file) {
  return is_one_of(lower_case(bare_name(file)), {"__params__", "params", "weights"});
}
bool is_paddle_name(const std::string& file) {
  return is_old_graph_name(file) || is_one_of(extension_of(file), {".pdmodel", ".json"});
}

bool is_tflite_name(const std::string& file) {
  return is_one_of(extension_of(file), {".tflite", ".lite", ".task"});
}

std::string combined_weights(const FileTree& tree, const std::string& program) {
  for (const std::string& file : starting_with(tree, stem_of(program) + ".")) {
    if (stem_of(file) == stem_of(program) && extension_of(file) == ".pdiparams") return file;
  }
  if (!is_old_graph_name(program)) return "";
  const std::string folder = folder_prefix(program);
  std::string found;
  for (const std::string& file : starting_with(tree, folder)) {
    if (folder_prefix(file) == folder && is_old_weights_name(file) && is_real(tree, file))
      found = file;
  }
  return found;
}

/// A parameter may have any name, such as "conv1_weights" or "fc_0.w_0", but not a document's.
bool may_be_parameter(const std::string& file) {
  const std::string name = lower_case(bare_name(file));
  return !name.starts_with('.') && !is_old_graph_name(name) && !is_tflite_name(name) &&
         !is_one_of(name, {"license", "notice", "readme"}) &&
         !is_one_of(extension_of(name),
                    {".onnx", ".onnx_data", ".data", ".nb", ".skiff", ".pdmodel", ".pdiparams",
                     ".info", ".json", ".yml", ".yaml", ".txt", ".md", ".py", ".jpg", ".png"});
}

bool names_a_graph(const FileTree& tree, const std::string& file) {
  if (bare_name(file) == "param.nb") return false;  // the weights of a __model__.nb
  // macOS leaves "._model.onnx" about.
  if (file.starts_with('.') || file.find("/.") != std::string::npos) return false;
  const std::string extension = extension_of(file);
  if (!is_paddle_name(file) && !is_tflite_name(file) &&
      !is_one_of(extension, {".onnx", ".nb", ".skiff"}))
    return false;
  if (!is_real(tree, file)) return false;
  // Model folders hold other JSON files too. A program has weights, or opens with its magic.
  if (extension != ".json" || !combined_weights(tree, file).empty()) return true;
  return !tree.root.empty() &&
         peek_at_file(inside(tree.root, file), 256).find("\"base_code\"") != std::string::npos;
}

bool is_whole_onnx(const std::string& path) {
  const MappedFile file(path);
  try {
    const std::set<std::string> data = external_data_files(file.bytes());
    return std::all_of(data.begin(), data.end(), [&](const std::string& location) {
      return is_file(inside(folder_of(path), location));
    });
  } catch (const Error&) {
    return false;
  }
}

/// Whether the graph and its weights are there, and not an LFS pointer or the like in their place.
bool is_complete(const FileTree& tree, const std::string& graph) {
  if (is_paddle_name(graph) && paddle_weights(tree, graph).empty()) return false;
  if (tree.root.empty()) return true;
  const std::string path = inside(tree.root, graph);
  const std::string start = peek_at_file(path, kHeadBytes);
  if (extension_of(graph) == ".task" && start.starts_with("PK")) return true;
  if (!explain_non_model(as_bytes(start)).empty()) return false;
  if (extension_of(graph) == ".onnx") return is_whole_onnx(path);
  const std::string weights = is_paddle_name(graph) ? combined_weights(tree, graph) : "";
  if (weights.empty()) return true;
  const std::string head = peek_at_file(inside(tree.root, weights), kHeadBytes);
  return head.empty() || explain_non_model(as_bytes(head)).empty();
}

/// Whether `copy` is likely to be `graph` in another form. Packing a model into its own folder thus
/// changes nothing for that folder, and Paddle 3 may save one model in both its encodings.
bool yields_to(const std::string& copy, const std::string& graph) {
  if (extension_of(copy) == ".skiff") {
    return extension_of(graph) != ".skiff" && folder_prefix(graph) == folder_prefix(copy);
  }
  return extension_of(copy) == ".pdmodel" && extension_of(graph) == ".json" &&
         stem_of(graph) == stem_of(copy);
}

/// Those that `wanted` names as a prefix or a folder.
Names graphs_under(const FileTree& tree, const std::string& wanted) {
  Names graphs;
  for (const std::string& file : starting_with(tree, wanted)) {
    const bool is_named = wanted.empty() || stem_of(file) == wanted || file[wanted.size()] == '/';
    if (is_named && names_a_graph(tree, file)) graphs.push_back(file);
  }
  return graphs;
}

/// The complete ones that lie least deep. Where none is complete, all take part: a program may need
/// no weights, and otherwise loading it says what is missing.
Names best_graphs(const FileTree& tree, Names graphs) {
  if (graphs.size() < 2) return graphs;
  Names complete = graphs;
  std::erase_if(complete, [&](const std::string& graph) { return !is_complete(tree, graph); });
  if (!complete.empty()) graphs = complete;
  // Repositories keep TFLite files, often several, as further exports of their model.
  const auto is_original = [](const std::string& graph) {
    return !is_tflite_name(graph) && extension_of(graph) != ".skiff";
  };
  if (std::any_of(graphs.begin(), graphs.end(), is_original)) std::erase_if(graphs, is_tflite_name);

  const auto depth = [](const std::string& file) {
    return std::count(file.begin(), file.end(), '/');
  };
  Names best;
  for (const std::string& graph : graphs) {
    const auto is_better = [&](const std::string& other) {
      return depth(other) < depth(graph) || yields_to(graph, other);
    };
    if (std::none_of(graphs.begin(), graphs.end(), is_better)) best.push_back(graph);
  }
  return best;
}

std::string graph_of_weights(const FileTree& tree, const std::string& weights,
                             const std::string& shown) {
  Names graphs = graphs_under(tree, "");
  std::erase_if(graphs, [&](const std::string& graph) {
    return !is_paddle_name(graph) || combined_weights(tree, graph) != weights;
  });
  require(!graphs.empty(),
          "'{}' holds only weights: put its graph, a .pdmodel or .json file of the same name, "
          "beside it",
          shown);
  return best_graphs(tree, graphs)[0];
}

bool names_weights(const std::string& file) {
  return extension_of(file) == ".pdiparams" || is_old_weights_name(file);
}

/// An archive often unpacks into a folder of its own, and hubs keep exports in one.
void add_subfolders(FileTree& tree) {
  for (const std::string& name : Names(tree.files)) {
    const std::string folder = inside(tree.root, name);
    if (name.starts_with('.') || !is_folder(folder)) continue;
    for (const std::string& file : list_folder(folder)) tree.files.push_back(inside(name, file));
  }
  std::sort(tree.files.begin(), tree.files.end());
}

[[noreturn]] void refuse_folder(const std::string& folder) {
  for (const std::string& name : list_folder(folder)) {
    const std::string path = inside(folder, name);
    if (!is_file(path) ||
        !is_one_of(extension_of(name), {".pdparams", ".pt", ".pth", ".bin", ".safetensors", ".tar",
                                        ".gz", ".tgz", ".zip"})) {
      continue;
    }
    const std::string_view explanation = explain_non_model(MappedFile(path).bytes());
    require(explanation.empty(), "'{}' holds no model; its '{}' {}", folder, name, explanation);
  }
  fail(
      "'{}' holds no model: expected a .onnx, .tflite, .pdmodel, .nb or .skiff file, a Paddle "
      ".json, or "
      "__model__",
      folder);
}

std::string locate_in_folder(const std::string& folder) {
  FileTree tree = tree_of(folder);
  const Names graphs = graphs_under(tree, "");
  const auto can_run = [&](const std::string& graph) {
    return !is_tflite_name(graph) && is_complete(tree, graph);
  };
  if (std::none_of(graphs.begin(), graphs.end(), can_run)) add_subfolders(tree);
  const std::string graph = choose_graph(tree, "", folder);
  if (graph.empty()) refuse_folder(folder);
  return inside(folder, graph);
}

}  // namespace

bool FileTree::has(const std::string& file) const {
  return std::binary_search(files.begin(), files.end(), file) && is_real(*this, file);
}

std::string folder_prefix(const std::string& file) { return file.substr(0, file.rfind('/') + 1); }

std::string choose_graph(const FileTree& tree, const std::string& wanted,
                         const std::string& shown) {
  if (tree.has(wanted))
    return names_weights(wanted) ? graph_of_weights(tree, wanted, shown) : wanted;
  const Names graphs = best_graphs(tree, graphs_under(tree, wanted));
  require(graphs.size() < 2, "'{}' holds several models: name one of {}", shown,
          join(graphs, ", "));
  return graphs.empty() ? "" : graphs[0];
}

Names paddle_weights(const FileTree& tree, const std::string& graph) {
  if (!is_paddle_name(graph)) return {};
  if (const std::string file = combined_weights(tree, graph); !file.empty()) return {file};
  if (extension_of(graph) == ".json") return {};  // Paddle 3 always combines them
  Names files;
  for (const std::string& file : starting_with(tree, folder_prefix(graph))) {
    if (may_be_parameter(file) && is_real(tree, file)) files.push_back(file);
  }
  return files;
}

PathAndPart split_part(const std::string& path,
                       const std::function<bool(const std::string&)>& exists) {
  if (path.find('#') == std::string::npos || exists(path)) return {path, ""};
  for (size_t at = path.rfind('#'); at != 0 && at != std::string::npos;
       at = path.rfind('#', at - 1)) {
    if (exists(path.substr(0, at))) return {path.substr(0, at), path.substr(at)};
  }
  return {path, ""};
}

PathAndPart split_local_part(const std::string& path) {
  // The prefix of a model's files may have a '#' of its own.
  return split_part(path, [&](const std::string& start) {
    if (is_file(start) || is_folder(start)) return true;
    const std::string folder = folder_of(start);
    return is_folder(folder) && !name_of(start).empty() &&
           !graphs_under(tree_of(folder), name_of(start)).empty();
  });
}

std::string locate_graph(const std::string& path) {
  require(!path.empty(), "the model's path is empty");
  if (is_folder(path)) return locate_in_folder(path);
  const std::string folder = folder_of(path);
  const std::string name = name_of(path);
  if (is_file(path) ? !names_weights(name) : !is_folder(folder) || name.empty()) return path;
  const std::string graph = choose_graph(tree_of(folder), name, path);
  return graph.empty() ? path : inside(folder, graph);
}

std::string locate_parameters(const std::string& program) {
  const std::string folder = folder_of(program);
  const std::string file = combined_weights(tree_of(folder), name_of(program));
  return file.empty() ? "" : inside(folder, file);
}

}  // namespace skiff
