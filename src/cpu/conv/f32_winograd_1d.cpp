// Convolution along one axis, as in vocoders, by Winograd's F(4, 5) at the points 0, +-1, +-2,
// +-1/2 and infinity. Five taps then take 2/5 of the multiplications, and seven take half.
//
// A longer filter is cut into runs of four taps, and the last run may have five. Since a tile is
// four pixels too, each run reads the transformed tile after that of the run before it, and one
// GEMM takes them all as overlapping rows. Only a fifth tap needs the point at infinity.
//
// With a dilation, every so many pixels make a sequence of their own: a *phase*. A *span* is one
// tile of each phase.
//
// The transforms would spread a NaN or an infinity, so a tile that gets one is convolved directly.
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

#include "cpu/conv/convolution.h"
#include "cpu/gemm/f32_weights.h"

namespace skiff::cpu {
namespace {

/// The transforms mostly wait for memory, so every architecture's baseline vector will do.
using Quad = float __attribute__((vector_size(16)));
constexpr int64_t kQuad = 4;

constexpr int64_t kLineTile = 4;
constexpr int64_t kLinePoints = 8;

Quad load_quad(const float* from) {
  Quad quad;
  std::memcpy(&quad, from, sizeof(quad));
  return quad;
}

void store_quad(float* to, Quad quad) { std::memcpy(to, &quad, sizeof(quad)); }

/// What a tap adds to a run's value at a point.
double tap_share(int64_t point, int64_t tap) {
  constexpr double kPoints[] = {0, 1, -1, 2, -2, 0.5, -0.5};
  constexpr double kScales[] = {1, -2 / 9.0, -2 / 9.0, 1 / 90.0, 1 / 90.0, 32 / 45.0, 32 / 45.0};
  if (point == kLinePoints - 1) return tap == kLineTile ? 1 : 0;
  return kScales[point] * std::pow(kPoints[point], tap);
}

void transform_line_input(const std::array<const float*, kLinePoints> pixels, int64_t channels,
                          float* out, int64_t plane) {
  for (int64_t channel = 0; channel < channels; channel += kQuad, out += kQuad) {
    const auto at = [&](int pixel) { return load_quad(pixels[pixel] + channel); };
    const Quad d[] = {at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)};
    const auto store_pair = [&](int64_t point, Quad even, Quad odd) {
      store_quad(out + point * plane, even + odd);
      store_quad(out + (point + 1) * plane, even - odd);
    };
    store_quad(out, d[0] - d[6] + (d[4] - d[2]) * 5.25F);
    store_pair(1, d[2] + d[6] - d[4] * 4.25F, d[1] + d[5] - d[3] * 4.25F);
    store_pair(3, d[6] + d[2] * 0.25F - d[4] * 1.25F, d[1] * 0.5F - d[3] * 2.5F + d[5] * 2.0F);
    store_pair(5, d[6] + d[2] * 4.0F - d[4] * 5.0F, d[1] * 2.0F - d[3] * 2.5F + d[5] * 0.5F);
    store_quad(out + 7 * plane, d[7] - d[1] + (d[3] - d[5]) * 5.25F);
  }
}

/// Returns whether the results are finite.
bool transform_line_output(const float* sums, int64_t plane, int64_t points, int64_t channels,
                           const std::array<float*, kLineTile> pixels) {
  Quad zero_if_finite{};
  for (int64_t channel = 0; channel < channels; channel += kQuad) {
    const auto at = [&](int64_t point) { return load_quad(sums + point * plane + channel); };
    const Quad even[] = {at(1) + at(2), at(3) + at(4), at(5) + at(6)};
    const Quad odd[] = {at(1) - at(2), at(3) - at(4), at(5) - at(6)};
    const Quad y[] = {
        at(0) + even[0] + even[1] + even[2], odd[0] + odd[1] * 2.0F + odd[2] * 0.5F,
        even[0] + even[1] * 4.0F + even[2] * 0.25F,
        odd[0] + odd[1] * 8.0F + odd[2] * 0.125F + (points == kLinePoints ? at(7) : Quad{})};
    for (int pixel = 0; pixel < kLineTile; ++pixel) store_quad(pixels[pixel] + channel, y[pixel]);
    zero_if_finite += ((y[0] + y[1]) + (y[2] + y[3])) * 0.0F;
  }
  return zero_if_finite[0] + zero_if_finite[1] + zero_if_finite[2] + zero_if_finite[3] == 0;
}

struct LineTiles {
  LineTiles(const F32Kernels& kernels, const ConvSizes& conv)
      : sizes(conv),
        runs(ceil_div(conv.x.kernel - 1, kLineTile)),
        points(conv.x.kernel % kLineTile == 1 ? kLinePoints : kLinePoints - 1),
        spans(ceil_div(conv.x.output, kLineTile * conv.x.dilation)),
        shape(kernels, runs * conv.inputs, conv.outputs, runs * conv.inputs) {}

