// Each toolkit lists its transforms in its own words, and the same word may differ between them: a
// pair of sizes is (height, width) in PaddleDetection and (width, height) in the others. So each
// has a table of its own. The defaults are those of the toolkits' inference code.
#include "vision/paddle_transforms.h"

#include "vision/fields.h"
#include "vision/steps.h"
#include "vision/text.h"

namespace skiff::vision {
namespace {

constexpr auto kWidthFirst = Fields::Order::kWidthFirst;
constexpr auto kHeightFirst = Fields::Order::kHeightFirst;

struct Transform {
  std::string_view name;
  void (*read)(Fields& arguments, Steps& steps, const Dialect& dialect);
};

/// By name, or by the library's number. The sheet refuses any that is left as it was.
std::string interpolation_of(const std::string& name, bool is_pillow) {
  const std::map<std::string, std::string> aliases = {{"0", "nearest"},
                                                      {"1", is_pillow ? "lanczos" : "linear"},
                                                      {"2", is_pillow ? "linear" : "cubic"},
                                                      {"3", is_pillow ? "cubic" : "area"},
                                                      {"bilinear", "linear"},
                                                      {"bicubic", "cubic"},
                                                      {"lanczos4", "lanczos"}};
  const auto found = aliases.find(lower_case(name));
  return (is_pillow ? "pillow-" : "") + (found == aliases.end() ? name : found->second);
}

Size square_of(int side) { return {side, side}; }

void decode_image(Fields& arguments, Steps& steps, const Dialect& /*dialect*/) {
  const bool is_rgb = arguments.flag("to_rgb", true);
  const bool has_both = arguments.has("to_rgb") && arguments.has("img_mode");
  const std::string mode = arguments.choice("img_mode", is_rgb ? "rgb bgr" : "bgr rgb");
  require(!has_both || is_rgb == (mode == "rgb"), "'to_rgb' and 'img_mode' disagree");
  if (mode == "bgr") steps.swap_channels();
  arguments.require_off("channel_first ignore_orientation");
  arguments.pass("to_np backend");
}

void clas_resize(Fields& arguments, Steps& steps, const Dialect& /*dialect*/) {
  const bool is_pillow = arguments.choice("backend", "cv2 pil") == "pil";
  const std::string how = interpolation_of(arguments.text("interpolation", "linear"), is_pillow);
  if (const int side = arguments.integer("resize_short", 0); side > 0) {
    steps.resize_shorter_side(side, how);
  } else {
    steps.resize(Fit::kStretch, arguments.sides("size", kWidthFirst), how);
  }
  arguments.pass("size return_numpy");  // resize_short beats size
}

void clas_normalise(Fields& arguments, Steps& steps, const Dialect& /*dialect*/) {
  steps.normalise(arguments.text("scale", "1/255"), arguments.channel_values("mean", kImageNetMean),
                  arguments.channel_values("std", kImageNetDeviation));
  arguments.choice("channel_num", "3");
  if (!arguments.text("order", "").empty()) arguments.choice("order", "hwc chw");
  arguments.pass("output_fp16");
}

void ocr_detection_resize(Fields& arguments, Steps& steps, const Dialect& dialect) {
  if (arguments.has("image_shape")) {
    arguments.require_off("keep_ratio");
    steps.resize(Fit::kStretch, arguments.sides("image_shape", kHeightFirst), "linear");
    arguments.pass("limit_side_len limit_type resize_long max_side_limit");  // which it beats
    return;
  }
  // PaddleX takes resize_long for an upper limit, and has one by default for PP-OCR's detectors.
  const bool is_ppocr = dialect.model_name.starts_with("PP-OCR") &&
                        dialect.model_name.find("seal") == std::string::npos;
  const bool shrinks =
      !arguments.has("limit_side_len") && (arguments.has("resize_long") || is_ppocr);
  const std::string limit =
      arguments.choice("limit_type", shrinks ? "max min resize_long" : "min max resize_long");
  const int side =
      arguments.integer("limit_side_len", arguments.integer("resize_long", shrinks ? 960 : 736));
  const Fit fit = limit == "min" ? Fit::kEnlarge : limit == "max" ? Fit::kShrink : Fit::kWithin;
  const int longest = arguments.integer("max_side_limit", 4000);
  if (fit == Fit::kEnlarge) arguments.choice("max_side_limit", "4000");
  steps.resize(fit, square_of(std::min(side, longest)), "linear");
  steps.round_sides(32, Rounding::kNearest);
  arguments.pass("keep_ratio");  // which only image_shape heeds
}

void ocr_line_resize(Fields& arguments, Steps& steps, const Dialect& /*dialect*/) {
  const bool always_pads =
      arguments.flag("eval_mode", false) || arguments.flag("infer_mode", false);
  const bool pads = arguments.flag("padding", true) || always_pads;
  steps.resize(pads ? Fit::kCorner : Fit::kStretch, arguments.sides("image_shape", kHeightFirst),
               "linear");
  const std::vector<const Entry*>& shape = arguments.get("image_shape").items;
  if (shape.size() == 3 && shape[0]->text == "1") steps.make_grey();
  steps.normalise("1/255", "0.5", "0.5");
  steps.fill_with("0");
  arguments.pass("infer_mode character_dict_path");
}

/// PaddleClas and PaddleOCR. The model's input decides where the channels' axis goes.
constexpr Transform kTransformOps[] = {
    {"DecodeImage", decode_image},
    {"ResizeImage", clas_resize},
    {"CropImage", [](Fields& arguments, Steps& steps,
                     const Dialect&) { steps.crop(arguments.sides("size", kWidthFirst)); }},
    {"DetResizeForTest", ocr_detection_resize},
    {"RecResizeImg", ocr_line_resize},
    {"SVTRRecResizeImg", ocr_line_resize},
    {"ClsResizeImg", ocr_line_resize},
    {"NormalizeImage", clas_normalise},
    {"ToCHWImage", [](Fields&, Steps&, const Dialect&) {}},
    {"KeepKeys", [](Fields& arguments, Steps&, const Dialect&) { arguments.pass("keep_keys"); }},
};

/// Before PaddleDetection 2.0, a max_size other than 0 meant to keep the ratio, in some networks.
void old_detection_resize(Fields& arguments, Steps& steps, const Dialect& dialect) {
  const std::string how =
      interpolation_of(arguments.text("interp", "1"), !arguments.flag("use_cv2", true));
  const int longest = arguments.integer("max_size");
  const Size target = arguments.sides("target_size", kHeightFirst);
  if (longest != 0 && (dialect.architecture.empty() ||
                       is_among(dialect.architecture, "RCNN RetinaNet FCOS SOLOv2"))) {
    steps.resize(Fit::kWithin, {std::min(target.shorter(), longest), longest}, how);
  } else {
    steps.resize(Fit::kStretch, target, how);
  }
  if (longest != 0 && arguments.has("image_shape")) steps.pad_to(square_of(longest), "0");
  arguments.pass("image_shape resize_box");
}

void detection_resize(Fields& arguments, Steps& steps, const Dialect& dialect) {
  if (arguments.has("max_size")) return old_detection_resize(arguments, steps, dialect);
  steps.resize(arguments.flag("keep_ratio", !dialect.is_paddlex()) ? Fit::kWithin : Fit::kStretch,
               arguments.sides("target_size", kHeightFirst),
               interpolation_of(arguments.text("interp", dialect.is_paddlex() ? "2" : "1"), false));
}

void detection_normalise(Fields& arguments, Steps& steps, const Dialect& /*dialect*/) {
  const char* scale = arguments.flag("is_scale", true) ? "1/255" : "1";
  const std::string mean = arguments.channel_values("mean", kImageNetMean);
  const std::string deviation = arguments.channel_values("std", kImageNetDeviation);
  const bool only_scales = arguments.choice("norm_type", "mean_std none") == "none";
  steps.normalise(scale, only_scales ? "0" : mean, only_scales ? "1" : deviation);
  arguments.pass("is_channel_first");
}

constexpr Transform kDetectionTransforms[] = {
    {"Resize", detection_resize},
    {"LetterBoxResize",
     [](Fields& arguments, Steps& steps, const Dialect&) {
       steps.resize(Fit::kLetterbox, arguments.sides("target_size", kHeightFirst), "area");
       steps.fill_with("127.5");
     }},
    {"Pad",
     [](Fields& arguments, Steps& steps, const Dialect& dialect) {
       steps.pad_to(arguments.sides("size", kHeightFirst),
                    arguments.channel_values("fill_value", dialect.is_paddlex() ? "127.5" : "114"));
     }},
    {"PadStride",
     [](Fields& arguments, Steps& steps, const Dialect& dialect) {
       steps.pad_to_multiple(arguments.integer("stride", dialect.is_paddlex() ? 32 : 0), "0");
     }},
    {"NormalizeImage", detection_normalise},
    {"Normalize", detection_normalise},
    {"Permute",
     [](Fields& arguments, Steps& steps, const Dialect&) {
       if (arguments.flag("to_bgr", false)) steps.swap_channels();
       arguments.pass("channel_first");
     }},
};

void segmentation_resize(Fields& arguments, Steps& steps, const Dialect& dialect) {
  const bool has_size = arguments.has("target_size");
  const Fit fit = arguments.flag("keep_ratio", dialect.is_paddlex()) ? Fit::kWithin : Fit::kStretch;
  const std::string how = interpolation_of(arguments.text("interp", "linear"), false);
  const int multiple = arguments.integer("size_divisor", dialect.is_paddlex() ? 32 : 1);
  if (dialect.is_paddlex() && (!has_size || arguments.get("target_size").text == "-1")) return;
  steps.resize(fit, has_size ? arguments.sides("target_size", kWidthFirst) : square_of(512), how);
  steps.round_sides(std::max(multiple, 1), Rounding::kUp);
}

void segmentation_resize_by_short(Fields& arguments, Steps& steps, const Dialect& /*dialect*/) {
  const int longest =
      static_cast<int>(std::clamp<double>(arguments.number("max_size", kMaxSide), 0, kMaxSide));
  steps.resize(Fit::kWithin, {std::min(arguments.integer("short_size"), longest), longest},
               "linear");
}

void segmentation_limit_long(Fields& arguments, Steps& steps, const Dialect& /*dialect*/) {
  const int most = arguments.integer("max_long", 0);
  const int least = arguments.integer("min_long", 0);
  require(least == 0 || least == most, "Skiff lacks a 'min_long' other than 'max_long'");
  if (most > 0) steps.resize(least > 0 ? Fit::kWithin : Fit::kShrink, square_of(most), "linear");
}

constexpr Transform kSegmentationTransforms[] = {
    {"Resize", segmentation_resize},
    {"ResizeByShort", segmentation_resize_by_short},
    {"ResizeByLong",
     [](Fields& arguments, Steps& steps, const Dialect&) {
       steps.resize(Fit::kWithin, square_of(arguments.integer("long_size")), "linear");
     }},
    {"LimitLong", segmentation_limit_long},
    {"Padding",
     [](Fields& arguments, Steps& steps, const Dialect&) {
       steps.pad_to(arguments.sides("target_size", kWidthFirst),
                    arguments.channel_values("im_padding_value", "127.5"));
       arguments.pass("label_padding_value");
     }},
    {"Normalize",
     [](Fields& arguments, Steps& steps, const Dialect&) {
       steps.normalise("1/255", arguments.channel_values("mean", "0.5"),
                       arguments.channel_values("std", "0.5"));
     }},
};

std::span<const Transform> transforms_of(Toolkit toolkit) {
  if (toolkit == Toolkit::kClasOrOcr) return kTransformOps;
  if (toolkit == Toolkit::kDetection) return kDetectionTransforms;
  return kSegmentationTransforms;
}

/// From either {type: Name, arguments...} or {Name: {arguments...}}.
std::pair<std::string, Fields> open_transform(const Entry& item) {
  require(item.is_map() && !item.items.empty(), "line {} is not a transform", item.line);
  Fields fields(item);
  if (fields.has("type")) {
    std::string name = fields.text("type");
    return {std::move(name), std::move(fields)};
  }
  const std::vector<std::string> keys = fields.keys();
  require(keys.size() == 1,
          "{}expected one transform with its arguments indented below it, found {}", item.where(),
          join(keys, ", "));
  return {keys[0], Fields(fields.get(keys[0]))};
}

}  // namespace

void read_transforms(Sheet& sheet, const Entry& list, const Dialect& dialect) {
  // Aliases let every transform draw on the whole file, so their number bounds the time.
  constexpr size_t kMaxTransforms = 64;
  require(list.is_list() && list.items.size() <= kMaxTransforms,
          "{}expected a list of at most {} transforms", list.where(), kMaxTransforms);
  const std::span<const Transform> known = transforms_of(dialect.toolkit);
  Steps steps;
  bool is_first = true;
  bool is_planar = false;
  for (const Entry* item : list.items) {
    std::pair<std::string, Fields> opened = open_transform(*item);
    const std::string& name = opened.first;
    if (name.ends_with("LabelEncode")) continue;  // for training
    within(name, [&] {
      const auto transform = std::ranges::find(known, name, &Transform::name);
      require(transform != known.end(), "Skiff lacks this transform");
      require(is_first || name != "DecodeImage", "it must come first");
      // The others would take the planes of colour for rows.
      require(!is_planar || is_among(name, "Normalize NormalizeImage PadStride KeepKeys"),
              "it must come before the channels are moved to the front");
      transform->read(opened.second, steps, dialect);
      opened.second.finish();
    });
    is_first = false;
    is_planar |= is_among(name, "ToCHWImage Permute");
  }
  steps.write(sheet);
}

}  // namespace skiff::vision
