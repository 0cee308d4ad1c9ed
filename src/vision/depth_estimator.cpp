// Depth: the model's one plane, brought to the picture's size.
#include "skiff/vision/depth_estimator.h"

#include <algorithm>

#include "vision/config/toolkits/tflite.h"
#include "vision/scores.h"
#include "vision/task.h"

namespace skiff::vision {
namespace {

/// Where a pixel of the picture lies between two cells of the map.
struct DepthTap {
  int64_t before;
  int64_t after;
  float fraction;
};

/// The picture covers `length` cells from `start` on. Its first and last pixels lie on the centres
/// of the first and last of those, which is how Ultralytics aligns a depth map.
std::vector<DepthTap> depth_taps(int pixels, double start, double length, int64_t cells) {
  std::vector<DepthTap> taps;
  for (int pixel = 0; pixel < pixels; ++pixel) {
    const double position = std::clamp(start + pixel * (length - 1) / std::max(pixels - 1, 1), 0.0,
                                       static_cast<double>(cells - 1));
    const auto before = static_cast<int64_t>(position);
    taps.push_back({before, std::min(before + 1, cells - 1),
                    static_cast<float>(position - std::floor(position))});
  }
  return taps;
}

Tensor depth_in_picture(std::span<const float> map, int64_t height, int64_t width,
                        const ResizeGeometry& geometry) {
  const auto& [picture, resized, input, left, top] = geometry;
  const double across = static_cast<double>(width) / input.width;
  const double down = static_cast<double>(height) / input.height;
  const auto columns = depth_taps(picture.width, left * across, resized.width * across, width);
  Tensor depth(DType::kFloat32, {picture.height, picture.width});
  float* pixel = depth.values<float>().data();
  std::vector<float> line(width);
  const auto mix = [](float a, float b, const DepthTap& tap) { return a + (b - a) * tap.fraction; };
  for (const DepthTap& row :
       depth_taps(picture.height, top * down, resized.height * down, height)) {
    for (int64_t x = 0; x < width; ++x) {
      line[x] = mix(map[row.before * width + x], map[row.after * width + x], row);
    }
    for (const DepthTap& tap : columns) *pixel++ = mix(line[tap.before], line[tap.after], tap);
  }
  return depth;
}

}  // namespace

DepthEstimator::DepthEstimator(const Model& model, const Settings& settings, const Options& options)
    : Task(std::make_unique<State>()) {
  const LayeredConfig config = state().add_model(
      in_real_values(model), {.preset = "plain", .task = "estimate depth"}, settings, options);
  if (is_cropped(state().runners.front().resize_config().fit)) {
    config.reject("fit", "one that shows the model the whole picture");
  }
  state().record(config);
  check_all_used(settings, state().settings);
}

DepthMap DepthEstimator::estimate(const Image& image) {
  ModelRunner& runner = state().runners.front();
  const ResizeGeometry geometry = resize_geometry(size_of(image), runner.resize_config());
  const Tensor& output = runner.run(image, geometry)[0];
  const Shape& shape = output.shape();
  require(is_float(output.dtype()) && output.elements() > 0 &&
              (shape.rank() == 3 || (shape.rank() == 4 && shape[1] == 1)),
          "expected one plane of depths, but the model gave {} {}", output.dtype(), shape);
  const int64_t height = shape[shape.rank() - 2];
  const std::span<const float> map = output.values<float>().first(height * shape.back());
  check_no_nan(map);
  return {depth_in_picture(map, height, shape.back(), geometry)};
}

}  // namespace skiff::vision
