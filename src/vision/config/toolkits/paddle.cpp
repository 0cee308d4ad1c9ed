#include "vision/config/toolkits/paddle.h"

#include "vision/config/toolkits/map_reader.h"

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

void read_text_boxes_step(LayeredConfig& config, MapReader& step) {
  config.set_real("threshold", step.number("thresh", 0.3));
  config.set_real("box-threshold", step.number("box_thresh", 0.6));
  config.set_real("unclip", step.number("unclip_ratio", 2));
  config.set_choice("dilate", step.flag("use_dilation", false));
  step.choice("score_mode", "fast");
  step.choice("box_type", "quad");
  // The usual value only bounds the toolkit's work. A smaller one would be meant to drop lines.
  require(step.integer("max_candidates", 1000) >= 1000,
          "Skiff keeps every line, and lacks a 'max_candidates' below 1000");
}

void read_ocr_step(LayeredConfig& config, std::string_view name, MapReader& step) {
  if (name == "DBPostProcess") {
    read_text_boxes_step(config, step);
  } else if (name == "CTCLabelDecode") {
    config.set_labels(read_names(step.get("character_dict")));
    if (step.has("use_space_char")) config.set_choice("space", step.flag("use_space_char", true));
    step.pass("character_dict_path");  // see referred_names_file
  } else {
    config.set_labels(read_names(step.get("label_list")));
  }
  step.pass("model_name key multi_head");  // which network of a distillation was exported
}

void read_class_step(LayeredConfig& config, std::string_view name, MapReader& step) {
  if (name == "Topk") {
    step.pass("topk");  // the caller says how many to list
  } else if (name == "MultiLabelThreshOutput") {
    config.facts.is_multi_label = true;
    config.set_real("threshold", step.number("threshold", 0.5));
  } else if (name == "ThreshOutput") {
    require(step.number("threshold", 0) == 0.5 && step.integer("default_label_index", 0) == 0,
            "Skiff puts the likeliest class first, which only a 'threshold' of 0.5 does");
    if (step.has("label_0") || step.has("label_1")) {
      config.set_labels({.entries = {step.text("label_0", "0"), step.text("label_1", "1")}});
    }
  } else if (name == "ScoreOutput") {
    config.set("activation", "none");
    step.pass("decimal_places");
  } else {
    require(is_among(name, "PersonAttribute VehicleAttribute TableAttribute"),
            "Skiff lacks this step");
    // These only word the attributes' scores, which Skiff reports as they are.
    config.facts.is_multi_label = true;
    for (const std::string& key : step.keys()) {
      if (key.ends_with("threshold")) step.pass(key);
    }
  }
  config.set_labels(read_names(step.get("label_list")));
  step.pass("class_id_map_file delimiter");  // see referred_names_file
}

/// Either {name: Name, arguments...} or {Name: {arguments...}, ...}.
void read_post_process(LayeredConfig& config, MapReader& after) {
  const std::string_view post_process = config.facts.post_process;
  if (after.has("name")) {
    std::string name = after.text("name");
    if (name.starts_with("Distillation")) name.erase(0, std::string_view("Distillation").size());
    const bool is_ocr = name.ends_with("PostProcess") || name.ends_with("LabelDecode");
    require(!is_ocr || name == post_process,
            "its last step is {}, so it belongs to another kind of model", name);
    within(name, [&] {
      (is_ocr ? read_ocr_step : read_class_step)(config, name, after);
      after.finish();
    });
    return;
  }
  if (is_among(post_process, "DBPostProcess CTCLabelDecode") && !after.keys().empty()) {
    read_ocr_step(config, post_process, after);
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
    MapReader step(after.get(names[0]));
    read_class_step(config, names[0], step);
    step.finish();
  });
}

void read_suppression(LayeredConfig& config, MapReader& nms) {
  nms.choice("name", "multiclassnms");
  if (nms.has("nms_threshold")) config.set_real("iou", nms.number("nms_threshold"));
  if (const double least = nms.number("score_threshold", 0);
      least > parse_number(config.peek("threshold"))) {
    config.set_real("threshold", least);
  }
  const int most = nms.integer("keep_top_k", -1);
  if (most > 0) config.set("max-boxes", std::to_string(most));
  const int candidates = nms.integer("nms_top_k", -1);  // which bounds the toolkit's work
  require(candidates < 0 || candidates >= most, "Skiff lacks an 'nms_top_k' below 'keep_top_k'");
  require(nms.number("nms_eta", 1) == 1, "Skiff lacks an 'nms_eta' other than 1");
  nms.pass("normalized return_index return_rois_num trt cpu");
  nms.finish();
}

void read_detection_file(LayeredConfig& config, MapReader& root, const std::string& model_name) {
  read_transforms(config, root.get("Preprocess"),
                  {PaddleToolkit::kDetection, model_name, root.text("arch", "")});
  if (root.has("draw_threshold")) config.set_real("threshold", root.number("draw_threshold"));
  within("NMS", [&] {
    MapReader nms(root.get("NMS"));
    read_suppression(config, nms);
  });
  root.require_off("layout_nms layout_unclip_ratio layout_merge_bboxes_mode");
}

}  // namespace

void read_paddle_settings(LayeredConfig& config, const std::string& text) {
  const Document document(text, Document::Syntax::kYaml);
  MapReader root(document.root());
  MapReader global(root.get("Global"));
  const std::string model_name = global.text("model_name", "");
  global.finish_among(kSections);
  if (root.has("PreProcess")) {
    MapReader before(root.get("PreProcess"));
    const DocumentNode& transforms = before.get("transform_ops");
    within("PreProcess", [&] { before.finish(); });
    read_transforms(config, transforms, {PaddleToolkit::kClasOrOcr, model_name});
    within("PostProcess", [&] {
      MapReader after(root.get("PostProcess"));
      read_post_process(config, after);
    });
  } else if (root.has("Preprocess")) {
    read_detection_file(config, root, model_name);
  } else {
    require(root.has("Deploy"), "expected PreProcess, Preprocess or Deploy in it");
    MapReader deploy(root.get("Deploy"));
    read_transforms(config, deploy.get("transforms"), {PaddleToolkit::kSegmentation, model_name});
    deploy.finish_among(kMeaningfulKeys);
  }
  config.set_labels(read_names(root.get("label_list")));
  root.finish_among(kMeaningfulKeys);
}

std::string referred_names_file(const std::string& text) {
  if (text.find("class_id_map_file") == std::string::npos &&
      text.find("character_dict_path") == std::string::npos) {
    return {};
  }
  const Document document(text, Document::Syntax::kYaml);
  MapReader after(MapReader(document.root()).get("PostProcess"));
  std::vector<MapReader> steps = {after};
  for (const char* name : {"Topk", "MultiLabelThreshOutput", "ThreshOutput"}) {
    steps.emplace_back(after.get(name));
  }
  for (MapReader& step : steps) {
    if (step.has("class_id_map_file") && !step.has("label_list")) {
      return step.text("class_id_map_file");
    }
  }
  return after.has("character_dict") ? "" : after.text("character_dict_path", "");
}

}  // namespace skiff::vision
