#include "tools/survey/networks.h"

#include <cmath>

#include "runtime/model_state.h"
#include "tools/conformance/layers.h"

namespace skiff::tools {
namespace built_in {
namespace {

using conformance::CaseBuilder;
using conformance::dense;
using conformance::global_average;
using conformance::layer_norm;
using conformance::relu;
using conformance::square;

constexpr int64_t kClasses = 1000;

/// A ReLU halves the power of a signal, so the layer before it doubles it.
constexpr double kBeforeRelu = 2;

/// The biases are small, or they would drown what the early layers compute, and hide their faults.
Var layer(CaseBuilder& m, Var x, int64_t outputs, const Window& window, double gain,
          int64_t groups = 1) {
  const Shape filters = conformance::filter_shape(outputs, x.size(1) / groups, window);
  const int64_t terms = filters.elements() / outputs;
  const double bound = std::sqrt(3 * gain / static_cast<double>(terms));
  const Var weights = m.constant(filters, {-bound, bound});
  return m.add(op::Conv{window, groups}, {x, weights, m.constant({outputs}, {-0.02, 0.02})});
}

Var picture(CaseBuilder& m) { return m.input({1, 3, 224, 224}); }

Var inverted_residual(CaseBuilder& m, Var x, int64_t expansion, int64_t outputs, int64_t stride) {
  const int64_t width = expansion * x.size(1);
  Var y = expansion > 1 ? clamp(layer(m, x, width, square(1), kBeforeRelu), 0, 6) : x;
  y = clamp(layer(m, y, width, square(3, stride), kBeforeRelu, width), 0, 6);
  const bool is_residual = stride == 1 && outputs == x.size(1);
  y = layer(m, y, outputs, square(1), is_residual ? 0.25 : 1);
  return is_residual ? y + x : y;
}

Var mobilenet_v2(CaseBuilder& m) {
  struct Stage {
    int64_t expansion, channels, blocks, stride;
  };
  constexpr Stage kStages[] = {{1, 16, 1, 1}, {6, 24, 2, 2},  {6, 32, 3, 2}, {6, 64, 4, 2},
                               {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}};
  Var x = clamp(layer(m, picture(m), 32, square(3, 2), kBeforeRelu), 0, 6);
  for (const Stage& stage : kStages) {
    for (int64_t block = 0; block < stage.blocks; ++block) {
      x = inverted_residual(m, x, stage.expansion, stage.channels, block == 0 ? stage.stride : 1);
    }
  }
  x = clamp(layer(m, x, 1280, square(1), kBeforeRelu), 0, 6);
  return layer(m, global_average(x), kClasses, square(1), 1);
}

Var fire(CaseBuilder& m, Var x, int64_t squeezed) {
  const Var narrow = relu(layer(m, x, squeezed, square(1), kBeforeRelu));
  return concat({relu(layer(m, narrow, 4 * squeezed, square(1), kBeforeRelu)),
                 relu(layer(m, narrow, 4 * squeezed, square(3), kBeforeRelu))},
                1);
}

Var squeezenet(CaseBuilder& m) {
  Window halving = Window::of({3, 3});
  halving.strides = {2, 2};
  const auto pooled = [&](Var x) { return conformance::pool(op::Pool::Kind::kMax, x, halving); };
  Var x = relu(layer(m, picture(m), 64, halving, kBeforeRelu));
  for (const int64_t squeezed : {16, 32, 48}) x = fire(m, fire(m, pooled(x), squeezed), squeezed);
  x = fire(m, fire(m, x, 64), 64);
  return global_average(relu(layer(m, x, kClasses, square(1), kBeforeRelu)));
}

Var self_attention(CaseBuilder& m, Var x, int64_t heads) {
  const int64_t depth = x.size(2) / heads;
  const auto project = [&](const Shape& order) {
    return transpose(reshape(dense(m, x, x.size(2)), {1, x.size(1), heads, depth}), order);
  };
  const Var queries = project({0, 2, 1, 3}) / std::sqrt(static_cast<double>(depth));
  const Var shares = m.add(op::Softmax{}, {m.add(op::MatMul{}, {queries, project({0, 2, 3, 1})})});
  const Var mixed = m.add(op::MatMul{}, {shares, project({0, 2, 1, 3})});
  return dense(m, merge_axes(transpose(mixed, {0, 2, 1, 3}), 2, 3), x.size(2));
}

/// Four of ViT-Tiny's twelve layers.
Var transformer(CaseBuilder& m) {
  constexpr int64_t kWidth = 192;
  Var x = m.input({1, 197, kWidth});
  for (int block = 0; block < 4; ++block) {
    x = x + self_attention(m, layer_norm(m, x), 3);
    x = x + dense(m, conformance::gelu(dense(m, layer_norm(m, x), 4 * kWidth)), kWidth);
  }
  return layer_norm(m, x);
}

constexpr BuiltInNetwork kNetworks[] = {
    {"mobilenet_v2", mobilenet_v2}, {"squeezenet1_1", squeezenet}, {"transformer", transformer}};

}  // namespace
}  // namespace built_in

std::span<const BuiltInNetwork> built_in_networks() { return built_in::kNetworks; }

Workload make_workload(const BuiltInNetwork& network) {
  conformance::CaseBuilder maker(network.name, 0, conformance::Size::kNormal, false);
  const Var output = network.make(maker);
  return {make_model({.graph = maker.builder().finish({output})}), maker.test_case().inputs};
}

}  // namespace skiff::tools
