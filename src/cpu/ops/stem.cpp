// The first convolution of a network: a few channels, in planes, as the caller gave them.
//
// For one output row, the kernel_height x channels input rows that it needs are interleaved into
// scratch, column by column. Each window is then one contiguous run, which overlaps the next, and
// the row is a plain GEMM.
#include "cpu/ops/convolution.h"
#include "cpu/ops/copy.h"
#include "cpu/ops/product.h"

namespace skiff::cpu {
namespace {

/// With more channels than this, a tap is long enough for the indirect GEMM.
constexpr int64_t kMaxChannels = 7;
/// Narrow images are taken several rows at a time, to have this many pixels.
constexpr int64_t kMinPixels = 48;

struct Stager {
  ConvSizes sizes;
  Grid planes;  // N C | H | W
  Address zeros;

  int64_t column_floats() const { return sizes.y.kernel * sizes.inputs; }
  int64_t columns() const { return (sizes.x.output - 1) * sizes.x.stride + sizes.x.kernel; }
  int64_t row_floats() const { return columns() * column_floats(); }

  /// `rows` is room for a pointer to each float of a column.
  void stage(const Task& task, int64_t image, int64_t y, const float** rows, float* out) const {
    const int64_t height = column_floats();
    const int64_t before = std::min(sizes.x.pad, columns());
    const int64_t inside = std::min(sizes.x.input, columns() - before);
    for (int64_t channel = 0; channel < sizes.inputs; ++channel) {
      const float* plane = planes.at(task, image * sizes.inputs + channel);
      for (int64_t tap = 0; tap < sizes.y.kernel; ++tap) {
        const int64_t source = sizes.y.source(y, tap);
        rows[tap * sizes.inputs + channel] =
            sizes.y.holds(source) ? plane + source * planes.row_stride : task.at(zeros);
      }
    }
    std::fill_n(out, before * height, 0.0F);
    interleave(rows, height, inside, out + before * height, height);
    std::fill(out + (before + inside) * height, out + row_floats(), 0.0F);
  }
};

}  // namespace

bool try_stem(Planner& planner, const Node& node, const ConvSizes& sizes) {
  if (sizes.groups != 1 || sizes.inputs > kMaxChannels || sizes.taps() == 1 ||
      sizes.x.dilation != 1 || sizes.x.pad < 0) {
    return false;
  }
  const ValueId x = node.inputs[0];
  const Stager stager{sizes, planner.read(x, Folding::matrices(planner.graph.shape(x))),
                      planner.zeros(sizes.x.input)};
  const int64_t depth = sizes.taps() * sizes.inputs;
  const Shape strides = planner.strides(node.inputs[1]);
  const PackedMatrices filters(
      planner, node.inputs[1], "stem",
      {planner.kernels(round_up(sizes.outputs, 8)), depth, sizes.outputs, depth},
      {{sizes.x.kernel, sizes.y.kernel, sizes.inputs},
       {strides[3], strides[2], strides[1]},
       strides[0]});

  const int64_t width = sizes.x.output;
  const int64_t most_rows = std::min(ceil_div(kMinPixels, width), sizes.y.output);
  Tiling tiling{sizes.images,
                {sizes.y.output, 1, ceil_div(sizes.y.output, most_rows)},
                {sizes.outputs, filters.shape.width}};
  tiling.refine(std::min<int64_t>(planner.threads(),
                                  planner.tasks_for(filters.shape.cycles(sizes.pixels()))));
  const int64_t pointers = std::max(stager.column_floats(), most_rows > 1 ? most_rows * width : 0);
  const int64_t step = sizes.x.stride * stager.column_floats();

  auto body = [=, output = write_images(planner, node)](const Task& task) {
    const auto [image, band, columns] = tiling.area(task.index);
    auto** table = reinterpret_cast<const float**>(task.scratch);
    float* staged = task.scratch + 2 * pointers;
    for (int64_t i = 0; i < band.count; ++i) {
      stager.stage(task, image, band.first + i, table, staged + i * stager.row_floats());
    }
    const Area area{image, {band.first * width, band.count * width}, columns};
    LeftRows windows{staged, step, depth};
    if (band.count > 1) {
      for (int64_t i = 0; i < band.count; ++i) {
        const float* row = staged + i * stager.row_floats();
        for (int64_t j = 0; j < width; ++j) table[i * width + j] = row + j * step;
      }
      windows.table = table;
    }
    filters.multiply(task, 0, windows, area.rows.count, columns, output.destination(task, area));
    output.finish(task, area);
  };
  planner.add({"conv_stem", tiling.tasks(), 2 * pointers + most_rows * stager.row_floats(), true,
               std::move(body)});
  return true;
}

}  // namespace skiff::cpu
