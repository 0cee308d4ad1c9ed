// 3 x 3 convolution by Winograd's minimal filtering. F(4, 3) does a quarter of the multiplications,
// but its weights are four times as large; F(2, 3) does 4/9 with 16/9 of the weights.
//
// Tiles of the input are transformed, each of the 36 (or 16) positions is one GEMM over the
// channels, and the sums are transformed back. A large image goes through all three stages a block
// of tiles at a time, in cache. A small one is a single block, and threads then share each stage.
//
// The transforms would spread a NaN or an infinity over a whole tile. One shows in the tile's sums,
// and that tile is then convolved directly.
#include <cmath>

#include "cpu/ops/copy.h"
#include "cpu/ops/product.h"
#include "cpu/ops/winograd_tiles.h"

namespace skiff::cpu {
namespace {

/// What one core can keep in L2.
constexpr int64_t kCachedFloats = 48 * 1024;
/// The input channels whose filters are transformed at once.
constexpr int64_t kPackedChannels = 32;

struct Winograd : WinogradTiles {
  Winograd(const WinogradKernels& variant, const PanelShape& panels, const ConvSizes& conv)
      : WinogradTiles(conv, variant.tile), transforms(&variant), shape(panels) {}

  /// Large weights come from memory for each block, which then needs more tiles to pay for them.
  int64_t block_tiles() const {
    const int64_t cached = kCachedFloats / (positions * std::max(sizes.inputs, sizes.outputs));
    const int64_t least = positions * shape.floats() > 16 * kCachedFloats ? 48 : 24;
    return std::clamp<int64_t>(cached, least, 96);
  }

  int64_t blocks() const { return std::max<int64_t>(tiles() / block_tiles(), 1); }

  double cycles() const {
    const int64_t lanes = shape.kernels->lanes;
    // Most cores start two FMAs in a cycle.
    // A transform is bound by its stores: about 5 cycles for each position of each vector.
    const int64_t vectors = ceil_div(sizes.inputs, lanes) + ceil_div(sizes.outputs, lanes);
    return overlapped_cycles(positions * shape.cycles(tiles()) / 2,
                             blocks() * positions * shape.floats()) +
           static_cast<double>(5 * positions * tiles() * vectors);
  }

  /// An odd number of cache lines, so that a tile's planes fall into different sets.
  static int64_t plane(int64_t count, int64_t channels) {
    return (ceil_div(count * channels, 16) | 1) * 16;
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
                          shape.floats());
    }
  }

  /// The three stages, for a range of tiles whose first is at `out` or `sums`.
  void transform_input(const Task& task, Range range, Range channels, float* out,
                       int64_t stride) const {
    for (int64_t index = range.first; index < range.end(); ++index, out += sizes.inputs) {
      const Corner at = corner(index);
      const auto pixels = patch<float>(at, input.at(task, at.image, 0, channels.first),
                                       input.row_stride, task.at(zeros));
      transforms->input(pixels.data(), channels.count, out + channels.first, stride);
    }
  }

