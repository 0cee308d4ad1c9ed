#include "vision/recipe.h"

#include "vision/presets.h"

namespace skiff::vision {
namespace {

// In the order of their enumerations.
constexpr std::string_view kFits[] = {"stretch", "crop",   "squash", "letterbox", "corner",
                                      "within",  "shrink", "area",   "enlarge",   "none"};
constexpr std::string_view kInterpolations[] = {"nearest",        "linear",        "cubic",
                                                "area",           "pillow-linear", "pillow-cubic",
                                                "pillow-nearest", "pillow-lanczos"};
constexpr std::string_view kChannels[] = {"rgb", "bgr", "grey"};
constexpr std::string_view kRoundings[] = {"nearest", "up", "down"};

}  // namespace

std::string_view setting_of(Fit fit) { return kFits[static_cast<size_t>(fit)]; }
std::string_view setting_of(Rounding rounding) { return kRoundings[static_cast<size_t>(rounding)]; }

Framing read_framing(Sheet& sheet) {
  if (sheet.peek("fit") == "none" && sheet.is_given("size") && !sheet.is_given("fit")) {
    sheet.set_source("the given size");
    sheet.set("fit", "stretch");
  }
  Framing framing = {.fit = static_cast<Fit>(sheet.choice("fit", kFits))};
  if (framing.fit != Fit::kNone) framing.size = sheet.size("size");
  if (is_cropped(framing.fit)) framing.crop_ratio = sheet.number("crop-ratio", 0.1, 2);
  const bool is_exact = gives_exact_size(framing.fit);
  if (!is_exact) framing.multiple = sheet.integer("multiple", 1, kMaxSide);
  if (framing.multiple > 1) {
    framing.rounding = static_cast<Rounding>(sheet.choice("rounding", kRoundings));
  }
  // A file's padding is for the file's fit, and not for one that replaces it.
  const bool pads_exact_size =
      !is_centred(framing.fit) && sheet.peek("pad-multiple") != "1" &&
      (sheet.is_given("pad-multiple") || sheet.source("pad-multiple") == sheet.source("fit"));
  if (!is_exact || pads_exact_size)
    framing.pad_multiple = sheet.integer("pad-multiple", 1, kMaxSide);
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
