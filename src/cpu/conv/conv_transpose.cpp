// Transposed convolution in any element type, computed from the side of the output, so nothing is
// accumulated in memory. Outputs that are equal modulo the stride, a phase, all use the same few
// taps on neighbouring inputs: each phase is a plain convolution at stride 1.
#include <numeric>

#include "cpu/conv/convolution.h"
#include "cpu/conv/indirection.h"
#include "cpu/gemm/f32_weights.h"
#include "cpu/gemm/int8_lhs.h"
#include "cpu/plan_functions.h"

namespace skiff::cpu {
namespace {

/// One axis of a phase's convolution, which takes the taps first, first + step, and so on.
struct PhaseAxis {
  int64_t first;
  int64_t step;
  WindowAxis window;
};

/// For the outputs `residue`, `residue` + stride, ... Later taps read earlier inputs, so the window
/// has a negative dilation unless it takes them backwards.
PhaseAxis phase_axis(const WindowAxis& axis, int64_t residue, bool backwards) {
  const int64_t reach = residue + axis.pad;
  int64_t step = axis.stride / std::gcd(axis.stride, axis.dilation);
  int64_t first = 0;
  while (first < axis.kernel && (reach - first * axis.dilation) % axis.stride != 0) ++first;
  // A phase that no tap reaches is given one, and no input, so that it reads only padding.
  const bool is_reached = first < axis.kernel;
  const int64_t taps = is_reached ? ceil_div(axis.kernel - first, step) : 1;
  if (!is_reached) first = 0;
  if (backwards) {
    first += (taps - 1) * step;
    step = -step;
  }
  return {first,
          step,
          {is_reached ? axis.input : 0, ceil_div(axis.output, axis.stride), taps,
           -step * axis.dilation / axis.stride, (first * axis.dilation - reach) / axis.stride}};
}

struct Phase {
  ConvSizes sizes;
  WeightSource weights;
};

Phase find_phase(Planner& planner, ValueId id, ConvSizes sizes, int64_t index, bool backwards) {
  const PhaseAxis y = phase_axis(sizes.y, index / sizes.x.stride, backwards);
  const PhaseAxis x = phase_axis(sizes.x, index % sizes.x.stride, backwards);
  sizes.y = y.window;
  sizes.x = x.window;
  const Shape strides = planner.strides(id);
  const MatrixLayout layout{{sizes.y.kernel, sizes.x.kernel, sizes.inputs},
                            {y.step * strides[2], x.step * strides[3], strides[0]},
                            strides[1],
                            y.first * strides[2] + x.first * strides[3]};
  const Grid groups{.batch_sizes = {sizes.groups}, .batch_strides = {sizes.inputs * strides[0]}};
  const std::string purpose = format("phase {}+{} {}+{}", y.first, y.step, x.first, x.step);
  return {sizes, {id, purpose, sizes.outputs, layout, groups}};
}

/// One GEMM: the outputs of one phase and one group, within a piece of an output row.
template <class T>
struct PhaseRun {
  const T* image;  // at the group's first channel
  int64_t pixel_stride;
  int64_t group;
  Range block;  // of the group's channels
  int64_t y;    // these two count the phase's own outputs
  Range x;
  int64_t residue;  // the first of them within the piece
  int64_t step;     // and the way to the next
};

/// Floats go straight to the result. A task takes all the groups, which may be of one channel each.
struct F32Phases {
  using Element = float;
  static constexpr bool kBackwards = false;
  static constexpr bool kJoinsGroups = true;
  static constexpr int64_t kColumns = kUnblocked;

  struct Packed {
    Packed(Planner& planner, const GemmChain& /*chain*/, const Phase& phase)
        : sizes(phase.sizes), weights(planner, phase.weights) {}

    ConvSizes sizes;
    F32Weights weights;
  };

  F32Phases(Planner& planner, const GemmChain& chain, const ConvSizes& sizes,
            std::span<const Packed> /*phases*/)
      : piece(sizes.x.output),
        zeros(planner.zeros<float>(sizes.inputs)),
        table(planner.scratch<const float*>(sizes.taps() * ceil_div(piece, sizes.x.stride))),
        output(planner, *chain.gemm, result_images(planner, *chain.gemm)) {}

  void multiply(const Task& task, const Packed& phase, const PhaseRun<float>& run,
                const Area& area) const {
    const ConvSizes& sizes = phase.sizes;
    const int64_t y = sizes.y.source(run.y, 0);
    const int64_t x = sizes.x.source(run.x.first, 0);
    const bool is_plain =
        sizes.taps() == 1 && sizes.y.holds(y) && x >= 0 && x + run.x.count <= sizes.x.input;
    const GemmLhs lhs =
        is_plain ? GemmLhs{run.image + (y * sizes.x.input + x) * run.pixel_stride, run.pixel_stride,
                           sizes.inputs}
                 : point_at_windows(sizes, {run.y * sizes.x.output + run.x.first, run.x.count},
                                    run.image, run.pixel_stride, task.at(zeros), task.at(table));
    Destination to = output.destination(
        task, {area.batch, {area.rows.first + run.residue}, {run.group * sizes.outputs}});
    to.stride *= run.step;
    to.residual_stride *= run.step;
    phase.weights.multiply(task, run.group, lhs, run.x.count, run.block, to);
  }

  void finish(const Task& task, const Area& area) const { output.finish(task, area); }

