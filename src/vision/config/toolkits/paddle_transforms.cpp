// Each toolkit lists its transforms in its own words, and the same word may differ between them: a
// pair of sizes is (height, width) in PaddleDetection and (width, height) in the others. So each
// has a table of its own. The defaults are those of the toolkits' inference code.
#include "vision/config/toolkits/map_reader.h"
#include "vision/config/toolkits/paddle.h"
#include "vision/config/toolkits/transform_chain.h"

namespace skiff::vision {
namespace {

/// One transform's arguments, and the chain that it joins.
struct Transform : MapReader {
  TransformChain& chain;
  const PaddleDialect& dialect;
};

struct TransformReader {
  std::string_view name;
  void (*read)(Transform& op);
};

Size square_of(int side) { return {side, side}; }

void decode_image(Transform& op) {
  const bool is_rgb = op.flag("to_rgb", true);
  const bool has_both = op.has("to_rgb") && op.has("img_mode");
  const std::string mode = op.choice("img_mode", is_rgb ? "rgb bgr" : "bgr rgb");
  require(!has_both || is_rgb == (mode == "rgb"), "'to_rgb' and 'img_mode' disagree");
  if (mode == "bgr") op.chain.swap_channels();
  op.require_off("channel_first ignore_orientation");
  op.pass("to_np backend");
}

void clas_resize(Transform& op) {
  const bool is_pillow = op.choice("backend", "cv2 pil") == "pil";
  const std::string how = interpolation_of(op.text("interpolation", "linear"), is_pillow);
  if (const int side = op.integer("resize_short", 0); side > 0) {
    op.chain.resize_shorter_side(side, how);
  } else {
    op.chain.resize(Fit::kStretch, op.sides("size", kWidthFirst), how);
  }
  op.pass("size return_numpy");  // resize_short beats size
}

void clas_normalise(Transform& op) {
  op.chain.normalise(op.text("scale", "1/255"), op.channel_values("mean", kImageNetMean),
                     op.channel_values("std", kImageNetDeviation));
  op.choice("channel_num", "3");
  if (!op.text("order", "").empty()) op.choice("order", "hwc chw");
  op.pass("output_fp16");
}

void ocr_detection_resize(Transform& op) {
  if (op.has("image_shape")) {
    op.require_off("keep_ratio");
    op.chain.resize(Fit::kStretch, op.sides("image_shape", kHeightFirst), "linear");
    op.pass("limit_side_len limit_type resize_long max_side_limit");  // which it beats
    return;
  }
  // PaddleX takes resize_long for an upper limit, and has one by default for PP-OCR's detectors.
  const bool is_ppocr = op.dialect.model_name.starts_with("PP-OCR") &&
                        op.dialect.model_name.find("seal") == std::string::npos;
  const bool shrinks = !op.has("limit_side_len") && (op.has("resize_long") || is_ppocr);
  const std::string limit =
      op.choice("limit_type", shrinks ? "max min resize_long" : "min max resize_long");
  const int side = op.integer("limit_side_len", op.integer("resize_long", shrinks ? 960 : 736));
  const Fit fit = limit == "min" ? Fit::kEnlarge : limit == "max" ? Fit::kShrink : Fit::kWithin;
  const int longest = op.integer("max_side_limit", 4000);
  if (fit == Fit::kEnlarge) op.choice("max_side_limit", "4000");
  op.chain.resize(fit, square_of(std::min(side, longest)), "linear");
  op.chain.round_sides(32, Rounding::kNearest);
  op.pass("keep_ratio");  // which only image_shape heeds
}

void ocr_line_resize(Transform& op) {
  const bool always_pads = op.flag("eval_mode", false) || op.flag("infer_mode", false);
  const bool pads = op.flag("padding", true) || always_pads;
  op.chain.resize(pads ? Fit::kCorner : Fit::kStretch, op.sides("image_shape", kHeightFirst),
                  "linear");
  const std::vector<const DocumentNode*>& shape = op.get("image_shape").items;
  if (shape.size() == 3 && shape[0]->text == "1") op.chain.make_grey();
  op.chain.normalise("1/255", "0.5", "0.5");
  op.chain.fill_with("0");
  op.pass("infer_mode character_dict_path");
}

/// PaddleClas and PaddleOCR. The model's input decides where the channels' axis goes.
constexpr TransformReader kTransformOps[] = {
    {"DecodeImage", decode_image},
    {"ResizeImage", clas_resize},
    {"CropImage", [](Transform& op) { op.chain.crop(op.sides("size", kWidthFirst)); }},
    {"DetResizeForTest", ocr_detection_resize},
    {"RecResizeImg", ocr_line_resize},
    {"SVTRRecResizeImg", ocr_line_resize},
    {"ClsResizeImg", ocr_line_resize},
    {"NormalizeImage", clas_normalise},
    {"ToCHWImage", [](Transform&) {}},
    {"KeepKeys", [](Transform& op) { op.pass("keep_keys"); }},
};

/// Before PaddleDetection 2.0, a max_size other than 0 meant to keep the ratio, in some networks.
void old_detection_resize(Transform& op) {
  const std::string how = interpolation_of(op.text("interp", "1"), !op.flag("use_cv2", true));
  const int longest = op.integer("max_size");
  const Size target = op.sides("target_size", kHeightFirst);
  if (longest != 0 && (op.dialect.architecture.empty() ||
                       is_among(op.dialect.architecture, "RCNN RetinaNet FCOS SOLOv2"))) {
    op.chain.resize(Fit::kWithin, {std::min(target.shorter(), longest), longest}, how);
  } else {
    op.chain.resize(Fit::kStretch, target, how);
  }
  if (longest != 0 && op.has("image_shape")) op.chain.pad_to(square_of(longest), "0");
  op.pass("image_shape resize_box");
}

void detection_resize(Transform& op) {
  if (op.has("max_size")) return old_detection_resize(op);
  op.chain.resize(op.flag("keep_ratio", !op.dialect.is_paddlex()) ? Fit::kWithin : Fit::kStretch,
                  op.sides("target_size", kHeightFirst),
                  interpolation_of(op.text("interp", op.dialect.is_paddlex() ? "2" : "1"), false));
}

void detection_normalise(Transform& op) {
  const char* scale = op.flag("is_scale", true) ? "1/255" : "1";
  const std::string mean = op.channel_values("mean", kImageNetMean);
  const std::string deviation = op.channel_values("std", kImageNetDeviation);
  const bool only_scales = op.choice("norm_type", "mean_std none") == "none";
  op.chain.normalise(scale, only_scales ? "0" : mean, only_scales ? "1" : deviation);
  op.pass("is_channel_first");
}

constexpr TransformReader kDetectionTransforms[] = {
    {"Resize", detection_resize},
    {"LetterBoxResize",
     [](Transform& op) {
       op.chain.resize(Fit::kLetterbox, op.sides("target_size", kHeightFirst), "area");
       op.chain.fill_with("127.5");
     }},
    {"Pad",
     [](Transform& op) {
       op.chain.pad_to(op.sides("size", kHeightFirst),
                       op.channel_values("fill_value", op.dialect.is_paddlex() ? "127.5" : "114"));
     }},
    {"PadStride",
     [](Transform& op) {
       op.chain.pad_to_multiple(op.integer("stride", op.dialect.is_paddlex() ? 32 : 0), "0");
     }},
    {"NormalizeImage", detection_normalise},
    {"Normalize", detection_normalise},
    {"Permute",
     [](Transform& op) {
       if (op.flag("to_bgr", false)) op.chain.swap_channels();
       op.pass("channel_first");
     }},
};

void segmentation_resize(Transform& op) {
  const bool has_size = op.has("target_size");
  const Fit fit = op.flag("keep_ratio", op.dialect.is_paddlex()) ? Fit::kWithin : Fit::kStretch;
  const std::string how = interpolation_of(op.text("interp", "linear"), false);
  const int multiple = op.integer("size_divisor", op.dialect.is_paddlex() ? 32 : 1);
  if (op.dialect.is_paddlex() && (!has_size || op.get("target_size").text == "-1")) return;
  op.chain.resize(fit, has_size ? op.sides("target_size", kWidthFirst) : square_of(512), how);
  op.chain.round_sides(std::max(multiple, 1), Rounding::kUp);
}

void segmentation_resize_by_short(Transform& op) {
  const int longest =
      static_cast<int>(std::clamp<double>(op.number("max_size", kMaxSide), 0, kMaxSide));
  op.chain.resize(Fit::kWithin, {std::min(op.integer("short_size"), longest), longest}, "linear");
}

void segmentation_limit_long(Transform& op) {
  const int most = op.integer("max_long", 0);
  const int least = op.integer("min_long", 0);
  require(least == 0 || least == most, "Skiff lacks a 'min_long' other than 'max_long'");
  if (most > 0) op.chain.resize(least > 0 ? Fit::kWithin : Fit::kShrink, square_of(most), "linear");
}

constexpr TransformReader kSegmentationTransforms[] = {
    {"Resize", segmentation_resize},
    {"ResizeByShort", segmentation_resize_by_short},
    {"ResizeByLong",
     [](Transform& op) {
       op.chain.resize(Fit::kWithin, square_of(op.integer("long_size")), "linear");
     }},
    {"LimitLong", segmentation_limit_long},
    {"Padding",
     [](Transform& op) {
       op.chain.pad_to(op.sides("target_size", kWidthFirst),
                       op.channel_values("im_padding_value", "127.5"));
       op.pass("label_padding_value");
     }},
    {"Normalize",
     [](Transform& op) {
       op.chain.normalise("1/255", op.channel_values("mean", "0.5"),
                          op.channel_values("std", "0.5"));
     }},
};

std::span<const TransformReader> transforms_of(PaddleToolkit toolkit) {
  if (toolkit == PaddleToolkit::kClasOrOcr) return kTransformOps;
  if (toolkit == PaddleToolkit::kDetection) return kDetectionTransforms;
  return kSegmentationTransforms;
}

/// From either {type: Name, arguments...} or {Name: {arguments...}}.
std::pair<std::string, MapReader> open_transform(const DocumentNode& item) {
  require(item.is_map() && !item.items.empty(), "line {} is not a transform", item.line);
  MapReader fields(item);
  if (fields.has("type")) return {fields.text("type"), fields};
  const std::vector<std::string> keys = fields.keys();
  require(keys.size() == 1,
          "{}expected one transform with its arguments indented below it, found {}", item.where(),
          join(keys, ", "));
  return {keys[0], MapReader(fields.get(keys[0]))};
}

}  // namespace

void read_transforms(LayeredConfig& config, const DocumentNode& list,
                     const PaddleDialect& dialect) {
  // Aliases let every transform draw on the whole file, so their number bounds the time.
  constexpr size_t kMaxTransforms = 64;
  require(list.is_list() && list.items.size() <= kMaxTransforms,
          "{}expected a list of at most {} transforms", list.where(), kMaxTransforms);
  const std::span<const TransformReader> known = transforms_of(dialect.toolkit);
  TransformChain chain;
  bool is_first = true;
  bool is_planar = false;
  for (const DocumentNode* item : list.items) {
    std::pair<std::string, MapReader> opened = open_transform(*item);
    const std::string& name = opened.first;
    if (name.ends_with("LabelEncode")) continue;  // for training
    within(name, [&] {
      const auto transform = std::ranges::find(known, name, &TransformReader::name);
      require(transform != known.end(), "Skiff lacks this transform");
      require(is_first || name != "DecodeImage", "it must come first");
      // The others would take the planes of colour for rows.
      require(!is_planar || is_among(name, "Normalize NormalizeImage PadStride KeepKeys"),
              "it must come before the channels are moved to the front");
      Transform op = {std::move(opened.second), chain, dialect};
      transform->read(op);
      op.finish();
    });
    is_first = false;
    is_planar |= is_among(name, "ToCHWImage Permute");
  }
  chain.write(config);
}

}  // namespace skiff::vision
