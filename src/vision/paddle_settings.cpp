#include "vision/paddle_settings.h"

#include "vision/fields.h"
#include "vision/paddle_transforms.h"
#include "vision/text.h"

namespace skiff::vision {
namespace {

constexpr std::string_view kSections =
    "PreProcess Preprocess PostProcess Deploy transform_ops transforms";

/// The toolkits ignore unknown keys at the top of a file. These would be there by mistake.
constexpr std::string_view kMeaningfulKeys =
    "PreProcess Preprocess PostProcess Deploy transform_ops transforms NMS label_list "
    "draw_threshold character_dict use_space_char Topk MultiLabelThreshOutput ThreshOutput "
    "class_id_map_file thresh box_thresh unclip_ratio use_dilation nms_threshold score_threshold "
    "keep_top_k DecodeImage ResizeImage CropImage NormalizeImage DetResizeForTest RecResizeImg "
    "Resize Normalize Pad PadStride Padding Permute mean std scale is_scale norm_type size "
    "target_size resize_short keep_ratio interp interpolation img_mode to_rgb to_bgr fill_value "
    "stride size_divisor limit_side_len limit_type resize_long";

void copy_names(Sheet& sheet, const Entry& names) {
  Names read = read_names(names);
  if (!read.entries.empty()) sheet.set_labels(std::move(read));
}

void copy_number(Sheet& sheet, std::string_view name, double value) {
  sheet.set(name, skiff::format("{}", value));
}

void read_text_boxes_step(Sheet& sheet, Fields& step) {
  copy_number(sheet, "threshold", step.number("thresh", 0.3));
  copy_number(sheet, "box-threshold", step.number("box_thresh", 0.6));
  copy_number(sheet, "unclip", step.number("unclip_ratio", 2));
  sheet.set("dilate", step.flag("use_dilation", false) ? "yes" : "no");
  step.choice("score_mode", "fast");
  step.choice("box_type", "quad");
  // The usual value only bounds the toolkit's work. A smaller one would be meant to drop lines.
  require(step.integer("max_candidates", 1000) >= 1000,
          "Skiff keeps every line, and lacks a 'max_candidates' below 1000");
}

void read_ocr_step(Sheet& sheet, std::string_view name, Fields& step) {
  if (name == "DBPostProcess") {
    read_text_boxes_step(sheet, step);
  } else if (name == "CTCLabelDecode") {
    copy_names(sheet, step.get("character_dict"));
    if (step.has("use_space_char")) {
      sheet.set("space", step.flag("use_space_char", true) ? "yes" : "no");
    }
    step.pass("character_dict_path");  // see referred_names_file
  } else {
    copy_names(sheet, step.get("label_list"));
  }
  step.pass("model_name key multi_head");  // which network of a distillation was exported
}

void read_class_step(Sheet& sheet, std::string_view name, Fields& step) {
  if (name == "Topk") {
    step.pass("topk");  // the caller says how many to list
  } else if (name == "MultiLabelThreshOutput") {
    sheet.set(hint::kMultiLabel, "yes");
    copy_number(sheet, "threshold", step.number("threshold", 0.5));
  } else if (name == "ThreshOutput") {
    require(step.number("threshold", 0) == 0.5 && step.integer("default_label_index", 0) == 0,
            "Skiff puts the likeliest class first, which only a 'threshold' of 0.5 does");
    if (step.has("label_0") || step.has("label_1")) {
      sheet.set_labels({.entries = {step.text("label_0", "0"), step.text("label_1", "1")}});
    }
  } else if (name == "ScoreOutput") {
    sheet.set("activation", "none");
    step.pass("decimal_places");
  } else {
    require(is_among(name, "PersonAttribute VehicleAttribute TableAttribute"),
            "Skiff lacks this step");
    // These only word the attributes' scores, which Skiff reports as they are.
    sheet.set(hint::kMultiLabel, "yes");
    for (const std::string& key : step.keys()) {
      if (key.ends_with("threshold")) step.pass(key);
    }
  }
  copy_names(sheet, step.get("label_list"));
  step.pass("class_id_map_file delimiter");  // see referred_names_file
}

/// Either {name: Name, arguments...} or {Name: {arguments...}, ...}.
void read_post_process(Sheet& sheet, Fields& after, std::string_view post_process) {
  if (after.has("name")) {
    std::string name = after.text("name");
    if (name.starts_with("Distillation")) name.erase(0, std::string_view("Distillation").size());
    const bool is_ocr = name.ends_with("PostProcess") || name.ends_with("LabelDecode");
    require(!is_ocr || name == post_process,
            "its last step is {}, so it belongs to another kind of model", name);
    within(name, [&] {
      (is_ocr ? read_ocr_step : read_class_step)(sheet, name, after);
      after.finish();
    });
    return;
  }
  if (is_among(post_process, "DBPostProcess CTCLabelDecode") && !after.keys().empty()) {
    read_ocr_step(sheet, post_process, after);
    return after.finish();
  }
  const std::string main = after.text("main_indicator", "");
  std::vector<std::string> names = after.keys();
  std::erase_if(names, [&](const std::string& name) {
    // Beside the main step, the toolkit runs the others and drops their results.
    return is_among(name, "main_indicator SavePreLabel") ||
           (after.has(main) && name != main && after.get(name).is_map());
  });
  require(names.size() <= 1, "expected one step with its arguments indented below it, found {}",
          join(names, ", "));
  if (names.empty()) return;
  within(names[0], [&] {
    Fields step(after.get(names[0]));
    read_class_step(sheet, names[0], step);
    step.finish();
  });
}

void read_suppression(Sheet& sheet, Fields& nms) {
  nms.choice("name", "multiclassnms");
  if (nms.has("nms_threshold")) copy_number(sheet, "iou", nms.number("nms_threshold"));
  if (const double least = nms.number("score_threshold", 0);
      least > parse_number(sheet.peek("threshold"))) {
    copy_number(sheet, "threshold", least);
  }
  const int most = nms.integer("keep_top_k", -1);
  if (most > 0) sheet.set("max-boxes", std::to_string(most));
  const int candidates = nms.integer("nms_top_k", -1);  // which bounds the toolkit's work
  require(candidates < 0 || candidates >= most, "Skiff lacks an 'nms_top_k' below 'keep_top_k'");
  require(nms.number("nms_eta", 1) == 1, "Skiff lacks an 'nms_eta' other than 1");
  nms.pass("normalized return_index return_rois_num trt cpu");
  nms.finish();
}

void read_detection_file(Sheet& sheet, Fields& root, const std::string& model_name) {
  read_transforms(sheet, root.get("Preprocess"),
                  {Toolkit::kDetection, model_name, root.text("arch", "")});
  if (root.has("draw_threshold")) copy_number(sheet, "threshold", root.number("draw_threshold"));
  within("NMS", [&] {
    Fields nms(root.get("NMS"));
    read_suppression(sheet, nms);
  });
  root.require_off("layout_nms layout_unclip_ratio layout_merge_bboxes_mode");
}

}  // namespace

void read_paddle_settings(Sheet& sheet, const std::string& text, std::string_view post_process) {
  const Document document(text, Document::Syntax::kYaml);
  Fields root(document.root());
  Fields global(root.get("Global"));
  const std::string model_name = global.text("model_name", "");
  global.finish_among(kSections);
  if (root.has("PreProcess")) {
    Fields before(root.get("PreProcess"));
    const Entry& transforms = before.get("transform_ops");
    within("PreProcess", [&] { before.finish(); });
    read_transforms(sheet, transforms, {Toolkit::kClasOrOcr, model_name});
    within("PostProcess", [&] {
      Fields after(root.get("PostProcess"));
      read_post_process(sheet, after, post_process);
    });
  } else if (root.has("Preprocess")) {
    read_detection_file(sheet, root, model_name);
  } else {
    require(root.has("Deploy"), "expected PreProcess, Preprocess or Deploy in it");
    Fields deploy(root.get("Deploy"));
    read_transforms(sheet, deploy.get("transforms"), {Toolkit::kSegmentation, model_name});
    deploy.finish_among(kMeaningfulKeys);
  }
  copy_names(sheet, root.get("label_list"));
  root.finish_among(kMeaningfulKeys);
}

std::string referred_names_file(const std::string& text) {
  if (text.find("class_id_map_file") == std::string::npos &&
      text.find("character_dict_path") == std::string::npos) {
    return {};
  }
  const Document document(text, Document::Syntax::kYaml);
  Fields after(Fields(document.root()).get("PostProcess"));
  std::vector<Fields> steps = {after};
  for (const char* name : {"Topk", "MultiLabelThreshOutput", "ThreshOutput"}) {
    steps.emplace_back(after.get(name));
  }
  for (Fields& step : steps) {
    if (step.has("class_id_map_file") && !step.has("label_list")) {
      return step.text("class_id_map_file");
    }
  }
  return after.has("character_dict") ? "" : after.text("character_dict_path", "");
}

}  // namespace skiff::vision
