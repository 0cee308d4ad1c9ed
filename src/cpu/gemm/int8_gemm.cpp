// The dense GEMM method for int8. A task packs the input of a rectangle of outputs, and makes its
// int32 sums in blocks that stay in L1 until they are finished.
#include "cpu/elementwise/map.h"
#include "cpu/gemm/gemm.h"
#include "cpu/gemm/int8_lhs.h"

namespace skiff::cpu {
namespace {

/// A task has enough rows to hide the streaming of its weights, or more while L1 holds them.
constexpr int64_t kMinTaskRows = 192;
/// Each call sets up the tile registers, so tasks and blocks are taller for them, while L2 holds
/// the rows. On a Xeon (model 207), larger sizes than these gain nothing.
constexpr int64_t kTileRowsInTask = 768;
constexpr int64_t kFusedRows = 384;

/// Whether a GEMM's kernel has tiles, which take many rows to pay for each call.
bool has_tiles(const Int8PanelShape& shape) {
  return shape.bulk != nullptr && shape.bulk->multiply_to_int8 != nullptr;
}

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
    const Int8PanelShape shape(planner.int8_kernels(), false, sizes.pixels(), 1,
                               sizes.taps() * sizes.inputs, sizes.outputs);
    const int64_t pixels = sizes.pixels();
    tiling = {
        sizes.images * sizes.groups, {pixels, shape.tile_rows()}, {sizes.outputs, kBlockColumns}};
    const int64_t pixel_bytes = sizes.inputs * shape.kernels->element_bytes + sizes.outputs;
    const int64_t for_tiles =
        has_tiles(shape) ? std::min(kTileRowsInTask, planner.caches.l2 / 2 / pixel_bytes) : 0;
    const int64_t rows =
        std::max({kMinTaskRows, for_tiles, planner.caches.l1 * 3 / 4 / pixel_bytes});
    tiling.rows.refine((pixels + rows / 4) / rows);
    // Finishing a vector of sums takes about three cycles.
    const int64_t cycles = shape.cycles(pixels + 8) + 3 * pixels * sizes.outputs / shape.lanes;
    const int64_t sharers = std::min<int64_t>(planner.tasks_for(cycles), planner.threads);
    const bool shares_evenly = shape.blocks() % sharers == 0 || shape.blocks() > 3 * sharers;
    if (has_tiles(shape) && tiling.batches == 1 && shares_evenly &&
        shape.weight_bytes() > pixels * sizes.inputs) {
      // Tiles wait for their weights, so no two threads should fetch the same.
      tiling.by_columns = true;
      tiling.columns.refine(sharers);
    } else {
      share_gemm(planner, tiling, cycles, shape.size() * kKGroupBytes);
    }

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
    const int8_t* in_place = nullptr;  ///< its pixels, if they need no packing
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
        is_fused(has_tiles(weights.shape) && chain.math().result != DType::kFloat32),
        block_rows(is_fused                   ? kFusedRows
                   : has_tiles(weights.shape) ? 2 * kSumRows
                                              : kSumRows),
        sums(planner.scratch<int32_t>(is_fused ? 0 : most_rows() * kColumns)),
        output(planner, chain, problem.folding, most_rows() * kColumns),
        has_addend(is_fused && output.starts_with_addend(sizes.outputs)),
        room(planner.scratch<int8_t>(input.quantization ? 2 * sizes.x.input * sizes.inputs : 0)) {
    if (!can_read_in_place()) return;
    for (int64_t i = 0; i < x_cut.most(); ++i) pixel_offsets.push_back(i * input.grid.row_stride);
  }

  bool can_read_in_place() const {
    return weights.shape.bulk != nullptr && sizes.is_pointwise() && sizes.y.output == 1 &&
           !input.quantization && weights.shape.run_bytes == sizes.inputs &&
           input.grid.row_stride > 0;
  }

  /// The last block may be a third taller than the others.
  int64_t most_rows() const { return block_rows + block_rows / 3; }

