// Turns the settings that a model needs into metadata, which read_metadata takes up again.
#include <algorithm>

#include "vision/labels.h"
#include "vision/presets.h"
#include "vision/recipe.h"
#include "vision/text.h"
#include "vision/toolkit_settings.h"

namespace skiff::vision {
namespace {

constexpr std::string_view kStorable =
    "labels dict config preset size fit crop-ratio multiple pad-multiple fill interpolation "
    "channels scale mean std threshold iou head box-threshold unclip dilate batch";

/// The task is not known yet, so its own settings are checked only when it runs.
void check_storable(const Settings& given) {
  const std::vector<std::string> names = split(kStorable, ' ');
  for (const auto& [name, value] : given) {
    require(std::find(names.begin(), names.end(), name) != names.end(),
            "there is no setting '{}' to store; there are {}", name, join(names, ", "));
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
  Settings all = given;
  if (!model.metadata().contains(kStoredConfig) && !all.contains("config")) {
    const std::string beside = find_settings_file(model.path());
    if (!beside.empty()) all.emplace("config", beside);
  }
  std::map<std::string, std::string> metadata;
  for (const auto& [name, value] : all) {
    if (name == "config") {
      metadata[kStoredConfig] = value == "none" ? "" : join(read_entries(value), "\n");
    } else if (name == "labels" || name == "dict") {
      metadata["skiff.labels"] = join(read_entries(value), "\n");
    } else {
      metadata["skiff." + name] = value;
    }
  }
  return metadata;
}

}  // namespace skiff::vision
