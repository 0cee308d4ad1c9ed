#include "vision/metadata_settings.h"

#include "vision/fields.h"
#include "vision/presets.h"
#include "vision/text.h"

namespace skiff::vision {
namespace {

constexpr std::string_view kOwnPrefix = "skiff.";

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
void read_ultralytics(Sheet& sheet, const Metadata& metadata) {
  const Document document("imgsz: " + metadata.at("imgsz"), Document::Syntax::kYaml);
  const Size size = Fields(document.root()).sides("imgsz", Fields::Order::kHeightFirst);
  const std::string task = value_at(metadata, "task");
  const std::string_view head = ultralytics_head(metadata);
  reset_input_settings(sheet);
  sheet.set("size", to_string(size));
  if (task == "classify") {
    sheet.set_all(size.width == size.height ? "fit=crop crop-ratio=1" : "fit=stretch");
    sheet.set("interpolation", "pillow-linear");
    sheet.set(hint::kTask, task);
    return;
  }
  sheet.set_all(head == "rtdetr" ? "fit=stretch" : "fit=letterbox fill=114");
  sheet.set(hint::kUltralyticsTask, task);
  if (!head.empty()) sheet.set("head", head);
  if (is_among(task, "detect pose segment")) sheet.set(hint::kTask, "detect");
  if (task == "obb") sheet.set(hint::kTask, "find rotated boxes");
}

/// A text reader's model may have "skiff.det-size" as well as "skiff.size".
std::string setting_of_key(const Sheet& sheet, const std::string& key) {
  std::string name = key.substr(kOwnPrefix.size());
  const std::string part = name.substr(0, 4);
  if (is_among(part, "det- rec- cls-") && (sheet.prefix().empty() || sheet.prefix() == part)) {
    name.erase(0, part.size());
  }
  require(is_among(name, kStorable), "'{}' names no setting of this model; there are {}", key,
          join(split(kStorable, ' '), ", "));
  return name;
}

/// Those that the stored files override, or else the others.
void read_own_keys(Sheet& sheet, const Metadata& metadata, bool overridden) {
  const std::string weaker = value_at(metadata, kOverriddenKeys);
  Metadata own;
  for (const auto& [key, value] : metadata) {
    if (!is_setting_key(key)) continue;
    const std::string name = setting_of_key(sheet, key);
    if (is_among(key, weaker) == overridden) own[name] = value;
  }
  if (own.contains("preset")) apply_preset(sheet, own["preset"], "preset");
  sheet.set_source("metadata");
  if (own.contains("size") && sheet.peek("fit") == "none") sheet.set("fit", "stretch");
  for (const auto& [name, value] : own) {
    if (name == "labels" || name == "dict") {
      sheet.set_labels(names_in_lines(value));
    } else {
      sheet.set(name, value);
    }
  }
}

}  // namespace

bool is_setting_key(std::string_view key) {
  return key.starts_with(kOwnPrefix) && key != "skiff.config" && !key.starts_with("skiff.config.");
}

void read_metadata(Sheet& sheet, const Metadata& metadata, const Purpose& purpose) {
  constexpr std::string_view kContext = "cannot use the model's metadata";
  sheet.set_source("metadata");
  within(kContext, [&] {
    if (metadata.contains("imgsz")) read_ultralytics(sheet, metadata);
    if (const std::string names = value_at(metadata, "names"); names.find_first_of("{[") == 0) {
      const Document document(names, Document::Syntax::kYaml);
      sheet.set_labels(read_names(document.root()));
    }
    if (metadata.contains("character")) {
      sheet.set_labels({.entries = names_in_lines(metadata.at("character")).entries});
    }
    read_own_keys(sheet, metadata, true);
  });
  if (!sheet.is_given("config")) read_settings_files(sheet, stored_files(metadata), purpose);
  within(kContext, [&] { read_own_keys(sheet, metadata, false); });
}

}  // namespace skiff::vision
