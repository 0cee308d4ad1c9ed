// The dense GEMM method for int8. A task packs the input of a rectangle of outputs, and makes its
// int32 sums in blocks that stay in L1 until they are finished.
#include "cpu/elementwise/map.h"
#include "cpu/gemm/gemm.h"
#include "cpu/gemm/int8_lhs.h"

namespace skiff::cpu {
namespace {

/// A task has enough rows to hide the streaming of its weights, or more while L1 holds them.
constexpr int64_t kMinTaskRows = 192;
constexpr int64_t kMostSums = (kSumRows + kSumRows / 3) * kBlockColumns;

/// Where the left operand comes from: int8 pixels, or floats that are quantised on the way.
struct Int8Input {
  /// The row `y`, of which `reach` is valid. `room` holds two rows.
  const int8_t* quantized_row(const Task& task, const ConvSizes& sizes, int64_t image, int64_t y,
                              Range reach, int8_t* room) const {
    const int64_t channels = sizes.inputs;
    if (reach.count == 0) return room;
    const float* from = grid.at(task, image, y, reach.first);
    int8_t* pixels = room + reach.first * channels;
    if (grid.column_stride != 1 || channels == 1) {
      kernels->elementwise.quantize(*quantization, from, grid.column_stride,
                                    {pixels, channels, reach.count, channels});
    } else {
      int8_t* planes = room + sizes.x.input * channels;
      kernels->elementwise.quantize(*quantization, from, plane,
                                    {planes, reach.count, channels, reach.count});
      kernels->interleave(planes, reach.count, channels, reach.count, pixels);
    }
    return room;
  }

  Grid grid;  ///< for floats: N | H | W
  std::optional<QuantizeParams> quantization;
  int64_t plane = 0;
  const Int8Kernels* kernels = nullptr;
};

/// Reads planes, as callers give them, or else whole pixels.
Int8Input read_unquantized(Planner& planner, const Node& quantize) {
  const ValueId id = quantize.inputs[0];
  const Shape& shape = planner.graph.shape(id);
  View view = planner.view(id);
  if (view.strides[1] != 1 || view.strides[3] == 1) {
    const Grid planes = planner.read(id, Folding::matrices(shape));
    view.origin = planes.origin;
    view.strides = {shape[0] > 1 ? planes.offset(shape[1]) : 0, shape[1] > 1 ? planes.offset(1) : 0,
                    planes.row_stride, 1};
  }
  const Shape& strides = view.strides;
  return {{view.origin, view.dtype, strides[2], strides[3], {shape[0]}, {strides[0]}},
          quantize_params(planner.graph, quantize),
          strides[1],
          &planner.int8_kernels()};
}

/// A batch of GEMMs, cut into rectangles of outputs and ranges of columns.
struct Rectangles {
  Rectangles(const Planner& planner, const ConvSizes& sizes, bool quantizes) {
    const Int8PanelShape shape(planner.int8_kernels(), false, 1, sizes.taps() * sizes.inputs,
                               sizes.outputs);
    const int64_t pixels = sizes.pixels();
    tiling = {
        sizes.images * sizes.groups, {pixels, shape.tile_rows()}, {sizes.outputs, kBlockColumns}};
    const int64_t pixel_bytes = sizes.inputs * shape.kernels->element_bytes + sizes.outputs;
    const int64_t rows = std::max(kMinTaskRows, planner.caches.l1 * 3 / 4 / pixel_bytes);
    tiling.rows.refine((pixels + rows / 4) / rows);
    // Finishing a vector of sums takes about three cycles.
    const int64_t cycles = shape.cycles(pixels + 8) + 3 * pixels * sizes.outputs / shape.lanes;
    share_gemm(planner, tiling, cycles, shape.size() * kKGroupBytes);

    y_cut.size = sizes.y.output;
    x_cut = {sizes.x.output, shape.tile_rows()};
    // Rows that two bands share would be quantised twice.
    const int64_t least = quantizes ? 2 * (sizes.y.kernel - sizes.y.stride) : 1;
    const int64_t most =
        std::max<int64_t>(y_cut.size / std::max<int64_t>(least, 1), planner.threads);
    y_cut.refine(std::min(tiling.rows.parts, most));
    x_cut.refine(tiling.rows.parts / y_cut.size);
    tiling.rows = {y_cut.parts * x_cut.parts, 1, y_cut.parts * x_cut.parts};
  }

