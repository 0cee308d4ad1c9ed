#include "vision/config/metadata.h"

#include "vision/config/settings_files.h"
#include "vision/config/toolkits/map_reader.h"
#include "vision/preprocess/preprocess_config.h"

namespace skiff::vision {
namespace {

constexpr std::string_view kOwnPrefix = "skiff.";
/// Lists the keys that a model had before its files were stored, which the files still override.
constexpr const char* kOverriddenKeys = "skiff.config.overrides";
constexpr const char* kStoredConfig = "skiff.config";
constexpr std::pair<const char*, SettingsFile SettingsFiles::*> kStoredFiles[] = {
    {kStoredConfig, &SettingsFiles::paddle},
    {"skiff.config.names", &SettingsFiles::names},
    {"skiff.config.model", &SettingsFiles::model},
    {"skiff.config.processor", &SettingsFiles::processor}};

/// Whether a key is "skiff.NAME" for one setting, and holds no file.
bool is_setting_key(std::string_view key) {
  return key.starts_with(kOwnPrefix) && key != kStoredConfig && !key.starts_with("skiff.config.");
}

std::string all_setting_names() {
  std::vector<std::string> names;
  for (const SettingSpec& spec : kSettingSpecs) names.emplace_back(spec.name);
  return join(names, ", ");
}

std::string value_at(const Metadata& metadata, const std::string& key) {
  const auto found = metadata.find(key);
  return found == metadata.end() ? "" : found->second;
}

/// Empty where the keys do not tell. Older exports name the network only in their description.
std::string_view ultralytics_head(const Metadata& metadata) {
  const std::string head = value_at(metadata, "head");
  const std::string description = lower_case(value_at(metadata, "description"));
  const auto describes = [&](std::string_view word) {
    return head.empty() && description.starts_with(skiff::format("ultralytics {}", word));
  };
  if (head.starts_with("RTDETR") || describes("rtdetr") || describes("rt-detr")) return "rtdetr";
  if (head == "v10Detect" && value_at(metadata, "end2end") != "False") return "yolov10";
  const bool suppresses = value_at(metadata, "args").find("'nms': True") != std::string::npos;
  return suppresses || value_at(metadata, "end2end") == "True" ? "yolov10" : "";
}

/// Their values are Python literals, which are YAML too.
void read_ultralytics(LayeredConfig& config, const Metadata& metadata) {
  const Document document("imgsz: " + metadata.at("imgsz"), Document::Syntax::kYaml);
  const Size size = MapReader(document.root()).sides("imgsz", kHeightFirst);
  const std::string task = value_at(metadata, "task");
  const std::string_view head = ultralytics_head(metadata);
  config.reset_preprocessing();
  config.set("size", to_string(size));
  if (task == "classify") {
    config.set_all(size.width == size.height ? "fit=crop crop-ratio=1" : "fit=stretch");
    config.set("interpolation", "pillow-linear");
    return config.set_task(task);
  }
  config.set_all(head == "rtdetr" ? "fit=stretch" : "fit=letterbox fill=114");
  config.facts.ultralytics_task = task;
  if (!head.empty()) config.set("head", head);
  if (is_among(task, "detect pose segment")) config.set_task("detect");
  if (task == "obb") config.set_task("find rotated boxes");
}

/// A text reader's model may have "skiff.det-size" as well as "skiff.size".
std::string setting_of_key(const LayeredConfig& config, const std::string& key) {
  std::string name = key.substr(kOwnPrefix.size());
  const std::string part = name.substr(0, 4);
  if (is_among(part, "det- rec- cls-") && (config.prefix().empty() || config.prefix() == part)) {
    name.erase(0, part.size());
  }
  require(is_setting(name), "'{}' names no setting of this model; there are {}", key,
          all_setting_names());
  return name;
}

/// Those that the stored files override, or else the others.
void read_own_keys(LayeredConfig& config, const Metadata& metadata, bool overridden) {
  const std::string weaker = value_at(metadata, kOverriddenKeys);
  Metadata own;
  for (const auto& [key, value] : metadata) {
    if (!is_setting_key(key)) continue;
    const std::string name = setting_of_key(config, key);
    if (is_among(key, weaker) == overridden) own[name] = value;
  }
  if (own.contains("preset")) config.apply_preset(own["preset"]);
  config.set_source("metadata");
  if (own.contains("size") && config.peek("fit") == "none") config.set("fit", "stretch");
  for (const auto& [name, value] : own) {
    if (name == "labels" || name == "dict") {
      config.set_labels(names_in_lines(value));
    } else {
      config.set(SettingKey::named(name), value);
    }
  }
}

SettingsFiles stored_files(const Metadata& metadata) {
  SettingsFiles files;
  for (const auto& [key, file] : kStoredFiles) {
    if (const std::string text = value_at(metadata, key); text != "none")
      files.*file = {"metadata", text};
  }
  return files;
}

/// What must be added to a model's metadata for it to hold just its files.
Metadata files_as_metadata(const Model& model, const std::string& named) {
  if (named.empty() && has_stored_files(model.metadata())) return {};
  const SettingsFiles files = find_settings_files(model.path(), named);
  Metadata added;
  for (const auto& [key, file] : kStoredFiles) {
    const std::string& text = (files.*file).text;
    if (!text.empty() || model.metadata().contains(key)) added[key] = text;
  }
  if (!named.empty() || !added.empty()) added.try_emplace(kStoredConfig);  // even to say "none"
  return added;
}

/// The task is not known yet, so its own settings are checked only when it runs.
void check_storable(const Settings& given) {
  for (const auto& [name, value] : given) {
    require(is_setting(name), "there is no setting '{}' to store; there are {}", name,
            all_setting_names());
  }
  LayeredConfig config(given);
  config.apply_preset(given.contains("preset") ? given.at("preset") : "imagenet");
  read_resize_config(config);
  read_preprocess_config(config, {Fit::kLetterbox});  // which pads, so that `fill` is checked too
}

}  // namespace

bool has_stored_files(const Metadata& metadata) { return metadata.contains(kStoredConfig); }

void read_metadata(LayeredConfig& config, const Metadata& metadata) {
  constexpr std::string_view kContext = "cannot use the model's metadata";
  config.set_source("metadata");
  within(kContext, [&] {
    if (metadata.contains("imgsz")) read_ultralytics(config, metadata);
    if (const std::string names = value_at(metadata, "names"); names.find_first_of("{[") == 0) {
      const Document document(names, Document::Syntax::kYaml);
      config.set_labels(read_names(document.root()));
    }
    if (metadata.contains("character")) {
      config.set_labels({.entries = names_in_lines(metadata.at("character")).entries});
    }
    read_own_keys(config, metadata, true);
  });
  if (!config.is_given("config")) read_settings_files(config, stored_files(metadata));
  within(kContext, [&] { read_own_keys(config, metadata, false); });
}

Metadata settings_as_metadata(const Model& model, const Settings& given) {
  check_storable(given);
  Metadata metadata = files_as_metadata(model, value_at(given, "config"));
  const bool stores_files = !metadata.empty();
  for (const auto& [name, value] : given) {
    if (name == "labels" || name == "dict") {
      metadata["skiff.labels"] = join(read_entries(value), "\n");
    } else if (name != "config") {
      metadata["skiff." + name] = value;
    }
  }
  // Files override the model's earlier keys, and yield to the settings given now.
  const Metadata& existing = model.metadata();
  const std::string listed = value_at(existing, kOverriddenKeys);
  std::vector<std::string> overridden;
  for (const auto& [key, value] : existing) {
    const bool yields = stores_files || is_among(key, listed);
    if (is_setting_key(key) && yields && !metadata.contains(key)) overridden.push_back(key);
  }
  if (!overridden.empty() || existing.contains(kOverriddenKeys)) {
    metadata[kOverriddenKeys] = join(overridden, " ");
  }
  return metadata;
}

}  // namespace skiff::vision
