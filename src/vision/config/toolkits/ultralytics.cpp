// The values are Python literals, which are YAML too. The habits are those of Ultralytics 8.4.
#include "vision/config/toolkits/ultralytics.h"

#include "vision/config/toolkits/map_reader.h"

namespace skiff::vision {
namespace {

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

/// From "[rows, columns]".
Size pair_at(const Metadata& metadata, const std::string& key) {
  const Document document(key + ": " + metadata.at(key), Document::Syntax::kYaml);
  return MapReader(document.root()).sides(key, kHeightFirst);
}

/// A dynamic export is padded only as far as its stride needs.
void set_letterbox(LayeredConfig& config, const Metadata& metadata) {
  const bool is_dynamic = config.facts.fixed_size.area() == 0;
  config.set_all(is_dynamic ? "fit=rect fill=114" : "fit=letterbox fill=114");
  if (!is_dynamic) return;
  config.set("pad-multiple", metadata.contains("stride") ? metadata.at("stride") : "32");
}

void read_ultralytics_detector(LayeredConfig& config, const Metadata& metadata) {
  const std::string_view head = ultralytics_head(metadata);
  if (!head.empty()) config.set("head", head);
  if (head == "rtdetr") {
    config.set("fit", "stretch");
  } else {
    set_letterbox(config, metadata);
  }
  if (!metadata.contains("kpt_shape")) return;
  const int size = pair_at(metadata, "kpt_shape").width;
  require(size == 2 || size == 3, "a key point of 'kpt_shape' has 2 or 3 numbers, not {}", size);
  config.facts.keypoint_size = size;
}

void read_ultralytics_task(LayeredConfig& config, const Metadata& metadata) {
  const Size size = pair_at(metadata, "imgsz");
  const std::string task = value_at(metadata, "task");
  config.reset_preprocessing();
  config.set("size", to_string(size));
  config.set("interpolation", "linear-fixed");
  config.facts.ultralytics_task = task;
  if (task == "classify") {
    config.set_all(size.width == size.height ? "fit=crop crop-ratio=1 rounding=torchvision"
                                             : "fit=stretch");
    config.set("interpolation", "pillow-linear-fixed");
    config.set_task(task);
  } else if (task == "semantic") {
    set_letterbox(config, metadata);
    config.set_task("segment");
  } else if (task == "depth") {
    config.set("fit", "stretch");
    config.set_task("estimate depth");
  } else {
    read_ultralytics_detector(config, metadata);
    if (!is_among(task, "detect pose segment obb")) return;
    config.set_all("threshold=0.25 iou=0.7 max-boxes=300");
    config.set_task("detect");
  }
}

}  // namespace

void read_ultralytics(LayeredConfig& config, const Metadata& metadata) {
  if (metadata.contains("imgsz")) read_ultralytics_task(config, metadata);
  const std::string text = value_at(metadata, "names");
  if (text.find_first_of("{[") != 0) return;
  const Document document(text, Document::Syntax::kYaml);
  ClassNames names = read_names(document.root());
  if (config.facts.ultralytics_task == "semantic" && names.entries.size() == 1) {
    names = {.entries = {"background", names.entries[0]}};  // its map has 1 for the one class
  }
  config.set_labels(std::move(names));
}

}  // namespace skiff::vision
