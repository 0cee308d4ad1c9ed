// Turns the settings that a model needs into metadata, which read_metadata takes up again.
#include "vision/labels.h"
#include "vision/metadata_settings.h"
#include "vision/presets.h"
#include "vision/recipe.h"
#include "vision/text.h"

namespace skiff::vision {
namespace {

/// The task is not known yet, so its own settings are checked only when it runs.
void check_storable(const Settings& given) {
  for (const auto& [name, value] : given) {
    require(is_among(name, kStorable), "there is no setting '{}' to store; there are {}", name,
            join(split(kStorable, ' '), ", "));
  }
  Sheet sheet;
  apply_preset(sheet, given.contains("preset") ? given.at("preset") : "imagenet", "preset");
  sheet.set_given(given);
  read_framing(sheet);
  read_conversion(sheet, true, true);
}

}  // namespace

std::map<std::string, std::string> settings_as_metadata(const Model& model, const Settings& given) {
  check_storable(given);
  const Metadata& existing = model.metadata();
  const std::string named = given.contains("config") ? given.at("config") : "";
  Metadata metadata;
  if (!named.empty() || !has_stored_files(existing)) {
    metadata =
        files_as_metadata(find_settings_files(model.path(), named), existing, !named.empty());
  }
  const bool stores_files = !metadata.empty();
  for (const auto& [name, value] : given) {
    if (name == "labels" || name == "dict") {
      metadata["skiff.labels"] = join(read_entries(value), "\n");
    } else if (name != "config") {
      metadata["skiff." + name] = value;
    }
  }
  // Files override the model's earlier keys, and yield to the settings given now.
  const auto listed = existing.find(kOverriddenKeys);
  std::vector<std::string> overridden;
  for (const auto& [key, value] : existing) {
    const bool yields = stores_files || (listed != existing.end() && is_among(key, listed->second));
    if (is_setting_key(key) && yields && !metadata.contains(key)) overridden.push_back(key);
  }
  if (!overridden.empty() || listed != existing.end()) {
    metadata[kOverriddenKeys] = join(overridden, " ");
  }
  return metadata;
}

}  // namespace skiff::vision