  Tiling tiling;  ///< its rows number the rectangles
  Tiling::Cut y_cut;
  Tiling::Cut x_cut;
};

struct Int8Gemm : Rectangles {
  using Element = int8_t;
  static constexpr int64_t kColumns = kBlockColumns;

  /// Output rows and columns of one image.
  struct Rectangle {
    Range y;
    Range x;
  };

  Int8Gemm(Planner& planner, const GemmChain& chain, const GemmProblem& problem)
      : Rectangles(planner, problem.sizes, chain.quantize != nullptr),
        sizes(problem.sizes),
        input(chain.quantize != nullptr ? read_unquantized(planner, *chain.quantize)
                                        : Int8Input{problem.input}),
        packer(planner.int8_kernels(), chain.math(), sizes, y_cut.most(), x_cut.most()),
        weights(planner, problem.weights, packer.shape(), chain.math()),
        packed(planner.scratch<std::byte>(packer.bytes())),
        terms(planner.scratch<int32_t>(y_cut.most() * x_cut.most() + kMaxLanes)),
        sums(planner.scratch<int32_t>(kMostSums)),
        output(planner, chain, problem.folding, kMostSums),
        room(planner.scratch<int8_t>(input.quantization ? 2 * sizes.x.input * sizes.inputs : 0)) {}

  Rectangle lhs(const Task& task, const Area& area) const {
    const Range y = y_cut.at(area.rows.first / x_cut.parts);
    const Range x = x_cut.at(area.rows.first % x_cut.parts);
    const bool quantizes = input.quantization.has_value();
    const auto row_at = [&](int64_t row) {
      return quantizes
                 ? input.quantized_row(task, sizes, area.batch, row, packer.reach(x), task.at(room))
                 : input.grid.at<const int8_t>(task, area.batch, row * sizes.x.input,
                                               area.columns.first);
    };
    packer.pack(y, x, row_at, quantizes ? sizes.inputs : input.grid.row_stride, task.at(packed));
    if (const auto find_terms = weights.shape.kernels->find_row_terms) {
      find_terms(windows(task, 0, 0), (y.count - 1) * x_cut.most() + x.count, task.at(terms));
    }
    return {y, x};
  }

  void multiply(const Task& task, const Rectangle& rectangle, int64_t matrix, Range block,
                Area area) const {
    const auto [y, x] = rectangle;
    const Int8GemmRhs panels =
        weights.panels(task, matrix, block, output.bias(task, area.columns.first));
    // Whole rows are one run of pixels.
    const int64_t joined = x_cut.parts == 1 ? y.count : 1;
    for (int64_t row = 0; row < y.count; row += joined) {
      area.rows = {(y.first + row) * sizes.x.output + x.first, joined * x.count};
      multiply_run(task, row, panels, area);
    }
  }

  Int8GemmLhs windows(const Task& task, int64_t row, int64_t column) const {
    Int8GemmLhs rows = packer.windows(task.at(packed), row, column);
    rows.terms = task.at(terms) + row * x_cut.most() + column;
    return rows;
  }

  /// For an area whose pixels start at the left of a row of the packed rectangle.
  void multiply_run(const Task& task, int64_t row, Int8GemmRhs panels, const Area& area) const {
    const int64_t stride = weights.shape.padded(area.columns.count);
    const int64_t count = area.rows.count;
    panels.next_bytes /= std::max<int64_t>((count + kSumRows * 2 / 3 - 1) / kSumRows, 1);
    for (int64_t done = 0, rows = 0; done < count; done += rows, panels.next += panels.next_bytes) {
      rows = count - done <= kSumRows + kSumRows / 3 ? count - done : kSumRows;
      weights.shape.kernels->multiply(windows(task, row, done), panels,
                                      {task.at(sums), stride, rows, area.columns.count});
      output.finish(task, {area.batch, {area.rows.first + done, rows}, area.columns}, task.at(sums),
                    stride);
    }
  }

  ConvSizes sizes;
  Int8Input input;
  WindowPacker packer;
  Int8Weights weights;
  Scratch<std::byte> packed;
  Scratch<int32_t> terms;
  Scratch<int32_t> sums;
  Int8Output output;
  Scratch<int8_t> room;
};

}  // namespace

void plan_int8_gemm(Planner& planner, const GemmChain& chain, const GemmProblem& problem) {
  if (try_int8_sparse_gemm(planner, chain, problem)) return;
  add_gemm(planner, problem, Int8Gemm(planner, chain, problem));
}

}  // namespace skiff::cpu
