// Conv and MatMul in int8, as one GEMM whose rows are output pixels. A task stages the input of a
// rectangle of outputs, and then takes each block of columns through all those rows. MatMul and a
// 1 x 1 convolution see their input as an image of one row.
#include "cpu/ops/integer_product.h"

#include "cpu/ops/bytes.h"
#include "cpu/ops/matmul.h"
#include "cpu/ops/ops.h"

namespace skiff::cpu {
namespace {

/// A task has enough rows to hide the streaming of its weights, or more while L1 holds them.
constexpr int64_t kMinTaskRows = 192;
constexpr int64_t kTaskBytes = 24 << 10;

/// Where the left operand comes from: int8 pixels, or floats that are quantised on the way.
struct ProductInput {
  /// The row `y`, of which `reach` is valid. `room` holds two rows.
  const int8_t* quantized_row(const Task& task, const ConvSizes& sizes, int64_t image, int64_t y,
                              Range reach, int8_t* room) const {
    const int64_t channels = sizes.inputs;
    if (reach.count == 0) return room;
    const float* from = grid.at(task, image, y, reach.first);
    int8_t* pixels = room + reach.first * channels;
    if (grid.column_stride != 1 || channels == 1) {
      kernels->bytes.quantize(*quantization, from, grid.column_stride,
                              {pixels, channels, reach.count, channels});
    } else {
      int8_t* planes = room + sizes.x.input * channels;
      kernels->bytes.quantize(*quantization, from, plane,
                              {planes, reach.count, channels, reach.count});
      kernels->products.interleave(planes, reach.count, channels, reach.count, pixels);
    }
    return room;
  }

  Grid grid;  ///< for floats: N | H | W
  std::optional<Quantization> quantization;
  int64_t plane = 0;
  const IntegerKernels* kernels = nullptr;
};

/// Reads planes, as callers give them, or else whole pixels.
ProductInput read_floats(Planner& planner, const Node& quantize) {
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
          quantization_of(planner.graph, quantize),
          strides[1],
          &planner.integer_kernels()};
}

/// The right operand, as CellMatrices takes it.
struct ProductFilters {
  const char* purpose;
  MatrixSource layout;
  Grid batch;
  Grid numbers;  ///< its offset for an image is the number of that image's first matrix
};

/// A batch of products, cut into rectangles of outputs and ranges of columns.
struct Rectangles {
  Rectangles(const Planner& planner, const ConvSizes& sizes, bool quantizes) {
    const CellShape shape(planner.integer_kernels(), false, 1, sizes.taps() * sizes.inputs,
                          sizes.outputs);
    const int64_t pixels = sizes.pixels();
    tiling = {
        sizes.images * sizes.groups, {pixels, shape.tile_rows()}, {sizes.outputs, kBlockColumns}};
    const int64_t pixel_bytes = sizes.inputs * shape.kernels->element_bytes + sizes.outputs;
    const int64_t rows = std::max(kMinTaskRows, kTaskBytes / pixel_bytes);
    tiling.rows.refine((pixels + rows / 4) / rows);
    // Finishing a vector of sums takes about three cycles.
    const int64_t cycles = shape.cycles(pixels + 8) + 3 * pixels * sizes.outputs / shape.lanes;
    share_product(planner, tiling, cycles, shape.size());

    y.size = sizes.y.output;
    x = {sizes.x.output, shape.tile_rows()};
    // Rows that two bands share would be quantised twice.
    const int64_t least = quantizes ? 2 * (sizes.y.kernel - sizes.y.stride) : 1;
    const int64_t most = std::max<int64_t>(y.size / std::max<int64_t>(least, 1), planner.threads());
    y.refine(std::min(tiling.rows.parts, most));
    x.refine(tiling.rows.parts / y.size);
    tiling.rows = {y.parts * x.parts, 1, y.parts * x.parts};
  }

