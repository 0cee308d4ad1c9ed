// Each toolkit lists its transforms in its own words, and the same word may differ between them: a
// pair of sizes is (height, width) in PaddleDetection and (width, height) in the others. A table
// for each toolkit turns its transforms into settings.
#include "vision/toolkit_settings.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "base/file.h"
#include "vision/labels.h"
#include "vision/presets.h"
#include "vision/text.h"

namespace skiff::vision {
namespace {

using Node = YAML::Node;

/// A null node for anything that is absent.
Node child(const Node& parent, const char* key) {
  return parent.IsMap() && parent[key] ? parent[key] : Node();
}

std::vector<std::string> scalars(const Node& node) {
  if (node.IsScalar()) return {node.Scalar()};
  std::vector<std::string> items;
  // An unquoted ~ is YAML's null, and also a character in dictionaries.
  const auto text_of = [](const Node& item) {
    return item.IsNull() ? "~" : item.as<std::string>();
  };
  for (const auto& item : node) items.push_back(text_of(node.IsMap() ? item.second : Node(item)));
  return items;
}

/// One transform's arguments, and the sheet that they go to.
struct Step {
  Sheet& sheet;
  Node arguments;
  /// What earlier steps left for later ones.
  struct Progress {
    int shorter_side = 0;
    bool keeps_ratio = false;
    bool is_normalised = false;
  } & progress;

  bool has(const char* key) const { return !child(arguments, key).IsNull(); }
  std::string text(const char* key, const char* fallback = nullptr) const {
    require(has(key) || fallback != nullptr, "'{}' is missing", key);
    return has(key) ? join(scalars(arguments[key]), ",") : fallback;
  }
  bool flag(const char* key, bool fallback) const {
    return has(key) ? arguments[key].as<bool>() : fallback;
  }
  int integer(const char* key) const {
    require(has(key), "'{}' is missing", key);
    return arguments[key].as<int>();
  }
  /// The last two numbers of a list, as width and height.
  std::string width_first(const char* key) const { return sides(key, false); }
  std::string height_first(const char* key) const { return sides(key, true); }

  void resize(std::string_view fit, const std::string& size) const {
    sheet.set("fit", fit);
    sheet.set("size", size);
  }
  /// By OpenCV's number or by name. The sheet refuses any that is left as it was.
  void interpolate(const std::string& name, const std::string& prefix = {}) const {
    const std::map<std::string, std::string> aliases = {
        {"0", "nearest"}, {"1", "linear"},        {"2", "cubic"},
        {"3", "area"},    {"bilinear", "linear"}, {"bicubic", "cubic"}};
    const auto found = aliases.find(lower_case(name));
    sheet.set("interpolation", prefix + (found == aliases.end() ? name : found->second));
  }
  void normalise(const std::string& scale, const char* mean, const char* deviation) const {
    sheet.set("scale", scale);
    sheet.set("mean", text("mean", mean));
    sheet.set("std", text("std", deviation));
  }

