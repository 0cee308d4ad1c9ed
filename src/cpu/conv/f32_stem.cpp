// The GEMM method for a network's first convolution: a few channels of floats, in planes or
// in pixels as the caller has them.
//
// For one output row, the kernel_height x channels input rows that it needs are interleaved into
// scratch, column by column. Each window is then one contiguous run, which overlaps the next, and
// the row is a plain GEMM.
#include <cstring>

#include "cpu/conv/convolution.h"
#include "cpu/gemm/f32_weights.h"
#include "cpu/movement/copy.h"

namespace skiff::cpu {
namespace {

/// With more channels than this, a tap is long enough for the indirect GEMM.
constexpr int64_t kMaxChannels = 7;
/// Narrow images are taken several rows at a time, to have this many pixels.
constexpr int64_t kMinPixels = 48;

/// The depth runs through the window column by column.
F32Weights pack_stem(Planner& planner, const Node& node, const ConvSizes& sizes) {
  WeightSource source = conv_weights(planner, node, sizes);
  source.purpose = "stem";
  std::swap(source.layout.sizes[0], source.layout.sizes[1]);
  std::swap(source.layout.strides[0], source.layout.strides[1]);
  const int64_t depth = sizes.taps() * sizes.inputs;
  return {
      planner, source, {planner.kernels(round_up(sizes.outputs, 8)), depth, sizes.outputs, depth}};
}

/// Takes a pixel from each of `count` rows in turn. A copy of a fixed size is a move or two.
template <int kChannels = kMaxChannels>
void interleave_pixels(const float* const* rows, int64_t count, int64_t pixel_stride,
                       int64_t channels, int64_t pixels, float* out) {
  if constexpr (kChannels > 2) {
    if (channels < kChannels)
      return interleave_pixels<kChannels - 1>(rows, count, pixel_stride, channels, pixels, out);
  }
  for (int64_t row = 0; row < count; ++row) {
    const float* from = rows[row];
    float* to = out + row * kChannels;
#pragma GCC unroll 2
    for (int64_t i = 0; i < pixels; ++i) {
      std::memcpy(to + i * count * kChannels, from + i * pixel_stride, kChannels * sizeof(float));
    }
  }
}

bool lies_in_pixels(Planner& planner, ValueId id) {
  const Shape& shape = planner.graph.shape(id);
  const Shape strides = planner.strides(id);
  return shape[1] > 1 && strides[1] == 1 && strides[3] >= shape[1] &&
         strides[2] == shape[3] * strides[3];
}

struct F32Stem {
  using Element = float;
  static constexpr int64_t kColumns = kUnblocked;

  F32Stem(Planner& planner, const Node& node, const ConvSizes& conv)
      : sizes(conv),
        in_pixels(lies_in_pixels(planner, node.inputs[0])),
        input(in_pixels ? read_images(planner, node.inputs[0])
                        : planner.read(node.inputs[0],
                                       Folding::matrices(planner.graph.shape(node.inputs[0])))),
        zeros(planner.zeros<float>(sizes.x.input * (in_pixels ? input.row_stride : 1))),
        weights(pack_stem(planner, node, sizes)),
        output(planner, node, result_images(planner, node)) {
    const int64_t band = std::min(ceil_div(kMinPixels, sizes.x.output), sizes.y.output);
    tiling = {sizes.images,
              {sizes.y.output, 1, ceil_div(sizes.y.output, band)},
              {sizes.outputs, weights.shape.width}};
    tiling.refine(std::min<int64_t>(planner.threads,
                                    planner.tasks_for(weights.shape.cycles(sizes.pixels()))));
    pointers = planner.scratch<const float*>(
        std::max(column_length(), band > 1 ? band * sizes.x.output : 0));
    interleaved = planner.scratch<float>(band * row_length());
  }

  int64_t column_length() const { return sizes.y.kernel * sizes.inputs; }
  int64_t columns() const { return (sizes.x.output - 1) * sizes.x.stride + sizes.x.kernel; }
  int64_t row_length() const { return columns() * column_length(); }

  /// `rows` is room for a pointer to each float of a column.
  void interleave_row(const Task& task, int64_t image, int64_t y, const float** rows,
                      float* out) const {
    const int64_t height = column_length();
    const int64_t before = std::min(sizes.x.pad, columns());
    const int64_t inside = std::min(sizes.x.input, columns() - before);
    const int64_t planes = in_pixels ? 1 : sizes.inputs;
    const int64_t row_step = input.row_stride * (in_pixels ? sizes.x.input : 1);
    for (int64_t plane = 0; plane < planes; ++plane) {
      const float* top = input.at(task, image * planes + plane);
      for (int64_t tap = 0; tap < sizes.y.kernel; ++tap) {
        const int64_t source = sizes.y.source(y, tap);
        rows[tap * planes + plane] =
            sizes.y.holds(source) ? top + source * row_step : task.at(zeros);
      }
    }
    std::fill_n(out, before * height, 0.0F);
    if (in_pixels) {
      interleave_pixels(rows, sizes.y.kernel, input.row_stride, sizes.inputs, inside,
                        out + before * height);
    } else {
      interleave(rows, height, inside, out + before * height, height);
    }
    std::fill(out + (before + inside) * height, out + row_length(), 0.0F);
  }

  GemmLhs lhs(const Task& task, const Area& band) const {
    const float** table = task.at(pointers);
    float* rows = task.at(interleaved);
    for (int64_t i = 0; i < band.rows.count; ++i) {
      interleave_row(task, band.batch, band.rows.first + i, table, rows + i * row_length());
    }
    const int64_t step = sizes.x.stride * column_length();
    if (band.rows.count == 1) return {rows, step, weights.shape.depth};
    for (int64_t i = 0; i < band.rows.count; ++i) {
      const float* row = rows + i * row_length();
      for (int64_t x = 0, width = sizes.x.output; x < width; ++x)
        table[i * width + x] = row + x * step;
    }
    return {nullptr, 0, weights.shape.depth, table};
  }

  void multiply(const Task& task, const GemmLhs& windows, int64_t matrix, Range block,
                Area area) const {
    area.rows = {area.rows.first * sizes.x.output, area.rows.count * sizes.x.output};
    weights.multiply(task, matrix, windows, area.rows.count, block, output.destination(task, area));
    output.finish(task, area);
  }

  ConvSizes sizes;
  bool in_pixels;
  Grid input;  // N | H W | C, or else N C | H | W
  Address zeros;
  F32Weights weights;
  F32Output output;
  Tiling tiling;
  Scratch<const float*> pointers;
  Scratch<float> interleaved;
};

}  // namespace

bool try_f32_stem(Planner& planner, const GemmChain& chain, const ConvSizes& sizes) {
  if (sizes.groups != 1 || sizes.inputs > kMaxChannels || sizes.taps() == 1 ||
      sizes.x.dilation != 1 || sizes.x.pad < 0) {
    return false;
  }
  add_gemm(planner, {"conv_stem", sizes}, F32Stem(planner, *chain.gemm, sizes));
  return true;
}

}  // namespace skiff::cpu
