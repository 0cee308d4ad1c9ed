// GridSample and RoiAlign, which read an image at points that are data. Each output pixel is a
// weighted sum of a few input pixels, with channels in the lanes.
#include <cmath>

#include "cpu/plan_functions.h"
#include "cpu/tiling.h"

namespace skiff::cpu {
namespace {

/// The one or two pixels of an axis under a point; none where they are padded with zeros.
struct AxisTaps {
  void add(int64_t pixel, double weight) { taps[count++] = {pixel, static_cast<float>(weight)}; }
  std::span<const Tap> all() const { return {taps.data(), count}; }

  std::array<Tap, 2> taps;
  size_t count = 0;
};

/// One axis of the image that a GridSample reads. Coordinates are doubles: a float would round the
/// weights of a large image to three or four digits.
struct GridAxis {
  double coordinate_of(double grid) const {
    const auto length = static_cast<double>(size);
    return sample.align_corners ? (grid + 1) / 2 * (length - 1) : ((grid + 1) * length - 1) / 2;
  }

  /// Whether a linear sample has both its pixels.
  bool is_inside(double place) const { return place >= 0 && place < static_cast<double>(size - 1); }

  double padded(double place) const {
    const auto length = static_cast<double>(size);
    if (sample.mode == op::Resize::Mode::kNearest)
      place = std::nearbyint(static_cast<float>(place));
    if (sample.padding == op::GridSample::Padding::kZeros || (place >= 0 && place <= length - 1))
      return place;
    if (sample.padding == op::GridSample::Padding::kReflection) {
      const double margin = sample.align_corners ? 0 : 0.5;
      const double period = 2 * (length - 1 + 2 * margin);
      place = period > 0 ? std::abs(std::remainder(place + margin, period)) - margin : 0;
    }
    return std::clamp(place, 0.0, length - 1);
  }

  AxisTaps taps_at(double place) const {
    AxisTaps found;
    const double shifted = padded(place) + 1;  // so that a cast rounds down
    if (!(shifted >= 0 && shifted < static_cast<double>(size + 1))) return found;
    const auto second = static_cast<int64_t>(shifted);
    const double fraction = shifted - static_cast<double>(second);
    if (second > 0) found.add(second - 1, 1 - fraction);
    if (second < size && sample.mode == op::Resize::Mode::kLinear) found.add(second, fraction);
    return found;
  }

  op::GridSample sample;
  int64_t size;
};

/// One side of a box of a RoiAlign: its bins, and the evenly spaced samples in each.
struct RoiSide {
  static constexpr int kMostSamples = 1024;

  /// The extent is a float, whose rounding decides the number of samples.
  RoiSide(const op::RoiAlign& align, float from, float to, int64_t bins, int64_t pixels,
          std::string_view layer)
      : start(double{from} * align.scale - (align.half_pixel ? 0.5 : 0)), size(pixels) {
    const float end = to * align.scale;
    const float extent = end - from * align.scale;
    bin = (align.half_pixel ? extent : std::max(extent, 1.0F)) / static_cast<float>(bins);
    const double wanted = align.samples > 0 ? static_cast<double>(align.samples) : std::ceil(bin);
    require(std::isfinite(start + bin) && wanted <= kMostSamples,
            "{}: a box from {} to {} needs more than {} samples along a bin", layer, from, to,
            kMostSamples);
    samples = static_cast<int>(std::max(wanted, 0.0));
  }

