#include "vision/config/settings_files.h"

#include "base/file.h"
#include "vision/config/toolkits/hugging_face.h"
#include "vision/config/toolkits/paddle.h"

namespace skiff::vision {
namespace {

SettingsFile load_settings_file(const std::string& path) {
  if (path.empty()) return {};
  return {path, join(read_entries(path), "\n")};
}

/// In any letter case. Empty without one.
std::string find_in(const std::string& folder, std::string_view wanted) {
  for (const std::string& name : list_folder(folder)) {
    std::string path = skiff::format("{}/{}", folder, name);
    if (lower_case(name) == wanted && is_file(path)) return path;
  }
  return {};
}

bool mentions(std::string_view text, std::string_view words) {
  return std::ranges::any_of(split(words, ' '), [&](const std::string& word) {
    return text.find(word) != std::string_view::npos;
  });
}

bool has_paddle_section(const SettingsFile& file) {
  return mentions(file.text, "PreProcess Preprocess: \"Preprocess\" Deploy: \"Deploy\"");
}

SettingsFile find_paddle_file(const std::string& folder) {
  SettingsFile found;
  for (const std::string stem : {"inference", "infer_cfg", "deploy"}) {
    for (const char* suffix : {".yml", ".yaml"}) {
      SettingsFile file = load_settings_file(find_in(folder, stem + suffix));
      if (has_paddle_section(found)) {
        require(!has_paddle_section(file) || file.text == found.text,
                "'{}' and '{}' differ; set config to one of them", found.source, file.source);
      } else if (!file.text.empty()) {
        found = std::move(file);
      }
    }
  }
  return found;
}

/// The toolkit resolves the path from wherever it runs. Only the file's own folder is searched
/// here, so that a downloaded model cannot bring other files into answers and packed models.
SettingsFile find_names_file(const SettingsFile& paddle) {
  const std::string path = within(skiff::format("cannot use '{}'", paddle.source),
                                  [&] { return referred_names_file(paddle.text); });
  if (path.empty()) return {};
  const std::string folder = folder_of(paddle.source) + "/";
  const bool stays_inside = !path.starts_with('/') && path.find("..") == std::string::npos;
  if (stays_inside && is_file(folder + path)) return load_settings_file(folder + path);
  return load_settings_file(is_file(folder + name_of(path)) ? folder + name_of(path) : "");
}

/// A repository keeps its exports in a folder such as onnx/, below its settings. Above any other
/// folder, a file may well be another model's.
std::string find_in_repository(const std::string& folder, std::string_view name) {
  std::string path = find_in(folder, name);
  if (!path.empty()) return path;
  const std::string whole = real_path(folder);
  if (!lower_case(name_of(whole)).starts_with("onnx")) return {};
  path = skiff::format("{}/{}", folder_of(whole), name);
  return is_file(path) ? path : "";
}

SettingsFile find_model_config(const std::string& folder) {
  const std::string path = find_in_repository(folder, "config.json");
  if (path.empty()) return {};
  std::string text(as_text(MappedFile(path).bytes()));
  std::erase(text, '\0');  // so that one in UTF-16 is recognised, and refused by name
  return is_model_config_json(text) ? load_settings_file(path) : SettingsFile();
}

void find_hugging_face_files(const std::string& folder, SettingsFiles& files) {
  if (files.model.text.empty()) files.model = find_model_config(folder);
  // Paddle's repositories describe the same steps in both forms, with processors of their own.
  if (files.processor.text.empty() && files.paddle.text.empty()) {
    files.processor = load_settings_file(find_in_repository(folder, "preprocessor_config.json"));
  }
}

}  // namespace

SettingsFiles find_settings_files(const std::string& model_path, const std::string& named) {
  SettingsFiles files;
  if (named == "none") return files;
  if (!named.empty()) {
    const SettingsFile file = load_settings_file(named);
    if (!lower_case(named).ends_with(".json") || has_paddle_section(file)) {
      files.paddle = file;
    } else {
      const bool is_model = is_model_config_json(file.text);
      require(is_model || mentions(file.text, "\"do_ \"size\" \"image_ \"data_config\""),
              "'{}' describes neither a model nor its pre-processing", named);
      (is_model ? files.model : files.processor) = file;
      find_hugging_face_files(folder_of(named), files);
    }
  }
  if (!model_path.empty()) {
    if (named.empty()) files.paddle = find_paddle_file(folder_of(model_path));
    find_hugging_face_files(folder_of(model_path), files);
  }
  files.names = find_names_file(files.paddle);
  return files;
}

void read_settings_files(LayeredConfig& config, const SettingsFiles& files) {
  const auto read = [&](const SettingsFile& file, const auto& reader) {
    if (file.text.empty()) return;
    config.set_source(file.source);
    const std::string name =
        file.source == "metadata" ? "the stored settings file" : "'" + file.source + "'";
    within(skiff::format("cannot use {} (set config to 'none' to do without it)", name),
           [&] { reader(config, file.text); });
  };
  read(files.model, read_config_json);
  read(files.processor, read_preprocessor_json);
  read(files.paddle, read_paddle_settings);
  read(files.names,
       [](LayeredConfig& to, const std::string& text) { to.set_labels(names_in_lines(text)); });
}

}  // namespace skiff::vision
