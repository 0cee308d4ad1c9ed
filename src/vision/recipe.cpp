#include "vision/recipe.h"

#include "vision/presets.h"

namespace skiff::vision {
namespace {

// In the order of their enumerations.
constexpr std::string_view kFits[] = {"stretch", "crop", "letterbox", "corner", "within",
                                      "shrink",  "area", "enlarge",   "none"};
constexpr std::string_view kInterpolations[] = {"nearest", "linear",        "cubic",
                                                "area",    "pillow-linear", "pillow-cubic"};
constexpr std::string_view kChannels[] = {"rgb", "bgr", "grey"};

constexpr int kMaxMultiple = 1024;

}  // namespace

Framing read_framing(Sheet& sheet) {
  if (sheet.peek("fit") == "none" && sheet.is_given("size") && !sheet.is_given("fit")) {
    sheet.set_source("the given size");
    sheet.set("fit", "stretch");
  }
  Framing framing = {.fit = static_cast<Fit>(sheet.choice("fit", kFits))};
  if (framing.fit != Fit::kNone) framing.size = sheet.size("size");
  if (framing.fit == Fit::kCrop) framing.crop_ratio = sheet.number("crop-ratio", 0.1, 2);
  if (!gives_exact_size(framing.fit)) {
    framing.multiple = sheet.integer("multiple", 1, kMaxMultiple);
    framing.pad_multiple = sheet.integer("pad-multiple", 1, kMaxMultiple);
  }
  return framing;
}

Conversion read_conversion(Sheet& sheet, bool pads, bool normalises) {
  Conversion conversion = {
      static_cast<Interpolation>(sheet.choice("interpolation", kInterpolations)),
      static_cast<Channels>(sheet.choice("channels", kChannels))};
  if (pads && sheet.text("fill") != "zero") {
    conversion.fill = std::nearbyint(sheet.number("fill", 0, 255));
  }
  if (!normalises) return conversion;
  const double scale = sheet.number("scale", 1e-6, 1e6);
  const std::array<float, 3> mean = sheet.channel_values("mean");
  const std::array<float, 3> deviation = sheet.channel_values("std");
  for (size_t channel = 0; channel < mean.size(); ++channel) {
    if (deviation[channel] < 1e-6) sheet.reject("std", "above zero");
    conversion.gain[channel] = static_cast<float>(scale / deviation[channel]);
    conversion.offset[channel] = -mean[channel] / deviation[channel];
  }
  return conversion;
}

Tensor preprocess(const Image& image, const Settings& settings) {
  Sheet sheet;
  sheet.set_given(settings);
  apply_preset(sheet, sheet.has("preset") ? sheet.text("preset") : "plain", "preset");
  sheet.set_given(settings);
  const Framing framing = read_framing(sheet);
  const Conversion conversion = read_conversion(sheet, may_pad(framing), true);
  check_all_used(settings, sheet.used());

  const Placement placement = place(size_of(image), framing);
  Tensor input(DType::kFloat32,
               {1, conversion.channel_count(), placement.input.height, placement.input.width});
  write_planes(image, placement, conversion, input.values<float>().data());
  return input;
}

}  // namespace skiff::vision