  /// The mean of a bin's samples as a tap for each pixel, of which there are at most `size`.
  /// A sample more than a pixel outside counts as zero.
  std::span<Tap> taps_of(int64_t index, Tap* taps) const {
    size_t count = 0;
    const auto add = [&](int64_t pixel, double weight) {
      Tap* tap = taps + count;
      for (size_t back = 1; back <= std::min<size_t>(count, 2); ++back) {
        if (taps[count - back].offset == pixel) tap = taps + count - back;
      }
      if (tap == taps + count) taps[count++] = {pixel, 0};
      tap->weight += static_cast<float>(weight / samples);
    };
    // In rising order, so that a pixel that has a tap has one of the last two.
    for (int i = 0; i < samples; ++i) {
      const double point =
          start +
          (static_cast<double>(index) + ((bin < 0 ? samples - 1 - i : i) + 0.5) / samples) * bin;
      if (point < -1 || point > static_cast<double>(size)) continue;
      const double inside = std::clamp(point, 0.0, static_cast<double>(size - 1));
      const auto pixel = static_cast<int64_t>(inside);
      const double fraction = inside - static_cast<double>(pixel);
      add(pixel, 1 - fraction);
      add(std::min(pixel + 1, size - 1), fraction);
    }
    return {taps, count};
  }

  double start;
  double bin;
  int samples;
  int64_t size;
};

/// An image that is sampled, and the kernel that does it.
struct SampledImage {
  SampledImage(Planner& planner, ValueId id)
      : shape(planner.graph.shape(id)),
        grid(planner.read(id, Folding::images(shape))),
        blend(planner.kernels(shape[1]).pool_resize.blend) {}

  /// `both` has room for each row's tap with each column's.
  void sample(const float* image, std::span<const Tap> rows, std::span<const Tap> columns,
              Tap* both, float* out) const {
    int64_t count = 0;
    for (const Tap& y : rows) {
      for (const Tap& x : columns) {
        both[count++] = {(y.offset * shape[3] + x.offset) * grid.row_stride, y.weight * x.weight};
      }
    }
    if (count > 0) return blend(image, both, count, {out, 0, 1, shape[1]});
    std::fill_n(out, shape[1], 0.0F);
  }

  /// The usual case, with no branches.
  void sample_inside(const float* image, double y, double x, float* out) const {
    const auto row = static_cast<int64_t>(y);
    const auto column = static_cast<int64_t>(x);
    const double below = y - static_cast<double>(row);
    const double right = x - static_cast<double>(column);
    const int64_t pixel = grid.row_stride;
    const int64_t line = shape[3] * pixel;
    const std::array<Tap, 4> taps{{{0, static_cast<float>((1 - below) * (1 - right))},
                                   {pixel, static_cast<float>((1 - below) * right)},
                                   {line, static_cast<float>(below * (1 - right))},
                                   {line + pixel, static_cast<float>(below * right)}}};
    blend(image + row * line + column * pixel, taps.data(), 4, {out, 0, 1, shape[1]});
  }

