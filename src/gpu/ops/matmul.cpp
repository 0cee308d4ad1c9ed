// MatMul as a GEMM: its rows are the pixels, and its batches the groups. A dense layer also takes
// in the Gather of rows and the Norm in front of it, and the layers beside it that split the same
// input into heads.
#include <utility>

#include "backend/matmul_shapes.h"
#include "gpu/kernel_table.h"
#include "gpu/ops/gemm.h"

namespace skiff::gpu {
namespace {

/// Stands for the rows of a free shape, in a choice that must not depend on them.
constexpr int64_t kTypicalRows = 256;
/// What a norm's own kernel spends on each slice.
constexpr int64_t kNormInstructions = 90;

GemmWeights matrix_of(const Graph& graph, const Node& layer) {
  const Shape& shape = graph.shape(layer.inputs[1]);
  return {.weights = graph.constant(layer.inputs[1]),
          .bias = bias_of(graph, layer),
          .outputs = {shape.back(), 1},
          .inputs = {shape[shape.rank() - 2], shape.back()}};
}

/// The later dense layers that are like this one and read the same input, as keys and values do.
std::vector<const Node*> siblings_of(const GpuLowering& lowering, const Node& layer) {
  const Graph& graph = lowering.graph;
  const auto may_join = [&](const Node& other) {
    const Node* reader = lowering.sole_reader(other.output());
    return is_dense_layer(graph, other) && epilogue_of(other.op)->empty() && reader != nullptr &&
           reader->is<op::Reshape>() && !lowering.was_fused(other) &&
           graph.shape(other.output()) == graph.shape(layer.output()) &&
           lowering.is_wide(other.output()) == lowering.is_wide(layer.output()) &&
           lowering.in_half(other) == lowering.in_half(layer) &&
           (!lowering.in_half(other) ||
            choose_packing(lowering, other, graph.constant(other.inputs[1]), {}) == Packing::kHalf);
  };
  std::vector<const Node*> siblings;
  const int64_t elements = graph.shape(layer.output()).elements();
  if (lowering.target.family().few_programs || graph.shape(layer.output()).back() % 4 != 0 ||
      !may_join(layer)) {
    return siblings;
  }
  for (const auto& [reader, slot] : lowering.readers(layer.inputs[0])) {
    const int64_t joined =
        (std::ssize(siblings) + 2) * std::max(elements, graph.shape(layer.inputs[1]).elements());
    const bool is_later =
        lowering.uses.producer[reader->output()] > lowering.uses.producer[layer.output()];
    if (slot == 0 && is_later && may_join(*reader) && joined <= kMaxElements &&
        4 * joined <= lowering.target.device.max_buffer_bytes) {
      siblings.push_back(reader);
    }
  }
  return siblings;
}

/// The results of the layers lie side by side in one tensor, which this returns.
GpuView place_side_by_side(GpuLowering& lowering, const Node& layer,
                           std::vector<const Node*> siblings) {
  siblings.insert(siblings.begin(), &layer);
  Shape shape = lowering.graph.shape(layer.output());
  const int last = shape.rank() - 1;
  const int64_t each = std::exchange(shape[last], shape[last] * std::ssize(siblings));
  const GpuView all = lowering.scratch(shape, !lowering.is_wide(layer.output()), {last, false});
  for (int64_t i = 0; i < std::ssize(siblings); ++i) {
    lowering.alias(siblings[i]->output(), layer.inputs[0], all.part(last, i * each, each));
  }
  return all;
}

/// Takes in the deferred nodes in front of a dense layer, and finds its input.
void read_through_fused(GpuLowering& lowering, const Node& layer, ImplicitGemm& gemm) {
  const size_t layers = 1 + gemm.fused.size();
  ValueId source = layer.inputs[0];
  for (; lowering.deferred(source) != nullptr; source = gemm.fused.back()->inputs[0]) {
    const Node& front = *gemm.fused.emplace_back(lowering.deferred(source));
    if (const auto* norm = front.as<op::Norm>()) {
      gemm.norm = {*norm, affine_of(lowering, front, see_rows)};
      if (static_cast<size_t>(lowering.uses.count[source]) == layers) continue;
      gemm.norm->kept =
          see_rows(lowering.place(source, {lowering.graph.shape(source).rank() - 1, false}));
    } else if (front.is<op::Gather>()) {
      gemm.row_numbers = lowering.view(front.inputs[1]).storage;
    } else {
      gemm.gate = function_of(lowering, front, see_rows);
    }
  }
  gemm.input = see_rows(lowering.view(source));
}

void lower_dense_layer(GpuLowering& lowering, const Node& node) {
  const Graph& graph = lowering.graph;
  const Shape& shape = graph.shape(node.output());
  const GemmWeights matrix = matrix_of(graph, node);
  const std::vector<const Node*> siblings = siblings_of(lowering, node);
  const GpuView output = siblings.empty() ? lowering.place(node.output(), {shape.rank() - 1, false})
                                          : place_side_by_side(lowering, node, siblings);
  ImplicitGemm gemm{
      .size = {1, shape.elements() / shape.back(), matrix.inputs.size, output.shape.back()},
      .output = see_rows(output),
      .epilogue = function_of(lowering, node, see_rows),
      .fused = siblings};
  read_through_fused(lowering, node, gemm);
  std::vector<GemmWeights> others;
  others.reserve(siblings.size());
  for (const Node* sibling : siblings) others.push_back(matrix_of(graph, *sibling));
  add_gemm(lowering, node, std::move(gemm), matrix, others);
}

/// The dense layer that is the first to read a value, and reads it only as its input.
const Node* first_dense_reader(const GpuLowering& lowering, ValueId id) {
  const GpuLowering::Readers& readers = lowering.readers(id);
  if (lowering.target.family().few_programs || readers.empty()) return nullptr;
  const Node* layer = readers[0].first;
  const int index = lowering.uses.producer[layer->output()];
  const bool stands_alone = index >= 0 && &lowering.graph.nodes[index] == layer;
  return stands_alone && is_dense_layer(lowering.graph, *layer) && readers[0].second == 0 &&
                 std::count(layer->inputs.begin(), layer->inputs.end(), id) == 1
             ? layer
             : nullptr;
}

}  // namespace

bool fuses_into_matmul(GpuLowering& lowering, const Node& map) {
  const Node* reader = lowering.sole_reader(map.output());
  const std::vector<Term>& terms = map.as<op::Map>()->expr.terms;
  return !lowering.target.family().few_programs && reader != nullptr && reader->is<op::MatMul>() &&
         reader->inputs[0] == map.output() && lowering.in_half(map) == lowering.in_half(*reader) &&
         map.inputs.size() == 1 && terms.size() == 3 && terms[2].fn == Fn::kMul &&
         !lowering.view(map.inputs[0]).storage->is_image() &&
         with_matrix(lowering.graph.shape(map.output()), 1, 1) ==
             with_matrix(lowering.graph.shape(reader->output()), 1, 1);
}

bool gather_fuses_into_matmul(GpuLowering& lowering, const Node& gather) {
  const Graph& graph = lowering.graph;
  const Node* reader = lowering.sole_reader(gather.output());
  if (reader == nullptr || reader->inputs[0] != gather.output() || !gathers_rows(graph, gather))
    return false;
  return first_dense_reader(lowering, normalizes_rows(graph, *reader) ? reader->output()
                                                                      : gather.output()) != nullptr;
}

/// Fusing saves a launch and a tensor, but every block of outputs computes the norm again.
bool norm_fuses_into_matmul(GpuLowering& lowering, const Node& norm) {
  const Graph& graph = lowering.graph;
  const Node* layer = first_dense_reader(lowering, norm.output());
  // The fused statistics take one pass, which costs bits that only half can spare.
  if (layer == nullptr || !normalizes_rows(graph, norm) || !lowering.in_half(norm) ||
      !lowering.in_half(*layer) || lowering.is_wide(norm.output())) {
    return false;
  }
  const Node* gather = lowering.deferred(norm.inputs[0]);
  const GpuView input = lowering.view((gather != nullptr ? *gather : norm).inputs[0]);
  const GemmWeights matrix = matrix_of(graph, *layer);
  const Packing packing = choose_packing(lowering, *layer, matrix.weights, *input.storage);
  if (!input.storage->narrowed || input.storage->is_image() || input.strides.back() != 1)
    return false;

  const int64_t rows = graph.shape(norm.output()).elements() / matrix.inputs.size;
  const GemmShape alone{
      .pixels = lowering.fixed_shapes ? rows : kTypicalRows,
      .inputs = matrix.inputs.size,
      .outputs = matrix.outputs.size * (1 + std::ssize(siblings_of(lowering, *layer))),
      .tensor_cores = packing == Packing::kTensorCores,
      .half_weights = packing != Packing::kFloat,
      .may_stage = true,
      .raw_input = matrix.inputs.size % 8 == 0};
  GemmShape fused = alone;
  fused.normed = true;
  fused.raw_input = false;
  const GpuTarget& target = lowering.target;
  const double separate =
      items_seconds(target.device, alone.pixels * slices_of(alone.inputs), kNormInstructions, 16);
  return target.tiles.seconds(target.device, fused) <
         target.tiles.seconds(target.device, alone) + separate;
}

void lower_matmul(GpuLowering& lowering, const Node& node) {
  const Graph& graph = lowering.graph;
  if (is_dense_layer(graph, node)) {
    if (!lowering.was_fused(node)) lower_dense_layer(lowering, node);
    return;
  }
  const Shape& shape = graph.shape(node.output());
  const int last = shape.rank() - 1;
  const int64_t m = shape[last - 1];
  const int64_t n = shape[last];
  const int64_t k = graph.shape(node.inputs[0]).back();
  const Axes axes{axes_between(0, last - 1), {}, {last - 1}, last};
  const auto see = [&](const GpuView& view) { return access(view, axes); };

  const Node* scaling = lowering.deferred(node.inputs[0]);
  const GpuView input = lowering.view((scaling != nullptr ? *scaling : node).inputs[0]);
  ImplicitGemm gemm{.size = {shape.elements() / (m * n), m, k, n},
                    .input = see(input.broadcast(with_matrix(shape, m, k))),
                    .output = see(lowering.place(node.output(), {last, false})),
                    .epilogue = function_of(lowering, node, see)};
  if (scaling != nullptr) {
    gemm.gate = function_of(lowering, *scaling, see);
    gemm.fused = {scaling};
  }
  std::optional<Accessor> bias;
  if (node.has(op::kBiasSlot))
    bias = access(lowering.view(node.inputs[op::kBiasSlot]), {.lanes = 0});
  add_gemm(lowering, node, std::move(gemm),
           see(lowering.view(node.inputs[1]).broadcast(with_matrix(shape, k, n))), bias);
}

}  // namespace skiff::gpu