  Tiling tiling;  ///< its rows number the rectangles
  Tiling::Cut y;
  Tiling::Cut x;
};

class WindowProduct {
 public:
  [[gnu::cold]] WindowProduct(Planner& planner, const IntegerChain& chain, const ConvSizes& sizes,
                              const Folding& folding, const ProductInput& input,
                              const ProductFilters& filters)
      : sizes_(sizes),
        input_(input),
        cuts_(planner, sizes, chain.quantize != nullptr),
        stager_(planner.integer_kernels(), *integers_of(chain.product->op), sizes, cuts_.y.most(),
                cuts_.x.most()),
        filters_(planner, *chain.product, filters.purpose, stager_.shape(), filters.layout,
                 filters.batch),
        numbers_(filters.numbers),
        output_(planner, chain, folding) {
    constexpr int64_t kMostSums = (kSumRows + kSumRows / 3) * kBlockColumns;
    staged_ = scratch_.add(stager_.bytes());
    terms_ = scratch_.add(4 * (cuts_.y.most() * cuts_.x.most() + kMaxLanes));
    sums_ = scratch_.add(4 * kMostSums);
    spare_ = scratch_.add(IntegerOutput::spare_bytes(kMostSums));
    if (input_.quantization) room_ = scratch_.add(2 * sizes.x.input * sizes.inputs);
  }

  int64_t tasks() const { return cuts_.tiling.tasks(); }
  int64_t scratch_floats() const { return scratch_.floats(); }

  void run(const Task& task) const {
    const Area part = cuts_.tiling.area(task.index);
    const Range rows = cuts_.y.at(part.rows.first / cuts_.x.parts);
    const Range columns = cuts_.x.at(part.rows.first % cuts_.x.parts);
    const int64_t image = part.batch / sizes_.groups;
    const int64_t group = part.batch % sizes_.groups;
    stage(task, image, group, rows, columns);

    // Whole rows are one run of pixels.
    const int64_t joined = cuts_.x.parts == 1 ? rows.count : 1;
    for (int64_t first = part.columns.first; first < part.columns.end(); first += kBlockColumns) {
      const Range block = filters_.shape.block(first);
      const Range channels{group * sizes_.outputs + first, block.count};
      const CellPanels panels = filters_.panels(task, numbers_.offset(image) + group, block,
                                                output_.bias(task, channels.first));
      for (int64_t row = 0; row < rows.count; row += joined) {
        const Range pixels{(rows.first + row) * sizes_.x.output + columns.first,
                           joined * columns.count};
        multiply(task, row, panels, {image, pixels, channels});
      }
    }
  }

 private:
  void stage(const Task& task, int64_t image, int64_t group, Range rows, Range columns) const {
    const bool quantizes = input_.quantization.has_value();
    const auto row_at = [&](int64_t y) {
      return quantizes ? input_.quantized_row(task, sizes_, image, y, stager_.reach(columns),
                                              ScratchParts::at<int8_t>(task, room_))
                       : input_.grid.at<const int8_t>(task, image, y * sizes_.x.input,
                                                      group * sizes_.inputs);
    };
    stager_.stage(rows, columns, row_at, quantizes ? sizes_.inputs : input_.grid.row_stride,
                  ScratchParts::at<std::byte>(task, staged_));
    if (const auto find_terms = filters_.shape.kernels->find_row_terms) {
      find_terms(windows(task, 0, 0), (rows.count - 1) * cuts_.x.most() + columns.count,
                 ScratchParts::at<int32_t>(task, terms_));
    }
  }

  StagedRows windows(const Task& task, int64_t row, int64_t column) const {
    StagedRows rows = stager_.windows(ScratchParts::at<std::byte>(task, staged_), row, column);
    rows.terms = ScratchParts::at<int32_t>(task, terms_) + row * cuts_.x.most() + column;
    return rows;
  }