  Shape shape;
  Grid grid;
  decltype(PoolResizeKernels::blend) blend;
};

/// N H | W | C, so that a result may be a part of a Concat along any axis.
Folding image_rows(const Shape& shape) { return {shape, channels_last(4), 2, 3}; }

}  // namespace

const char* refuses_grid_sample(const Graph& graph, const Node& node) {
  if (graph.dtype(node.inputs[1]) != DType::kFloat32) return "the grid is not float32";
  if (node.as<op::GridSample>()->mode == op::Resize::Mode::kCubic)
    return "the CPU kernel has no cubic samples";
  return graph.shape(node.output()).rank() == 4 ? nullptr : "the CPU kernel samples only two axes";
}

void plan_grid_sample(Planner& planner, const Node& node) {
  const op::GridSample sample = *node.as<op::GridSample>();
  const Shape shape = planner.graph.shape(node.output());
  const SampledImage input(planner, node.inputs[0]);
  const Grid grid =
      planner.read(node.inputs[1], Folding::matrices(planner.graph.shape(node.inputs[1])));
  const Grid out = planner.write(node.output(), image_rows(shape));
  const GridAxis down{sample, input.shape[2]};
  const GridAxis across{sample, input.shape[3]};
  Tiling tiling{shape[0], {shape[2]}, {shape[3]}};
  tiling.refine(planner.tasks_for(shape.elements() / shape[1] * (50 + shape[1])));

  const auto body = [=](const Task& task) {
    const auto [image, rows, columns] = tiling.area(task.index);
    const float* pixels = input.grid.at(task, image);
    std::array<Tap, 4> both;
    for (int64_t row = rows.first; row < rows.end(); ++row) {
      const float* point = grid.at(task, image * shape[2] + row, columns.first);
      float* to = out.at(task, image * shape[2] + row, columns.first);
      for (int64_t i = 0; i < columns.count; ++i) {
        const double x = across.coordinate_of(point[i * grid.row_stride]);
        const double y = down.coordinate_of(point[i * grid.row_stride + 1]);
        if (sample.mode == op::Resize::Mode::kLinear && across.is_inside(x) && down.is_inside(y)) {
          input.sample_inside(pixels, y, x, to + i * out.row_stride);
        } else {
          input.sample(pixels, down.taps_at(y).all(), across.taps_at(x).all(), both.data(),
                       to + i * out.row_stride);
        }
      }
    }
  };
  planner.add({.kernel = "grid_sample", .tasks = tiling.tasks(), .body = body});
}

const char* refuses_roi_align(const Graph& graph, const Node& node) {
  if (node.as<op::RoiAlign>()->kind != op::Pool::Kind::kAverage)
    return "the CPU kernel takes only averages";
  const bool is_usual = graph.dtype(node.inputs[1]) == DType::kFloat32 &&
                        graph.dtype(node.inputs[2]) == DType::kInt64;
  return is_usual ? nullptr : "the CPU kernel takes boxes of float32 and indices of int64";
}

void plan_roi_align(Planner& planner, const Node& node) {
  const op::RoiAlign align = *node.as<op::RoiAlign>();
  const Shape shape = planner.graph.shape(node.output());
  const SampledImage input(planner, node.inputs[0]);
  const Address corners = planner.read_dense(node.inputs[1]);
  const Address images = planner.read_dense(node.inputs[2]);
  const Grid out = planner.write(node.output(), image_rows(shape));
  const int64_t most =
      2 * (align.samples > 0 ? std::min<int64_t>(align.samples, RoiSide::kMostSamples)
                             : RoiSide::kMostSamples);
  const int64_t most_rows = std::min(most, input.shape[2]);
  const int64_t most_columns = std::min(most, input.shape[3]);
  const Scratch<Tap> row_taps = planner.scratch<Tap>(most_rows);
  const Scratch<Tap> column_taps = planner.scratch<Tap>(most_columns);
  const Scratch<Tap> both = planner.scratch<Tap>(most_rows * most_columns);
  const int64_t tasks = std::min(shape[0], planner.tasks_for(2 * shape.elements()));

  const auto body = [=, layer = describe(node)](const Task& task) {
    const Range boxes = part_of(shape[0], tasks, task.index);
    for (int64_t box = boxes.first; box < boxes.end(); ++box) {
      const int64_t image = task.at<int64_t>(images)[box];
      require(image >= 0 && image < input.shape[0], "{}: box {} is on image {}, of a batch of {}",
              layer, box, image, input.shape[0]);
      const float* corner = task.at(corners) + 4 * box;
      const RoiSide across(align, corner[0], corner[2], shape[3], input.shape[3], layer);
      const RoiSide down(align, corner[1], corner[3], shape[2], input.shape[2], layer);
      for (int64_t y = 0; y < shape[2]; ++y) {
        const std::span<Tap> rows = down.taps_of(y, task.at(row_taps));
        for (int64_t x = 0; x < shape[3]; ++x) {
          input.sample(input.grid.at(task, image), rows, across.taps_of(x, task.at(column_taps)),
                       task.at(both), out.at(task, box * shape[2] + y, x));
        }
      }
    }
  };
  planner.add({.kernel = "roi_align", .tasks = tasks, .body = body});
}

}  // namespace skiff::cpu
