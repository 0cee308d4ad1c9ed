// The files that describe a model: where they lie, and which reader each needs.
#pragma once

#include <string>

#include "vision/config/layered_config.h"

namespace skiff::vision {

struct SettingsFile {
  std::string source;  ///< its path, or "metadata"
  std::string text;    ///< empty where there is no such file
};

struct SettingsFiles {
  SettingsFile paddle;     ///< inference.yml, infer_cfg.yml or deploy.yaml
  SettingsFile names;      ///< the labels or dictionary that it refers to
  SettingsFile model;      ///< config.json
  SettingsFile processor;  ///< preprocessor_config.json
};

/// Those beside a model's file. `named` is a file that takes the place of its kind, "none", or
/// empty.
SettingsFiles find_settings_files(const std::string& model_path, const std::string& named);
void read_settings_files(LayeredConfig& config, const SettingsFiles& files);

}  // namespace skiff::vision
