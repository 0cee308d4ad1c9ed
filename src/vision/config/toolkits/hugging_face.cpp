// A preprocessor_config.json holds only some of its processor's arguments, and the same argument
// may differ between processors: a size of 224 is a square to ViT's, the shorter side to CLIP's,
// and the crop to ConvNeXt's. The table has each one's defaults and habits, as of
// transformers 4.57.
#include "vision/config/toolkits/hugging_face.h"

#include <utility>

#include "vision/config/toolkits/map_reader.h"
#include "vision/config/toolkits/transform_chain.h"

namespace skiff::vision {
namespace {

struct ImageProcessor {
  /// What a size of one number means.
  enum class Side : uint8_t { kSquare, kShorter, kUnknown };

  std::string_view names;        ///< before "ImageProcessor" or "FeatureExtractor"
  std::string_view model_types;  ///< those that have it by default
  Side side;
  Size size;     ///< with kShorter, the shorter side and the most that the longer may be
  int resample;  ///< Pillow's number
  int crop;      ///< the default side; negative if it is off by default
  const char* mean;
  const char* deviation;
  bool normalises = true;
};

constexpr const char* kClipMean = "0.48145466,0.4578275,0.40821073";
constexpr const char* kClipDeviation = "0.26862954,0.26130258,0.27577711";
constexpr auto kSquareSide = ImageProcessor::Side::kSquare;
constexpr auto kShorterSide = ImageProcessor::Side::kShorter;

// clang-format off
constexpr ImageProcessor kProcessors[] = {
    {"ViT", "vit vit_mae vit_msn swin swinv2 swiftformer dinat nat ijepa",
     kSquareSide, {224, 224}, 2, 0, "0.5", "0.5"},
    {"DeiT Beit", "deit beit data2vec-vision", kSquareSide, {256, 256}, 3, 224, "0.5", "0.5"},
    {"Siglip", "siglip", kSquareSide, {224, 224}, 3, 0, "0.5", "0.5"},
    {"EfficientNet", "efficientnet", kSquareSide, {346, 346}, 0, -289, "0.5", "0.5"},
    {"Segformer", "segformer upernet",
     kSquareSide, {512, 512}, 2, 0, kImageNetMean, kImageNetDeviation},
    {"DPT", "dpt", kSquareSide, {384, 384}, 3, 0, "0.5", "0.5"},
    {"ConvNext", "convnext convnextv2 resnet regnet cvt van",
     kShorterSide, {384, kMaxSide}, 2, 0, "0.5", "0.5"},
    {"CLIP Bit", "clip bit dinov2 focalnet hiera",
     kShorterSide, {224, kMaxSide}, 3, 224, kClipMean, kClipDeviation},
    {"MobileNetV1 MobileNetV2", "mobilenet_v1 mobilenet_v2",
     kShorterSide, {256, kMaxSide}, 2, 224, "0.5", "0.5"},
    {"MobileViT", "mobilevit mobilevitv2",
     kShorterSide, {224, kMaxSide}, 2, 256, nullptr, nullptr, false},
    {"Levit", "levit", kShorterSide, {224, kMaxSide}, 3, 224, kImageNetMean, kImageNetDeviation},
    {"PoolFormer", "poolformer",
     kShorterSide, {224, kMaxSide}, 3, 224, kImageNetMean, kImageNetDeviation},
    {"Detr ConditionalDetr DeformableDetr", "detr table-transformer conditional_detr deformable_detr",
     kShorterSide, {800, 1333}, 2, 0, kImageNetMean, kImageNetDeviation},
    {"Yolos", "yolos", kShorterSide, {800, 1333}, 2, 0, kImageNetMean, kImageNetDeviation},
    {"RTDetr", "rt_detr rt_detr_v2 d_fine",
     kSquareSide, {640, 640}, 2, 0, kImageNetMean, kImageNetDeviation, false},
};
// clang-format on

/// For a file that names none, and so must say all that matters.
constexpr ImageProcessor kUnnamedProcessor = {
    "", "", ImageProcessor::Side::kUnknown, {}, 2, 0, nullptr, nullptr};

constexpr std::string_view kSoftmaxDetectors = "detr table-transformer yolos";
constexpr std::string_view kRealTimeDetectors = "rt_detr rt_detr_v2 d_fine";
constexpr std::string_view kSigmoidDetectors = "conditional_detr deformable_detr dab-detr deta";

/// transformers ignores keys that it does not know. These would be meant to count.
constexpr std::string_view kProcessorKeys =
    "do_resize do_center_crop do_rescale do_normalize do_flip_channel_order do_pad size crop_size "
    "crop_pct pad_size max_size resample rescale_factor image_mean image_std mean std scale "
    "interpolation shortest_edge longest_edge height width image_processor_type";

const ImageProcessor* processor_of_model(std::string_view model_type) {
  for (const ImageProcessor& processor : kProcessors) {
    if (is_among(model_type, processor.model_types)) return &processor;
  }
  return nullptr;
}

const ImageProcessor& find_processor(MapReader& file, std::string_view model_type) {
  const std::string type =
      file.text("image_processor_type", file.text("feature_extractor_type", "").c_str());
  if (type.empty()) {
    if (model_type.empty() && file.has("crop_pct")) model_type = "convnext";
    const ImageProcessor* usual = processor_of_model(model_type);
    return usual != nullptr ? *usual : kUnnamedProcessor;
  }
  const std::string name =
      type.substr(0, std::min(type.find("ImageProcessor"), type.find("FeatureExtractor")));
  for (const ImageProcessor& processor : kProcessors) {
    if (is_among(name, processor.names)) return processor;
  }
  fail("Skiff lacks the processor {}", type);
}

/// A number, [height, width], or {height, width}.
Size read_exact_size(MapReader& file, std::string_view key) {
  if (!file.get(key).is_map()) return file.sides(key, kHeightFirst);
  return within(key, [&] {
    MapReader sides(file.get(key));
    const Size size = {sides.sides("width", {}).width, sides.sides("height", {}).width};
    sides.pass_nulls();
    sides.finish();
    return size;
  });
}

/// kStretch, kWithin, or kCorner for a size that bounds each axis.
ResizeConfig read_size_map(const DocumentNode& map) {
  MapReader sides(map);
  ResizeConfig resize = {Fit::kWithin};
  if (sides.has("height") || sides.has("width")) {
    resize = {Fit::kStretch, {sides.integer("width"), sides.integer("height")}};
  } else if (sides.has("max_height")) {
    resize = {Fit::kCorner, {sides.integer("max_width"), sides.integer("max_height")}};
  } else {
    const int longest = sides.has("shortest_edge") ? sides.integer("longest_edge", kMaxSide)
                                                   : sides.integer("longest_edge");
    resize.size = {std::min(sides.integer("shortest_edge", longest), longest), longest};
  }
  sides.pass_nulls();
  sides.finish();
  return resize;
}

ResizeConfig read_size(MapReader& file, const ImageProcessor& processor, bool crops) {
  const DocumentNode& size = file.get("size");
  const int longest = file.integer("max_size", 0);
  if (size.is_map()) return within("size", [&] { return read_size_map(size); });
  if (size.is_null() && processor.side != ImageProcessor::Side::kUnknown) {
    if (processor.side == kSquareSide) return {Fit::kStretch, processor.size};
    return {Fit::kWithin, {processor.size.width, longest > 0 ? longest : processor.size.height}};
  }
  const Size sides = file.sides("size", kHeightFirst);
  if (size.is_list()) return {Fit::kStretch, sides};
  if (longest > 0) return {Fit::kWithin, {std::min(sides.width, longest), longest}};
  if (processor.side == kShorterSide) return {Fit::kWithin, {sides.width, processor.size.height}};
  require(processor.side == kSquareSide || !crops,
          "a size of {} may be a square or the shorter side; add 'image_processor_type'",
          sides.width);
  return {Fit::kStretch, sides};
}

int enlarged_side(int side, double crop_ratio) {
  require(crop_ratio >= 0.1 && crop_ratio <= 2, "'crop_pct' must be from 0.1 to 2");
  return static_cast<int>(side / crop_ratio);
}

void read_resize(MapReader& file, const ImageProcessor& processor, bool crops,
                 TransformChain& chain) {
  ResizeConfig resize = read_size(file, processor, crops);
  Size& size = resize.size;
  const std::string how =
      interpolation_of(file.text("resample", std::to_string(processor.resample).c_str()), true);
  const bool by_shorter_side = resize.fit == Fit::kWithin && size.height == kMaxSide;
  if (processor.names == "ConvNext") {
    const double ratio = file.number("crop_pct", 0.875);
    const int side = size.width;
    if (by_shorter_side && side < 384) {
      chain.resize_shorter_side(enlarged_side(side, ratio), how);
      return chain.crop({side, side});
    }
    if (by_shorter_side) resize = {Fit::kStretch, {side, side}};
  } else if (processor.names == "PoolFormer") {
    const double ratio = file.number("crop_pct", 0.9);
    const bool is_square = by_shorter_side || size.width == size.height;
    size = {enlarged_side(size.width, ratio),
            is_square ? kMaxSide : enlarged_side(size.height, ratio)};
    if (is_square) resize.fit = Fit::kWithin;
  } else if (by_shorter_side && processor.names == "Levit") {
    size.width = enlarged_side(size.width, 0.875);
  } else if (by_shorter_side && file.flag("use_square_size", false)) {
    resize = {Fit::kStretch, {size.width, size.width}};
  }
  if (resize.fit == Fit::kCorner) {
    require(size.width == size.height ||
                (file.has("pad_size") && read_exact_size(file, "pad_size") == size),
            "Skiff takes 'max_height' and 'max_width' only if equal, or with the same 'pad_size'");
    resize.fit = Fit::kWithin;
  }
  chain.resize(resize.fit, size, how);
  if (processor.names == "Yolos" && resize.fit == Fit::kWithin && !file.has("pad_size")) {
    chain.round_sides(16, Rounding::kDown);
  } else if (file.has("ensure_multiple_of")) {
    chain.round_sides(file.integer("ensure_multiple_of"), Rounding::kNearest);
  }
}

void read_levels(MapReader& file, const ImageProcessor& processor, TransformChain& chain) {
  const bool rescales = file.flag("do_rescale", true);
  std::string scale = rescales ? file.text("rescale_factor", "1/255") : "1";
  if (file.flag("rescale_offset", false) && rescales) {
    chain.normalise(std::exchange(scale, "1"), "1", "1");
  }
  const bool is_usual = processor.names.empty() ? file.has("image_mean") : processor.normalises;
  if (file.flag("do_normalize", is_usual)) {
    const std::string mean = file.channel_values("image_mean", processor.mean);
    chain.normalise(scale, mean, file.channel_values("image_std", processor.deviation));
  } else {
    chain.normalise(scale, "0", "1");
  }
  if (file.flag("include_top", processor.names == "EfficientNet")) {
    chain.normalise("1", "0", file.channel_values("image_std", processor.deviation));
  }
  const bool flips = file.flag("do_flip_channels", processor.names == "MobileViT");
  if (file.flag("do_flip_channel_order", file.flag("flip_channel_order", flips))) {
    chain.swap_channels();
  }
  file.pass("rescale_factor image_mean image_std");  // where their step is off
}

/// A detection transformer's scores follow the slightest change of its input.
void follow_detectors_to_the_pixel(LayeredConfig& config, const ImageProcessor& processor) {
  const bool is_detr = is_among("Detr", processor.names);
  if (is_detr && config.peek("multiple") == "1") config.set("rounding", "torchvision");
  if ((is_detr || is_among(processor.names, "Yolos RTDetr")) &&
      config.peek("interpolation") == "pillow-linear") {
    config.set("interpolation", "pillow-linear-fixed");
  }
}

void read_processor(LayeredConfig& config, MapReader& file) {
  const ImageProcessor& processor = find_processor(file, config.facts.model_type);
  TransformChain chain;
  const bool is_unnamed = processor.names.empty();
  const bool crops =
      file.flag("do_center_crop", is_unnamed ? file.has("crop_size") : processor.crop > 0);
  if (file.flag("do_resize", !is_unnamed || file.has("size"))) {
    read_resize(file, processor, crops, chain);
  } else {
    file.pass("size max_size resample crop_pct ensure_multiple_of");
  }
  if (crops) {
    const int side = std::abs(processor.crop);
    chain.crop(file.has("crop_size") || side == 0 ? read_exact_size(file, "crop_size")
                                                  : Size{side, side});
  }
  read_levels(file, processor, chain);
  // Without pad_size, pictures are padded only to the largest of their batch.
  if (file.flag("do_pad", processor.names != "RTDetr") && file.has("pad_size")) {
    chain.pad_to(read_exact_size(file, "pad_size"), "0");
  }
  file.pass("crop_size pad_size do_convert_rgb do_convert_annotations do_reduce_labels");
  file.require_off("keep_aspect_ratio size_divisor size_divisibility");
  file.pass_nulls();
  file.finish_among(kProcessorKeys);
  for (const std::string& key : file.keys()) {
    if (key.starts_with("do_") && !file.was_read(key)) file.require_off(key);
  }
  chain.write(config);
  follow_detectors_to_the_pixel(config, processor);
  // The processor suits a model that takes any size. An export that fixes it takes no other.
  if (const Size fixed = config.facts.fixed_size; fixed.area() > 0 && chain.follows_picture()) {
    config.set_source(kFromInput);
    config.set("fit", "stretch");
    config.set("size", to_string(fixed));
  }
}

/// timm's evaluation transform, at the size of the export if that is fixed.
void read_timm(LayeredConfig& config, MapReader& json) {
  Size size = json.has("input_size") ? json.sides("input_size", kHeightFirst) : Size{224, 224};
  double ratio = json.number("crop_pct", 0.875);
  if (const Size fixed = config.facts.fixed_size; fixed.area() > 0 && fixed != size) {
    size = fixed;
    if (json.has("test_input_size") && json.sides("test_input_size", kHeightFirst) == fixed) {
      ratio = json.number("test_crop_pct", ratio);
    }
  }
  TransformChain chain;
  chain.resize_and_crop(
      json.choice("crop_mode", "center squash") == "center" ? Fit::kCrop : Fit::kSquash, size,
      skiff::format("{}/{}", size.shorter(), enlarged_side(size.shorter(), ratio)),
      interpolation_of(json.text("interpolation", "bicubic"), true));
  chain.normalise("1/255", json.channel_values("mean", kImageNetMean),
                  json.channel_values("std", kImageNetDeviation));
  json.finish_among("input_size crop_pct crop_mode interpolation mean std");
  chain.write(config);
}

void read_model_names(LayeredConfig& config, MapReader& json) {
  ClassNames names = read_names(json.get(json.has("id2label") ? "id2label" : "label_names"));
  if (names.entries.empty() && json.has("label2id")) {
    MapReader classes(json.get("label2id"));
    names.entries = classes.keys();
    for (const std::string& name : names.entries) names.classes.push_back(classes.integer(name));
  }
  config.set_labels(std::move(names));
}

void read_model_kind(LayeredConfig& config, MapReader& json) {
  const std::string& type = json.get("model_type").text;
  config.facts.model_type = type;
  if (is_among(type, kSoftmaxDetectors)) config.set("head", "detr");
  if (is_among(type, kSigmoidDetectors)) config.set("head", "detr-sigmoid");
  if (is_among(type, kRealTimeDetectors)) {
    config.set("head", json.flag("use_focal_loss", true) ? "detr-sigmoid" : "detr");
    config.facts.is_rt_detr = true;
  }
  constexpr std::pair<std::string_view, std::string_view> kTasks[] = {
      {"ForImageClassification", "classify"},
      {"ForObjectDetection", "detect"},
      {"ForSemanticSegmentation", "segment"},
      {"ForSegmentation", "detect"},
      {"ForInstanceSegmentation", "segment each object"},
      {"ForUniversalSegmentation", "segment each object"},
      {"ForDepthEstimation", "estimate depth"}};
  for (const DocumentNode* architecture : json.get("architectures").items) {
    const std::string& name = architecture->text;
    for (const auto& [suffix, task] : kTasks) {
      if (name.ends_with(suffix)) config.set_task(task);
    }
    const std::string family = name.substr(0, name.find("For", 1));
    if (!type.empty()) continue;
    if (is_among(family, "Detr Yolos TableTransformer")) config.set("head", "detr");
    if (is_among(family, "RTDetr RTDetrV2 DFine ConditionalDetr DeformableDetr DabDetr Deta")) {
      config.set("head", "detr-sigmoid");
    }
  }
  const std::string problem = json.choice(
      "problem_type", "single_label_classification multi_label_classification regression");
  if (problem == "multi_label_classification") config.facts.is_multi_label = true;
  if (problem == "regression") config.set("activation", "none");
}

/// Early versions of timm put pretrained_cfg's keys at the top.
bool is_flat_timm(MapReader& json) {
  return json.has("architecture") && json.get("input_size").is_list() && json.has("crop_pct");
}

}  // namespace

bool is_model_config_json(const std::string& text) {
  try {
    const Document document(text, Document::Syntax::kJson);
    if (!document.root().is_map()) return false;
    MapReader json(document.root());
    if (json.has("vocab_size")) return false;  // a model for text
    const std::string& type = json.get("model_type").text;
    return json.has("id2label") || json.has("label2id") || json.has("pretrained_cfg") ||
           json.get("problem_type").text.ends_with("label_classification") ||
           json.get("problem_type").text == "regression" || json.get("architectures").is_list() ||
           is_flat_timm(json) || processor_of_model(type) != nullptr ||
           is_among(type, kSigmoidDetectors);
  } catch (const Error&) {  // Reading it will name the fault, if it was meant to be one.
    return text.find("id2label") != std::string::npos ||
           text.find("pretrained_cfg") != std::string::npos;
  }
}

void read_config_json(LayeredConfig& config, const std::string& text) {
  const Document document(text, Document::Syntax::kJson);
  MapReader json(document.root());
  if (json.has("pretrained_cfg")) {
    within("pretrained_cfg", [&] {
      MapReader timm(json.get("pretrained_cfg"));
      read_model_names(config, timm);
      read_timm(config, timm);
    });
  } else if (is_flat_timm(json)) {
    read_timm(config, json);
  }
  read_model_names(config, json);
  read_model_kind(config, json);
  json.finish_among("id2label problem_type pretrained_cfg");
}

void read_preprocessor_json(LayeredConfig& config, const std::string& text) {
  const Document document(text, Document::Syntax::kJson);
  MapReader file(document.root());
  if (file.has("data_config")) {  // from transformers' wrapper of timm
    MapReader timm(file.get("data_config"));
    return read_timm(config, timm);
  }
  read_processor(config, file);
}

}  // namespace skiff::vision
