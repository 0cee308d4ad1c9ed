// 3 x 3 convolution in int8 by Winograd's minimal filtering, with the bits of the direct sum: see
// kernels/int8/winograd.cpp. Its k-groups are words, so it gains most on the sets whose
// direct GEMM needs words too.
//
// A task transforms a block of tiles. For each block of columns, each position is then one GEMM,
// and a few tiles at a time are transformed back and finished.
#include "cpu/conv/winograd.h"
#include "cpu/gemm/int8_weights.h"

namespace skiff::cpu {
namespace {

/// The tiles that are finished together, whose sums stay in L1.
constexpr int64_t kFinishedTiles = 7;

struct Int8Winograd : WinogradTiles {
  Int8Winograd(const Int8WinogradKernels& variant, const Int8PanelShape& panels,
               const ConvSizes& conv, const CacheSizes& caches)
      : WinogradTiles(conv, variant.tile),
        transforms(&variant),
        shape(panels),
        block_tiles(stay_cached(weight_bytes(), caches) ? 24 : 48) {}

  int64_t weight_bytes() const { return positions * shape.weight_bytes(); }
  int64_t blocks() const { return std::max<int64_t>(tiles() / block_tiles, 1); }

  double cycles() const {
    // A transform takes about 4 cycles for each position of each vector.
    const int64_t vectors =
        ceil_div(sizes.inputs, 2 * shape.lanes) + ceil_div(sizes.outputs, shape.lanes);
    return overlapped_cycles(positions * shape.cycles(tiles()), blocks() * weight_bytes()) +
           static_cast<double>(4 * positions * tiles() * vectors);
  }

  bool is_exact(const Tensor& filters) const {
    const int64_t length = 9 * sizes.inputs;
    if (128 * length < transforms->filter_limit) return true;
    const auto* weight = static_cast<const int8_t*>(filters.data());
    for (int64_t filter = 0; filter < sizes.outputs; ++filter) {
      int64_t sum = 0;
      for (int64_t i = 0; i < length; ++i) sum += std::abs(*weight++);
      if (sum >= transforms->filter_limit) return false;
    }
    return true;
  }

  /// The corrections, and then for each block of columns the panels of each position.
  Address pack(Planner& planner, const Node& node) const {
    const IntegerMath& math = *integers_of(node.op);
    const Int8WeightPacker packer(shape, MatrixLayout::plain(sizes.inputs, 9, 9 * sizes.inputs),
                                  math);
    const auto pack_block = [&](const int8_t* source, int32_t* start, int64_t index) {
      const Range block = shape.block(index * kBlockColumns);
      const int64_t count = shape.padded(block.count) * shape.k_groups();
      std::fill_n(start + block.first, shape.padded(block.count), 0);
      std::vector<int32_t> taps(9 * count);
      for (int64_t tap = 0; tap < 9; ++tap) {
        packer.pack(source + tap, block, &taps[tap * count], start + block.first);
      }
      transforms->weights(reinterpret_cast<const int16_t*>(taps.data()), 2 * count,
                          reinterpret_cast<int16_t*>(start + offset_of(block)));
    };
    return planner.pack<int8_t, int32_t>(
        node.inputs[1],
        skiff::format("cpu int8 winograd {} of {} less {}", tile, shape.form(), +math.zero),
        checked_add(shape.header(), positions * shape.weights()), shape.blocks(), pack_block);
  }
  int64_t offset_of(Range block) const {
    return shape.header() + block.first * positions * shape.k_groups();
  }

  const Int8WinogradKernels* transforms;
  Int8PanelShape shape;
  /// Weights that leave L2 need more tiles to pay for each pass over them. A block has fewer than
  /// twice as many, and so at most kMaxBlockRows.
  int64_t block_tiles;
};

struct Int8WinogradBlocks {
  using Element = int8_t;
  static constexpr int64_t kColumns = kBlockColumns;

  Int8WinogradBlocks(Planner& planner, const GemmChain& chain, const Int8Winograd& variant)
      : w(variant),
        tiling{1, {w.tiles(), w.shape.tile_rows()}, {w.sizes.outputs, kColumns}},
        input(read_images(planner, chain.gemm->inputs[0])),
        weights(w.pack(planner, *chain.gemm)),
        padding(w.sizes.inputs, chain.math().zero),
        tile_stride(WinogradTiles::plane_of<int32_t>(w.positions * kColumns)),
        output(planner, chain, result_images(planner, *chain.gemm),
               kFinishedTiles * w.tile * kColumns) {
    tiling.rows.refine(w.blocks());
    share_gemm(planner, tiling, static_cast<int64_t>(w.cycles()), w.weight_bytes());
    const int64_t most = tiling.rows.most();
    for (int64_t i = 0; i < most; ++i) rows.push_back(i * w.shape.run_bytes);
    plane = WinogradTiles::plane_of<int16_t>(most * w.shape.run_bytes / 2);
    transformed = planner.scratch<int16_t>(w.positions * plane);
    tile_sums = planner.scratch<int32_t>(most * tile_stride);
    pixel_sums = planner.scratch<int32_t>(kFinishedTiles * w.tile * w.tile * kColumns);
  }

