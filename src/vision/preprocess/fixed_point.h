// The linear resizes of OpenCV and Pillow, in their own integer steps. Those leave some pixels a
// level away from the exact blend, which moves a DETR's weaker scores by a tenth.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "vision/image/float4.h"
#include "vision/preprocess/resize_weights.h"

namespace skiff::vision {

/// For both classes, `rows` gives the picture's rows from the column `left` on, and each call of
/// blend() writes the next row of the result.
class OpenCvLinear {
 public:
  OpenCvLinear(const ResizeAxis& columns, const ResizeAxis& lines, int left)
      : across_(taps_of(columns)), down_(taps_of(lines)), left_(left) {}

  template <class Rows>
  void blend(Rows& rows, int y, Float4* __restrict pixels) const {
    const Tap down = down_[y];
    const uint8_t* upper = rows.row(down.before);
    const uint8_t* lower = rows.row(down.after);
    const int64_t stride = rows.pixel_stride();
    const int64_t next = stride == 1 ? 0 : 1;  // from one channel to the next
    for (const Tap& across : across_) {
      const auto share = [&](const uint8_t* row, int weight) {
        const int blended = row[(across.before - left_) * stride] * across.before_weight +
                            row[(across.after - left_) * stride] * across.after_weight;
        return ((blended >> 4) * weight) >> 16;
      };
      const auto level = [&](int64_t channel) {
        const int quarters =
            share(upper + channel, down.before_weight) + share(lower + channel, down.after_weight);
        return static_cast<float>((quarters + 2) >> 2);
      };
      *pixels++ = Float4{level(0), level(next), level(2 * next)};
    }
  }

 private:
  /// Two neighbours, with weights that add up to 2048.
  struct Tap {
    int before;
    int after;
    int before_weight;
    int after_weight;
  };

  static std::vector<Tap> taps_of(const ResizeAxis& axis) {
    const double scale = 1 / (static_cast<double>(axis.to) / axis.from);
    const auto weight = [](float share) { return static_cast<int>(std::nearbyint(share * 2048)); };
    const auto inside = [&](float at) {
      return std::clamp(static_cast<int>(at), 0, axis.from - 1);
    };
    std::vector<Tap> taps;
    for (int i = axis.start; i < axis.start + axis.count; ++i) {
      const auto centre = static_cast<float>((i + 0.5) * scale - 0.5);
      const float past = centre - std::floor(centre);
      taps.push_back(
          {inside(std::floor(centre)), inside(std::ceil(centre)), weight(1 - past), weight(past)});
    }
    return taps;
  }

  std::vector<Tap> across_;
  std::vector<Tap> down_;
  int left_;
};

/// Across first, to whole levels, and then down.
class PillowLinear {
 public:
  /// Of the filters it takes only which pixels they read.
  PillowLinear(const ResizeAxis& columns, const ResizeWeights& across, const ResizeAxis& lines,
               const ResizeWeights& down)
      : across_(across),
        down_(down),
        across_weights_(weights_of(columns, across)),
        down_weights_(weights_of(lines, down)),
        sums_(across.first.size() * 3),
        narrowed_(sums_.size() * down.count) {}

  template <class Rows>
  void blend(Rows& rows, int y, Float4* __restrict pixels) {
    const int first = down_.first[y];
    for (next_row_ = std::max(next_row_, first); next_row_ < first + down_.count; ++next_row_) {
      narrow(rows.row(next_row_), rows.pixel_stride(), slot_of(next_row_));
    }
    std::fill(sums_.begin(), sums_.end(), kHalf);
    for (int k = 0; k < down_.count; ++k) {
      const uint8_t* __restrict row = slot_of(first + k);
      int* __restrict sums = sums_.data();
      const int weight = down_weights_[static_cast<size_t>(y) * down_.count + k];
      for (size_t i = 0; i < sums_.size(); ++i) sums[i] += row[i] * weight;
    }
    const auto level = [&](size_t i) { return static_cast<float>(level_of(sums_[i])); };
    for (size_t i = 0; i < sums_.size(); i += 3) {
      *pixels++ = Float4{level(i), level(i + 1), level(i + 2)};
    }
  }

 private:
  static constexpr int kBits = 22;
  static constexpr int kHalf = 1 << (kBits - 1);

  static uint8_t level_of(int sum) { return static_cast<uint8_t>(std::min(sum >> kBits, 255)); }
  static std::vector<int> weights_of(const ResizeAxis& axis, const ResizeWeights& filter) {
    const double scale = static_cast<double>(axis.from) / axis.to;
    std::vector<int> weights;
    for (int i = 0; i < axis.count; ++i) {
      const auto triangle = [&](int k) {
        const double distance = filter.first[i] + k + 0.5 - (axis.start + i + 0.5) * scale;
        return std::max(1 - std::abs(distance) / std::max(scale, 1.0), 0.0);
      };
      double total = 0;
      for (int k = 0; k < filter.count; ++k) total += triangle(k);
      for (int k = 0; k < filter.count; ++k) {
        weights.push_back(static_cast<int>(std::lround(std::ldexp(triangle(k) / total, kBits))));
      }
    }
    return weights;
  }

  uint8_t* slot_of(int row) { return &narrowed_[row % down_.count * sums_.size()]; }

  void narrow(const uint8_t* row, int64_t stride, uint8_t* __restrict levels) const {
    const int64_t next = stride == 1 ? 0 : 1;
    const int* weight = across_weights_.data();
    for (const int first : across_.first) {
      const uint8_t* pixel = row + (first - across_.first.front()) * stride;
      int sums[] = {kHalf, kHalf, kHalf};
      for (int k = 0; k < across_.count; ++k, ++weight, pixel += stride) {
        for (int channel = 0; channel < 3; ++channel)
          sums[channel] += pixel[channel * next] * *weight;
      }
      for (const int sum : sums) *levels++ = level_of(sum);
    }
  }

  const ResizeWeights& across_;
  const ResizeWeights& down_;
  std::vector<int> across_weights_;
  std::vector<int> down_weights_;
  std::vector<int> sums_;
  std::vector<uint8_t> narrowed_;  ///< the last few rows after the first pass
  int next_row_ = 0;
};

}  // namespace skiff::vision
