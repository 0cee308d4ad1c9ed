// An inverted residual in floats, depth first: 1 x 1 expansion, depthwise, 1 x 1 projection.
//
// Its wide inner tensors are the largest in a mobile network, and little arithmetic is done on
// them. Where they would not stay in cache they are never stored: a ring holds the few expanded
// rows under the depthwise window, and each depthwise row is projected at once. Either end may be
// missing.
#include <optional>

#include "cpu/conv/depthwise.h"
#include "cpu/gemm/f32_weights.h"
#include "cpu/plan_functions.h"

namespace skiff::cpu {
namespace {

/// A row of a 1 x 1 convolution must fill a few tiles.
constexpr int64_t kMinWidth = 24;
/// Each band expands the rows at its edge again. They may add this share, at most.
constexpr int64_t kRowsPerRepeatedRow = 6;

struct BlockNodes {
  const Node* expand = nullptr;
  const Node* depthwise = nullptr;
  const Node* project = nullptr;
};

bool is_float_conv(const Node* node) {
  return node != nullptr && node->is<op::Conv>() && integers_of(node->op) == nullptr;
}

bool is_depthwise(const Graph& graph, const Node* node) {
  return is_float_conv(node) && ConvSizes(graph, *node).is_depthwise();
}

/// Whether a node is a 1 x 1 convolution that gains from being joined at the value `inner`.
bool joins(const Planner& planner, const Node* node, ValueId inner) {
  if (!is_float_conv(node)) return false;
  const ConvSizes sizes(planner.graph, *node);
  // It goes through its weights for each row, so they must stay in cache. A larger L2 would hold
  // more, but is no faster: such a block loses to separate GEMMs, which reuse weights from L1.
  const int64_t cache = std::min(planner.caches.l2, CacheSizes{}.l2);
  const bool is_light = sizes.inputs * sizes.outputs * kFloatBytes <= cache * 3 / 16;
  // An inner tensor is worth avoiding once a thread's share of it fills half of L2.
  const bool is_large =
      planner.graph.type(inner).bytes() >= planner.caches.l2 / 2 * planner.threads;
  return sizes.is_pointwise() && sizes.groups == 1 && sizes.x.output >= kMinWidth && is_light &&
         is_large;
}

int64_t repeated_rows(const WindowAxis& y) {
  return std::max<int64_t>((y.kernel - 1) * y.dilation + 1 - y.stride, 0);
}

BlockNodes find_parts(const Planner& planner, const Node& last) {
  BlockNodes parts{nullptr, &last};
  if (joins(planner, &last, last.inputs[0])) {
    parts = {nullptr, planner.private_producer(last.inputs[0]), &last};
  }
  if (!is_depthwise(planner.graph, parts.depthwise)) return {};
  const ValueId wide = parts.depthwise->inputs[0];
  const ConvSizes sizes(planner.graph, *parts.depthwise);
  const int64_t repeated = repeated_rows(sizes.y) * (planner.threads - 1);
  if (joins(planner, planner.private_producer(wide), wide) && sizes.y.dilation == 1 &&
      repeated * kRowsPerRepeatedRow <= sizes.images * sizes.y.input) {
    parts.expand = planner.private_producer(wide);
  }
  return parts;
}

struct Pointwise {
  Pointwise(Planner& planner, const Node& node)
      : filters(planner, conv_weights(planner, node, {planner.graph, node})),
        epilogue(planner, node, result_images(planner, node)) {}

  void run_row(const Task& task, int64_t image, Range pixels, const float* input,
               int64_t input_stride, float* out, int64_t stride) const {
    const Area area{image, pixels, {0, filters.shape.columns}};
    filters.multiply(task, 0, {input, input_stride, filters.shape.depth}, pixels.count,
                     area.columns, epilogue.destination(task, area, out, stride));
    epilogue.finish(task, area, out, stride);
  }