  void multiply(const Task& task, int64_t position, int64_t count, Range columns,
                const float* transformed, float* sums) const {
    Panels b = shape.columns_of(task.at(weights) + position * shape.floats(), columns);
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

  /// The room that convolve_row() needs.
  int64_t window_floats() const { return tile * 9 * sizes.inputs; }

  /// Row y of a tile with no transforms: dot products of its windows with the filters as they lie.
  void convolve_row(const Task& task, const Corner& at, int64_t y, const Area& area, float* windows,
                    const Output& output) const {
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
                        int64_t stride, float* windows, const Output& output) const {
    // Position (1, 1) takes in all of a filter.
    const bool finite_filters =
        all_finite(sums + (tile + 3) * stride + channels.first, channels.count);
    for (int64_t index = range.first; index < range.end(); ++index, sums += sizes.outputs) {
      const Corner at = corner(index);
      const int64_t height = std::min(tile, sizes.y.output - at.y);
      const int64_t width = std::min(tile, sizes.x.output - at.x);
      Area area{at.image, {at.y * sizes.x.output + at.x, width}, channels};
      const bool finite = finite_filters && has_finite_input(sums + channels.first, stride);
      if (finite) {
        transforms->output(sums + channels.first, stride, channels.count,
                           output.destination(task, area), sizes.x.output, height, width);
        if (!output.epilogue.has_rest()) continue;
      }
      for (int64_t y = 0; y < height; ++y) {
        if (!finite) convolve_row(task, at, y, area, windows, output);
        output.finish(task, area);
        area.rows.first += sizes.x.output;
      }
    }
  }

  const WinogradKernels* transforms;
  PanelShape shape;
  Grid input;
  Address filters;  ///< as the model holds them
  Address weights;  ///< transformed
  Address zeros;
};

void plan_in_blocks(Planner& planner, const Winograd& w, const Output& output, int64_t blocks,
                    const char* kernel) {
  const int64_t unit = w.shape.tile_rows();
  const int64_t most = w.tiles() / blocks + 2 * unit;
  const int64_t channels = std::max(w.sizes.inputs, w.sizes.outputs);
  const int64_t planes = (w.positions + 1) * Winograd::plane(most, channels);
  const auto body = [=](const Task& task) {
    const Range block = part_of(w.tiles(), blocks, task.index, unit);
    if (block.count <= 0) return;
    const Range outputs{0, w.sizes.outputs};
    // Each position's sums replace the inputs of the one before, which are spent but still in L1.
    const int64_t plane = Winograd::plane(block.count, channels);
    w.transform_input(task, block, {0, w.sizes.inputs}, task.scratch + plane, plane);
    for (int64_t position = 0; position < w.positions; ++position) {
      float* sums = task.scratch + position * plane;
      w.multiply(task, position, block.count, outputs, sums + plane, sums);
    }
    w.transform_output(task, block, outputs, task.scratch, plane, task.scratch + planes, output);
  };
  planner.add({kernel, blocks, planes + w.window_floats(), true, body});
}

void plan_in_stages(Planner& planner, const Winograd& w, const Output& output, const char* kernel) {
  const int64_t tiles = w.tiles();
  const int64_t lanes = w.shape.kernels->lanes;
  const int64_t input_plane = Winograd::plane(tiles, w.sizes.inputs);
  const int64_t output_plane = Winograd::plane(tiles, w.sizes.outputs);
  const Address transformed = planner.temporary(w.positions * input_plane);
  const Address sums = planner.temporary(w.positions * output_plane);
  const auto tile_transform = [&](int64_t channels) {
    Tiling tiling{1, {tiles}, {channels, channels % lanes == 0 ? 2 * lanes : channels}};
    return tiling.refine(planner.tasks_for(6 * w.positions * tiles * channels / lanes));
  };

  const Tiling before = tile_transform(w.sizes.inputs);
  planner.add({.kernel = "winograd_input", .tasks = before.tasks(), .body = [=](const Task& task) {
                 const Area area = before.area(task.index);
                 w.transform_input(task, area.rows, area.columns,
                                   task.at(transformed) + area.rows.first * w.sizes.inputs,
                                   input_plane);
               }});
  Tiling products{w.positions, {tiles, tiles}, {w.sizes.outputs, w.shape.width}};
  products.refine(8L * planner.threads());
  planner.add({kernel, products.tasks(), 0, true, [=](const Task& task) {
                 const Area area = products.area(task.index);
                 w.multiply(task, area.batch, tiles, area.columns,
                            task.at(transformed) + area.batch * input_plane,
                            task.at(sums) + area.batch * output_plane);
               }});
  const Tiling after = tile_transform(w.sizes.outputs);
  planner.add({.kernel = "winograd_output",
               .tasks = after.tasks(),
               .scratch_floats = w.window_floats(),
               .body = [=](const Task& task) {
                 const Area area = after.area(task.index);
                 w.transform_output(task, area.rows, area.columns,
                                    task.at(sums) + area.rows.first * w.sizes.outputs, output_plane,
                                    task.scratch, output);
               }});
}

}  // namespace

bool try_winograd(Planner& planner, const Node& node, const ConvSizes& sizes) {
  const Kernels& kernels = planner.kernels(std::min(sizes.inputs, sizes.outputs));
  if (!WinogradTiles::suits(sizes) ||
      std::min(sizes.inputs, sizes.outputs) < std::max(kernels.lanes, 8) ||
      !planner.graph.is_constant(node.inputs[1])) {
    return false;
  }
  const PanelShape shape(kernels, sizes.inputs, sizes.outputs, sizes.inputs);
  const Winograd small(kernels.winograd[0], shape, sizes);
  const Winograd large(kernels.winograd[1], shape, sizes);
  Winograd w = small.cycles() < large.cycles() ? small : large;
  // The transforms amplify rounding too much for 16 bits, so only the direct product may have them.
  const PanelShape direct =
      PanelShape(planner.kernels(), 9 * sizes.inputs, sizes.outputs, sizes.inputs)
          .narrowed(planner);
  if (w.cycles() >=
      overlapped_cycles(direct.cycles(sizes.images * sizes.pixels()) / 2, direct.floats())) {
    return false;
  }

  w.weights = planner.pack(
      node.inputs[1], format("cpu winograd {} by {}/{}", w.tile, shape.width, kernels.lanes),
      checked_mul(w.positions, shape.floats()), shape.panels(),
      [w](const float* source, float* packed, int64_t panel) { w.pack(source, packed, panel); });
  w.filters = planner.read_dense(node.inputs[1]);
  w.input = read_images(planner, node.inputs[0]);
  w.zeros = planner.zeros(sizes.inputs);
  // The last vector of channels may overlap its neighbour, and then reads its residual twice.
  const bool overlaps = sizes.outputs % kernels.lanes != 0;
  const Output output = write_images(
      planner, node, overlaps ? Epilogue::Fused::kResidual : Epilogue::Fused::kResidualInPlace);

  const char* kernel = w.kernel_name();
  const int64_t threads = planner.threads();
  const int64_t blocks = round_up(w.blocks(), threads);
  if (threads == 1 || w.tiles() >= blocks * w.block_tiles() / 2) {
    plan_in_blocks(planner, w, output, blocks, kernel);
  } else {
    plan_in_stages(planner, w, output, kernel);
  }
  return true;
}

}  // namespace skiff::cpu
