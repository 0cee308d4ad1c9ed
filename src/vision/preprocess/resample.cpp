#include "vision/preprocess/resample.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "vision/image/float4.h"
#include "vision/image/storage.h"
#include "vision/preprocess/fixed_point.h"

namespace skiff::vision {
namespace {

/// Some columns of a picture's rows, as runs of bytes: in place where they are packed, and else
/// converted to RGB, with the last few kept.
class SourceRows {
 public:
  SourceRows(const Image::Storage& storage, int left, int width, int kept)
      : storage_(storage), left_(left), width_(width), held_(storage.is_packed() ? 0 : kept, -1) {
    converted_.resize(held_.size() * bytes());
  }

  int64_t pixel_stride() const { return held_.empty() ? storage_.pixels.x_stride : 3; }
  int64_t bytes() const { return width_ * pixel_stride(); }
  bool is_blue_first() const { return held_.empty() && storage_.is_blue_first(); }

  const uint8_t* row(int y) {
    if (held_.empty()) return storage_.pixels.at(left_, y);
    const size_t slot = y % held_.size();
    uint8_t* rgb = &converted_[slot * bytes()];
    if (held_[slot] != y) storage_.read_rgb(left_, y, width_, rgb);
    held_[slot] = y;
    return rgb;
  }

 private:
  const Image::Storage& storage_;
  int left_;
  int width_;
  std::vector<int> held_;
  std::vector<uint8_t> converted_;
};

void blend_down(SourceRows& rows, const ResizeWeights& filter, int output, float* __restrict sums) {
  const int64_t bytes = rows.bytes();
  for (int k = 0; k < filter.count; ++k) {
    const uint8_t* __restrict row = rows.row(filter.first[output] + k);
    const float weight = filter.weights[static_cast<size_t>(output) * filter.count + k];
    if (k == 0) {
      for (int64_t i = 0; i < bytes; ++i) sums[i] = weight * static_cast<float>(row[i]);
    } else {
      for (int64_t i = 0; i < bytes; ++i) sums[i] += weight * static_cast<float>(row[i]);
    }
  }
}

/// kCount is the number of weights for each pixel, or 0 to take it from `filter`.
template <int kCount>
void blend_across(const float* sums, int64_t pixel_stride, const ResizeWeights& filter,
                  Float4* __restrict pixels) {
  const int count = kCount == 0 ? filter.count : kCount;
  const int leftmost = filter.first.front();
  const float* weights = filter.weights.data();
  for (const int first : filter.first) {
    const float* from = sums + (first - leftmost) * pixel_stride;
    Float4 pixel = load4(from) * weights[0];
    for (int k = 1; k < count; ++k) pixel += load4(from + k * pixel_stride) * weights[k];
    *pixels++ = to_levels(pixel);
    weights += count;
  }
}

/// The part of a resized axis that falls within the input.
ResizeAxis visible_part(int picture, int resized, int input, int offset) {
  const int start = std::max(-offset, 0);
  return {picture, resized, start, std::min(resized, input - offset) - start};
}

/// A row of the resized picture: whole levels, four floats to a pixel.
struct ResizedRow {
  int64_t index;  ///< of its first pixel among the input's
  int count;
  const float* pixels;
  std::array<int, 3> channel_at;  ///< where in a pixel each of the model's channels is
};

template <class Store>
void resample(const Image& image, const ResizeGeometry& geometry, const PixelConversion& conversion,
              const Store& store) {
  const auto& [picture, resized, input, left, top] = geometry;
  const bool grows = resized.width > picture.width || resized.height > picture.height;
  const ResizeAxis columns = visible_part(picture.width, resized.width, input.width, left);
  const ResizeAxis lines = visible_part(picture.height, resized.height, input.height, top);
  const ResizeWeights across = make_resize_weights(columns, conversion.interpolation, grows);
  const ResizeWeights down = make_resize_weights(lines, conversion.interpolation, grows);
  SourceRows rows(image.storage(), across.first.front(),
                  across.first.back() + across.count - across.first.front(), down.count);

  const bool is_grey = rows.pixel_stride() == 1;
  const bool takes_luma = conversion.channels == Channels::kGrey && !is_grey;
  const int red = rows.is_blue_first() ? 2 : 0;
  std::array<int, 3> channel_at = {red, 1, 2 - red};
  if (conversion.channels == Channels::kBgr) std::swap(channel_at[0], channel_at[2]);
  if (is_grey || takes_luma) channel_at = {0, 0, 0};

  const auto blend = across.count == 1   ? blend_across<1>
                     : across.count == 2 ? blend_across<2>
                                         : blend_across<0>;
  std::vector<float> sums(rows.bytes() + 3);  // the last pixel is loaded with the floats after it
  std::vector<Float4> pixels(columns.count);
  std::optional<OpenCvLinear> opencv;
  std::optional<PillowLinear> pillow;
  if (conversion.interpolation == Interpolation::kLinearFixed) {
    opencv.emplace(columns, lines, across.first.front());
  }
  if (conversion.interpolation == Interpolation::kPillowLinearFixed) {
    pillow.emplace(columns, across, lines, down);
  }
  for (int y = 0; y < lines.count; ++y) {
    if (opencv) {
      opencv->blend(rows, y, pixels.data());
    } else if (pillow) {
      pillow->blend(rows, y, pixels.data());
    } else {
      blend_down(rows, down, y, sums.data());
      blend(sums.data(), rows.pixel_stride(), across, pixels.data());
    }
    if (takes_luma) {
      for (Float4& pixel : pixels) {
        pixel =
            to_levels(Float4{0.299F * pixel[red] + 0.587F * pixel[1] + 0.114F * pixel[2 - red]});
      }
    }
    store(ResizedRow{int64_t{std::max(top, 0) + y} * input.width + std::max(left, 0), columns.count,
                     reinterpret_cast<const float*>(pixels.data()), channel_at});
  }
}

bool is_padded(const ResizeGeometry& geometry) {
  const auto& [picture, resized, input, left, top] = geometry;
  return left > 0 || top > 0 || left + resized.width < input.width ||
         top + resized.height < input.height;
}

}  // namespace

void write_planes(const Image& image, const ResizeGeometry& geometry,
                  const PixelConversion& conversion, float* planes) {
  const int64_t area = geometry.input.area();
  const int channels = conversion.channel_count();
  for (int channel = 0; is_padded(geometry) && channel < channels; ++channel) {
    const float padding =
        conversion.fill ? *conversion.fill * conversion.gain[channel] + conversion.offset[channel]
                        : 0;
    std::fill_n(planes + channel * area, area, padding);
  }
  resample(image, geometry, conversion, [&](const ResizedRow& row) {
    for (int channel = 0; channel < channels; ++channel) {
      const float* __restrict from = row.pixels + row.channel_at[channel];
      float* __restrict to = planes + channel * area + row.index;
      const float gain = conversion.gain[channel];
      const float offset = conversion.offset[channel];
      for (int64_t x = 0; x < row.count; ++x) to[x] = from[x * 4] * gain + offset;
    }
  });
}

void write_levels(const Image& image, const ResizeGeometry& geometry,
                  const PixelConversion& conversion, uint8_t* levels) {
  if (is_padded(geometry)) {
    const auto fill = static_cast<uint8_t>(conversion.fill.value_or(0));
    const uint8_t padding[] = {fill, fill, fill, conversion.fill.has_value()};
    for (int64_t i = 0; i < geometry.input.area(); ++i) std::copy_n(padding, 4, levels + i * 4);
  }
  resample(image, geometry, conversion, [&](const ResizedRow& row) {
    const float* __restrict from = row.pixels;
    uint8_t* __restrict to = levels + row.index * 4;
    const auto [first, second, third] = row.channel_at;
    for (int64_t i = 0; i < int64_t{row.count} * 4; i += 4) {
      to[i] = static_cast<uint8_t>(from[i + first]);
      to[i + 1] = static_cast<uint8_t>(from[i + second]);
      to[i + 2] = static_cast<uint8_t>(from[i + third]);
      to[i + 3] = 1;
    }
  });
}

}  // namespace skiff::vision
