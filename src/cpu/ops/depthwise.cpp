// Depthwise convolution. A task walks down a band of rows for a slice of the channels, so narrow
// that the rows which the next output needs again are still in L1.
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

bool try_depthwise(Planner& planner, const Node& node, const ConvSizes& sizes) {
  const int64_t channels = sizes.groups;
  const Kernels* kernels = &planner.kernels(channels);
  const int64_t lanes = kernels->lanes;
  if (sizes.inputs != 1 || sizes.outputs != 1 || channels < lanes) return false;

  const Grid input = read_images(planner, node.inputs[0]);
  const Address weights = pack_taps(planner, node.inputs[1], sizes, lanes);
  // Slices are cut in whole vectors, and the last one takes the odd channels too.
  Tiling tiling{sizes.images, {sizes.y.output}, {channels / lanes * lanes, 4 * lanes}};
  tiling.by_columns = planner.threads() > 1 && channels > sizes.pixels();
  tiling.refine(planner.tasks_for(sizes.images * sizes.pixels() * channels * sizes.taps() / lanes));

  auto body = [=, output =
                      write_images(planner, node, Epilogue::Fused::kActivation)](const Task& task) {
    auto [image, band, slice] = tiling.area(task.index);
    if (slice.end() == tiling.columns.size) slice.count = channels - slice.first;
    const float* top = input.at(task, image, 0, slice.first);
    auto** rows = reinterpret_cast<const float**>(task.scratch);
    const DepthwiseRow row{rows,           input.row_stride,
                           sizes.x.input,  sizes.x.output,
                           slice.count,    task.at(weights) + slice.first * sizes.taps(),
                           sizes.y.kernel, sizes.x.kernel,
                           sizes.x.stride, sizes.x.dilation,
                           sizes.x.pad};
    for (int64_t y = band.first; y < band.end(); ++y) {
      for (int64_t tap = 0; tap < sizes.y.kernel; ++tap) {
        const int64_t source = sizes.y.source(y, tap);
        rows[tap] =
            sizes.y.holds(source) ? top + source * sizes.x.input * input.row_stride : nullptr;
      }
      const Area area{image, {y * sizes.x.output, sizes.x.output}, slice};
      kernels->window.depthwise(row, output.destination(task, area));
      output.finish(task, area);
    }
  };
  planner.add({"conv_depthwise", tiling.tasks(), 2 * sizes.y.kernel, true, std::move(body)});
  return true;
}

}  // namespace skiff::cpu
