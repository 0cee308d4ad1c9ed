// 3 x 3 convolution by Winograd's minimal filtering. F(4, 3) does a quarter of the multiplications,
// but its weights are four times as large; F(2, 3) does 4/9 with 16/9 of the weights.
//
// Tiles of the input are transformed, each of the 36 (or 16) positions is one GEMM over the
// channels, and the sums are transformed back. A large image goes through all three stages a block
// of tiles at a time, in cache. A small one is a single block, and threads then share each stage.
//
// Each group is such a convolution of its own.
//
// The transforms would spread a NaN or an infinity over a whole tile. One shows in the tile's sums,
// and that tile is then convolved directly.
#include <cmath>

#include "cpu/conv/winograd.h"
#include "cpu/gemm/f32_weights.h"
#include "cpu/movement/copy.h"

namespace skiff::cpu {
namespace {

/// The input channels whose filters are transformed at once.
constexpr int64_t kPackedChannels = 32;

struct F32Winograd : WinogradTiles {
  F32Winograd(const WinogradKernels& variant, const PanelShape& panels, const ConvSizes& conv,
              const CacheSizes& caches)
      : WinogradTiles(conv, variant.tile),
        transforms(&variant),
        shape(panels),
        block_bytes(caches.l2 * 3 / 8) {}

  /// Large weights come from memory for each block, which then needs more tiles to pay for them.
  int64_t block_tiles() const {
    const int64_t cached = block_bytes / (kFloatBytes * positions * wider_side());
    const int64_t least = positions * shape.bytes() > 16 * block_bytes ? 48 : 24;
    return std::clamp<int64_t>(cached, least, 96);
  }

  int64_t wider_side() const { return std::max(sizes.inputs, sizes.outputs); }
  int64_t blocks() const { return std::max<int64_t>(tiles() / block_tiles(), 1); }

  /// The same for one of the groups, whose channels then count from 0.
  F32Winograd of_group(int64_t group) const {
    F32Winograd own = *this;
    own.input.origin.offset += group * sizes.inputs * kFloatBytes;
    own.weights.offset += group * positions * shape.bytes();
    own.first_output = group * sizes.outputs;
    return own;
  }

  /// For one group.
  double cycles() const {
    const int64_t lanes = shape.kernels->lanes;
    // Most cores start two FMAs in a cycle.
    // A transform is bound by its stores: about 5 cycles for each position of each vector.
    const int64_t vectors = ceil_div(sizes.inputs, lanes) + ceil_div(sizes.outputs, lanes);
    return overlapped_cycles(positions * shape.cycles(tiles()) / 2,
                             blocks() * positions * shape.bytes()) +
           static_cast<double>(5 * positions * tiles() * vectors);
  }

  void pack(const float* source, float* packed, int64_t panel) const {
    const int64_t first = panel * shape.width;
    const int64_t count = std::min(shape.width, shape.columns - first);
    const int64_t width = shape.padded(count);
    alignas(64) float taps[9 * 4 * kMaxLanes * kPackedChannels] = {};
    for (int64_t channel = 0; channel < sizes.inputs; channel += kPackedChannels) {
      const int64_t channels = std::min(kPackedChannels, sizes.inputs - channel);
      if (channels < kPackedChannels) std::fill(std::begin(taps), std::end(taps), 0.0F);
      for (int64_t i = 0; i < channels; ++i) {
        transpose(source + (first * sizes.inputs + channel + i) * 9, sizes.inputs * 9, count, 9,
                  taps + i * width, channels * width);
      }
      transforms->weights(taps, channels * width, packed + first * shape.depth + channel * width,
                          shape.bytes() / kFloatBytes);
    }
  }

  /// The three stages, for a range of tiles whose first is at `out` or `sums`.
  void transform_tiles(const Task& task, Range range, Range channels, float* out,
                       int64_t plane) const {
    transform_input<float>(task, *transforms, input, task.at(zeros), range, channels, out,
                           sizes.inputs, plane);
  }

  void multiply(const Task& task, int64_t position, int64_t count, Range columns,
                const float* transformed, float* sums) const {
    GemmRhs b = shape.columns_of(task.at<std::byte>(weights) + position * shape.bytes(), columns);
    b.has_next = b.has_next || position + 1 < positions;
    shape.gemm->multiply({transformed, sizes.inputs, sizes.inputs}, b,
                         {sums + columns.first, sizes.outputs}, count, columns.count);
  }

  /// From one output channel's sums, since each takes in all the input channels. Along an axis, the
  /// first two positions and the last take in all the pixels.
  bool has_finite_input(const float* sums, int64_t stride) const {
    const int64_t side = tile + 2;
    const auto along = [&](int64_t y) {
      const float* row = sums + y * side * stride;
      return row[0] + row[stride] + row[(side - 1) * stride];
    };
    return std::isfinite(along(0) + along(1) + along(side - 1));
  }

