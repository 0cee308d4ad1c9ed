#include "vision/config/metadata.h"

#include "vision/config/settings_files.h"
#include "vision/config/toolkits/ultralytics.h"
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
    read_ultralytics(config, metadata);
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
