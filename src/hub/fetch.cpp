#include "hub/fetch.h"

#include <algorithm>

#include "base/ascii.h"
#include "base/error.h"
#include "base/file.h"
#include "formats/external_data.h"
#include "formats/locate.h"
#include "platform/path.h"
#include "vision/config/labels.h"
#include "vision/config/toolkits/paddle.h"

namespace skiff::hub {
namespace {

using Files = std::vector<std::string>;

constexpr std::string_view kPaddleSettings[] = {"inference.yml",  "inference.yaml", "infer_cfg.yml",
                                                "infer_cfg.yaml", "deploy.yml",     "deploy.yaml"};
/// These may also lie above a folder of exports such as onnx/.
constexpr std::string_view kHuggingFaceSettings[] = {"config.json", "preprocessor_config.json"};
/// How many of a repository's files an error lists.
constexpr size_t kFilesShown = 20;

class Repository {
 public:
  Repository(const Client& client, const std::string& address)
      : client_(client), address_(address), snapshot_(client.list(address)) {
    tree_.files = snapshot_.files;
    std::ranges::sort(tree_.files);
  }

  const FileTree& tree() const { return tree_; }
  const std::string& wanted() const { return snapshot_.path; }
  std::string local(const std::string& file) const { return snapshot_.folder + "/" + file; }

  /// It passes over those that the repository lacks; whatever reads them says so.
  void download(Files files) const {
    std::erase_if(files,
                  [&](const auto& file) { return !tree_.has(file) || is_file(local(file)); });
    if (!files.empty()) client_.download(address_, snapshot_.folder, files);
  }

  [[noreturn]] void refuse(std::string_view problem) const {
    Files shown = tree_.files;
    if (shown.size() > kFilesShown) {
      shown.resize(kFilesShown);
      shown.emplace_back("...");
    }
    fail("'{}' {}; the repository's files are: {}", address_, problem, join(shown, ", "));
  }

 private:
  const Client& client_;
  std::string address_;
  Snapshot snapshot_;
  FileTree tree_;
};

/// A path that `file` spells relative to its own folder.
std::string beside(const std::string& file, const std::string& path) {
  return platform::to_utf8(platform::to_path(folder_prefix(file) + path).lexically_normal());
}

bool is_yaml(const std::string& file) {
  return lower_case(file).ends_with(".yml") || lower_case(file).ends_with(".yaml");
}

Files settings_beside(const FileTree& tree, const std::string& model) {
  const std::string folder = folder_prefix(model);
  const std::string own = folder.substr(0, folder.size() - 1);
  const bool is_export = !folder.empty() && lower_case(name_of(own)).starts_with("onnx");
  Files found;
  for (const std::string& file : tree.files) {
    const std::string name = lower_case(name_of(file));
    const bool is_beside = folder_prefix(file) == folder;
    const bool is_above = is_export && folder_prefix(file) == folder_prefix(own);
    if ((is_beside && std::ranges::count(kPaddleSettings, name) > 0) ||
        ((is_beside || is_above) && std::ranges::count(kHuggingFaceSettings, name) > 0)) {
      found.push_back(file);
    }
  }
  return found;
}

/// What only the content of a downloaded file tells: external data, labels or a dictionary.
Files referred_by(const Repository& repository, const std::string& file) {
  const std::string path = repository.local(file);
  Files referred;
  try {
    if (is_yaml(file)) {
      const std::string names = vision::referred_names_file(join(vision::read_entries(path), "\n"));
      return {beside(file, names), beside(file, name_of(names))};
    }
    for (const std::string& data : external_data_files(MappedFile(path).bytes()))
      referred.push_back(beside(file, data));
  } catch (const Error&) {
    return {};  // the reader that needs a damaged file has the better message
  }
  return referred;
}

}  // namespace

std::string fetch_model(const Client& client, const std::string& address) {
  const Repository repository(client, address);
  const auto [wanted, part] = split_part(
      repository.wanted(), [&](const std::string& start) { return repository.tree().has(start); });
  const std::string graph = choose_graph(repository.tree(), wanted, address);
  if (graph.empty()) {
    repository.refuse(repository.wanted().empty()
                          ? "holds no ONNX, TFLite or Paddle inference model: export one first"
                          : "does not exist, or holds no model");
  }
  Files described = settings_beside(repository.tree(), graph);
  described.push_back(graph);
  Files all = paddle_weights(repository.tree(), graph);
  all.insert(all.end(), described.begin(), described.end());
  repository.download(all);
  for (const std::string& file : described) repository.download(referred_by(repository, file));
  return repository.local(graph) + part;
}

std::string fetch_file(const Client& client, const std::string& address) {
  const Repository repository(client, address);
  const std::string& file = repository.wanted();
  if (!repository.tree().has(file)) repository.refuse("is not a file");
  Files files;
  if (lower_case(file).ends_with(".json")) files = settings_beside(repository.tree(), file);
  files.push_back(file);
  repository.download(files);
  if (is_yaml(file)) repository.download(referred_by(repository, file));
  return repository.local(file);
}

}  // namespace skiff::hub
