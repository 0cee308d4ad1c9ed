// Paddle-Lite's ImagePreprocess, which turns a camera's frame into an input tensor.
//
// Images are dense bytes, and a source never overlaps its target.
#pragma once

#include "paddle_api.h"
#include "paddle_pixels.h"

namespace paddle {
namespace lite {
namespace utils {
namespace cv {

using Tensor = lite_api::Tensor;
using LayoutType = lite_api::DataLayoutType;

/// No call takes the last four.
enum ImageFormat { RGBA, BGRA, RGB, BGR, GRAY, NV21 = 11, NV12, YUV420SP, YUV420P, YUV422, YUV444 };

/// The axis to flip around: X exchanges the top and the bottom.
enum FlipParam { XY = -1, X, Y };

/// The sizes of the input and of the resized image, and what is then done to that.
struct TransParam {
  int ih;
  int iw;
  int oh;
  int ow;
  FlipParam flip_param;
  float rotate_param;
};

class ImagePreprocess {
 public:
  ImagePreprocess(ImageFormat from, ImageFormat to, TransParam steps)
      : from_(from), to_(to), steps_(steps) {}

  // The short forms follow the constructor's pipeline: convert, resize, and then any of the rest.
  void image_convert(const uint8_t* source, uint8_t* target) const {
    image_convert(source, target, from_, to_);
  }
  void image_convert(const uint8_t* source, uint8_t* target, ImageFormat from,
                     ImageFormat to) const {
    image_convert(source, target, from, to, steps_.iw, steps_.ih);
  }
  void image_resize(const uint8_t* source, uint8_t* target) const {
    image_resize(source, target, to_, steps_.iw, steps_.ih, steps_.ow, steps_.oh);
  }
  void image_rotate(const uint8_t* source, uint8_t* target) const {
    image_rotate(source, target, to_, steps_.ow, steps_.oh, steps_.rotate_param);
  }
  void image_flip(const uint8_t* source, uint8_t* target) const {
    image_flip(source, target, to_, steps_.ow, steps_.oh, steps_.flip_param);
  }
  void image_to_tensor(const uint8_t* source, Tensor* tensor, LayoutType layout, const float* means,
                       const float* scales) const {
    image_to_tensor(source, tensor, to_, steps_.ow, steps_.oh, layout, means, scales);
  }

  /// From any format to GRAY or to one of the four orders of colours.
  void image_convert(const uint8_t* source, uint8_t* target, ImageFormat from, ImageFormat to,
                     int width, int height) const {
    const ptrdiff_t pixels = count_pixels(from, width, height);
    if (!is_yuv(from)) {
      lite_api::bridge::convert_pixels(source, layout_of(from), target, layout_of(to), pixels);
    } else if (to == from || to == GRAY) {
      std::copy_n(source, to == GRAY ? pixels : pixels / 2 * 3, target);
    } else {
      lite_api::bridge::convert_yuv(source, from == NV21, width, height, target, layout_of(to));
    }
  }

  /// Bilinear, between the centres of pixels, with no smoothing.
  void image_resize(const uint8_t* source, uint8_t* target, ImageFormat format, int from_width,
                    int from_height, int width, int height) const {
    using lite_api::bridge::resize_pixels;
    const ptrdiff_t from_pixels = count_pixels(format, from_width, from_height);
    const ptrdiff_t pixels = count_pixels(format, width, height);
    const int channels = is_yuv(format) ? 1 : layout_of(format).channels;
    const auto resize =
        channels == 1 ? resize_pixels<1> : (channels == 3 ? resize_pixels<3> : resize_pixels<4>);
    resize(source, from_width, from_height, target, width, height);
    if (!is_yuv(format)) return;
    resize_pixels<2>(source + from_pixels, from_width / 2, from_height / 2, target + pixels,
                     width / 2, height / 2);
  }

  /// Clockwise, by 90, 180 or 270 degrees.
  void image_rotate(const uint8_t* source, uint8_t* target, ImageFormat format, int width,
                    int height, float degrees) const {
    const ptrdiff_t pixels = count_pixels(format, width, height);
    expect(degrees == 90 || degrees == 180 || degrees == 270,
           "an image turns by 90, 180 or 270 degrees");
    gather(source, target, format,
           degrees == 90    ? Walk{pixels - width, -width, 1, height, width}
           : degrees == 180 ? Walk{pixels - 1, -1, -width, width, height}
                            : Walk{width - 1, width, -1, height, width});
  }

