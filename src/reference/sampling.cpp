// The operators that read an image between its pixels: Resize, GridSample and RoiAlign.
#include <cmath>

#include "base/math.h"
#include "ir/integer_limits.h"
#include "ir/resize.h"
#include "reference/integer.h"
#include "reference/rearrange.h"

namespace skiff::reference {
namespace {

using Mode = op::Resize::Mode;
using Padding = op::GridSample::Padding;
using Taps = std::vector<ResizeTap>;

/// An integer image is rounded and saturates, where a plain conversion would cut and wrap.
Tensor to_pixels(const Type& type, std::vector<double> values) {
  if (!is_float(type.dtype)) {
    const auto low = lowest<double>(type.dtype);
    const auto high = highest<double>(type.dtype);
    for (double& value : values) value = std::clamp(std::nearbyint(value), low, high);
  }
  return narrow(type, values);
}

/// Gives float64, so that nothing is rounded between one axis and the next.
Tensor interpolate_axis(const Tensor& image, int axis, const ResizeTaps& table) {
  Shape shape = image.shape();
  const int64_t blocks = product(shape, 0, axis);
  const int64_t length = shape[axis];
  const int64_t inner = product(shape, axis + 1, shape.rank());
  shape[axis] = table.size;
  const std::vector<double> x = to_doubles(image);
  Tensor result = Tensor::zeros(DType::kFloat64, shape);
  double* y = result.values<double>().data();
  for (int64_t block = 0; block < blocks; ++block) {
    for (int64_t position = 0; position < table.size; ++position, y += inner) {
      for (const ResizeTap& tap : table.at(position)) {
        const double* source = &x[(block * length + tap.index) * inner];
        for (int64_t i = 0; i < inner; ++i) y[i] += tap.weight * source[i];
      }
    }
  }
  return result;
}

/// Weights in steps of 1/128 keep every product exact in a double.
Tensor interpolate_integers(const IntegerMath& math, std::vector<ResizeTaps> tables,
                            const Call& call) {
  constexpr double kUnit = kResizeUnit;
  Tensor image = from_doubles(DType::kFloat64, call.input(0).shape(), centred<double>(call, 0));
  int axes = 0;
  for (int axis = 0; axis < std::ssize(tables); ++axis) {
    if (tables[axis].identity) continue;
    require(++axes <= 2, "integers are resized along two axes at most");
    std::vector<ResizeTap>& taps = tables[axis].taps;
    for (size_t i = 0; i < taps.size(); i += 2) {
      taps[i + 1].weight = std::nearbyint(kUnit * taps[i + 1].weight) / kUnit;
      taps[i].weight = 1 - taps[i + 1].weight;
    }
    image = interpolate_axis(image, axis, tables[axis]);
  }
  std::vector<double> y = to_doubles(image);
  for (double& value : y) {
    value = from_sum(math, static_cast<int64_t>(value * kUnit * kUnit), kUnit * kUnit);
  }
  return narrow(call.output(), y);
}

/// Each tap of the axes so far, with each tap of one more axis.
Taps cross(const Taps& outer, const Taps& inner, int64_t length) {
  Taps both;
  both.reserve(outer.size() * inner.size());
  for (const ResizeTap& a : outer) {
    for (const ResizeTap& b : inner)
      both.push_back({a.index * length + b.index, a.weight * b.weight});
  }
  return both;
}

double weighted_sum(const double* channel, const Taps& taps) {
  double sum = 0;
  for (const ResizeTap& tap : taps) sum += tap.weight * channel[tap.index];
  return sum;
}

/// Brings a coordinate that is past the image's border back inside, if the padding asks for that.
double pad_coordinate(const op::GridSample& sample, double coordinate, double length) {
  const double low = sample.align_corners ? 0 : -0.5;
  const double span = sample.align_corners ? length - 1 : length;
  const bool inside = coordinate >= low && coordinate <= low + span;
  if (inside || sample.padding == Padding::kZeros) return coordinate;
  if (sample.padding == Padding::kBorder) return std::clamp(coordinate, 0.0, length - 1);
  return span == 0 ? 0 : low + std::fabs(std::remainder(coordinate - low, 2 * span));
}

/// The taps on one axis for a grid value. Those that read zeros are left out.
Taps grid_taps(const op::GridSample& sample, double normalized, int64_t size) {
  const auto length = static_cast<double>(size);
  double coordinate = sample.align_corners ? (normalized + 1) / 2 * (length - 1)
                                           : ((normalized + 1) * length - 1) / 2;
  // Ties are those of float32, in which grids are written.
  if (sample.mode == Mode::kNearest) coordinate = std::nearbyint(static_cast<float>(coordinate));
  // The taps are padded one by one. This only keeps a huge coordinate within their reach.
  coordinate = sample.padding == Padding::kBorder ? std::clamp(coordinate, -2.0, length + 1)
                                                  : pad_coordinate(sample, coordinate, length);

  const int count = sample.mode == Mode::kNearest ? 1 : sample.mode == Mode::kLinear ? 2 : 4;
  const double first = std::floor(coordinate) - (sample.mode == Mode::kCubic ? 1 : 0);
  Taps taps;
  for (int i = 0; i < count; ++i) {
    const double distance = std::fabs(first + i - coordinate);
    const double pixel = pad_coordinate(sample, first + i, length);
    if (pixel >= 0 && pixel < length) {
      taps.push_back({static_cast<int64_t>(pixel),
                      sample.mode == Mode::kCubic ? cubic_weight(distance, -0.75) : 1 - distance});
    }
  }
  return taps;
}

/// One side of a box, cut into bins, each of which is sampled at evenly spaced points.
struct BoxSide {
  BoxSide(const op::RoiAlign& align, double from, double to, int64_t bins, int64_t image_size)
      : start(from * align.scale - (align.half_pixel ? 0.5 : 0)), size(image_size) {
    // In float32, whose rounding decides the number of samples when the bins are whole pixels.
    const float extent =
        static_cast<float>(to) * align.scale - static_cast<float>(from) * align.scale;
    bin = (align.half_pixel ? extent : std::max(extent, 1.0F)) / static_cast<float>(bins);
    const double wanted = align.samples > 0 ? static_cast<double>(align.samples) : std::ceil(bin);
    require(std::isfinite(start + bin) && wanted <= kMaxSamples,
            "a box from {} to {} needs more than {} samples along a bin", from, to, kMaxSamples);
    samples = static_cast<int64_t>(std::max(wanted, 0.0));
  }