  Rectangle lhs(const Task& task, const Area& area) const {
    const Range y = y_cut.at(area.rows.first / x_cut.parts);
    const Range x = x_cut.at(area.rows.first % x_cut.parts);
    if (!pixel_offsets.empty() && x.count >= weights.shape.tile_rows()) {
      return {y, x, input.grid.at<const int8_t>(task, area.batch, x.first, area.columns.first)};
    }
    const bool quantizes = input.quantization.has_value();
    const auto row_at = [&](int64_t row) {
      return quantizes
                 ? input.quantized_row(task, sizes, area.batch, row, packer.reach(x), task.at(room))
                 : input.grid.at<const int8_t>(task, area.batch, row * sizes.x.input,
                                               area.columns.first);
    };
    packer.pack(y, x, row_at, quantizes ? sizes.inputs : input.grid.row_stride, task.at(packed));
    if (const auto find_terms = weights.shape.kernels->find_row_terms) {
      find_terms(windows(task, {y, x}, 0, 0), (y.count - 1) * x_cut.most() + x.count,
                 task.at(terms));
    }
    return {y, x};
  }

  void multiply(const Task& task, const Rectangle& rectangle, int64_t matrix, Range block,
                Area area) const {
    const Range y = rectangle.y;
    const Range x = rectangle.x;
    const Int8GemmRhs panels =
        weights.panels(task, matrix, block, output.bias(task, area.columns.first));
    // Whole rows are one run of pixels.
    const int64_t joined = x_cut.parts == 1 ? y.count : 1;
    for (int64_t row = 0; row < y.count; row += joined) {
      area.rows = {(y.first + row) * sizes.x.output + x.first, joined * x.count};
      multiply_run(task, rectangle, row, panels, area);
    }
  }

  Int8GemmLhs windows(const Task& task, const Rectangle& rectangle, int64_t row,
                      int64_t column) const {
    if (rectangle.in_place != nullptr) {
      // Its one run starts where the first pixel does.
      return {reinterpret_cast<const std::byte*>(rectangle.in_place),
              &pixel_offsets[column],
              pixel_offsets.data(),
              1,
              sizes.inputs,
              input.grid.row_stride};
    }
    Int8GemmLhs rows = packer.windows(task.at(packed), row, column);
    rows.terms = task.at(terms) + row * x_cut.most() + column;
    return rows;
  }

  /// For an area whose pixels start at the left of a row of the packed rectangle.
  void multiply_run(const Task& task, const Rectangle& rectangle, int64_t row, Int8GemmRhs panels,
                    const Area& area) const {
    const int64_t count = area.rows.count;
    panels.next_bytes /= std::max<int64_t>((count + block_rows * 2 / 3 - 1) / block_rows, 1);
    for (int64_t done = 0, rows = 0; done < count; done += rows, panels.next += panels.next_bytes) {
      rows = count - done <= most_rows() ? count - done : block_rows;
      multiply_block(task, windows(task, rectangle, row, done), panels,
                     {area.batch, {area.rows.first + done, rows}, area.columns});
    }
  }

  void multiply_block(const Task& task, const Int8GemmLhs& rows, const Int8GemmRhs& panels,
                      const Area& area) const {
    const Int8PanelShape& shape = weights.shape;
    if (is_fused) {
      const size_t done = has_addend ? 1 : 0;
      shape.bulk->multiply_to_int8(rows, panels, output.scales(area.columns.first),
                                   has_addend ? output.addend(task, area) : Int8Addend{},
                                   output.place<int8_t>(task, area, done));
      return output.follow(task, area, done);
    }
    const int64_t stride = shape.padded(area.columns.count);
    shape.kernels->multiply(rows, panels,
                            {task.at(sums), stride, area.rows.count, area.columns.count});
    output.finish(task, area, task.at(sums), stride);
  }

  ConvSizes sizes;
  Int8Input input;
  WindowPacker packer;
  Int8Weights weights;
  Scratch<std::byte> packed;
  Scratch<int32_t> terms;
  bool is_fused;  // whether the kernel requantizes
  int64_t block_rows;
  Scratch<int32_t> sums;
  Int8Output output;
  bool has_addend;  // and adds the first follower
  Scratch<int8_t> room;
  std::vector<int64_t> pixel_offsets;  // empty unless the input can be read in place
};

}  // namespace

void plan_int8_gemm(Planner& planner, const GemmChain& chain, const GemmProblem& problem) {
  if (try_int8_sparse_gemm(planner, chain, problem)) return;
  add_gemm(planner, problem, Int8Gemm(planner, chain, problem));
}

}  // namespace skiff::cpu
