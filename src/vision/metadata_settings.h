// The settings that a model's own file carries.
#pragma once

#include "vision/settings_files.h"

namespace skiff::vision {

/// The NAME of "skiff.NAME", with spaces between.
inline constexpr std::string_view kStorable =
    "labels dict config preset size fit crop-ratio multiple rounding pad-multiple fill "
    "interpolation channels scale mean std activation threshold iou max-boxes head box-threshold "
    "unclip dilate space batch";

/// Lists the keys that a model had before its files were stored, which the files still override.
inline constexpr const char* kOverriddenKeys = "skiff.config.overrides";

/// Whether a key is "skiff.NAME" for one setting, and holds no file.
bool is_setting_key(std::string_view key);

/// Ultralytics' keys, RapidOCR's dictionary, the stored files unless the user names another, and
/// "skiff.NAME" for any setting, in that order.
void read_metadata(Sheet& sheet, const Metadata& metadata, const Purpose& purpose);

}  // namespace skiff::vision
