#include "vision/steps.h"

#include "base/math.h"
#include "vision/presets.h"
#include "vision/recipe.h"
#include "vision/text.h"

namespace skiff::vision {
namespace {

std::array<double, 3> triple_of(const std::string& text) {
  const std::vector<std::string> parts = split(text, ',');
  std::array<double, 3> values{};
  for (size_t channel = 0; channel < values.size(); ++channel) {
    const std::optional<double> value = parse_number(parts[channel % parts.size()]);
    require(value.has_value(), "'{}' is not a number", text);
    values[channel] = value.value_or(0);
  }
  return values;
}

std::string with_commas(const std::array<double, 3>& values) {
  return skiff::format("{},{},{}", values[0], values[1], values[2]);
}

std::string reversed_values(const std::string& text) {
  std::vector<std::string> parts = split(text, ',');
  std::reverse(parts.begin(), parts.end());
  return join(parts, ",");
}

bool are_same_levels(const std::array<double, 3>& a, const std::array<double, 3>& b) {
  return std::ranges::equal(a, b, [](double x, double y) { return std::abs(x - y) < 1e-3; });
}

}  // namespace

void Steps::resize(Fit fit, Size size, std::string interpolation) {
  require(fit_ == Fit::kNone && !fill_, "Skiff resizes only once, and before any crop or padding");
  require(size.shorter() >= 1 && size.longer() <= kMaxSide, "a side must be from 1 to {}, found {}",
          kMaxSide, size);
  fit_ = fit;
  size_ = size;
  interpolation_ = std::move(interpolation);
}

void Steps::resize_shorter_side(int side, std::string interpolation) {
  resize(Fit::kWithin, {side, kMaxSide}, std::move(interpolation));
}

void Steps::round_sides(int multiple, Rounding rounding) {
  require(multiple >= 1 && multiple <= kMaxSide, "{} cannot be the multiple of a side", multiple);
  if (gives_exact_size(fit_)) {
    size_ = {round_side(size_.width, multiple, rounding),
             round_side(size_.height, multiple, rounding)};
  } else {
    multiple_ = multiple;
    rounding_ = rounding;
  }
}

void Steps::crop(Size size) {
  if (gives_exact_size(fit_) && size == size_ && pad_multiple_ == 1) return;
  const bool follows_shorter_side = fit_ == Fit::kWithin && size_.longer() == kMaxSide &&
                                    multiple_ == 1 && size.width == size.height;
  const bool keeps_shape = fit_ == Fit::kStretch &&
                           int64_t{size.width} * size_.height == int64_t{size.height} * size_.width;
  require((follows_shorter_side || keeps_shape) && !fill_,
          "Skiff crops only a square after a resize of the shorter side, or the shape of a resize "
          "to a fixed size");
  crop_ratio_ = skiff::format("{}/{}", size.shorter(), size_.shorter());
  if (size.shorter() > size_.shorter()) fill_with("0");
  fit_ = keeps_shape ? Fit::kSquash : Fit::kCrop;
  size_ = size;
}

void Steps::resize_and_crop(Fit fit, Size size, std::string ratio, std::string interpolation) {
  resize(fit, size, std::move(interpolation));
  crop_ratio_ = std::move(ratio);
  if (triple_of(crop_ratio_)[0] > 1) fill_with("0");
}

void Steps::pad_to(Size size, const std::string& values) {
  if (gives_exact_size(fit_) && size == size_ && pad_multiple_ == 1) return;
  require(!fill_, "Skiff pads to a size only once");
  if (fit_ == Fit::kWithin && size == size_ && multiple_ == 1) {
    fit_ = Fit::kCorner;
  } else {
    const bool is_bounded = fit_ == Fit::kStretch || fit_ == Fit::kWithin || fit_ == Fit::kShrink;
    require(is_bounded && size.width == size.height &&
                round_up(size_.longer(), multiple_) <= size.width,
            "Skiff pads only to the size of the resize before it, or to a larger square");
    pad_multiple_ = size.width;
    pads_to_square_ = true;
  }
  fill_with(values);
}

void Steps::pad_to_multiple(int multiple, const std::string& values) {
  require(multiple <= kMaxSide, "{} cannot be the multiple of a side", multiple);
  if (multiple <= 1) return;
  if (pad_multiple_ > 1) {
    if (pad_multiple_ % multiple == 0) return;
    require(pads_to_square_, "Skiff pads to a multiple only once");
    pad_multiple_ = static_cast<int>(round_up(pad_multiple_, multiple));
  } else {
    const bool is_exact = gives_exact_size(fit_);
    if (is_exact && size_.width % multiple == 0 && size_.height % multiple == 0) return;
    require(!is_centred(fit_), "Skiff cannot pad a centred picture to a multiple");
    pad_multiple_ = multiple;
  }
  fill_with(values);
}

void Steps::fill_with(const std::string& values) {
  const Triple levels = levels_of(values);
  require(!fill_ || are_same_levels(*fill_, levels), "Skiff pads with only one value");
  fill_ = levels;
}

Steps::Triple Steps::levels_of(const std::string& values) const {
  Triple levels = triple_of(values);
  const Triple mean = triple_of(mean_);
  const Triple deviation = triple_of(deviation_);
  for (size_t channel = 0; channel < levels.size(); ++channel) {
    levels[channel] = (levels[channel] * deviation[channel] + mean[channel]) / triple_of(scale_)[0];
  }
  return levels;
}

void Steps::normalise(const std::string& scale, const std::string& mean,
                      const std::string& deviation) {
  const std::optional<double> factor = parse_number(scale);
  require(factor > 0.0, "the scale must be a number above zero, not '{}'", scale);
  if (scale_ == "1" && mean_ == "0" && deviation_ == "1") {
    scale_ = scale;
    mean_ = mean;
    deviation_ = deviation;
    return;
  }
  Triple means = triple_of(mean_);
  Triple deviations = triple_of(deviation_);
  for (size_t channel = 0; channel < means.size(); ++channel) {
    const double unit = deviations[channel] / factor.value_or(1);
    means[channel] += triple_of(mean)[channel] * unit;
    deviations[channel] = triple_of(deviation)[channel] * unit;
  }
  mean_ = with_commas(means);
  deviation_ = with_commas(deviations);
}

void Steps::swap_channels() {
  is_bgr_ = !is_bgr_;
  mean_ = reversed_values(mean_);
  deviation_ = reversed_values(deviation_);
  if (fill_) std::swap(fill_->front(), fill_->back());
}

std::string Steps::fill_setting() const {
  if (!fill_ || are_same_levels(*fill_, levels_of("0"))) return "zero";
  const double level = fill_->front();
  require(are_same_levels(*fill_, {level, level, level}),
          "Skiff pads only with a grey, or with 0 after normalisation");
  return skiff::format("{}", level);
}

void Steps::write(Sheet& sheet) const {
  reset_input_settings(sheet);
  sheet.set("fit", setting_of(fit_));
  if (fit_ != Fit::kNone) sheet.set("size", to_string(size_));
  if (!crop_ratio_.empty()) sheet.set("crop-ratio", crop_ratio_);
  sheet.set("multiple", std::to_string(multiple_));
  sheet.set("rounding", setting_of(rounding_));
  sheet.set("pad-multiple", std::to_string(pad_multiple_));
  sheet.set("fill", fill_setting());
  sheet.set("interpolation", interpolation_);
  sheet.set("channels", is_grey_ ? "grey" : is_bgr_ ? "bgr" : "rgb");
  sheet.set("scale", scale_);
  sheet.set("mean", mean_);
  sheet.set("std", deviation_);
}

}  // namespace skiff::vision
