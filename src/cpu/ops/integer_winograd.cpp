// 3 x 3 convolution in int8 by Winograd's minimal filtering, with the bits of the direct sum: see
// integer_kernels/exact_winograd.cpp. Its cells are words, so it gains most on the sets whose
// direct GEMM needs words too.
//
// A task transforms a block of tiles. For each block of columns, each position is then one GEMM,
// and a few tiles at a time are transformed back and finished.
#include "cpu/ops/integer_product.h"
#include "cpu/ops/winograd_tiles.h"

namespace skiff::cpu {
namespace {

/// The tiles that are finished together, whose sums stay in L1.
constexpr int64_t kFinishedTiles = 7;

struct ExactWinograd : WinogradTiles {
  ExactWinograd(const IntegerWinogradKernels& variant, const CellShape& cells,
                const ConvSizes& conv)
      : WinogradTiles(conv, variant.tile), transforms(&variant), shape(cells) {}

  int64_t weights() const { return positions * shape.weights(); }
  /// Weights that leave L2 need more tiles to pay for each pass over them. A block has fewer than
  /// twice as many, and so at most kMaxBlockRows.
  int64_t blocks() const {
    return std::max<int64_t>(tiles() / (weights() > kCachedWeights ? 48 : 24), 1);
  }

  double cycles() const {
    // A transform takes about 4 cycles for each position of each vector.
    const int64_t vectors =
        ceil_div(sizes.inputs, 2 * shape.lanes) + ceil_div(sizes.outputs, shape.lanes);
    return overlapped_cycles(positions * shape.cycles(tiles()), blocks() * weights()) +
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
    const CellPacker packer(shape, {{1, 1, sizes.inputs}, {0, 0, 9}, 9 * sizes.inputs}, math);
    const auto pack_block = [&](const float* source, float* packed, int64_t index) {
      const Range block = shape.block(index * kBlockColumns);
      const int64_t count = shape.padded(block.count) * shape.cells();
      auto* start = reinterpret_cast<int32_t*>(packed);
      std::fill_n(start + block.first, shape.padded(block.count), 0);
      std::vector<int32_t> taps(9 * count);
      for (int64_t tap = 0; tap < 9; ++tap) {
        packer.pack(reinterpret_cast<const int8_t*>(source) + tap, block, &taps[tap * count],
                    start + block.first);
      }
      transforms->weights(reinterpret_cast<const int16_t*>(taps.data()), 2 * count,
                          reinterpret_cast<int16_t*>(start + offset_of(block)));
    };
    return planner.pack(
        node.inputs[1],
        format("cpu int8 winograd {} of {} less {}", tile, shape.form(), +math.zero),
        checked_add(shape.header(), weights()), shape.blocks(), pack_block);
  }
  int64_t offset_of(Range block) const {
    return shape.header() + block.first * positions * shape.cells();
  }

  const IntegerWinogradKernels* transforms;
  CellShape shape;
};

class WinogradProduct {
 public:
  [[gnu::cold]] WinogradProduct(Planner& planner, const IntegerChain& chain, const ExactWinograd& w)
      : w_(w),
        tiling_{1, {w.tiles(), w.shape.tile_rows()}, {w.sizes.outputs, kBlockColumns}},
        input_(read_images(planner, chain.product->inputs[0])),
        weights_(w.pack(planner, *chain.product)),
        padding_(w.sizes.inputs, integers_of(chain.product->op)->zero),
        // Odd numbers of cache lines, so that tiles and planes fall into different sets.
        product_stride_(w.positions * kBlockColumns + kMaxLanes),
        output_(planner, chain, Folding::images(planner.graph.shape(chain.product->output()))) {
    tiling_.rows.refine(w.blocks());
    share_product(planner, tiling_, static_cast<int64_t>(w.cycles()), w.weights());
    const int64_t most = tiling_.rows.most();
    for (int64_t i = 0; i < most; ++i) rows_.push_back(i * w.shape.run_bytes);
    plane_bytes_ = (ceil_div(most * w.shape.run_bytes, 64) | 1) * 64;
    const int64_t row_sums = kFinishedTiles * w.tile * kBlockColumns;
    transformed_ = scratch_.add(w.positions * plane_bytes_);
    products_ = scratch_.add(4 * most * product_stride_);
    sums_ = scratch_.add(4 * w.tile * row_sums);
    spare_ = scratch_.add(IntegerOutput::spare_bytes(row_sums));
  }

  int64_t tasks() const { return tiling_.tasks(); }
  int64_t scratch_floats() const { return scratch_.floats(); }

