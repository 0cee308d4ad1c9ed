// Settings that come with a model: the YAML files of Paddle's toolkits, and ONNX metadata.
#pragma once

#include <map>
#include <string>

#include "vision/sheet.h"

namespace skiff::vision {

/// The inference.yml, infer_cfg.yml or deploy.yaml beside a model's file; empty without one.
std::string find_settings_file(const std::string& model_path);

/// `post_process` is the name that PaddleOCR gives this kind of model's last step, or empty for
/// other models: the file of another kind of model is refused, and so is a step that Skiff lacks.
void read_settings_file(Sheet& sheet, const std::string& path, std::string_view post_process);

/// The key under which metadata holds the text of such a file; empty for "none".
inline constexpr const char* kStoredConfig = "skiff.config";

/// Ultralytics' keys, RapidOCR's dictionary, the stored file unless the user names another, and
/// "skiff.NAME" for any setting, in that order.
void read_metadata(Sheet& sheet, const std::map<std::string, std::string>& metadata,
                   std::string_view post_process);

}  // namespace skiff::vision