  /// Row y of a tile with no transforms: dot products of its windows with the filters as they lie.
  void convolve_row(const Task& task, const Corner& at, int64_t y, const Area& area,
                    const F32Output& output) const {
    float* windows = task.at(direct_windows);
    const int64_t depth = 9 * sizes.inputs;
    const auto pixels =
        patch<float>(at, input.at(task, at.image, 0, 0), input.row_stride, task.at(zeros));
    for (int64_t x = 0; x < area.rows.count; ++x) {
      for (int64_t tap = 0; tap < 9; ++tap) {
        const float* pixel = pixels[(y + tap / 3) * (tile + 2) + x + tap % 3];
        for (int64_t i = 0; i < sizes.inputs; ++i) windows[x * depth + i * 9 + tap] = pixel[i];
      }
    }
    shape.gemm->multiply({windows, depth, depth},
                         {task.at(filters) + area.columns.first * depth, 1, depth},
                         output.destination(task, area), area.rows.count, area.columns.count);
  }

  void transform_output(const Task& task, Range range, Range channels, const float* sums,
                        int64_t stride, const F32Output& output) const {
    // Position (1, 1) takes in all of a filter.
    const bool finite_filters =
        all_finite(sums + (tile + 3) * stride + channels.first, channels.count);
    const Range columns{first_output + channels.first, channels.count};
    int64_t unfinished = 0;  // the pixels of each row since the epilogue last ran
    for (int64_t index = range.first; index < range.end(); ++index, sums += sizes.outputs) {
      const Corner at = corner(index);
      const int64_t height = std::min(tile, sizes.y.output - at.y);
      const int64_t width = std::min(tile, sizes.x.output - at.x);
      const auto row_of = [&](int64_t y, int64_t pixels) {
        return Area{
            at.image, {(at.y + y) * sizes.x.output + at.x + width - pixels, pixels}, columns};
      };
      if (finite_filters && has_finite_input(sums + channels.first, stride)) {
        transforms->output(sums + channels.first, stride, channels.count,
                           output.destination(task, row_of(0, width)), sizes.x.output, height,
                           width);
      } else {
        for (int64_t y = 0; y < height; ++y) convolve_row(task, at, y, row_of(y, width), output);
      }
      // The rest of the epilogue takes neighbouring tiles together, as starting it costs.
      unfinished += width;
      if (index + 1 < range.end() && at.x + width < sizes.x.output) continue;
      for (int64_t y = 0; y < height; ++y) output.finish(task, row_of(y, unfinished));
      unfinished = 0;
    }
  }