  /// Two taps for each sample of a bin. A sample more than a pixel outside has no weight.
  Taps taps_of(int64_t index) const {
    Taps taps;
    const auto length = static_cast<double>(size);
    for (int64_t i = 0; i < samples && size > 0; ++i) {
      const double within = (static_cast<double>(i) + 0.5) / static_cast<double>(samples);
      const double point = start + (static_cast<double>(index) + within) * bin;
      const double weight = point < -1 || point > length ? 0 : 1;
      const double inside = std::clamp(point, 0.0, length - 1);
      const auto pixel = static_cast<int64_t>(inside);
      const double fraction = inside - std::floor(inside);
      taps.push_back({pixel, weight * (1 - fraction)});
      taps.push_back({std::min(pixel + 1, size - 1), weight * fraction});
    }
    return taps;
  }

  static constexpr int kMaxSamples = 1024;
  double start;
  double bin;
  int64_t samples;
  int64_t size;
};

double pool_bin(op::Pool::Kind kind, const double* channel, const Taps& taps) {
  if (taps.empty()) return 0;
  constexpr double kTapsInSample = 4;
  if (kind == op::Pool::Kind::kAverage) {
    return weighted_sum(channel, taps) * kTapsInSample / static_cast<double>(taps.size());
  }
  // ONNX takes the largest weighted pixel, and not the largest interpolated sample.
  auto best = lowest<double>(DType::kFloat64);
  for (const ResizeTap& tap : taps) best = extreme(best, tap.weight * channel[tap.index], true);
  return best;
}

}  // namespace

Tensor compute(const op::Resize& resize, const Call& call) {
  const std::vector<ResizeTaps> tables = resize_taps(call.graph, call.node);
  if (resize.integers) return interpolate_integers(*resize.integers, tables, call);
  const bool nearest = resize.mode == Mode::kNearest;
  Tensor y = call.input(0);
  for (int axis = 0; axis < std::ssize(tables) && !nearest; ++axis) {
    if (!tables[axis].identity) y = interpolate_axis(y, axis, tables[axis]);
  }
  if (y.dtype() != call.output().dtype) y = to_pixels(call.output(), to_doubles(y));

  const Tensor fill = to_pixels({y.dtype(), {}}, {resize.extrapolation});
  for (int axis = 0; axis < std::ssize(tables); ++axis) {
    const ResizeTaps& table = tables[axis];
    if (table.identity || (!nearest && table.outside.empty())) continue;
    std::vector<int64_t> positions(table.size);
    for (int64_t i = 0; i < table.size; ++i) {
      positions[i] = table.is_outside(i) ? kFill : nearest ? table.at(i)[0].index : i;
    }
    y = take(y, axis, positions, fill);
  }
  return y;
}

Tensor compute(const op::GridSample& sample, const Call& call) {
  const Shape& shape = call.input(0).shape();
  const Shape image = spatial(shape);
  const int64_t image_cells = image.elements();
  const int64_t points = spatial(call.output().shape).elements();
  const std::vector<double> x = to_doubles(call.input(0));
  const std::vector<double> grid = to_doubles(call.input(1));
  std::vector<double> y(call.output().shape.elements());
  for (int64_t n = 0; n < shape[0]; ++n) {
    for (int64_t point = 0; point < points; ++point) {
      const int64_t outermost = (n * points + point + 1) * image.rank() - 1;
      Taps taps(1);
      for (int axis = 0; axis < image.rank(); ++axis) {
        taps = cross(taps, grid_taps(sample, grid[outermost - axis], image[axis]), image[axis]);
      }
      for (int64_t channel = n * shape[1]; channel < (n + 1) * shape[1]; ++channel) {
        y[channel * points + point] = weighted_sum(x.data() + channel * image_cells, taps);
      }
    }
  }
  return to_pixels(call.output(), std::move(y));
}

Tensor compute(const op::RoiAlign& align, const Call& call) {
  const Shape& shape = call.input(0).shape();
  const int64_t channels = shape[1];
  const int64_t bins = align.height * align.width;
  const std::vector<double> x = to_doubles(call.input(0));
  const std::vector<double> corners = to_doubles(call.input(1));
  const std::vector<int64_t> images = to_integers(call.input(2));
  std::vector<double> y(call.output().shape.elements());
  for (int64_t box = 0; box < std::ssize(images); ++box) {
    require(images[box] >= 0 && images[box] < shape[0], "box {} is on image {}, of a batch of {}",
            box, images[box], shape[0]);
    const BoxSide columns(align, corners[box * 4], corners[box * 4 + 2], align.width, shape[3]);
    const BoxSide rows(align, corners[box * 4 + 1], corners[box * 4 + 3], align.height, shape[2]);
    for (int64_t bin = 0; bin < bins; ++bin) {
      const Taps taps =
          cross(rows.taps_of(bin / align.width), columns.taps_of(bin % align.width), shape[3]);
      for (int64_t channel = 0; channel < channels; ++channel) {
        const double* source = x.data() + (images[box] * channels + channel) * shape[2] * shape[3];
        y[(box * channels + channel) * bins + bin] = pool_bin(align.kind, source, taps);
      }
    }
  }
  return narrow(call.output(), y);
}

}  // namespace skiff::reference
