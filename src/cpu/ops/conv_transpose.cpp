// Transposed convolution, computed from the side of the output, so nothing is accumulated in
// memory. Each phase of an output row (see phase_taps.h) is one indirect GEMM.
#include "cpu/ops/ops.h"
#include "cpu/ops/phase_taps.h"
#include "cpu/ops/product.h"

namespace skiff::cpu {
namespace {

struct Phase {
  PhaseTaps y;
  PhaseTaps x;
  PackedMatrices filters;
};

Phase pack_phase(Planner& planner, ValueId id, const ConvSizes& sizes, int64_t index) {
  const PhaseTaps y(sizes.y, index / sizes.x.stride);
  const PhaseTaps x(sizes.x, index % sizes.x.stride);
  const Shape strides = planner.strides(id);
  const PanelShape shape(planner.kernels(), y.packed() * x.packed() * sizes.inputs, sizes.outputs,
                         sizes.inputs);
  const MatrixSource layout{{y.packed(), x.packed(), sizes.inputs},
                            {y.step * strides[2], x.step * strides[3], strides[0]},
                            strides[1],
                            y.first * strides[2] + x.first * strides[3]};
  const Grid groups{.batch_sizes = {sizes.groups}, .batch_strides = {sizes.inputs * strides[0]}};
  const std::string purpose = format("phase {}+{} {}+{}", y.first, y.step, x.first, x.step);
  return {y, x, {planner, id, purpose.c_str(), shape, layout, groups}};
}

/// The left operand for `count` outputs of one phase, of which the first is at (y, x).
LeftRows point_at_inputs(const ConvSizes& sizes, const Phase& phase, int64_t y, int64_t x,
                         int64_t count, const float* image, int64_t stride, const float* zeros,
                         const float** table) {
  const bool reached = phase.y.count > 0 && phase.x.count > 0;
  const int64_t taps = phase.y.packed() * phase.x.packed();
  for (int64_t tap = 0; tap < taps; ++tap) {
    const int64_t row = phase.y.source(sizes.y, y, tap / phase.x.packed());
    const int64_t column = phase.x.source(sizes.x, x, tap % phase.x.packed());
    const bool has_row = reached && sizes.y.holds(row);
    const int64_t first = (row * sizes.x.input + column) * stride;
    if (taps == 1 && has_row && column >= 0 && column + count <= sizes.x.input) {
      return {image + first, stride, sizes.inputs};
    }
    for (int64_t i = 0; i < count; ++i) {
      const bool inside = has_row && sizes.x.holds(column + i);
      table[tap * count + i] = inside ? image + (first + i * stride) : zeros;
    }
  }
  return {nullptr, count, sizes.inputs, table, taps};
}

}  // namespace

const char* refuses_conv_transpose(const Graph& graph, const Node& node) {
  if (const char* reason = refuses_convolution(graph, node)) return reason;
  const Shape& strides = node.as<op::ConvTranspose>()->window.strides;
  return std::max(strides[0], strides[1]) > 64 ? "a stride is above 64" : nullptr;
}

void plan_conv_transpose(Planner& planner, const Node& node) {
  const ConvSizes sizes(planner.graph, node);
  const Grid input = read_images(planner, node.inputs[0]);
  const Address zeros = planner.zeros(sizes.inputs);
  std::vector<Phase> phases;
  for (int64_t index = 0; index < sizes.y.stride * sizes.x.stride; ++index) {
    phases.push_back(pack_phase(planner, node.inputs[1], sizes, index));
  }
  const int64_t width = sizes.x.output;
  const int64_t step = sizes.x.stride;
  Tiling tiling{sizes.images, {sizes.y.output}};
  tiling.refine(planner.tasks_for(phases[0].filters.shape.cycles(sizes.groups * sizes.pixels())));

  auto body = [=, phases = std::move(phases),
               output = write_images(planner, node)](const Task& task) {
    const Area band = tiling.area(task.index);
    for (int64_t y = band.rows.first; y < band.rows.end(); ++y) {
      for (int64_t x = 0; x < std::min(step, width); ++x) {
        const Phase& phase = phases[phase_of(sizes.y, y) * step + phase_of(sizes.x, x)];
        const int64_t count = ceil_div(width - x, step);
        for (int64_t group = 0; group < sizes.groups; ++group) {
          const LeftRows inputs = point_at_inputs(
              sizes, phase, y, x, count, input.at(task, band.batch, 0, group * sizes.inputs),
              input.row_stride, task.at(zeros), reinterpret_cast<const float**>(task.scratch));
          Destination to =
              output.destination(task, {band.batch, {y * width + x}, {group * sizes.outputs}});
          to.stride *= step;
          to.residual_stride *= step;
          phase.filters.multiply(task, group, inputs, count, {0, sizes.outputs}, to);
        }
      }
      output.finish(task, {band.batch, {y * width, width}, {0, sizes.groups * sizes.outputs}});
    }
  };
  planner.add({"conv_transpose", tiling.tasks(), 2 * sizes.taps() * ceil_div(width, step), true,
               std::move(body)});
}

}  // namespace skiff::cpu