  /// For one image. Most cores start two FMAs in a cycle. The transforms wait for memory: on an
  /// EPYC, they and the epilogue take about 30 cycles for a Quad.
  int64_t cycles() const {
    const int64_t tiles = round_up(spans, shape.tile_rows()) * sizes.x.dilation;
    return points * shape.cycles(tiles) / 2 + 30 * tiles * (sizes.inputs + sizes.outputs) / kQuad;
  }

  void pack(const float* filters, float* packed, int64_t point) const {
    const int64_t taps = sizes.x.kernel;
    std::array<double, kLineTile + 1> shares{};
    for (int64_t tap = 0; tap <= kLineTile; ++tap) shares[tap] = tap_share(point, tap);
    packed += point * shape.bytes() / kFloatBytes;
    std::fill_n(packed, shape.bytes() / kFloatBytes, 0.0F);
    for (int64_t column = 0; column < sizes.outputs; ++column) {
      const int64_t panel = column / shape.width * shape.width;
      const int64_t width = shape.padded(std::min(shape.width, sizes.outputs - panel));
      for (int64_t row = 0; row < shape.depth; ++row) {
        const int64_t run = row / sizes.inputs;
        const float* filter = filters + (column * sizes.inputs + row % sizes.inputs) * taps;
        const int64_t count = run + 1 < runs ? kLineTile : taps - run * kLineTile;
        const float* first = filter + run * kLineTile;
        packed[panel * shape.depth + row * width + column - panel] =
            static_cast<float>(std::inner_product(first, first + count, shares.begin(), 0.0));
      }
    }
  }

  ConvSizes sizes;
  int64_t runs;
  int64_t points;
  int64_t spans;
  PanelShape shape;  ///< of one point's weights
};

/// A task takes some spans of one image through all three stages, a phase at a time.
struct LineWinograd : LineTiles {
  LineWinograd(Planner& planner, const Node& node, const LineTiles& tiles)
      : LineTiles(tiles),
        tiling(cut_into_tasks(planner)),
        input_plane(odd_lines((tiling.rows.most() + runs - 1) * sizes.inputs)),
        sum_plane(odd_lines(tiling.rows.most() * sizes.outputs)),
        weights(planner.pack<float, float>(
            node.inputs[1], format("cpu winograd 1d by {}/{}", shape.width, shape.lanes),
            points * shape.bytes() / kFloatBytes, points,
            [tiles](const float* source, float* packed, int64_t point) {
              tiles.pack(source, packed, point);
            })),
        filters(planner.read_dense(node.inputs[1])),
        input(read_images(planner, node.inputs[0])),
        zeros(planner.zeros<float>(sizes.inputs)),
        transformed(planner.scratch<float>(kLinePoints * input_plane)),
        sums(planner.scratch<float>(points * sum_plane)),
        spare(planner.scratch<float>(std::max(sizes.outputs, sizes.inputs * sizes.x.kernel))),
        output(planner, node, result_images(planner, node), Epilogue::Fused::kNothing) {}

  /// So that a tile's points fall into different sets of a cache.
  static int64_t odd_lines(int64_t floats) {
    return (ceil_div(floats, kLineFloats) | 1) * kLineFloats;
  }

  /// The pixels of a task stay in L2 for all its phases and for the epilogue.
  Tiling cut_into_tasks(const Planner& planner) const {
    const int64_t span_bytes =
        kLineTile * sizes.x.dilation * (sizes.inputs + sizes.outputs) * kFloatBytes;
    const int64_t each = std::clamp<int64_t>(planner.caches.l2 / 2 / span_bytes, 12, 48);
    Tiling cut{sizes.images, {spans, shape.tile_rows()}, {sizes.outputs, sizes.outputs}};
    cut.rows.refine(ceil_div(spans, each));
    return cut.refine(planner.tasks_for(sizes.images * cycles()));
  }

  const float* pixel(const Task& task, int64_t image, int64_t x) const {
    return sizes.x.holds(x) ? input.at(task, image, x, 0) : task.at(zeros);
  }

