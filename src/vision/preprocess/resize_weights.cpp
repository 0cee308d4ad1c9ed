#include "vision/preprocess/resize_weights.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "vision/image/float4.h"

namespace skiff::vision {
namespace {

double triangle(double distance) { return std::max(1 - std::abs(distance), 0.0); }

double cubic(double distance, float sharpness) {
  distance = std::abs(distance);
  if (distance >= 2) return 0;
  return distance < 1 ? cubic_near(distance, sharpness) : cubic_far(distance, sharpness);
}

double lanczos(double distance) {
  const double angle = std::numbers::pi * distance;
  if (std::abs(distance) >= 3) return 0;
  return angle == 0 ? 1 : 3 * std::sin(angle) * std::sin(angle / 3) / (angle * angle);
}

/// One interpolation at one scale. In its coordinates pixel n's centre is n.
struct ResizeFilter {
  Interpolation kind;
  double scale;  ///< input pixels for each output pixel
  bool averages_area;

  bool is_pillow() const { return kind >= Interpolation::kPillowLinear; }
  double stretch() const { return is_pillow() ? std::max(scale, 1.0) : 1; }

  /// Pixels this far from the centre, or further, have no weight.
  double reach() const {
    if (kind == Interpolation::kNearest || kind == Interpolation::kPillowNearest) return 0.5;
    if (kind == Interpolation::kPillowLanczos) return 3 * stretch();
    if (averages_area) return (scale + 1) / 2;
    const bool is_cubic = kind == Interpolation::kCubic || kind == Interpolation::kPillowCubic;
    return (is_cubic ? 2 : 1) * stretch();
  }

  double centre(int output) const {
    const double start = std::floor(output * scale);
    if (kind == Interpolation::kNearest) return start;
    if (kind == Interpolation::kPillowNearest) return std::floor((output + 0.5) * scale);
    if (kind != Interpolation::kArea || averages_area) return (output + 0.5) * scale - 0.5;
    // Enlarging by area blends only where an output pixel straddles two inputs.
    const double past = std::max(output + 1 - (start + 1) / scale, 0.0);
    return start + past - std::floor(past);
  }

  double weight(double distance) const {
    if (averages_area) return std::clamp(reach() - std::abs(distance), 0.0, 1.0);
    if (kind == Interpolation::kCubic) return cubic(distance, -0.75F);
    if (kind == Interpolation::kPillowCubic) return cubic(distance / stretch(), -0.5F);
    if (kind == Interpolation::kPillowLanczos) return lanczos(distance / stretch());
    return triangle(distance / stretch());
  }
};

}  // namespace

ResizeWeights make_resize_weights(const ResizeAxis& axis, Interpolation interpolation,
                                  bool picture_grows) {
  if (axis.from == axis.to) interpolation = Interpolation::kNearest;
  // Inverted twice, as in OpenCV: the last bit decides which pixel is the nearest.
  const ResizeFilter filter = {interpolation, 1 / (static_cast<double>(axis.to) / axis.from),
                               interpolation == Interpolation::kArea && !picture_grows};
  const int span = static_cast<int>(std::ceil(2 * filter.reach()));
  ResizeWeights result = {.count = std::min(span, axis.from)};
  result.weights.resize(static_cast<size_t>(axis.count) * result.count);
  float* weights = result.weights.data();
  for (int i = 0; i < axis.count; ++i, weights += result.count) {
    const double centre = filter.centre(axis.start + i);
    const int lowest = static_cast<int>(std::floor(centre - filter.reach())) + 1;
    const int first = result.first.emplace_back(std::clamp(lowest, 0, axis.from - result.count));
    float total = 0;
    for (int input = lowest; input < lowest + span; ++input) {
      // Past the edge OpenCV repeats the last pixel, and Pillow leaves the weight out.
      const int inside = std::clamp(input, 0, axis.from - 1);
      if (inside != input && (filter.is_pillow() || filter.averages_area)) continue;
      const auto weight = static_cast<float>(filter.weight(input - centre));
      weights[inside - first] += weight;
      total += weight;
    }
    for (int k = 0; k < result.count; ++k) weights[k] /= total;
  }
  return result;
}

}  // namespace skiff::vision
