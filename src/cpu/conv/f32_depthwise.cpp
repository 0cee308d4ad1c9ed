// The depthwise method for floats, which reads its input in place. It also takes groups that fit a
// vector, and groups that make several outputs from one input.
#include "cpu/conv/depthwise.h"
#include "cpu/movement/copy.h"

namespace skiff::cpu {
namespace {

/// As DepthwiseRow::weights.
Address pack_taps(Planner& planner, ValueId id, const ConvSizes& sizes, int64_t lanes) {
  const Shape strides = planner.strides(id);
  const int64_t channels = sizes.groups * sizes.outputs;
  const int64_t vectors = ceil_div(channels, lanes);
  const int64_t width = sizes.inputs;
  const auto pack = [=](const float* source, float* packed, int64_t vector) {
    source += std::min(vector * lanes, channels - lanes) * strides[0];
    packed += vector * width * sizes.taps() * lanes;
    for (int64_t pass = 0; pass < width; ++pass) {
      const int64_t traded = pass ^ pass / 2 ^ width / 2;
      for (int64_t tap = 0; tap < sizes.taps(); ++tap) {
        const float* taps =
            source + tap / sizes.x.kernel * strides[2] + tap % sizes.x.kernel * strides[3];
        for (int64_t lane = 0; lane < lanes; ++lane) {
          *packed++ = taps[(lane ^ traded) * strides[0] + (lane & (width - 1)) * strides[1]];
        }
      }
    }
  };
  return planner.pack<float, float>(id, format("cpu depthwise {}", lanes),
                                    vectors * width * sizes.taps() * lanes, vectors, pack);
}

/// Whether the groups are no wider than a vector, in a window that the kernel has for them.
bool has_narrow_groups(const Planner& planner, const ConvSizes& sizes) {
  const int64_t channels = sizes.groups * sizes.inputs;
  const int64_t lanes = planner.kernels(channels).lanes;
  return sizes.groups > 1 && sizes.inputs == sizes.outputs && channels >= lanes &&
         lanes % sizes.inputs == 0 && sizes.x.kernel == 3 && sizes.x.stride <= 2 &&
         sizes.x.dilation == 1;
}

/// Adds a step that copies each channel once for each of its group's outputs.
Grid repeat_channels(Planner& planner, const Grid& input, const ConvSizes& sizes) {
  const int64_t pixels = sizes.y.input * sizes.x.input;
  const int64_t channels = sizes.groups * sizes.outputs;
  const int64_t image = checked_mul(pixels, channels);
  const Grid repeated{.origin = planner.temporary<float>(checked_mul(sizes.images, image)),
                      .row_stride = channels,
                      .batch_sizes = {sizes.images},
                      .batch_strides = {image}};
  Tiling tiling{sizes.images, {pixels}};
  tiling.refine(planner.tasks_for(sizes.images * image / 2));
  const auto body = [=, groups = sizes.groups, times = sizes.outputs](const Task& task) {
    const Area area = tiling.area(task.index);
    const float* from = input.at(task, area);
    float* to = repeated.at(task, area);
    for (int64_t row = 0; row < area.rows.count; ++row, from += input.row_stride, to += channels) {
      if (times == 2) {
        zip(from, from, groups, to);
      } else {
        for (int64_t i = 0; i < groups; ++i) std::fill_n(to + i * times, times, from[i]);
      }
    }
  };
  planner.add({.kernel = "repeat", .tasks = tiling.tasks(), .body = body});
  return repeated;
}

struct F32Depthwise {
  using Element = float;

  void tile(const Planner& planner, Tiling& tiling) const {
    const ConvSizes& sizes = filters.sizes;
    const int64_t lanes = filters.kernels->lanes;
    const int64_t channels = sizes.groups * sizes.outputs;
    // In whole vectors, since no slice may be less than one.
    tiling.columns = {channels / lanes * lanes, 4 * lanes};
    tiling.refine(planner.tasks_for(sizes.images * sizes.pixels() * channels * sizes.inputs *
                                    sizes.taps() / lanes));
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
      kernels(&planner.kernels(sizes.groups * sizes.outputs)),
      weights(pack_taps(planner, node.inputs[1], sizes, kernels->lanes)),
      pointers(planner.scratch<const float*>(sizes.y.kernel)) {}

bool try_f32_depthwise(Planner& planner, const GemmChain& chain, const ConvSizes& sizes) {
  const bool multiplies_channels = sizes.inputs == 1 && sizes.outputs > 1 && sizes.groups > 1;
  if (!sizes.is_depthwise() && !multiplies_channels && !has_narrow_groups(planner, sizes)) {
    return false;
  }
  const Node& node = *chain.gemm;
  const Grid input = read_images(planner, node.inputs[0]);
  add_depthwise(
      planner, sizes,
      F32Depthwise{multiplies_channels ? repeat_channels(planner, input, sizes) : input,
                   {planner, node},
                   {planner, node, result_images(planner, node), Epilogue::Fused::kActivation}});
  return true;
}

}  // namespace skiff::cpu