  void run(const Task& task) const {
    const auto [batch, tiles, columns] = tiling_.area(task.index);
    transform_input(task, tiles);
    for (int64_t first = columns.first; first < columns.end(); first += kBlockColumns) {
      const Range block = w_.shape.block(first);
      multiply(task, tiles.count, block);
      const auto* products = ScratchParts::at<int32_t>(task, products_);
      for (int64_t index = tiles.first, count = 0; index < tiles.end(); index += count) {
        count = std::min({kFinishedTiles, tiles.end() - index, w_.across - index % w_.across});
        finish(task, {index, count}, block, products + (index - tiles.first) * product_stride_);
      }
    }
  }

 private:
  void transform_input(const Task& task, Range tiles) const {
    auto* out = ScratchParts::at<int16_t>(task, transformed_);
    if (w_.shape.run_bytes > 2 * w_.sizes.inputs)
      std::fill_n(out, w_.positions * plane_bytes_ / 2, 0);
    for (int64_t index = tiles.first; index < tiles.end(); ++index, out += w_.shape.run_bytes / 2) {
      const auto corner = w_.corner(index);
      const auto pixels = w_.patch(corner, input_.at<const int8_t>(task, corner.image),
                                   input_.row_stride, padding_.data());
      w_.transforms->input(pixels.data(), w_.sizes.inputs, out, plane_bytes_ / 2);
    }
  }

  void multiply(const Task& task, int64_t tiles, Range block) const {
    const CellShape& shape = w_.shape;
    const int64_t count = shape.padded(block.count) * shape.cells();
    const int32_t* panels = task.at<int32_t>(weights_) + w_.offset_of(block);
    for (int64_t position = 0; position < w_.positions; ++position, panels += count) {
      const int64_t run = position * plane_bytes_;
      const bool is_last = position + 1 == w_.positions && block.end() == shape.columns;
      shape.kernels->multiply(
          {ScratchParts::at<std::byte>(task, transformed_), rows_.data(), &run, 1, shape.run_bytes},
          {panels,
           {},
           reinterpret_cast<const std::byte*>(panels + count),
           is_last ? 0 : count * kCellBytes},
          {ScratchParts::at<int32_t>(task, products_) + position * kBlockColumns, product_stride_,
           tiles, block.count});
    }
  }

  /// For tiles side by side.
  void finish(const Task& task, Range tiles, Range block, const int32_t* products) const {
    const SumStarts starts{task.at<int32_t>(weights_) + block.first,
                           output_.bias(task, block.first)};
    const int64_t stride = w_.shape.padded(block.count);
    const int64_t width = tiles.count * w_.tile;
    auto* sums = ScratchParts::at<int32_t>(task, sums_);
    for (int64_t i = 0; i < tiles.count; ++i) {
      w_.transforms->output(products + i * product_stride_, starts,
                            {sums + i * w_.tile * stride, stride, width, block.count});
    }
    const auto [image, top, left] = w_.corner(tiles.first);
    const Sliding& x = w_.sizes.x;
    for (int64_t y = top; y < std::min(top + w_.tile, w_.sizes.y.output); ++y) {
      output_.finish(task, {image, {y * x.output + left, std::min(width, x.output - left)}, block},
                     sums + (y - top) * width * stride, stride, task.scratch + spare_);
    }
  }

  ExactWinograd w_;
  Tiling tiling_;
  Grid input_;
  Address weights_;
  std::vector<int8_t> padding_;  // one pixel
  std::vector<int64_t> rows_;
  int64_t plane_bytes_ = 0;
  int64_t product_stride_;
  IntegerOutput output_;
  ScratchParts scratch_;
  int64_t transformed_ = 0;
  int64_t products_ = 0;
  int64_t sums_ = 0;
  int64_t spare_ = 0;
};

}  // namespace

[[gnu::cold]] bool try_integer_winograd(Planner& planner, const IntegerChain& chain,
                                        const ConvSizes& sizes) {
  const IntegerKernels& set = planner.integer_kernels();
  const ValueId filters = chain.product->inputs[1];
  if (!WinogradTiles::suits(sizes) || sizes.inputs < 2L * set.lanes ||
      !planner.graph.is_constant(filters) || integers_of(chain.product->op)->second_zero != 0) {
    return false;
  }
  const CellShape direct(set, false, 3, 3 * sizes.inputs, sizes.outputs);
  const double limit =
      overlapped_cycles(direct.cycles(sizes.images * sizes.pixels()), direct.weights());
  const CellShape shape(set, true, 1, sizes.inputs, sizes.outputs);
  std::array<ExactWinograd, 2> variants{
      {{set.products.winograd[0], shape, sizes}, {set.products.winograd[1], shape, sizes}}};
  if (variants[1].cycles() < variants[0].cycles()) std::swap(variants[0], variants[1]);
  for (const ExactWinograd& w : variants) {
    if (w.cycles() >= limit || !w.is_exact(planner.graph.constant(filters))) continue;
    add_product<WinogradProduct>(planner, w.kernel_name(), chain, w);
    return true;
  }
  return false;
}

}  // namespace skiff::cpu