  F32Weights filters;
  Epilogue epilogue;
};

std::optional<Pointwise> pointwise(Planner& planner, const Node* node) {
  return node != nullptr ? std::optional<Pointwise>({planner, *node}) : std::nullopt;
}

class InvertedResidual {
 public:
  InvertedResidual(Planner& planner, const BlockNodes& parts, const Node& last)
      : input_(read_images(planner,
                           (parts.expand != nullptr ? parts.expand : parts.depthwise)->inputs[0])),
        expand_(pointwise(planner, parts.expand)),
        depthwise_(planner, *parts.depthwise),
        epilogue_(planner, *parts.depthwise, result_images(planner, *parts.depthwise),
                  Epilogue::Fused::kActivation),
        project_(pointwise(planner, parts.project)),
        out_(planner.write(last.output(), result_images(planner, last))),
        row_length_(
            round_up(std::max(sizes().x.input, sizes().x.output) * sizes().groups, kLineFloats)),
        rows_(planner.scratch<float>((1 + sizes().y.kernel) * row_length_)) {}

  const ConvSizes& sizes() const { return depthwise_.sizes; }

  void run(const Task& task, int64_t image, Range band) const {
    const WindowAxis& y = sizes().y;
    const WindowAxis& x = sizes().x;
    const Range channels{0, sizes().groups};
    float* const middle = task.at(rows_);
    const auto input_row = [&](int64_t row) { return input_.at(task, image, row * x.input); };
    const auto wide_row = [&](int64_t row) {
      return expand_ ? middle + (1 + row % y.kernel) * row_length_ : input_row(row);
    };

    int64_t next = 0;  // the first row that is not in the ring yet
    for (int64_t row = band.first; row < band.end(); ++row) {
      const int64_t end = expand_ ? std::min(y.source(row, y.kernel), y.input) : 0;
      for (next = std::max(next, y.source(row, 0)); next < end; ++next) {
        expand_->run_row(task, image, {next * x.input, x.input}, input_row(next), input_.row_stride,
                         wide_row(next), channels.count);
      }
      const Area area{image, {row * x.output, x.output}, channels};
      float* const out = out_.at(task, area);
      float* const to = project_ ? middle : out;
      const int64_t stride = project_ ? channels.count : out_.row_stride;
      depthwise_.run_row(task, row, channels, wide_row,
                         expand_ ? channels.count : input_.row_stride,
                         epilogue_.destination(task, area, to, stride));
      epilogue_.finish(task, area, to, stride);
      if (project_) project_->run_row(task, image, area.rows, middle, stride, out, out_.row_stride);
    }
  }

 private:
  Grid input_;
  std::optional<Pointwise> expand_;
  F32DepthwiseFilters depthwise_;
  Epilogue epilogue_;
  std::optional<Pointwise> project_;
  Grid out_;
  int64_t row_length_;
  Scratch<float> rows_;  // the depthwise output row, and then the ring
};

}  // namespace

Nodes match_inverted_residual(const Planner& planner, const Node& node) {
  const BlockNodes parts = find_parts(planner, node);
  Nodes absorbed;
  if (parts.expand != nullptr) absorbed.push_back(parts.expand);
  if (parts.project != nullptr) absorbed.push_back(parts.depthwise);
  return absorbed;
}

void plan_inverted_residual(Planner& planner, const Node& node) {
  const BlockNodes parts = find_parts(planner, node);
  InvertedResidual block(planner, parts, node);
  const ConvSizes& sizes = block.sizes();
  // More bands than threads even out the load, as far as repeated rows stay negligible.
  const int64_t repeated = parts.expand != nullptr ? repeated_rows(sizes.y) : 0;
  const int64_t threads = planner.threads;
  const int64_t spare =
      sizes.images * sizes.y.input / std::max<int64_t>(20 * repeated * threads, 1);
  Tiling tiling{sizes.images, {sizes.y.output}};
  tiling.refine(threads == 1 ? 1 : threads * std::clamp<int64_t>(spare, 1, 4));

  planner.add(
      {"conv_block", tiling.tasks(), true, [tiling, block = std::move(block)](const Task& task) {
         const Area band = tiling.area(task.index);
         block.run(task, band.batch, band.rows);
       }});
}

}  // namespace skiff::cpu
