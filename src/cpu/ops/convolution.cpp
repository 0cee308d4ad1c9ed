// Conv as a GEMM whose rows are output pixels. With channels last, a 1 x 1 convolution is one
// already. A larger window is read in place, through a table of pointers in which padding points at
// a row of zeros.
#include "cpu/ops/convolution.h"

#include "cpu/ops/ops.h"

namespace skiff::cpu {
namespace {

const Window& window_of(const Node& node) {
  return node.is<op::Conv>() ? node.as<op::Conv>()->window : node.as<op::ConvTranspose>()->window;
}

/// Fills table[tap][pixel] for a range of output pixels.
void point_at_windows(const ConvSizes& sizes, Range pixels, const float* image, int64_t stride,
                      const float* zeros, const float** table) {
  const Sliding& x = sizes.x;
  int64_t y = pixels.first / x.output;
  int64_t first = pixels.first % x.output;
  for (int64_t done = 0; done < pixels.count; ++y, first = 0) {
    const int64_t count = std::min(x.output - first, pixels.count - done);
    const float** entry = table + done;
    for (int64_t tap_y = 0; tap_y < sizes.y.kernel; ++tap_y) {
      const int64_t row = sizes.y.source(y, tap_y);
      const auto width = static_cast<uint64_t>(sizes.y.holds(row) ? x.input : 0);
      for (int64_t tap_x = 0; tap_x < x.kernel; ++tap_x, entry += pixels.count) {
        int64_t column = x.source(first, tap_x);
        for (int64_t i = 0; i < count; ++i, column += x.stride) {
          const bool inside = static_cast<uint64_t>(column) < width;
          entry[i] = inside ? image + (row * x.input + column) * stride : zeros;
        }
      }
    }
    done += count;
  }
}

/// Whether an expression is max(x, 0), with or without an upper bound.
bool ends_in_relu(const Expr& expr) {
  const Term* term = &expr.terms.back();
  if (term->fn == Fn::kMin) term = &expr.terms[term->args[0]];
  const Term& bound = expr.terms[term->args[1]];
  return term->fn == Fn::kMax && bound.fn == Fn::kConstant && bound.value == 0;
}

/// Whether a value is likely to hold many zeros: it comes from a ReLU, and was at most moved since.
bool is_rectified(const Region& region, ValueId id) {
  // A channel shuffle and a split are five moves.
  for (int moves = 0; moves < 6 && region.uses.producer[id] >= 0; ++moves) {
    const Node& node = region.graph.nodes[region.uses.producer[id]];
    const Expr* expr = node.is<op::Map>() ? &node.as<op::Map>()->expr : epilogue_of(node.op);
    if (expr != nullptr) return !expr->empty() && ends_in_relu(*expr);
    if (info(node.op).kind != OpInfo::kMovement) return false;
    id = node.is<op::Concat>() ? node.inputs.back() : node.inputs[0];
  }
  return false;
}

void plan_gemm(Planner& planner, const Node& node, const ConvSizes& sizes) {
  const bool pointwise = sizes.is_pointwise();
  const Folding folding = fold_pixels(planner, node, sizes);
  const Grid input = planner.read(node.inputs[0], folding.of(planner.graph.shape(node.inputs[0])));
  const PackedMatrices filters = pack_filters(planner, node, sizes);
  const Address zeros = pointwise ? Address{} : planner.zeros(sizes.inputs);
  const Tiling tiling =
      tile_product(planner, filters.shape, folding.batches() * sizes.groups, folding.rows());
  const int64_t most_rows = folding.rows() / tiling.rows.parts + 2 * tiling.rows.unit;

  auto body = [=, output = Output(planner, node, folding)](const Task& task) {
    const Area part = tiling.area(task.index);
    const int64_t group = part.batch % sizes.groups;
    const Area area{part.batch / sizes.groups,
                    part.rows,
                    {group * sizes.outputs + part.columns.first, part.columns.count}};
    const float* image = input.at(task, area.batch, 0, group * sizes.inputs);
    LeftRows windows{image, input.row_stride, sizes.inputs};
    if (pointwise) {
      windows.data += area.rows.first * input.row_stride;
    } else {
      auto** table = reinterpret_cast<const float**>(task.scratch);
      point_at_windows(sizes, area.rows, image, input.row_stride, task.at(zeros), table);
      windows = {nullptr, area.rows.count, sizes.inputs, table, sizes.taps()};
    }
    filters.multiply(task, group, windows, area.rows.count, part.columns,
                     output.destination(task, area));
    output.finish(task, area);
  };
  planner.add({pointwise ? "conv_pointwise" : "conv_indirect", tiling.tasks(),
               pointwise ? 0 : 2 * sizes.taps() * most_rows, true, std::move(body)});
}

}  // namespace

ConvSizes::ConvSizes(const Graph& graph, const Node& node)
    : y(window_of(node), 0, graph.shape(node.inputs[0]), graph.shape(node.output())),
      x(window_of(node), 1, graph.shape(node.inputs[0]), graph.shape(node.output())),
      images(graph.shape(node.output())[0]),
      groups(node.is<op::Conv>() ? node.as<op::Conv>()->groups
                                 : node.as<op::ConvTranspose>()->groups),
      inputs(graph.shape(node.inputs[0])[1] / groups),
      outputs(graph.shape(node.output())[1] / groups) {}

ConvSizes::ConvSizes(const Folding& result, int64_t group_count, int64_t depth)
    : y(1, 1),
      x(result.rows(), result.rows()),
      images(result.batches()),
      groups(group_count),
      inputs(depth),
      outputs(result.columns() / group_count) {}

Folding fold_pixels(Planner& planner, const Node& node, const ConvSizes& sizes) {
  const Folding images = Folding::images(planner.graph.shape(node.output()));
  Folding joined = images;
  joined.first_row_axis = 0;
  const bool joins =
      sizes.is_pointwise() && sizes.images > 1 &&
      planner.folds(node.inputs[0], joined.of(planner.graph.shape(node.inputs[0]))) &&
      Epilogue::folds(planner, node, joined);
  return joins ? joined : images;
}

std::pair<MatrixSource, Grid> filter_source(Planner& planner, const Node& node,
                                            const ConvSizes& sizes) {
  const Shape strides = planner.strides(node.inputs[1]);
  return {{{sizes.y.kernel, sizes.x.kernel, sizes.inputs},
           {strides[2], strides[3], strides[1]},
           strides[0]},
          {.batch_sizes = {sizes.groups}, .batch_strides = {sizes.outputs * strides[0]}}};
}

PackedMatrices pack_filters(Planner& planner, const Node& node, const ConvSizes& sizes) {
  PanelShape shape(planner.kernels(), sizes.taps() * sizes.inputs, sizes.outputs, sizes.inputs);
  if (is_rectified(planner, node.inputs[0])) shape.expect_zeros(sizes.inputs);
  const auto [layout, groups] = filter_source(planner, node, sizes);
  return {planner, node.inputs[1], "filters", shape, layout, groups};
}

const char* refuses_convolution(const Graph& graph, const Node& node) {
  if (window_of(node).rank() != 2) return "the CPU kernels slide over at most two axes";
  return refuses_epilogue(graph, node);
}

void plan_convolution(Planner& planner, const Node& node) {
  const ConvSizes sizes(planner.graph, node);
  for (const auto algorithm : {try_depthwise, try_stem, try_winograd}) {
    if (algorithm(planner, node, sizes)) return;
  }
  plan_gemm(planner, node, sizes);
}

}  // namespace skiff::cpu