  /// One output pixel: dot products of its window with the filters as they lie.
  void convolve_pixel(const Task& task, int64_t image, int64_t x) const {
    float* window = task.at(spare);
    const int64_t taps = sizes.x.kernel;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const float* from = pixel(task, image, sizes.x.source(x, tap));
      for (int64_t i = 0; i < sizes.inputs; ++i) window[i * taps + tap] = from[i];
    }
    const int64_t depth = taps * sizes.inputs;
    shape.gemm->multiply({window, depth, depth}, {task.at(filters), 1, depth},
                         output.destination(task, {image, {x, 1}, {0, sizes.outputs}}), 1,
                         sizes.outputs);
  }

  /// The tiles whose first output pixel is `first`, and then every span on.
  void run_phase(const Task& task, int64_t image, int64_t first, int64_t count) const {
    const int64_t step = sizes.x.dilation;
    for (int64_t tile = 0; tile < count + runs - 1; ++tile) {
      std::array<const float*, kLinePoints> pixels;
      for (int64_t i = 0; i < kLinePoints; ++i) {
        pixels[i] = pixel(task, image, sizes.x.source(first, tile * kLineTile + i));
      }
      transform_line_input(pixels, sizes.inputs, task.at(transformed) + tile * sizes.inputs,
                           input_plane);
    }
    const Destination to = output.destination(task, {image, {0, 1}, {0, sizes.outputs}});
    for (int64_t point = 0; point < points; ++point) {
      // The sums at the point 1 go into each pixel once, so they take the bias.
      shape.gemm->multiply(
          {task.at(transformed) + point * input_plane, sizes.inputs, shape.depth},
          shape.columns_of(task.at<std::byte>(weights) + point * shape.bytes(), {0, sizes.outputs}),
          {task.at(sums) + point * sum_plane, sizes.outputs, point == 1 ? to.bias : nullptr}, count,
          sizes.outputs);
    }
    for (int64_t tile = 0; tile < count; ++tile, first += kLineTile * step) {
      std::array<float*, kLineTile> pixels;
      for (int64_t i = 0, x = first; i < kLineTile; ++i, x += step) {
        pixels[i] = x < sizes.x.output ? to.out + x * to.stride : task.at(spare);
      }
      const float* own = task.at(sums) + tile * sizes.outputs;
      if (transform_line_output(own, sum_plane, points, sizes.outputs, pixels)) continue;
      for (int64_t x = first; x < std::min(first + kLineTile * step, sizes.x.output); x += step) {
        convolve_pixel(task, image, x);
      }
    }
  }

  void operator()(const Task& task) const {
    const Area part = tiling.area(task.index);
    if (part.rows.count == 0) return;
    const int64_t span = kLineTile * sizes.x.dilation;
    const int64_t first = part.rows.first * span;
    for (int64_t phase = 0; phase < sizes.x.dilation; ++phase) {
      run_phase(task, part.batch, first + phase, part.rows.count);
    }
    const int64_t end = std::min(part.rows.end() * span, sizes.x.output);
    output.finish(task, {part.batch, {first, end - first}, part.columns});
  }

  Tiling tiling;
  int64_t input_plane;
  int64_t sum_plane;
  Address weights;  ///< transformed
  Address filters;  ///< as the model holds them
  Grid input;
  Address zeros;
  Scratch<float> transformed;
  Scratch<float> sums;
  Scratch<float> spare;  ///< for a pixel past the end, or a window
  F32Output output;
};

bool is_wide_line(const ConvSizes& sizes) {
  constexpr int64_t kFewestChannels = 32;
  return sizes.y.is_identity() && sizes.y.output == 1 && sizes.x.kernel >= 3 &&
         sizes.x.stride == 1 && sizes.groups == 1 && sizes.inputs % kQuad == 0 &&
         sizes.outputs % kQuad == 0 && std::min(sizes.inputs, sizes.outputs) >= kFewestChannels;
}

}  // namespace

bool try_f32_winograd_1d(Planner& planner, const GemmChain& chain, const ConvSizes& sizes) {
  const Node& node = *chain.gemm;
  if (!is_wide_line(sizes) || !planner.graph.is_constant(node.inputs[1])) return false;
  const LineTiles tiles(planner.kernels(), sizes);
  // The transformed weights are up to 7/3 of the size. Large ones would come from memory for each
  // task, and swell the model.
  if (tiles.points * tiles.shape.bytes() > 2 * planner.caches.l2) return false;
  const PanelShape direct =
      PanelShape(planner.kernels(), sizes.taps() * sizes.inputs, sizes.outputs, sizes.inputs)
          .narrowed(planner);
  if (tiles.cycles() >= direct.cycles(sizes.pixels()) / 2) return false;
  LineWinograd method(planner, node, tiles);
  const int64_t tasks = method.tiling.tasks();
  planner.add({"conv_winograd_1d", tasks, true, std::move(method)});
  return true;
}

}  // namespace skiff::cpu
