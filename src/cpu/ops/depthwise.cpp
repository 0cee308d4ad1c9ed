// Depthwise convolution on its own. A task takes a band of rows, or a slice of the channels.
#include "cpu/ops/convolution.h"
#include "cpu/ops/tiling.h"

namespace skiff::cpu {
namespace {

/// As DepthwiseRow::weights.
Address pack_taps(Planner& planner, ValueId id, const ConvSizes& sizes, int64_t lanes) {
  const Shape strides = planner.strides(id);
  const int64_t vectors = ceil_div(sizes.groups, lanes);
  const auto pack = [=](const float* source, float* packed, int64_t vector) {
    source += std::min(vector * lanes, sizes.groups - lanes) * strides[0];
    packed += vector * sizes.taps() * lanes;
    for (int64_t y = 0; y < sizes.y.kernel; ++y) {
      for (int64_t x = 0; x < sizes.x.kernel; ++x) {
        for (int64_t lane = 0; lane < lanes; ++lane) {
          *packed++ = source[lane * strides[0] + y * strides[2] + x * strides[3]];
        }
      }
    }
  };
  return planner.pack(id, format("cpu depthwise {}", lanes), vectors * sizes.taps() * lanes,
                      vectors, pack);
}

}  // namespace

Depthwise::Depthwise(Planner& planner, const Node& node)
    : sizes(planner.graph, node),
      kernels(&planner.kernels(sizes.groups)),
      weights(pack_taps(planner, node.inputs[1], sizes, kernels->lanes)) {}

bool try_depthwise(Planner& planner, const Node& node, const ConvSizes& sizes) {
  if (!sizes.is_depthwise()) return false;
  const Grid input = read_images(planner, node.inputs[0]);
  const Depthwise depthwise(planner, node);
  const int64_t channels = sizes.groups;
  const int64_t lanes = depthwise.kernels->lanes;
  // Slices are cut in whole vectors, and the last one takes the odd channels too.
  Tiling tiling{sizes.images, {sizes.y.output}, {channels / lanes * lanes, 4 * lanes}};
  // As the 1 x 1 convolutions around it are cut, so that each thread finds its input in its cache.
  tiling.by_columns =
      sizes.images * sizes.pixels() < 24L * planner.threads() && channels > sizes.pixels();
  tiling.refine(planner.tasks_for(sizes.images * sizes.pixels() * channels * sizes.taps() / lanes));

  auto body = [=, output =
                      write_images(planner, node, Epilogue::Fused::kActivation)](const Task& task) {
    auto [image, band, slice] = tiling.area(task.index);
    if (slice.end() == tiling.columns.size) slice.count = channels - slice.first;
    const float* top = input.at(task, image, 0, slice.first);
    const auto row_at = [&](int64_t y) { return top + y * sizes.x.input * input.row_stride; };
    for (int64_t y = band.first; y < band.end(); ++y) {
      const Area area{image, {y * sizes.x.output, sizes.x.output}, slice};
      depthwise.run_row(task, y, slice, row_at, input.row_stride, output.destination(task, area));
      output.finish(task, area);
    }
  };
  planner.add({"conv_depthwise", tiling.tasks(), 2 * sizes.y.kernel, true, std::move(body)});
  return true;
}

}  // namespace skiff::cpu