  /// For an area whose pixels start at the left of a row of the staged rectangle.
  void multiply(const Task& task, int64_t row, CellPanels panels, const Area& area) const {
    const int64_t stride = filters_.shape.padded(area.columns.count);
    const int64_t count = area.rows.count;
    auto* sums = ScratchParts::at<int32_t>(task, sums_);
    panels.next_bytes /= std::max<int64_t>((count + kSumRows * 2 / 3 - 1) / kSumRows, 1);
    for (int64_t done = 0, rows = 0; done < count; done += rows, panels.next += panels.next_bytes) {
      rows = count - done <= kSumRows + kSumRows / 3 ? count - done : kSumRows;
      filters_.shape.kernels->multiply(windows(task, row, done), panels,
                                       {sums, stride, rows, area.columns.count});
      output_.finish(task, {area.batch, {area.rows.first + done, rows}, area.columns}, sums, stride,
                     task.scratch + spare_);
    }
  }

  ConvSizes sizes_;
  ProductInput input_;
  Rectangles cuts_;
  WindowStager stager_;
  CellMatrices filters_;
  Grid numbers_;
  IntegerOutput output_;
  ScratchParts scratch_;
  int64_t staged_ = 0;
  int64_t terms_ = 0;
  int64_t sums_ = 0;
  int64_t spare_ = 0;
  int64_t room_ = 0;
};

[[gnu::cold]] void plan_integer_matmul(Planner& planner, const IntegerChain& chain) {
  const Node& node = *chain.product;
  const Folding folding = fold_matrices(planner, node);
  const Grid left = planner.read(node.inputs[0], left_folding(planner.graph, node, folding));
  const RightMatrices right(planner, node);
  const MatrixSource layout{
      {1, 1, right.depth}, {0, 0, right.grid.row_stride}, right.grid.column_stride};
  add_product<WindowProduct>(planner, "matmul", chain, ConvSizes(folding, 1, right.depth), folding,
                             ProductInput{left},
                             ProductFilters{"matrix", layout, right.grid, right.numbers});
}

[[gnu::cold]] void plan_integer_convolution(Planner& planner, const IntegerChain& chain) {
  const Node& node = *chain.product;
  ConvSizes sizes(planner.graph, node);
  for (const auto algorithm : {try_integer_depthwise, try_integer_listed, try_integer_winograd}) {
    if (algorithm(planner, chain, sizes)) return;
  }

  const char* kernel = "conv_stem";
  Folding folding = Folding::images(planner.graph.shape(node.output()));
  ProductInput input;
  if (chain.quantize != nullptr) {
    input = read_floats(planner, *chain.quantize);
  } else {
    folding = fold_pixels(planner, node, sizes);
    input.grid = planner.read(node.inputs[0], folding.of(planner.graph.shape(node.inputs[0])));
    kernel = sizes.is_pointwise() ? "conv_pointwise" : "conv_windows";
    if (sizes.is_pointwise()) sizes = {folding, sizes.groups, sizes.inputs};
  }
  const auto [layout, groups] = filter_source(planner, node, sizes);
  add_product<WindowProduct>(planner, kernel, chain, sizes, folding, input,
                             ProductFilters{"filters", layout, groups});
}

}  // namespace

const char* refuses_integer_product(const Graph& graph, const Node& node) {
  if (integers_of(node.op) == nullptr)
    return "the CPU kernels multiply int8 only when it is quantised";
  return (node.is<op::Conv>()     ? refuses_convolution
          : node.is<op::MatMul>() ? refuses_epilogue
                                  : refuses_conv_transpose)(graph, node);
}

[[gnu::cold]] void plan_integer_product(Planner& planner, const Node& node) {
  const IntegerChain chain(planner, node);
  (chain.product->is<op::Conv>()     ? plan_integer_convolution
   : chain.product->is<op::MatMul>() ? plan_integer_matmul
                                     : plan_integer_conv_transpose)(planner, chain);
}

}  // namespace skiff::cpu
