#include "vision/config/toolkits/transform_chain.h"

#include "base/math.h"

namespace skiff::vision {
namespace {

PerChannel per_channel(const std::string& text) {
  const std::optional<PerChannel> values = parse_per_channel(text);
  require(values.has_value(), "'{}' is not a number", text);
  return *values;
}

std::string with_commas(const PerChannel& values) {
  return skiff::format("{},{},{}", values[0], values[1], values[2]);
}

std::string reversed_values(const std::string& text) {
  std::vector<std::string> parts = split(text, ',');
  std::reverse(parts.begin(), parts.end());
  return join(parts, ",");
}

bool are_same_levels(const PerChannel& a, const PerChannel& b) {
  return std::ranges::equal(a, b, [](double x, double y) { return std::abs(x - y) < 1e-3; });
}

}  // namespace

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

void TransformChain::resize(Fit fit, Size size, std::string interpolation) {
  require(resize_.fit == Fit::kNone && !fill_,
          "Skiff resizes only once, and before any crop or padding");
  require(size.shorter() >= 1 && size.longer() <= kMaxSide, "a side must be from 1 to {}, found {}",
          kMaxSide, size);
  resize_.fit = fit;
  resize_.size = size;
  interpolation_ = std::move(interpolation);
}

void TransformChain::round_sides(int multiple, Rounding rounding) {
  require(multiple >= 1 && multiple <= kMaxSide, "{} cannot be the multiple of a side", multiple);
  if (gives_exact_size(resize_.fit)) {
    resize_.size = {round_side(resize_.size.width, multiple, rounding),
                    round_side(resize_.size.height, multiple, rounding)};
  } else {
    resize_.multiple = multiple;
    resize_.rounding = rounding;
  }
}

void TransformChain::crop(Size size) {
  if (gives_exact_size(resize_.fit) && size == resize_.size && resize_.pad_multiple == 1) return;
  const bool follows_shorter_side = resize_.fit == Fit::kWithin &&
                                    resize_.size.longer() == kMaxSide && resize_.multiple == 1 &&
                                    size.width == size.height;
  const bool keeps_shape =
      resize_.fit == Fit::kStretch &&
      int64_t{size.width} * resize_.size.height == int64_t{size.height} * resize_.size.width;
  require((follows_shorter_side || keeps_shape) && !fill_,
          "Skiff crops only a square after a resize of the shorter side, or the shape of a resize "
          "to a fixed size");
  crop_ratio_ = skiff::format("{}/{}", size.shorter(), resize_.size.shorter());
  if (size.shorter() > resize_.size.shorter()) fill_with("0");
  resize_.fit = keeps_shape ? Fit::kSquash : Fit::kCrop;
  resize_.size = size;
}

void TransformChain::resize_and_crop(Fit fit, Size size, std::string ratio,
                                     std::string interpolation) {
  resize(fit, size, std::move(interpolation));
  crop_ratio_ = std::move(ratio);
  if (per_channel(crop_ratio_)[0] > 1) fill_with("0");
}

void TransformChain::pad_to(Size size, const std::string& values) {
  if (gives_exact_size(resize_.fit) && size == resize_.size && resize_.pad_multiple == 1) return;
  require(!fill_, "Skiff pads to a size only once");
  if (resize_.fit == Fit::kWithin && size == resize_.size && resize_.multiple == 1) {
    resize_.fit = Fit::kCorner;
  } else {
    const bool is_bounded =
        resize_.fit == Fit::kStretch || resize_.fit == Fit::kWithin || resize_.fit == Fit::kShrink;
    require(is_bounded && size.width == size.height &&
                round_up(resize_.size.longer(), resize_.multiple) <= size.width,
            "Skiff pads only to the size of the resize before it, or to a larger square");
    resize_.pad_multiple = size.width;
    pads_to_square_ = true;
  }
  fill_with(values);
}

void TransformChain::pad_to_multiple(int multiple, const std::string& values) {
  require(multiple <= kMaxSide, "{} cannot be the multiple of a side", multiple);
  if (multiple <= 1) return;
  if (resize_.pad_multiple > 1) {
    if (resize_.pad_multiple % multiple == 0) return;
    require(pads_to_square_, "Skiff pads to a multiple only once");
    resize_.pad_multiple = static_cast<int>(round_up(resize_.pad_multiple, multiple));
  } else {
    const bool is_exact = gives_exact_size(resize_.fit);
    if (is_exact && resize_.size.width % multiple == 0 && resize_.size.height % multiple == 0)
      return;
    require(!is_centred(resize_.fit), "Skiff cannot pad a centred picture to a multiple");
    resize_.pad_multiple = multiple;
  }
  fill_with(values);
}

void TransformChain::fill_with(const std::string& values) {
  const PerChannel levels = levels_of(values);
  require(!fill_ || are_same_levels(*fill_, levels), "Skiff pads with only one value");
  fill_ = levels;
}

PerChannel TransformChain::levels_of(const std::string& values) const {
  PerChannel levels = per_channel(values);
  const PerChannel mean = per_channel(mean_);
  const PerChannel deviation = per_channel(deviation_);
  for (size_t channel = 0; channel < levels.size(); ++channel) {
    levels[channel] =
        (levels[channel] * deviation[channel] + mean[channel]) / per_channel(scale_)[0];
  }
  return levels;
}

void TransformChain::normalise(const std::string& scale, const std::string& mean,
                               const std::string& deviation) {
  const std::optional<double> factor = parse_number(scale);
  require(factor > 0.0, "the scale must be a number above zero, not '{}'", scale);
  if (scale_ == "1" && mean_ == "0" && deviation_ == "1") {
    scale_ = scale;
    mean_ = mean;
    deviation_ = deviation;
    return;
  }
  PerChannel means = per_channel(mean_);
  PerChannel deviations = per_channel(deviation_);
  for (size_t channel = 0; channel < means.size(); ++channel) {
    const double unit = deviations[channel] / factor.value_or(1);
    means[channel] += per_channel(mean)[channel] * unit;
    deviations[channel] = per_channel(deviation)[channel] * unit;
  }
  mean_ = with_commas(means);
  deviation_ = with_commas(deviations);
}

void TransformChain::swap_channels() {
  is_bgr_ = !is_bgr_;
  mean_ = reversed_values(mean_);
  deviation_ = reversed_values(deviation_);
  if (fill_) std::swap(fill_->front(), fill_->back());
}

std::string TransformChain::fill_setting() const {
  if (!fill_ || are_same_levels(*fill_, levels_of("0"))) return "zero";
  const double level = fill_->front();
  require(are_same_levels(*fill_, {level, level, level}),
          "Skiff pads only with a grey, or with 0 after normalisation");
  return skiff::format("{}", level);
}

void TransformChain::write(LayeredConfig& config) const {
  config.reset_preprocessing();
  config.set_choice("fit", resize_.fit);
  if (resize_.fit != Fit::kNone) config.set("size", to_string(resize_.size));
  if (!crop_ratio_.empty()) config.set("crop-ratio", crop_ratio_);
  config.set("multiple", std::to_string(resize_.multiple));
  config.set_choice("rounding", resize_.rounding);
  config.set("pad-multiple", std::to_string(resize_.pad_multiple));
  config.set("fill", fill_setting());
  config.set("interpolation", interpolation_);
  config.set("channels", is_grey_ ? "grey" : is_bgr_ ? "bgr" : "rgb");
  config.set("scale", scale_);
  config.set("mean", mean_);
  config.set("std", deviation_);
}

}  // namespace skiff::vision