  void image_flip(const uint8_t* source, uint8_t* target, ImageFormat format, int width, int height,
                  FlipParam axis) const {
    const ptrdiff_t pixels = count_pixels(format, width, height);
    expect(axis == X || axis == Y || axis == XY, "an image flips around X, Y or XY");
    const ptrdiff_t start = (axis != Y ? pixels - width : 0) + (axis != X ? width - 1 : 0);
    gather(source, target, format,
           {start, axis != X ? -1 : 1, axis != Y ? -width : width, width, height});
  }

  /// `left` counts columns, and `top` rows.
  void image_crop(const uint8_t* source, uint8_t* target, ImageFormat format, int from_width,
                  int from_height, int left, int top, int width, int height) const {
    count_pixels(format, from_width, from_height);
    count_pixels(format, width, height);
    expect(left >= 0 && top >= 0 && left <= from_width - width && top <= from_height - height,
           "a crop must lie within the image");
    gather(source, target, format,
           {static_cast<ptrdiff_t>(top) * from_width + left, 1, from_width, width, height});
  }

  /// Writes (level - mean) * scale for each channel but alpha, in the image's own order, at the
  /// start of a tensor that has been resized.
  void image_to_tensor(const uint8_t* source, Tensor* tensor, ImageFormat format, int width,
                       int height, LayoutType layout, const float* means,
                       const float* scales) const {
    const ptrdiff_t pixels = count_pixels(format, width, height);
    const int stride = layout_of(format).channels;
    const int channels = std::min(stride, 3);
    const bool is_planar = layout == LayoutType::kNCHW;
    expect(is_planar || layout == LayoutType::kNHWC, "a tensor's layout is kNCHW or kNHWC");
    float* const values = tensor->mutable_data<float>();
    int64_t room = 1;
    for (const int64_t size : tensor->shape()) room *= size;
    expect(room >= pixels * channels, "the tensor is smaller than the image: call Resize first");
    const ptrdiff_t step = is_planar ? 1 : channels;
    for (int channel = 0; channel < channels; ++channel) {
      float* const first = values + channel * (is_planar ? pixels : 1);
      const float mean = means[channel];
      const float scale = scales[channel];
      for (ptrdiff_t i = 0; i < pixels; ++i) {
        first[i * step] = (static_cast<float>(source[i * stride + channel]) - mean) * scale;
      }
    }
  }

 private:
  using Walk = lite_api::bridge::PixelWalk;

  static void expect(bool holds, const char* rule) {
    if (!holds) lite_api::bridge::fail(rule);
  }

  static bool is_yuv(ImageFormat format) { return format == NV12 || format == NV21; }

  /// Checks the sizes too.
  static ptrdiff_t count_pixels(ImageFormat format, int width, int height) {
    expect(width > 0 && height > 0 && width <= PTRDIFF_MAX / 4 / height,
           "an image's sizes must be positive, and fit in memory");
    expect(!is_yuv(format) || (width % 2 == 0 && height % 2 == 0),
           "an NV12 or NV21 image has even sizes");
    return static_cast<ptrdiff_t>(width) * height;
  }

  static lite_api::bridge::PixelLayout layout_of(ImageFormat format) {
    expect(format <= GRAY, "this needs an image in GRAY, RGB, BGR, RGBA or BGRA");
    const lite_api::bridge::PixelLayout layouts[] = {
        {4, 0, 1, 2}, {4, 2, 1, 0}, {3, 0, 1, 2}, {3, 2, 1, 0}, {1, 0, 0, 0}};
    return layouts[format];
  }

  static void gather(const uint8_t* source, uint8_t* target, ImageFormat format, Walk walk) {
    using lite_api::bridge::gather_pixels;
    const int channels = layout_of(format).channels;
    const auto copy =
        channels == 1 ? gather_pixels<1> : (channels == 3 ? gather_pixels<3> : gather_pixels<4>);
    copy(source, walk, target);
  }

  ImageFormat from_;
  ImageFormat to_;
  TransParam steps_;
};

}  // namespace cv
}  // namespace utils
}  // namespace lite
}  // namespace paddle
