// A toolkit's list of transforms, folded into the settings of Skiff's single pass.
//
// Their order matters: padding before a normalisation is a level, and after it a value; swapping
// the channels afterwards swaps the means too. A sequence that one pass cannot do throws Error.
#pragma once

#include <optional>
#include <string>

#include "vision/config/layered_config.h"
#include "vision/preprocess/resize_geometry.h"

namespace skiff::vision {

inline constexpr const char* kImageNetMean = "0.485,0.456,0.406";
inline constexpr const char* kImageNetDeviation = "0.229,0.224,0.225";

/// The setting for a filter's name, or for its number in OpenCV or Pillow. An unknown one stays as
/// it is, and is refused if it comes to be used.
std::string interpolation_of(const std::string& name, bool is_pillow);

/// It starts from the picture as it is: RGB levels from 0 to 255. Numbers that come as text keep
/// the file's own spelling, and a channel's values are one number or three with commas between.
class TransformChain {
 public:
  void resize(Fit fit, Size size, std::string interpolation);
  /// With no bound on the longer side.
  void resize_shorter_side(int side, const std::string& interpolation) {
    resize(Fit::kWithin, {side, kMaxSide}, interpolation);
  }
  /// Makes the sides of the last resize a multiple.
  void round_sides(int multiple, Rounding rounding);
  /// To the centre.
  void crop(Size size);
  /// Resizes and crops at once, with kCrop or kSquash.
  void resize_and_crop(Fit fit, Size size, std::string ratio, std::string interpolation);

  /// These pad the right and the bottom.
  void pad_to(Size size, const std::string& values);
  void pad_to_multiple(int multiple, const std::string& values);
  /// For a fit that pads by itself.
  void fill_with(const std::string& values);

  /// (value * scale - mean) / deviation
  void normalise(const std::string& scale, const std::string& mean, const std::string& deviation);
  void swap_channels();
  void make_grey() { is_grey_ = true; }

  bool follows_picture() const { return !gives_exact_size(resize_.fit) && !pads_to_square_; }
  /// Sets everything about the model's input.
  void write(LayeredConfig& config) const;

 private:
  /// The levels that the steps so far would turn into these values.
  PerChannel levels_of(const std::string& values) const;
  std::string fill_setting() const;

  ResizeConfig resize_;  ///< but for its crop ratio, which is kept as text
  std::string interpolation_ = "linear";
  std::string crop_ratio_;
  /// `resize_.pad_multiple` is no less than either side, so the input is that square.
  bool pads_to_square_ = false;
  std::optional<PerChannel> fill_;
  std::string scale_ = "1";
  std::string mean_ = "0";
  std::string deviation_ = "1";
  bool is_bgr_ = false;
  bool is_grey_ = false;
};

}  // namespace skiff::vision
