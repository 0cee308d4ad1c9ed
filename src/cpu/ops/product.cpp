#include "cpu/ops/product.h"

#include <cstring>

#include "cpu/ops/copy.h"

namespace skiff::cpu {
namespace {

/// Enough rows to hide the streaming of weights from memory, and few enough to stay in L2.
constexpr int64_t kBlockRows = 96;
/// With fewer rows than this, a thread would spend its time fetching weights.
constexpr int64_t kMinThreadRows = 20;
/// With fewer columns or less depth, rounding A and storing the sums cost what 16 bits save.
constexpr int64_t kMinHalfSide = 32;

/// The time for one row and one step of depth, in FMAs. A tile also loads a vector for each of its
/// columns and a scalar for each of its rows, which starts to tell when it is narrow.
double panel_cost(const GemmKernels& gemm, int64_t vectors) {
  if (vectors == 0) return 0;
  const auto width = static_cast<double>(vectors);
  const double loads = 1 + width / gemm.tile_rows[vectors - 1];
  return std::max(width, 1.25 * loads) + 0.1 * loads;
}

int64_t cheapest_width(const GemmKernels& gemm, int64_t lanes, int64_t columns) {
  const int64_t vectors = ceil_div(columns, lanes);
  int64_t width = 0;
  double least = 0;
  for (int64_t wide = 1; wide <= std::min<int64_t>(vectors, gemm.max_vectors); ++wide) {
    const int64_t whole = vectors / wide;
    const double cost =
        static_cast<double>(whole) * panel_cost(gemm, wide) + panel_cost(gemm, vectors % wide);
    if (wide > 1 && cost >= least) continue;
    least = cost;
    width = wide * lanes;
  }
  return width;
}

bool has_contiguous_taps(const MatrixSource& layout) {
  const Shape& sizes = layout.depth_sizes;
  return sizes[0] * sizes[1] >= 4 && layout.depth_strides[0] == sizes[1] &&
         layout.depth_strides[1] == 1;
}

/// The rows lie too far apart for the hardware to prefetch them.
void copy_rows(const float* from, int64_t step, int64_t rows, int64_t count, float* to,
               int64_t width) {
  constexpr int64_t kRowsAhead = 16;
  for (int64_t row = 0; row < rows; ++row) {
    const float* ahead = from + std::min(row + kRowsAhead, rows - 1) * step;
    for (int64_t i = 0; i < count; i += kLineFloats) __builtin_prefetch(ahead + i);
    __builtin_prefetch(ahead + count - 1);
    std::copy_n(from + row * step, count, to + row * width);
  }
}

/// `count` columns from `source` on, as [depth][width].
void gather_panel(const PanelShape& shape, const float* source, const MatrixSource& layout,
                  int64_t count, float* packed) {
  const int64_t width = shape.padded(count);
  if (count < width) std::fill_n(packed, width * shape.depth, 0.0F);

  const int last = layout.depth_sizes.rank() - 1;
  if (last == 2 && has_contiguous_taps(layout)) {
    // Filters as files hold them. Each channel's taps are turned at once.
    const int64_t channels = layout.depth_sizes[2];
    for (int64_t i = 0; i < channels; ++i) {
      transpose(source + i * layout.depth_strides[2], layout.column_stride, count,
                shape.depth / channels, packed + i * width, channels * width);
    }
    return;
  }
  const Shape outer = layout.depth_sizes.slice(0, last);
  const int64_t run = layout.depth_sizes[last];
  const int64_t step = layout.depth_strides[last];
  Shape index = Shape::filled(last, 0);
  do {
    const float* from = source + dot(index, layout.depth_strides);
    if (layout.column_stride == 1) {
      copy_rows(from, step, run, count, packed, width);
    } else if (step == 1) {
      transpose(from, layout.column_stride, count, run, packed, width);
    } else {
      for (int64_t k = 0; k < run; ++k) {
        for (int64_t j = 0; j < count; ++j) {
          packed[k * width + j] = from[k * step + j * layout.column_stride];
        }
      }
    }
    packed += run * width;
  } while (advance(index, outer));
}

}  // namespace

PanelShape::PanelShape(const Kernels& set, int64_t depth_, int64_t columns_, int64_t run)
    : kernels(&set),
      gemm(&set.gemm),
      lanes(set.lanes),
      depth(depth_),
      columns(columns_),
      width(cheapest_width(*gemm, lanes, columns)),
      column_floats(depth) {
  // A dot product takes a load for each FMA, and about 4 cycles more to add up its lanes.
  const int64_t dot_cycles = columns * (depth / run * ceil_div(run, set.lanes) * 5 / 4 + 4);
  if (columns <= lanes && dot_cycles < depth) width = 1;
}

PanelShape PanelShape::narrowed(const Planner& planner) const {
  const HalfKernels* set = planner.half_kernels();
  if (set == nullptr || std::min(depth, columns) < kMinHalfSide) return *this;
  PanelShape narrow = *this;
  narrow.halves = set;
  narrow.gemm = &set->gemm;
  narrow.lanes = set->lanes;
  narrow.width = cheapest_width(set->gemm, set->lanes, columns);
  narrow.column_floats = set->column_floats(depth);
  return narrow;
}

void PanelShape::expect_zeros(int64_t run) {
  const int64_t sparse = gemm->sparse_width;
  if (sparse == 0 || run < kShortestSparseRun) return;
  if (padded(columns) >= round_up(kFewestSparseSums * lanes, sparse)) width = sparse;
}

int64_t PanelShape::tile_rows() const {
  return width == 1 ? 8 : gemm->tile_rows[width / lanes - 1];
}

void pack_panel(const PanelShape& shape, int64_t panel, const float* source,
                const MatrixSource& layout, float* packed) {
  const int64_t first = panel * shape.width;
  const int64_t count = std::min(shape.width, shape.columns - first);
  source += layout.offset + first * layout.column_stride;
  packed += first * shape.column_floats;
  if (shape.halves == nullptr) return gather_panel(shape, source, layout, count, packed);
  std::vector<float> floats(shape.depth * shape.padded(count));
  gather_panel(shape, source, layout, count, floats.data());
  shape.halves->pack(floats.data(), shape.depth, shape.padded(count), packed);
}

PackedMatrices::PackedMatrices(Planner& planner, ValueId id, const char* purpose,
                               const PanelShape& panel_shape, const MatrixSource& layout,
                               const Grid& batch)
    : shape(planner.graph.is_constant(id) ? panel_shape.narrowed(planner) : panel_shape) {
  const char* precision = shape.halves != nullptr ? shape.halves->precision : "fp32";
  if (shape.halves != nullptr) planner.note_precision(precision);
  const int64_t count = batch.batch_sizes.elements();
  const int64_t panels = shape.panels();
  const std::string form = format("cpu {} {}x{} by {}/{} in {}", purpose, count, shape.depth,
                                  shape.width, shape.lanes, precision);
  const bool marked = planner.graph.is_constant(id) && shape.width == shape.gemm->sparse_width;
  const int64_t floats = checked_mul(count, shape.floats());
  const auto pack = [=, own = shape](const float* source, float* packed, int64_t task) {
    const int64_t matrix = task / panels;
    const int64_t panel = task % panels;
    float* own_matrix = packed + matrix * own.floats();
    pack_panel(own, panel, source + batch.offset(matrix), layout, own_matrix);
    if (!marked) return;
    // The panel is still in cache, so this costs no second pass over the weights.
    const int64_t first = panel * own.width * own.depth;
    const int64_t length = std::min(own.width * own.depth, own.floats() - first);
    packed[floats + task] = all_finite(own_matrix + first, length) ? 1 : 0;
  };
  address = planner.pack(id, form, floats + (marked ? count * panels : 0), count * panels, pack);
  if (marked) finite_marks = {address.buffer, address.offset + floats * int64_t{sizeof(float)}};
}

void PackedMatrices::multiply(const Task& task, int64_t matrix, const LeftRows& a, int64_t rows,
                              Range range, const Destination& c) const {
  Panels b = shape.columns_of(task.at(address) + matrix * shape.floats(), range);
  if (finite_marks) {
    const float* marks = task.at(finite_marks) + matrix * shape.panels();
    const float* end = marks + ceil_div(range.end(), shape.width);
    b.is_finite = std::find(marks + range.first / shape.width, end, 0.0F) == end;
  }
  shape.gemm->multiply(a, b, c, rows, range.count);
}

bool all_finite(const float* values, int64_t count) {
  // Only a finite number times zero is zero. Sums side by side become vector instructions.
  constexpr int kSums = 16;
  float sums[kSums] = {};
  int64_t i = 0;
  for (; i + kSums <= count; i += kSums) {
#pragma GCC unroll 16
    for (int lane = 0; lane < kSums; ++lane) sums[lane] += values[i + lane] * 0;
  }
  for (; i < count; ++i) sums[0] += values[i] * 0;
  return std::all_of(sums, sums + kSums, [](float sum) { return sum == 0; });
}

void share_product(const Planner& planner, Tiling& tiling, int64_t cycles, int64_t weights) {
  const int64_t batches = tiling.batches;
  const int64_t rows = tiling.rows.size;
  const int64_t wanted = planner.tasks_for(batches * cycles);
  if (wanted == 1) return;

  // A thread that keeps its rows from layer to layer finds its input in its own cache, but has to
  // fetch all the weights. That pays if they are small, or at least smaller than its input.
  const int64_t sharers = ceil_div(std::min<int64_t>(planner.threads(), wanted), batches);
  const bool cached = weights <= kCachedWeights;
  tiling.by_columns = rows < kMinThreadRows * sharers || (!cached && tiling.columns.size > rows);
  if (tiling.by_columns) {
    tiling.refine(wanted);
  } else {
    const int64_t parts = std::min(ceil_div(wanted, batches), rows / (cached ? 12 : 48));
    tiling.rows.refine(round_up(std::max(parts, tiling.rows.parts), sharers));
  }
}

Tiling tile_product(const Planner& planner, const PanelShape& shape, int64_t batches,
                    int64_t rows) {
  Tiling tiling{batches, {rows, shape.tile_rows()}, {shape.columns, shape.width}};
  // Thin layers take more rows, so that a task outweighs its own setting up.
  const int64_t block = std::max(kBlockRows, 4096 / std::max(shape.depth, shape.columns));
  tiling.rows.refine((rows + block / 4) / block);
  // Streaming a weight costs as much as using it for a few rows.
  share_product(planner, tiling, shape.cycles(rows + 8), shape.floats());
  return tiling;
}

double overlapped_cycles(int64_t arithmetic, int64_t streamed) {
  const auto [shorter, longer] = std::minmax(arithmetic, streamed);
  return static_cast<double>(longer) + 0.25 * static_cast<double>(shorter);
}

}  // namespace skiff::cpu