  int64_t piece;
  Address zeros;
  Scratch<const float*> table;
  F32Output output;
};

/// The phases of a piece write their int32 sums in turn into one block, which is then finished.
struct Int8Phases {
  using Element = int8_t;
  static constexpr bool kBackwards = true;  // windows are packed in the order of the input
  static constexpr bool kJoinsGroups = false;
  static constexpr int64_t kColumns = kBlockColumns;

  struct Packed {
    Packed(Planner& planner, const GemmChain& chain, const Phase& phase)
        : width(phase.sizes.x.input),
          packer(planner.int8_kernels(), chain.math(), phase.sizes, 1,
                 std::min(kSumRows, phase.sizes.x.output)),
          weights(planner, phase.weights, packer.shape(), chain.math()) {}

    int64_t width;
    WindowPacker packer;
    Int8Weights weights;
  };

  Int8Phases(Planner& planner, const GemmChain& chain, const ConvSizes& sizes,
             std::span<const Packed> phases)
      : piece(kSumRows * sizes.x.stride),
        lanes(planner.int8_kernels().lanes),
        sums(planner.scratch<int32_t>(piece * kColumns)),
        output(planner, chain, result_images(planner, *chain.gemm), piece * kColumns) {
    int64_t bytes = 0;
    for (const Packed& phase : phases) bytes = std::max(bytes, phase.packer.bytes());
    windows = planner.scratch<std::byte>(bytes);
  }

  void multiply(const Task& task, const Packed& phase, const PhaseRun<int8_t>& run,
                const Area& area) const {
    const int64_t stride = round_up(run.block.count, lanes);
    const auto row_at = [&](int64_t y) { return run.image + y * phase.width * run.pixel_stride; };
    phase.packer.pack({run.y, 1}, run.x, row_at, run.pixel_stride, task.at(windows));
    phase.weights.shape.kernels->multiply(
        phase.packer.windows(task.at(windows), 0, 0),
        phase.weights.panels(task, run.group, run.block, output.bias(task, area.columns.first)),
        {task.at(sums) + run.residue * stride, run.step * stride, run.x.count, run.block.count});
  }

  void finish(const Task& task, const Area& area) const {
    output.finish(task, area, task.at(sums), round_up(area.columns.count, lanes));
  }

  int64_t piece;
  int64_t lanes;
  Scratch<int32_t> sums;
  Int8Output output;
  Scratch<std::byte> windows;
};

/// A task takes a band of output rows, and finishes each in pieces of `Method::piece` pixels.
template <class Method>
void add_conv_transpose(Planner& planner, const GemmChain& chain) {
  using Element = typename Method::Element;
  const ConvSizes sizes(planner.graph, *chain.gemm);
  const Grid input = read_images(planner, chain.gemm->inputs[0]);
  const int64_t step = sizes.x.stride;
  std::vector<typename Method::Packed> phases;
  for (int64_t i = 0; i < sizes.y.stride * step; ++i) {
    phases.emplace_back(planner, chain,
                        find_phase(planner, chain.gemm->inputs[1], sizes, i, Method::kBackwards));
  }
  const Method method(planner, chain, sizes, phases);
  const int64_t joined = Method::kJoinsGroups ? sizes.groups : 1;
  Tiling tiling{sizes.images * sizes.groups / joined,
                {sizes.y.output},
                {sizes.outputs, std::min(sizes.outputs, Method::kColumns)}};
  const int64_t rows = sizes.images * sizes.groups * sizes.pixels();
  tiling.refine(planner.tasks_for(phases[0].weights.shape.cycles(rows)));

  auto run_piece = [=, phases = std::move(phases)](const Task& task, int64_t batch, Range block,
                                                   int64_t y, Range x) {
    const Range groups{batch * joined % sizes.groups, joined};
    const Area area{batch * joined / sizes.groups,
                    {y * sizes.x.output + x.first, x.count},
                    {groups.first * sizes.outputs + block.first, joined * block.count}};
    const int64_t row = y / sizes.y.stride;
    for (int64_t residue = 0; residue < std::min(step, x.count); ++residue) {
      const auto& phase = phases[y % sizes.y.stride * step + residue];
      const Range outputs{x.first / step, ceil_div(x.count - residue, step)};
      for (int64_t group = groups.first; group < groups.end(); ++group) {
        const auto* image = input.at<const Element>(task, area.batch, 0, group * sizes.inputs);
        method.multiply(task, phase,
                        {image, input.row_stride, group, block, row, outputs, residue, step}, area);
      }
    }
    method.finish(task, area);
  };
  auto body = [=, piece = method.piece, run_piece = std::move(run_piece)](const Task& task) {
    const Area part = tiling.area(task.index);
    for_blocks(part.columns, Method::kColumns, [&](Range block) {
      for (int64_t y = part.rows.first; y < part.rows.end(); ++y) {
        for_blocks({0, sizes.x.output}, piece,
                   [&](Range x) { run_piece(task, part.batch, block, y, x); });
      }
    });
  };
  planner.add({"conv_transpose", tiling.tasks(), true, std::move(body), kPrecisionOf<Element>});
}

}  // namespace

const char* refuses_conv_transpose(const Graph& graph, const Node& node) {
  if (const char* reason = refuses_convolution(graph, node)) return reason;
  const Shape& strides = node.as<op::ConvTranspose>()->window.strides;
  return std::max(strides[0], strides[1]) > 64 ? "a stride is above 64" : nullptr;
}

void plan_f32_conv_transpose(Planner& planner, const Node& node) {
  add_conv_transpose<F32Phases>(planner, {planner, node});
}

void plan_int8_conv_transpose(Planner& planner, const Node& node) {
  add_conv_transpose<Int8Phases>(planner, {planner, node});
}

}  // namespace skiff::cpu
