#include "cpu/packed/rows.h"

#include <cstring>

#include "cpu/gemm/gemm.h"
#include "ir/geometry.h"

namespace skiff::cpu {
namespace {

bool has_window(const Node& node) { return node.as<op::PackedMatMul>()->window.rank() > 0; }

ConvSizes window_sizes(const Graph& graph, const Node& node, const Folding& result) {
  const op::PackedMatMul& product = *node.as<op::PackedMatMul>();
  ConvSizes sizes(result, 1, product.matrix.depth);
  if (!has_window(node)) return sizes;
  const Shape& input = graph.shape(node.inputs[0]);
  const Window window = resolve_window(op::Conv{product.window}, input);
  if (window.rank() == 2) sizes.y = {window, 0, input, result.shape};
  sizes.x = {window, window.rank() - 1, input, result.shape};
  sizes.inputs = input[1];
  return sizes;
}

}  // namespace

Folding product_folding(Planner& planner, const Node& node) {
  const Shape& shape = planner.graph.shape(node.output());
  if (has_window(node)) return Folding::images(shape);
  const int rank = shape.rank();
  const Folding matrices{shape, row_major(rank), std::max(rank - 2, 0), rank - 1};
  return join_batch(planner, node, matrices, planner.graph.shape(node.inputs[0]));
}

Tiling tile_product(const Planner& planner, const Folding& result, int64_t tile_rows,
                    int64_t most_rows, int64_t row_cycles, int64_t weight_bytes) {
  const int64_t rows = result.rows();
  Tiling tiling{result.batches(), {rows, tile_rows}, {result.columns(), kPackedColumnUnit}};
  tiling.rows.refine(ceil_div(rows, std::max(most_rows, tile_rows)));
  const int64_t cycles = rows * row_cycles + weight_bytes / kStreamedBytesPerCycle;
  const int64_t wanted = planner.tasks_for(tiling.batches * cycles);
  // Each task readies its rows again, and starts on weights that nothing has prefetched. So there
  // are no spare ones, unless the rows can be shared.
  constexpr int64_t kLeastThreadRows = 32;
  const int64_t sharers = std::min<int64_t>(wanted, planner.threads);
  if (tiling.batches * rows >= kLeastThreadRows * sharers) {
    tiling.rows.refine(ceil_div(round_up(tiling.tasks(), sharers), tiling.batches));
    return tiling;
  }
  tiling.by_columns = true;
  tiling.columns.refine(sharers);
  return tiling;
}

PaddedRows::PaddedRows(Planner& planner, const Node& node, const Folding& result, int64_t most_rows)
    : folding(result.of(planner.graph.shape(node.inputs[0]))),
      input(planner.read(node.inputs[0], folding)),
      layout_(node.as<op::PackedMatMul>()->matrix),
      sizes_(window_sizes(planner.graph, node, result)),
      is_in_place_(sizes_.is_pointwise() && layout_.depth == layout_.padded_depth),
      room_(planner.scratch<float>(is_in_place_ ? 0
                                                : checked_mul(most_rows, layout_.padded_depth))) {}

GemmLhs PaddedRows::read(const Task& task, int64_t batch, Range rows) const {
  const int64_t depth = layout_.padded_depth;
  if (is_in_place_) return {input.at(task, batch, rows.first), input.row_stride, depth};
  float* to = task.at(room_);
  for (int64_t row = rows.first; row < rows.end(); ++row, to += depth) {
    if (sizes_.is_pointwise()) {
      spread_blocks(input.at(task, batch, row), to);
    } else {
      copy_window(input.at(task, batch), row, to);
      spread_blocks(to, to);
    }
  }
  return {task.at(room_), depth, depth};
}

void PaddedRows::copy_window(const float* image, int64_t pixel, float* to) const {
  const WindowAxis& x = sizes_.x;
  for (int64_t tap = 0; tap < sizes_.taps(); ++tap, to += sizes_.inputs) {
    const int64_t row = sizes_.y.source(pixel / x.output, tap / x.kernel);
    const int64_t column = x.source(pixel % x.output, tap % x.kernel);
    if (sizes_.y.holds(row) && x.holds(column)) {
      std::copy_n(image + (row * x.input + column) * input.row_stride, sizes_.inputs, to);
    } else {
      std::fill_n(to, sizes_.inputs, 0.0F);
    }
  }
}

/// From the last block back, so that `to` may be `from`.
void PaddedRows::spread_blocks(const float* from, float* to) const {
  for (int64_t block = layout_.blocks - 1; block >= 0; --block) {
    const int64_t count = std::min(layout_.block, layout_.depth - block * layout_.block);
    float* own = to + block * layout_.padded_block;
    std::memmove(own, from + block * layout_.block, static_cast<size_t>(count) * sizeof(float));
    std::fill(own + count, own + layout_.padded_block, 0.0F);
  }
}

}  // namespace skiff::cpu
