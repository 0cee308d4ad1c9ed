// The files that describe a model: where they lie, and how they travel in its metadata.
#pragma once

#include <map>
#include <string>

#include "vision/sheet.h"

namespace skiff::vision {

using Metadata = std::map<std::string, std::string>;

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

/// What a file is read for.
struct Purpose {
  std::string_view post_process;  ///< see read_paddle_settings
  Size fixed;                     ///< the size of the model's input, or 0x0 where that is free
};

/// Those beside a model's file. `named` is a file that takes the place of its kind, "none", or
/// empty.
SettingsFiles find_settings_files(const std::string& model_path, const std::string& named);
void read_settings_files(Sheet& sheet, const SettingsFiles& files, const Purpose& purpose);

/// Whether the metadata holds files, or says that there are none. Then none is looked for.
bool has_stored_files(const Metadata& metadata);
SettingsFiles stored_files(const Metadata& metadata);
/// What must be added to `existing` for it to hold just these. With `even_none`, it says so if
/// there are none.
Metadata files_as_metadata(const SettingsFiles& files, const Metadata& existing, bool even_none);

}  // namespace skiff::vision
