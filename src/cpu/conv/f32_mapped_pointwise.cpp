// A Map and the 1 x 1 convolution that reads it, as one GEMM: the scaling of a squeeze-excite
// block, or a batch norm and a ReLU that come before their layer. Each task maps its own rows into
// scratch, so the tensor between the two never leaves the cache.
#include "cpu/conv/convolution.h"
#include "cpu/gemm/f32_weights.h"
#include "cpu/plan_functions.h"

namespace skiff::cpu {
namespace {

/// With fewer pixels for each thread, tasks would share rows and map them more than once.
constexpr int64_t kFewestMappedPixels = 96;

struct F32MappedPointwise {
  using Element = float;
  static constexpr int64_t kColumns = kUnblocked;

  F32MappedPointwise(Planner& planner, const Node& map, const Node& conv, const ConvSizes& sizes)
      : prologue(planner, map.as<op::Map>()->expr, map.inputs, result_images(planner, map)),
        weights(planner, conv_weights(planner, conv, sizes)),
        tiling(tile_gemm(planner, weights.shape, sizes.images, sizes.pixels())),
        output(planner, conv, result_images(planner, conv)),
        // Rows that lie a multiple of 1 KiB apart compete for the same few sets of L1.
        stride(sizes.inputs + (sizes.inputs % 256 == 0 ? kLineFloats : 0)),
        mapped(planner.scratch<float>(checked_mul(tiling.rows.most(), stride))) {}

  GemmLhs lhs(const Task& task, const Area& area) const {
    prologue.finish(task, area, task.at(mapped), stride);
    return {task.at(mapped), stride, area.columns.count};
  }

  void multiply(const Task& task, const GemmLhs& rows, int64_t matrix, Range block,
                const Area& area) const {
    weights.multiply(task, matrix, rows, area.rows.count, block, output.destination(task, area));
    output.finish(task, area);
  }

  Epilogue prologue;
  F32Weights weights;
  Tiling tiling;
  F32Output output;
  int64_t stride;
  Scratch<float> mapped;
};

}  // namespace

Nodes match_map_and_pointwise(const Planner& planner, const Node& node) {
  const Node* map = planner.private_producer(node.inputs[0]);
  if (map == nullptr || !map->is<op::Map>()) return {};
  if (refuses_map(planner.graph, *map) != nullptr) return {};
  const ConvSizes sizes(planner.graph, node);
  // An operand that repeats along only one side of the image would be copied out in full.
  const auto has_even_rows = [&](ValueId id) {
    const Shape& shape = planner.graph.shape(id);
    const int64_t pixels = shape.slice(std::max(shape.rank() - 2, 0), shape.rank()).elements();
    return pixels == 1 || pixels == sizes.pixels();
  };
  const bool joins = sizes.is_pointwise() && sizes.groups == 1 &&
                     sizes.pixels() >= kFewestMappedPixels * planner.threads &&
                     std::all_of(map->inputs.begin(), map->inputs.end(), has_even_rows) &&
                     match_resize_and_map(planner, *map).empty();
  return joins ? Nodes{map} : Nodes{};
}

void plan_map_and_pointwise(Planner& planner, const Node& node) {
  const ConvSizes sizes(planner.graph, node);
  const Node& map = *planner.private_producer(node.inputs[0]);
  add_gemm(planner, {"conv_mapped", sizes}, F32MappedPointwise(planner, map, node, sizes));
}

}  // namespace skiff::cpu
