// Transposed convolution in int8. Each phase (see phase_taps.h) is a plain convolution at stride 1.
// The phases of an output row write their sums in turn into one block, which is then finished.
#include "cpu/ops/integer_product.h"
#include "cpu/ops/phase_taps.h"

namespace skiff::cpu {
namespace {

/// One axis of the convolution that gives the outputs `residue`, `residue` + stride, and so on.
struct PhaseAxis {
  PhaseAxis(const Sliding& axis, int64_t residue)
      : taps(axis, phase_of(axis, residue)),
        sliding(taps.count > 0 ? axis.input : 0, ceil_div(axis.output, axis.stride), taps.packed(),
                taps.step * axis.dilation / axis.stride,
                -taps.source(axis, residue, taps.packed() - 1)) {}
  /// The convolution takes the taps backwards, from this one.
  int64_t last_tap() const { return taps.first + (taps.packed() - 1) * taps.step; }

  PhaseTaps taps;
  Sliding sliding;
};

struct IntegerPhase {
  WindowStager stager;
  CellMatrices filters;
};

[[gnu::cold]] IntegerPhase plan_phase(Planner& planner, const Node& node, ConvSizes sizes,
                                      int64_t index) {
  const PhaseAxis y(sizes.y, index / sizes.x.stride);
  const PhaseAxis x(sizes.x, index % sizes.x.stride);
  sizes.y = y.sliding;
  sizes.x = x.sliding;
  WindowStager stager(planner.integer_kernels(), *integers_of(node.op), sizes, 1,
                      std::min(kSumRows, sizes.x.output));
  const Shape strides = planner.strides(node.inputs[1]);
  const MatrixSource layout{{sizes.y.kernel, sizes.x.kernel, sizes.inputs},
                            {-y.taps.step * strides[2], -x.taps.step * strides[3], strides[0]},
                            strides[1],
                            y.last_tap() * strides[2] + x.last_tap() * strides[3]};
  const Grid groups{.batch_sizes = {sizes.groups}, .batch_strides = {sizes.inputs * strides[0]}};
  const CellMatrices filters(
      planner, node,
      format("phase {}+{} {}+{}", y.taps.first, y.taps.step, x.taps.first, x.taps.step),
      stager.shape(), layout, groups);
  return {std::move(stager), filters};
}

class PhasedProduct {
 public:
  [[gnu::cold]] PhasedProduct(Planner& planner, const IntegerChain& chain)
      : sizes_(planner.graph, *chain.product),
        input_(read_images(planner, chain.product->inputs[0])),
        tiling_{sizes_.images * sizes_.groups, {sizes_.y.output}, {sizes_.outputs, kBlockColumns}},
        output_(planner, chain, Folding::images(planner.graph.shape(chain.product->output()))) {
    int64_t staged_bytes = 0;
    for (int64_t index = 0; index < sizes_.y.stride * sizes_.x.stride; ++index) {
      phases_.push_back(plan_phase(planner, *chain.product, sizes_, index));
      staged_bytes = std::max(staged_bytes, phases_.back().stager.bytes());
    }
    tiling_.refine(planner.tasks_for(shape().cycles(tiling_.batches * sizes_.pixels())));
    staged_ = scratch_.add(staged_bytes);
    sums_ = scratch_.add(4 * piece() * kBlockColumns);
    spare_ = scratch_.add(IntegerOutput::spare_bytes(piece() * kBlockColumns));
  }

  int64_t tasks() const { return tiling_.tasks(); }
  int64_t scratch_floats() const { return scratch_.floats(); }

  void run(const Task& task) const {
    const auto [batch, band, columns] = tiling_.area(task.index);
    const int64_t group = batch % sizes_.groups;
    const int64_t width = sizes_.x.output;
    for (int64_t first = columns.first; first < columns.end(); first += kBlockColumns) {
      const Range block = shape().block(first);
      const Range channels{group * sizes_.outputs + first, block.count};
      for (int64_t y = band.first; y < band.end(); ++y) {
        for (int64_t x = 0; x < width; x += piece()) {
          const Range pixels{y * width + x, std::min(piece(), width - x)};
          multiply(task, {batch / sizes_.groups, pixels, channels}, group, block);
        }
      }
    }
  }

 private:
  const CellShape& shape() const { return phases_[0].filters.shape; }
  /// The pixels of a row that are finished together.
  int64_t piece() const { return kSumRows * sizes_.x.stride; }

  /// `area` is a piece, in the channels of `block` of one group.
  void multiply(const Task& task, const Area& area, int64_t group, Range block) const {
    auto* staged = ScratchParts::at<std::byte>(task, staged_);
    auto* sums = ScratchParts::at<int32_t>(task, sums_);
    const int64_t stride = shape().padded(block.count);
    const int64_t step = sizes_.x.stride;
    const int64_t y = area.rows.first / sizes_.x.output;
    const auto row_at = [&](int64_t row) {
      return input_.at<const int8_t>(task, area.batch, row * sizes_.x.input, group * sizes_.inputs);
    };
    for (int64_t x = 0; x < std::min(step, area.rows.count); ++x) {
      const auto& [stager, filters] = phases_[y % sizes_.y.stride * step + x];
      const Range outputs{area.rows.first % sizes_.x.output / step,
                          ceil_div(area.rows.count - x, step)};
      stager.stage({y / sizes_.y.stride, 1}, outputs, row_at, input_.row_stride, staged);
      shape().kernels->multiply(
          stager.windows(staged, 0, 0),
          filters.panels(task, group, block, output_.bias(task, area.columns.first)),
          {sums + x * stride, step * stride, outputs.count, block.count});
    }
    output_.finish(task, area, sums, stride, task.scratch + spare_);
  }

  ConvSizes sizes_;
  Grid input_;
  Tiling tiling_;
  IntegerOutput output_;
  std::vector<IntegerPhase> phases_;
  ScratchParts scratch_;
  int64_t staged_ = 0;
  int64_t sums_ = 0;
  int64_t spare_ = 0;
};

}  // namespace

void plan_integer_conv_transpose(Planner& planner, const IntegerChain& chain) {
  add_product<PhasedProduct>(planner, "conv_transpose", chain);
}

}  // namespace skiff::cpu
