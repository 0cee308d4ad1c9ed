// The depthwise method for floats, which reads its input in place.
#include "cpu/conv/depthwise.h"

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
  return planner.pack<float, float>(id, format("cpu depthwise {}", lanes),
                                    vectors * sizes.taps() * lanes, vectors, pack);
}

struct F32Depthwise {
  using Element = float;

  void tile(const Planner& planner, Tiling& tiling) const {
    const ConvSizes& sizes = filters.sizes;
    const int64_t lanes = filters.kernels->lanes;
    // In whole vectors, since no slice may be less than one.
    tiling.columns = {sizes.groups / lanes * lanes, 4 * lanes};
    tiling.refine(
        planner.tasks_for(sizes.images * sizes.pixels() * sizes.groups * sizes.taps() / lanes));
  }

  static void start(const Task& /*task*/, bool /*is_first*/) {}

  void run_row(const Task& task, int64_t y, const Area& area) const {
    const float* top = input.at(task, area.batch, 0, area.columns.first);
    const auto row_at = [&](int64_t row) {
      return top + row * filters.sizes.x.input * input.row_stride;
    };
    filters.run_row(task, y, area.columns, row_at, input.row_stride,
                    output.destination(task, area));
    output.finish(task, area);
  }

  Grid input;
  F32DepthwiseFilters filters;
  F32Output output;
  int64_t slice = kUnblocked;
};

}  // namespace

F32DepthwiseFilters::F32DepthwiseFilters(Planner& planner, const Node& node)
    : sizes(planner.graph, node),
      kernels(&planner.kernels(sizes.groups)),
      weights(pack_taps(planner, node.inputs[1], sizes, kernels->lanes)),
      pointers(planner.scratch<const float*>(sizes.y.kernel)) {}

bool try_f32_depthwise(Planner& planner, const GemmChain& chain, const ConvSizes& sizes) {
  if (!sizes.is_depthwise()) return false;
  const Node& node = *chain.gemm;
  add_depthwise(
      planner, sizes,
      F32Depthwise{read_images(planner, node.inputs[0]),
                   {planner, node},
                   {planner, node, result_images(planner, node), Epilogue::Fused::kActivation}});
  return true;
}

}  // namespace skiff::cpu
