#include "ir/resize.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/limits.h"

namespace skiff {
namespace {

using Mode = op::Resize::Mode;
using Nearest = op::Resize::Nearest;
using Transform = op::Resize::Transform;

/// The output's length before it is cut to a whole number. Where it is whole but for the rounding
/// of a float32 scale, it is made exact, so that ties fall as they do on paper.
double exact_length(const ResizeAxis& axis, double input) {
  const double length = axis.scale * input;
  const auto size = static_cast<double>(axis.size);
  return std::abs(length - size) <= size * 0x1p-23 ? size : length;
}

double onnx_coordinate(Transform transform, const ResizeAxis& axis, double input, double position) {
  const double length = exact_length(axis, input);
  const double center = (position + 0.5) * input / length;
  switch (transform) {
    case Transform::kHalfPixel: return center - 0.5;
    case Transform::kHalfPixelSymmetric:
      return input / 2 * (1 - static_cast<double>(axis.size) / length) + center - 0.5;
    case Transform::kPytorchHalfPixel: return axis.size > 1 ? center - 0.5 : 0;
    case Transform::kAlignCorners: return axis.size > 1 ? position * (input - 1) / (length - 1) : 0;
    case Transform::kAsymmetric: return position * input / length;
    case Transform::kHalfPixelForNearest: return center;
    case Transform::kCropAndResize: break;
  }
  const double along = axis.size > 1 ? position / (length - 1) : 0.5;
  return std::lerp(axis.roi_start, axis.roi_end, along) * (input - 1);
}

double paddle_coordinate(Transform transform, const ResizeAxis& axis, double input,
                         double position) {
  float ratio = 0;
  if (axis.size > 1) {
    ratio = static_cast<float>(transform == Transform::kAlignCorners
                                   ? (input - 1) / static_cast<double>(axis.size - 1)
                                   : 1 / axis.scale);
  }
  if (transform == Transform::kAlignCorners || transform == Transform::kAsymmetric) {
    return ratio * static_cast<float>(position);
  }
  return static_cast<float>(ratio * (position + 0.5) - 0.5);
}

double round_to_pixel(Nearest nearest, double coordinate) {
  switch (nearest) {
    case Nearest::kRoundPreferFloor: return std::ceil(coordinate - 0.5);
    case Nearest::kRoundPreferCeil: return std::floor(coordinate + 0.5);
    case Nearest::kFloor: return std::floor(coordinate);
    case Nearest::kCeil: break;
  }
  return std::ceil(coordinate);
}

int64_t clamp_to_input(double pixel, double input) {
  return pixel > 0 ? static_cast<int64_t>(std::min(pixel, input - 1)) : 0;
}

/// Fills the taps round `coordinate`. A `narrowing` below 1 widens the filter, to antialias.
void weigh(const op::Resize& resize, double coordinate, double input, double narrowing,
           std::span<ResizeTap> taps) {
  const size_t taps_before = taps.size() / 2 - 1;
  double pixel = std::floor(coordinate) - static_cast<double>(taps_before);
  double total = 0;
  for (ResizeTap& tap : taps) {
    const double distance = std::abs(pixel - coordinate) * narrowing;
    tap.index = clamp_to_input(pixel, input);
    tap.weight = resize.mode == Mode::kCubic ? cubic_weight(distance, resize.cubic_a)
                                             : std::max(0.0, 1 - distance);
    if (resize.exclude_outside && (pixel < 0 || pixel >= input)) tap.weight = 0;
    total += tap.weight;
    pixel += 1;
  }
  if ((resize.antialias || resize.exclude_outside) && total != 0) {
    for (ResizeTap& tap : taps) tap.weight /= total;
  }
}

bool leaves_alone(const op::Resize& resize, const ResizeAxis& axis, int64_t input_size) {
  const bool crops =
      resize.transform == Transform::kCropAndResize && (axis.roi_start != 0 || axis.roi_end != 1);
  return axis.size == input_size && axis.scale == 1 && !crops;
}

}  // namespace

double cubic_weight(double distance, double a) {
  const double x = std::abs(distance);
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

ResizeTaps resize_taps(const op::Resize& resize, const ResizeAxis& axis, int64_t input_size) {
  ResizeTaps table{.size = axis.size, .identity = leaves_alone(resize, axis, input_size)};
  if (axis.size == 0) return table;
  require(input_size > 0, "cannot resize an empty axis to {} elements", axis.size);

  const bool picks = table.identity || resize.mode == Mode::kNearest;
  const double narrowing = resize.antialias ? std::min(axis.scale, 1.0) : 1;
  const double reach = picks ? 0.5 : std::ceil((resize.mode == Mode::kCubic ? 2 : 1) / narrowing);
  check_tensor_bytes(2 * reach * static_cast<double>(axis.size) * sizeof(ResizeTap));
  table.count = static_cast<int64_t>(2 * reach);
  table.taps.resize(static_cast<size_t>(axis.size * table.count));

  const auto input = static_cast<double>(input_size);
  const auto source_of = resize.float_ratio ? paddle_coordinate : onnx_coordinate;
  for (int64_t position = 0; position < axis.size; ++position) {
    const std::span taps(table.taps.begin() + position * table.count,
                         static_cast<size_t>(table.count));
    if (table.identity) {
      taps[0].index = position;
      continue;
    }
    const double coordinate =
        source_of(resize.transform, axis, input, static_cast<double>(position));
    if (resize.transform == Transform::kCropAndResize &&
        !(coordinate >= 0 && coordinate <= input - 1)) {
      table.outside.resize(static_cast<size_t>(axis.size));
      table.outside[static_cast<size_t>(position)] = 1;
    } else if (picks) {
      taps[0].index = clamp_to_input(round_to_pixel(resize.nearest, coordinate), input);
    } else {
      weigh(resize, coordinate, input, narrowing, taps);
    }
  }
  return table;
}

std::vector<ResizeTaps> resize_taps(const Graph& graph, const Node& node) {
  const Shape& input = graph.shape(node.inputs[0]);
  const op::Resize& resize = *node.as<op::Resize>();
  // Paddle copies an image whose sizes all stay, whatever the scales.
  const bool copies = resize.float_ratio && graph.shape(node.outputs[0]) == input;
  std::vector<ResizeTaps> tables;
  for (ResizeAxis axis : resize_axes(graph, node)) {
    if (copies) axis.scale = 1;
    tables.push_back(resize_taps(resize, axis, input[std::ssize(tables)]));
  }
  return tables;
}

}  // namespace skiff