  const WinogradKernels* transforms;
  PanelShape shape;
  int64_t block_bytes;  ///< what a block of transformed tiles may take of L2
  Grid input;
  Address filters;  ///< as the model holds them
  Address weights;  ///< transformed
  Address zeros;
  int64_t first_output = 0;
  Scratch<float> direct_windows;
};

/// A task takes a block of tiles through all three stages.
void plan_in_blocks(Planner& planner, const F32Winograd& whole, const F32Output& output,
                    int64_t blocks) {
  const Tiling tiling{whole.sizes.groups, {whole.tiles(), whole.shape.tile_rows(), blocks}};
  const auto plane_for = [side = whole.wider_side()](int64_t tiles) {
    return F32Winograd::plane_of<float>(tiles * side);
  };
  const auto planes = planner.scratch<float>((whole.positions + 1) * plane_for(tiling.rows.most()));
  const auto body = [=](const Task& task) {
    const auto [group, tiles, unused] = tiling.area(task.index);
    if (tiles.count == 0) return;
    const F32Winograd w = whole.of_group(group);
    const int64_t plane = plane_for(tiles.count);
    const Range outputs{0, w.sizes.outputs};
    // The first plane is left free. Each position's sums replace the inputs of the one before,
    // which are spent but still in L1.
    w.transform_tiles(task, tiles, {0, w.sizes.inputs}, task.at(planes) + plane, plane);
    for (int64_t position = 0; position < w.positions; ++position) {
      float* sums = task.at(planes) + position * plane;
      w.multiply(task, position, tiles.count, outputs, sums + plane, sums);
    }
    w.transform_output(task, tiles, outputs, task.at(planes), plane, output);
  };
  planner.add({whole.kernel_name(), tiling.tasks(), true, body});
}

void plan_in_stages(Planner& planner, const F32Winograd& w, const F32Output& output) {
  const int64_t tiles = w.tiles();
  const int64_t lanes = w.shape.kernels->lanes;
  const int64_t input_plane = F32Winograd::plane_of<float>(tiles * w.sizes.inputs);
  const int64_t output_plane = F32Winograd::plane_of<float>(tiles * w.sizes.outputs);
  const Address transformed = planner.temporary<float>(w.positions * input_plane);
  const Address sums = planner.temporary<float>(w.positions * output_plane);
  const auto tile_transform = [&](int64_t channels) {
    Tiling tiling{1, {tiles}, {channels, channels % lanes == 0 ? 2 * lanes : channels}};
    return tiling.refine(planner.tasks_for(6 * w.positions * tiles * channels / lanes));
  };

  const Tiling before = tile_transform(w.sizes.inputs);
  planner.add({.kernel = "winograd_input", .tasks = before.tasks(), .body = [=](const Task& task) {
                 const Area area = before.area(task.index);
                 w.transform_tiles(task, area.rows, area.columns,
                                   task.at(transformed) + area.rows.first * w.sizes.inputs,
                                   input_plane);
               }});
  Tiling gemms{w.positions, {tiles, tiles}, {w.sizes.outputs, w.shape.width}};
  gemms.refine(8L * planner.threads);
  planner.add({w.kernel_name(), gemms.tasks(), true, [=](const Task& task) {
                 const Area area = gemms.area(task.index);
                 w.multiply(task, area.batch, tiles, area.columns,
                            task.at(transformed) + area.batch * input_plane,
                            task.at(sums) + area.batch * output_plane);
               }});
  const Tiling after = tile_transform(w.sizes.outputs);
  planner.add({.kernel = "winograd_output", .tasks = after.tasks(), .body = [=](const Task& task) {
                 const Area area = after.area(task.index);
                 w.transform_output(task, area.rows, area.columns,
                                    task.at(sums) + area.rows.first * w.sizes.outputs, output_plane,
                                    output);
               }});
}

}  // namespace

bool try_f32_winograd(Planner& planner, const GemmChain& chain, const ConvSizes& sizes) {
  const Node& node = *chain.gemm;
  const F32Kernels& kernels = planner.kernels(std::min(sizes.inputs, sizes.outputs));
  if (!WinogradTiles::suits_window(sizes) ||
      std::min(sizes.inputs, sizes.outputs) < std::max(kernels.lanes, 8) ||
      !planner.graph.is_constant(node.inputs[1])) {
    return false;
  }
  const PanelShape shape(kernels, sizes.inputs, sizes.outputs, sizes.inputs);
  // The transforms amplify rounding too much for 16 bits, so only the direct GEMM may have them.
  const PanelShape direct =
      PanelShape(planner.kernels(), 9 * sizes.inputs, sizes.outputs, sizes.inputs)
          .narrowed(planner);
  const auto chosen = choose_winograd<F32Winograd>(
      {kernels.winograd[0], shape, sizes, planner.caches},
      {kernels.winograd[1], shape, sizes, planner.caches},
      overlapped_cycles(direct.cycles(sizes.images * sizes.pixels()) / 2, direct.bytes()),
      [](const F32Winograd& /*variant*/) { return true; });
  if (!chosen) return false;

  F32Winograd w = *chosen;
  const int64_t group_floats = checked_mul(w.positions, shape.bytes() / kFloatBytes);
  w.weights = planner.pack<float, float>(
      node.inputs[1],
      format("cpu winograd {} of {} by {}/{}", w.tile, sizes.groups, shape.width, kernels.lanes),
      checked_mul(sizes.groups, group_floats), sizes.groups * shape.panels(),
      [=](const float* source, float* packed, int64_t task) {
        const int64_t group = task / shape.panels();
        w.pack(source + group * 9 * sizes.inputs * sizes.outputs, packed + group * group_floats,
               task % shape.panels());
      });
  w.filters = planner.read_dense(node.inputs[1]);
  w.input = read_images(planner, node.inputs[0]);
  w.zeros = planner.zeros<float>(sizes.inputs);
  w.direct_windows = planner.scratch<float>(w.tile * 9 * sizes.inputs);
  // The last vector of channels may overlap its neighbour, and then reads its residual twice.
  const bool overlaps = sizes.outputs % kernels.lanes != 0;
  const F32Output output(planner, node, result_images(planner, node),
                         overlaps ? Epilogue::Fused::kResidual : Epilogue::Fused::kResidualInPlace);

  const int64_t sharers = ceil_div(planner.threads, sizes.groups);
  const int64_t blocks = round_up(w.blocks(), sharers);
  if (sharers == 1 || sizes.groups > 1 || w.tiles() >= blocks * w.block_tiles() / 2) {
    plan_in_blocks(planner, w, output, blocks);
  } else {
    plan_in_stages(planner, w, output);
  }
  return true;
}

}  // namespace skiff::cpu
