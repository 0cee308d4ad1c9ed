#include "cpu/gemm/f32_weights.h"

#include <cassert>

#include "base/builtins.h"
#include "cpu/movement/copy.h"

namespace skiff::cpu {
namespace {

/// Enough rows to hide the streaming of weights from memory, and few enough to stay in L2.
constexpr int64_t kBlockRows = 96;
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

/// The rows lie too far apart for the hardware to prefetch them.
void copy_rows(const float* from, int64_t step, int64_t rows, int64_t count, float* to,
               int64_t width) {
  constexpr int64_t kRowsAhead = 16;
  for (int64_t row = 0; row < rows; ++row) {
    const float* ahead = from + std::min(row + kRowsAhead, rows - 1) * step;
    for (int64_t i = 0; i < count; i += kLineFloats) prefetch(ahead + i);
    prefetch(ahead + count - 1);
    std::copy_n(from + row * step, count, to + row * width);
  }
}

/// `count` columns from `source` on, as [depth][width].
void gather_panel(const PanelShape& shape, const float* source, const MatrixLayout& layout,
                  int64_t count, float* packed) {
  const int64_t width = shape.padded(count);
  if (count < width) std::fill_n(packed, width * shape.depth, 0.0F);

  const int64_t run = layout.channels();
  const int64_t step = layout.strides[2];
  if (layout.taps() >= 4 && layout.strides[0] == layout.sizes[1] && layout.strides[1] == 1) {
    // Filters as files hold them. Each channel's taps are turned at once.
    for (int64_t i = 0; i < run; ++i) {
      transpose(source + layout.offset + i * step, layout.column_stride, count, layout.taps(),
                packed + i * width, run * width);
    }
    return;
  }
  for (int64_t tap = 0; tap < layout.taps(); ++tap, packed += run * width) {
    const float* from = source + layout.tap_offset(tap);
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
  }
}

void pack_panel(const PanelShape& shape, const float* source, const MatrixLayout& layout,
                int64_t count, float* packed) {
  if (shape.halves == nullptr) return gather_panel(shape, source, layout, count, packed);
  std::vector<float> floats(shape.depth * shape.padded(count));
  gather_panel(shape, source, layout, count, floats.data());
  shape.halves->pack(floats.data(), shape.depth, shape.padded(count), packed);
}

PanelShape panels_for(const Planner& planner, const WeightSource& source) {
  const int64_t run = source.layout.channels();
  PanelShape shape(planner.kernels(), source.layout.taps() * run, source.columns, run);
  if (source.expects_zeros) shape.expect_zeros(run);
  return shape;
}

}  // namespace

int64_t cheapest_panel_width(const GemmKernels& gemm, int64_t lanes, int64_t columns) {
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

PanelShape::PanelShape(const F32Kernels& set, int64_t depth_, int64_t columns_, int64_t run)
    : kernels(&set),
      gemm(&set.gemm),
      lanes(set.lanes),
      depth(depth_),
      columns(columns_),
      width(cheapest_panel_width(*gemm, lanes, columns)),
      column_bytes(depth * kFloatBytes) {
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
  narrow.width = cheapest_panel_width(set->gemm, set->lanes, columns);
  narrow.column_bytes = set->column_bytes(depth);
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

F32Weights::F32Weights(Planner& planner, const WeightSource& source)
    : F32Weights(planner, source, panels_for(planner, source)) {}

F32Weights::F32Weights(Planner& planner, const WeightSource& source, const PanelShape& panel_shape)
    : shape(planner.graph.is_constant(source.id) ? panel_shape.narrowed(planner) : panel_shape),
      numbers(source.numbers) {
  const char* precision = shape.halves != nullptr ? shape.halves->precision : "fp32";
  if (shape.halves != nullptr) planner.note_precision(precision);
  const int64_t count = source.batch.batch_sizes.elements();
  const int64_t panels = shape.panels();
  const std::string form = skiff::format("cpu {} {}x{} by {}/{} in {}", source.purpose, count,
                                         shape.depth, shape.width, shape.lanes, precision);
  const bool marked =
      planner.graph.is_constant(source.id) && shape.width == shape.gemm->sparse_width;
  const int64_t bytes = checked_mul(count, shape.bytes());
  const auto pack = [=, own = shape, layout = source.layout, batch = source.batch](
                        const float* from, std::byte* packed, int64_t task) {
    const int64_t matrix = task / panels;
    const int64_t first = task % panels * own.width;
    const int64_t columns = std::min(own.width, own.columns - first);
    auto* panel =
        reinterpret_cast<float*>(packed + matrix * own.bytes() + first * own.column_bytes);
    pack_panel(own, from + batch.offset(matrix) + first * layout.column_stride, layout, columns,
               panel);
    // The panel is still in cache, so this costs no second pass over the weights.
    if (marked)
      packed[bytes + task] = std::byte{all_finite(panel, own.padded(columns) * own.depth)};
  };
  address = planner.pack<float, std::byte>(source.id, form, bytes + (marked ? count * panels : 0),
                                           count * panels, pack);
  if (marked) finite_marks = {address.buffer, address.offset + bytes};
}

void F32Weights::multiply(const Task& task, int64_t matrix, const GemmLhs& a, int64_t rows,
                          Range range, const Destination& c) const {
  assert(range.first % shape.width == 0 && range.end() <= shape.columns);
  GemmRhs b = shape.columns_of(task.at<std::byte>(address) + matrix * shape.bytes(), range);
  if (finite_marks) {
    const uint8_t* marks = task.at<uint8_t>(finite_marks) + matrix * shape.panels();
    const uint8_t* end = marks + ceil_div(range.end(), shape.width);
    b.is_finite = std::find(marks + range.first / shape.width, end, 0) == end;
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

Tiling tile_gemm(const Planner& planner, const PanelShape& shape, int64_t batches, int64_t rows) {
  Tiling tiling{batches, {rows, shape.tile_rows()}, {shape.columns, shape.width}};
  // Thin layers take more rows, so that a task outweighs its own setting up.
  const int64_t row_bytes = kFloatBytes * std::max(shape.depth, shape.columns);
  const int64_t block = std::max(kBlockRows, planner.caches.l1 / 2 / row_bytes);
  tiling.rows.refine((rows + block / 4) / block);
  // Streaming a weight costs as much as using it for a few rows.
  share_gemm(planner, tiling, shape.cycles(rows + 8), shape.bytes());
  return tiling;
}

}  // namespace skiff::cpu