 private:
  std::string sides(const char* key, bool swapped) const {
    const std::vector<std::string> parts = split(text(key), ',');
    if (parts.size() == 1) return parts[0];
    const std::string& first = parts[parts.size() - 2];
    return swapped ? parts.back() + "x" + first : first + "x" + parts.back();
  }
};

struct Transform {
  std::string_view name;
  void (*read)(const Step&);
};

void ignore(const Step& /*step*/) {}

/// With no bound on the longer side.
void resize_shorter_side(const Step& step, int side) {
  step.resize("within", to_string(Size{side, kMaxSide}));
  step.progress.shorter_side = side;
}

void clas_resize(const Step& step) {
  if (step.has("resize_short")) {
    resize_shorter_side(step, step.integer("resize_short"));
  } else {
    step.resize("stretch", step.width_first("size"));
  }
  const bool is_pillow = lower_case(step.text("backend", "cv2")) == "pil";
  step.interpolate(step.text("interpolation", "linear"), is_pillow ? "pillow-" : "");
}

void clas_crop(const Step& step) {
  require(step.progress.shorter_side > 0, "Skiff crops only after resize_short");
  const std::vector<std::string> sides = split(step.text("size"), ',');
  require(sides.front() == sides.back(), "Skiff crops only a square");
  step.resize("crop", sides[0]);
  step.sheet.set("crop-ratio", skiff::format("{}/{}", sides[0], step.progress.shorter_side));
}

/// As PaddleX reads it: resize_long is an upper limit.
void ocr_detection_resize(const Step& step) {
  step.sheet.set("multiple", "32");
  if (step.has("image_shape")) return step.resize("stretch", step.height_first("image_shape"));
  if (step.has("resize_long")) return step.resize("shrink", step.text("resize_long"));
  step.resize(step.text("limit_type", "min") == "min" ? "enlarge" : "shrink",
              step.text("limit_side_len", "736"));
}

void ocr_line_resize(const Step& step) {
  step.resize("corner", step.height_first("image_shape"));
  step.sheet.set_all("mean=0.5 std=0.5");
}

/// PaddleClas and PaddleOCR.
constexpr Transform kTransformOps[] = {
    {"DecodeImage",
     [](const Step& step) {
       step.sheet.set("channels", step.text("img_mode", step.flag("to_rgb", true) ? "rgb" : "bgr"));
     }},
    {"ResizeImage", clas_resize},
    {"CropImage", clas_crop},
    {"DetResizeForTest", ocr_detection_resize},
    {"RecResizeImg", ocr_line_resize},
    {"SVTRRecResizeImg", ocr_line_resize},
    {"ClsResizeImg", ocr_line_resize},
    {"NormalizeImage",
     [](const Step& step) {
       step.normalise(step.text("scale", "1/255"), "0.485,0.456,0.406", "0.229,0.224,0.225");
     }},
    {"ToCHWImage", ignore},
    {"KeepKeys", ignore},
};

void detection_resize(const Step& step) {
  // Before PaddleDetection 2.0, a max_size other than 0 meant to keep the ratio.
  const bool is_old = step.has("max_size");
  step.progress.keeps_ratio =
      is_old ? step.integer("max_size") != 0 : step.flag("keep_ratio", true);
  step.resize(step.progress.keeps_ratio ? "within" : "stretch",
              is_old && step.progress.keeps_ratio
                  ? step.text("target_size") + "x" + step.text("max_size")
                  : step.height_first("target_size"));
  step.interpolate(step.text("interp", "1"));
}

void detection_normalise(const Step& step) {
  step.normalise(step.flag("is_scale", true) ? "1/255" : "1", "0", "1");
  if (step.text("norm_type", "mean_std") == "none") step.sheet.set_all("mean=0 std=1");
  step.progress.is_normalised = true;
}

void detection_permute(const Step& step) {
  if (!step.flag("to_bgr", false)) return;
  require(!step.progress.is_normalised, "Skiff swaps channels only before it normalises");
  step.sheet.set("channels", "bgr");
}

void pad_to(const Step& step, const std::string& size, const std::string& levels) {
  require(step.progress.keeps_ratio, "Skiff pads only after a resize that keeps the ratio");
  step.resize("corner", size);
  step.sheet.set("fill", split(levels, ',')[0]);
}

constexpr Transform kDetectionTransforms[] = {
    {"Resize", detection_resize},
    {"LetterBoxResize",
     [](const Step& step) {
       step.resize("letterbox", step.height_first("target_size"));
       step.sheet.set_all("interpolation=area fill=128");
     }},
    {"Pad",
     [](const Step& step) {
       pad_to(step, step.height_first("size"), step.text("fill_value", "114"));
     }},
    {"PadStride",
     [](const Step& step) {
       step.sheet.set("pad-multiple", std::to_string(std::max(step.integer("stride"), 1)));
     }},
    {"NormalizeImage", detection_normalise},
    {"Normalize", detection_normalise},
    {"Permute", detection_permute},
};

void segmentation_resize(const Step& step) {
  step.progress.keeps_ratio = step.flag("keep_ratio", false);
  step.resize(step.progress.keeps_ratio ? "within" : "stretch",
              step.has("target_size") ? step.width_first("target_size") : "512");
  step.sheet.set("multiple", step.text("size_divisor", "1"));
  step.interpolate(step.text("interp", "linear"));
}

constexpr Transform kSegmentationTransforms[] = {
    {"Resize", segmentation_resize},
    {"ResizeByShort",
     [](const Step& step) { resize_shorter_side(step, step.integer("short_size")); }},
    {"ResizeByLong",
     [](const Step& step) {
       step.resize("within", step.text("long_size"));
       step.progress.keeps_ratio = true;
     }},
    {"LimitLong", [](const Step& step) { step.resize("shrink", step.text("max_long")); }},
    {"Padding",
     [](const Step& step) {
       pad_to(step, step.width_first("target_size"), step.text("im_padding_value", "128"));
     }},
    {"Normalize", [](const Step& step) { step.normalise("1/255", "0.5", "0.5"); }},
};

/// Each item is either {type: Name, arguments...} or {Name: {arguments...}}.
void read_transforms(Sheet& sheet, const Node& items, std::span<const Transform> known) {
  require(items.IsSequence(), "expected a list of transforms");
  reset_input_settings(sheet);
  Step::Progress progress;
  for (const Node& item : items) {
    require(item.IsMap() && item.size() > 0, "line {} is not a transform", item.Mark().line + 1);
    const bool is_typed = !child(item, "type").IsNull();
    const auto name = (is_typed ? item["type"] : Node(item.begin()->first)).as<std::string>();
    if (name.ends_with("LabelEncode")) continue;  // for training
    const auto transform = std::find_if(known.begin(), known.end(),
                                        [&](const Transform& entry) { return entry.name == name; });
    try {
      require(transform != known.end(), "Skiff lacks this transform");
      transform->read({sheet, is_typed ? item : Node(item.begin()->second), progress});
    } catch (const Error&) {
      rethrow_within(name);
    }
  }
}

void copy_value(Sheet& sheet, std::string_view name, const Node& value) {
  if (!value.IsNull()) sheet.set(name, value.as<std::string>());
}

/// From a list, or from a map of class to name in any order.
void copy_labels(Sheet& sheet, const Node& names) {
  if (names.size() == 0) return;
  if (!names.IsMap()) return sheet.set_labels(scalars(names));
  std::vector<std::string> labels(names.size());
  for (const auto& item : names) {
    const auto index = item.first.as<size_t>();
    require(index < labels.size(), "there are {} names, but one is for class {}", labels.size(),
            index);
    labels[index] = item.second.as<std::string>();
  }
  sheet.set_labels(std::move(labels));
}

void read_paddlex(Sheet& sheet, const Node& root, std::string_view post_process) {
  const Node after = child(root, "PostProcess");
  const auto name = child(after, "name").as<std::string>("");
  const bool is_ocr = name.ends_with("PostProcess") || name.ends_with("LabelDecode");
  require(!is_ocr || name == post_process,
          "its last step is {}, so it belongs to another kind of model", name);
  read_transforms(sheet, child(root["PreProcess"], "transform_ops"), kTransformOps);
  copy_value(sheet, "threshold", child(after, "thresh"));
  copy_value(sheet, "box-threshold", child(after, "box_thresh"));
  copy_value(sheet, "unclip", child(after, "unclip_ratio"));
  sheet.set("dilate", child(after, "use_dilation").as<bool>(false) ? "yes" : "no");
  copy_labels(sheet, child(after, "character_dict"));
  copy_labels(sheet, child(child(after, "Topk"), "label_list"));
}

void read_root(Sheet& sheet, const Node& root, std::string_view post_process) {
  if (!child(root, "PreProcess").IsNull()) {
    read_paddlex(sheet, root, post_process);
  } else if (!child(root, "Preprocess").IsNull()) {
    read_transforms(sheet, root["Preprocess"], kDetectionTransforms);
    copy_value(sheet, "threshold", child(root, "draw_threshold"));
    copy_value(sheet, "iou", child(child(root, "NMS"), "nms_threshold"));
    copy_labels(sheet, child(root, "label_list"));
  } else {
    require(!child(root, "Deploy").IsNull(), "expected PreProcess, Preprocess or Deploy in it");
    read_transforms(sheet, child(root["Deploy"], "transforms"), kSegmentationTransforms);
  }
}

/// yaml-cpp has exceptions of its own.
template <class Read>
void within(const std::string& context, const Read& read) {
  try {
    read();
  } catch (const YAML::Exception& error) {
    fail("{}: line {}: {}", context, std::max(error.mark.line, 0) + 1, error.msg);
  } catch (const Error&) {
    rethrow_within(context);
  }
}

/// Their values are Python literals, which are YAML too.
void read_ultralytics(Sheet& sheet, const std::map<std::string, std::string>& metadata) {
  const auto task = metadata.find("task");
  reset_input_settings(sheet);
  sheet.set_all(task != metadata.end() && task->second == "classify"
                    ? "fit=crop crop-ratio=1 interpolation=pillow-linear"
                    : "fit=letterbox fill=114");
  const std::vector<std::string> sides = scalars(YAML::Load(metadata.at("imgsz")));
  require(!sides.empty(), "imgsz is empty");
  sheet.set("size", sides.back() + "x" + sides.front());
}

std::vector<std::string> lines_of(std::string text) {
  std::erase(text, '\r');
  if (text.ends_with('\n')) text.pop_back();
  return split(text, '\n');
}

void read_own_keys(Sheet& sheet, const std::map<std::string, std::string>& metadata) {
  constexpr std::string_view kOwn = "skiff.";
  if (metadata.contains("skiff.preset")) apply_preset(sheet, metadata.at("skiff.preset"), "preset");
  sheet.set_source("metadata");
  if (metadata.contains("skiff.size") && sheet.peek("fit") == "none") sheet.set("fit", "stretch");
  for (const auto& [key, value] : metadata) {
    if (key == "skiff.labels") {
      sheet.set_labels(lines_of(value));
    } else if (key.starts_with(kOwn) && key != kStoredConfig) {
      sheet.set(key.substr(kOwn.size()), value);
    }
  }
}

}  // namespace

std::string find_settings_file(const std::string& model_path) {
  if (model_path.empty()) return {};
  const std::string folder = folder_of(model_path);
  const std::vector<std::string> names = list_folder(folder);
  for (const std::string stem : {"inference", "infer_cfg", "deploy"}) {
    for (const std::string& name : names) {
      const std::string lower = lower_case(name);
      if (lower == stem + ".yml" || lower == stem + ".yaml") return folder + "/" + name;
    }
  }
  return {};
}

void read_settings_file(Sheet& sheet, const std::string& path, std::string_view post_process) {
  const std::string text = join(read_entries(path), "\n");
  sheet.set_source(path);
  within(skiff::format("cannot use '{}' (set config to 'none' to do without it)", path),
         [&] { read_root(sheet, YAML::Load(text), post_process); });
}

void read_metadata(Sheet& sheet, const std::map<std::string, std::string>& metadata,
                   std::string_view post_process) {
  sheet.set_source("metadata");
  within("cannot use the model's metadata", [&] {
    if (metadata.contains("imgsz")) read_ultralytics(sheet, metadata);
    const auto names = metadata.find("names");
    if (names != metadata.end() && names->second.find_first_of("{[") == 0) {
      copy_labels(sheet, YAML::Load(names->second));
    }
    if (metadata.contains("character")) sheet.set_labels(lines_of(metadata.at("character")));
    const auto config = metadata.find(kStoredConfig);
    if (config != metadata.end() && !config->second.empty() && !sheet.is_given("config")) {
      read_root(sheet, YAML::Load(config->second), post_process);
    }
    read_own_keys(sheet, metadata);
  });
}

}  // namespace skiff::vision
