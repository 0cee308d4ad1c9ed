#include "vision/preprocess/preprocess_config.h"

namespace skiff::vision {

ResizeConfig read_resize_config(LayeredConfig& config) {
  if (config.peek("fit") == "none" && config.is_given("size")) {
    config.set_source("the given size");
    config.set("fit", "stretch");
  }
  ResizeConfig resize = {.fit = config.choice<Fit>("fit")};
  if (resize.fit != Fit::kNone) resize.size = config.size("size");
  if (is_cropped(resize.fit)) resize.crop_ratio = config.real("crop-ratio");
  const bool is_exact = gives_exact_size(resize.fit);
  if (!is_exact) resize.multiple = config.integer("multiple");
  const bool rounds_sides = is_cropped(resize.fit) || resize.fit == Fit::kWithin;
  if (resize.multiple > 1 || (rounds_sides && config.peek("rounding") != "nearest")) {
    resize.rounding = config.choice<Rounding>("rounding");
  }
  // A file's padding is for the file's fit, and not for one that replaces it.
  const bool pads_exact_size =
      !is_centred(resize.fit) && config.peek("pad-multiple") != "1" &&
      (config.is_given("pad-multiple") || config.source("pad-multiple") == config.source("fit"));
  if (!is_exact || pads_exact_size) resize.pad_multiple = config.integer("pad-multiple");
  return resize;
}

PreprocessConfig read_preprocess_config(LayeredConfig& config, const ResizeConfig& resize,
                                        bool normalises) {
  PixelConversion conversion = {config.choice<Interpolation>("interpolation"),
                                config.choice<Channels>("channels")};
  const bool may_pad = resize.fit == Fit::kLetterbox || resize.fit == Fit::kCorner ||
                       resize.pad_multiple > 1 || resize.crop_ratio > 1;
  if (may_pad && config.text("fill") != "zero")
    conversion.fill = std::nearbyint(config.real("fill"));
  if (!normalises) return {resize, conversion};
  const double scale = config.real("scale");
  const PerChannel means = config.per_channel("mean");
  const PerChannel deviations = config.per_channel("std");
  for (size_t channel = 0; channel < means.size(); ++channel) {
    const auto deviation = static_cast<float>(deviations[channel]);
    if (deviation < 1e-6) config.reject("std", "above zero");
    conversion.gain[channel] = static_cast<float>(scale / deviation);
    conversion.offset[channel] = -static_cast<float>(means[channel]) / deviation;
  }
  return {resize, conversion};
}

Tensor preprocess(const Image& image, const Settings& settings) {
  LayeredConfig config(settings);
  config.apply_preset(config.has("preset") ? config.text("preset") : "plain");
  const auto [resize, conversion] = read_preprocess_config(config, read_resize_config(config));
  check_all_used(settings, config.used());

  const ResizeGeometry geometry = resize_geometry(size_of(image), resize);
  Tensor input(DType::kFloat32,
               {1, conversion.channel_count(), geometry.input.height, geometry.input.width});
  write_planes(image, geometry, conversion, input.values<float>().data());
  return input;
}

}  // namespace skiff::vision