  const std::byte* lhs(const Task& task, const Area& area) const {
    int16_t* out = task.at(transformed);
    const int64_t stride = w.shape.run_bytes / 2;
    if (stride > w.sizes.inputs) std::fill_n(out, w.positions * plane, 0);
    w.transform_input(task, *w.transforms, input, padding.data(), area.rows, area.columns, out,
                      stride, plane);
    return reinterpret_cast<const std::byte*>(out);
  }

  void multiply(const Task& task, const std::byte* planes, int64_t /*matrix*/, Range block,
                const Area& area) const {
    const Int8PanelShape& shape = w.shape;
    const Range tiles = area.rows;
    const int64_t size = shape.padded(block.count) * shape.k_groups();
    const int32_t* panels = task.at<int32_t>(weights) + w.offset_of(block);
    int32_t* sums = task.at(tile_sums);
    for (int64_t position = 0; position < w.positions; ++position, panels += size) {
      const int64_t run = position * plane * 2;
      const bool is_last = position + 1 == w.positions && block.end() == shape.columns;
      const auto* next = reinterpret_cast<const std::byte*>(panels + size);
      shape.kernels->multiply({planes, rows.data(), &run, 1, shape.run_bytes},
                              {panels, {}, next, is_last ? 0 : size * kKGroupBytes},
                              {sums + position * kColumns, tile_stride, tiles.count, block.count});
    }
    for (int64_t index = tiles.first, count = 0; index < tiles.end(); index += count) {
      count = std::min({kFinishedTiles, tiles.end() - index, w.across - index % w.across});
      finish(task, {index, count}, block, sums + (index - tiles.first) * tile_stride);
    }
  }

  /// For tiles side by side.
  void finish(const Task& task, Range tiles, Range block, const int32_t* from) const {
    const SumStarts starts{task.at<int32_t>(weights) + block.first, output.bias(task, block.first)};
    const int64_t stride = w.shape.padded(block.count);
    const int64_t width = tiles.count * w.tile;
    int32_t* sums = task.at(pixel_sums);
    for (int64_t i = 0; i < tiles.count; ++i) {
      w.transforms->output(from + i * tile_stride, starts,
                           {sums + i * w.tile * stride, stride, width, block.count});
    }
    const auto [image, top, left] = w.corner(tiles.first);
    const WindowAxis& x = w.sizes.x;
    for (int64_t y = top; y < std::min(top + w.tile, w.sizes.y.output); ++y) {
      output.finish(task, {image, {y * x.output + left, std::min(width, x.output - left)}, block},
                    sums + (y - top) * width * stride, stride);
    }
  }

  Int8Winograd w;
  Tiling tiling;
  Grid input;
  Address weights;
  std::vector<int8_t> padding;  // one pixel
  std::vector<int64_t> rows;
  int64_t plane = 0;
  int64_t tile_stride;
  Int8Output output;
  Scratch<int16_t> transformed;
  Scratch<int32_t> tile_sums;
  Scratch<int32_t> pixel_sums;
};

}  // namespace

bool try_int8_winograd(Planner& planner, const GemmChain& chain, const ConvSizes& sizes) {
  const Int8Kernels& set = planner.int8_kernels();
  const ValueId filters = chain.gemm->inputs[1];
  if (!WinogradTiles::suits(sizes) || sizes.inputs < 2L * set.lanes ||
      !planner.graph.is_constant(filters) || chain.math().second_zero != 0) {
    return false;
  }
  const Int8PanelShape direct(set, false, sizes.pixels(), 3, 3 * sizes.inputs, sizes.outputs);
  const Int8PanelShape shape(set, true, sizes.pixels(), 1, sizes.inputs, sizes.outputs);
  const auto w = choose_winograd<Int8Winograd>(
      {set.winograd[0], shape, sizes, planner.caches},
      {set.winograd[1], shape, sizes, planner.caches},
      overlapped_cycles(direct.cycles(sizes.images * sizes.pixels()), direct.weight_bytes()),
      [&](const Int8Winograd& variant) {
        return variant.is_exact(planner.graph.constant(filters));
      });
  if (w) add_gemm(planner, {w->kernel_name(), sizes}, Int8WinogradBlocks(planner, chain, *w));
  return w.has_value();
}

}  // namespace skiff::cpu
