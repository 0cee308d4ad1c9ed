// Chooses the layers whose weights stay small, and packs each matrix once.
#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <utility>

#include "base/convert.h"
#include "base/hash.h"
#include "base/math.h"
#include "builder/builder.h"
#include "ir/nested.h"
#include "passes/passes.h"
#include "passes/weights/sources.h"
#include "passes/weights/weights.h"
#include "reference/evaluate.h"

namespace skiff::passes {
namespace {

using Rounding = op::PackedMatMul::Rounding;

/// With fewer rows in a block, or in all, or fewer columns, a panel would be mostly padding.
constexpr int64_t kLeastBlock = 8;
constexpr int64_t kLeastSide = kPanelColumns;
/// A convolution with fewer filters spends longer on rounding its windows than floats would take.
constexpr int64_t kLeastFilters = 32;
/// Below this, a plan's copy of all the float matrices is small beside the process.
constexpr int64_t kLargeModelBytes = int64_t{16} << 20;

/// The matrices of all of a model's graphs. Equal ones share their bytes.
class MatrixStore {
 public:
  PackedWeights pack(const MatrixSource& source) {
    Tensor& known = by_first_panel_[first_panel_hash(source)];
    // A likely twin gets pages of its own. A hole among huge pages would be filled in again.
    Slabs own;
    PackedWeights packed = pack_matrix(source, known ? own : slabs_);
    const size_t bytes = packed.bytes.bytes();
    if (known && known.bytes() == bytes &&
        std::memcmp(known.data(), packed.bytes.data(), bytes) == 0) {
      packed.bytes = known;
    }
    known = packed.bytes;
    return packed;
  }

 private:
  static uint64_t first_panel_hash(MatrixSource source) {
    const auto columns = static_cast<uint64_t>(std::exchange(source.sizes[1], kPanelColumns));
    Slabs own;
    return hash_bytes(std::as_bytes(pack_matrix(source, own).bytes.values<uint8_t>()), columns);
  }

  Slabs slabs_;
  std::map<uint64_t, Tensor> by_first_panel_;
};

bool fills_panels(const MatrixSource& matrix) {
  return std::min(matrix.sizes[0], matrix.sizes[1]) >= kLeastSide && matrix.blocks[1] == 1 &&
         matrix.block() >= kLeastBlock;
}

bool suits_dynamic_kernel(const WeightsFound& weights) {
  const MatrixSource& matrix = weights.matrix;
  const int64_t depth = matrix.sizes[0];
  const DType codes = matrix.elements.values.dtype();
  return !weights.in_blocks && !is_float(codes) && fills_panels(matrix) &&
         matrix.block() == depth &&
         (!matrix.zeros.values || matrix.zeros.values.dtype() == codes) && depth > 16 &&
         depth <= kMaxDynamicDepth;
}

/// Bit for bit, and in tiles, as one of the two is read down its columns.
bool are_transposes(const Tensor& table, const Tensor& head) {
  const int64_t rows = table.shape()[0];
  const int64_t length = table.shape()[1];
  if (head.shape() != Shape{length, rows}) return false;
  const float* a = table.values<float>().data();
  const float* b = head.values<float>().data();
  for (int64_t first = 0; first < rows; first += kPanelColumns) {
    uint32_t difference = 0;
    for (int64_t k = 0; k < length; ++k) {
      for (int64_t row = first; row < std::min(first + kPanelColumns, rows); ++row) {
        difference |= std::bit_cast<uint32_t>(a[row * length + k]) ^
                      std::bit_cast<uint32_t>(b[k * rows + row]);
      }
    }
    if (difference != 0) return false;
  }
  return true;
}

/// Whether it rounds a tensor to a scale that the file gives, or takes one that is so rounded.
bool has_fixed_scales(const Graph& graph) {
  return std::any_of(graph.nodes.begin(), graph.nodes.end(), [&](const Node& node) {
    if (const auto* quantize = node.as<op::Quantize>()) return !quantize->is_dynamic;
    return node.is<op::Dequantize>() && std::find(graph.inputs.begin(), graph.inputs.end(),
                                                  node.inputs[0]) != graph.inputs.end();
  });
}

/// Whether the node is a MatMul by float32 weights that are worth packing.
bool has_float_matrix(const Graph& graph, const Node& node) {
  const auto* product = node.as<op::MatMul>();
  if (product == nullptr || !product->epilogue.empty() || !graph.is_constant(node.inputs[1]))
    return false;
  const Tensor& weights = graph.constant(node.inputs[1]);
  return weights.dtype() == DType::kFloat32 && weights.shape().rank() == 2 &&
         weights.elements() >= kLeastPackedElements && fills_panels(dense_matrix(weights));
}

class WeightPacker {
 public:
  WeightPacker(Graph& graph, MatrixStore& store) : graph_(graph), store_(store) {}

  void pack_small_weights() {
    for (Node& node : graph_.nodes) {
      if (node.is<op::MatMul>() || node.is<op::Conv>()) {
        pack_layer(node);
      } else if (node.is<op::Dequantize>()) {
        pack_quantized_table(node);
      } else if (gathers_rows(graph_, node)) {
        pack_table(node);
      }
      change_subgraphs(node,
                       [this](Graph& inner) { WeightPacker(inner, store_).pack_small_weights(); });
    }
    remove_dead_code(graph_);
  }

  void pack_floats() {
    for (Node& node : graph_.nodes) {
      if (gathers_rows(graph_, node)) tie_table(node);
    }
    for (Node& node : graph_.nodes) {
      if (has_float_matrix(graph_, node)) pack_float_layer(node);
      change_subgraphs(node, [this](Graph& inner) { WeightPacker(inner, store_).pack_floats(); });
    }
    remove_dead_code(graph_);
  }

 private:
  /// In a model with fixed scales, the passes for int8 want the weights that have one for a column.
  bool is_worth_packing(const WeightsFound& weights) const {
    const MatrixSource& matrix = weights.matrix;
    if (!fills_panels(matrix)) return false;
    return weights.in_blocks || (matrix.sizes[0] * matrix.sizes[1] >= kLeastPackedElements &&
                                 (is_float(matrix.elements.values.dtype()) || !has_fixed_scales_));
  }

  void pack_layer(Node& layer) {
    const ValueId x = layer.inputs[0];
    if (integers_of(layer.op) != nullptr || !epilogue_of(layer.op)->empty() ||
        graph_.dtype(x) == DType::kFloat64 || pack_dynamic_layer(layer) || layer.is<op::Conv>()) {
      return;
    }
    const std::optional<WeightsFound> weights = find_.weights(layer.inputs[1]);
    if (!weights || !is_worth_packing(*weights)) return;
    const Rounding rounding = weights->allows_rounding ? Rounding::kBlocks : Rounding::kNone;
    const PackedWeights packed = store_.pack(weights->matrix);
    replace(layer, op::PackedMatMul{packed.matrix, rounding},
            {x, constant(packed), layer.inputs[op::kBiasSlot]});
  }

  bool pack_dynamic_layer(Node& layer) {
    const std::optional<DynamicInput> input = find_.dynamic_input(layer.inputs[0]);
    const auto* conv = layer.as<op::Conv>();
    if (!input || (conv != nullptr && (conv->groups != 1 || conv->window.rank() > 2 ||
                                       graph_.shape(layer.inputs[1])[0] < kLeastFilters))) {
      return false;
    }
    std::optional<WeightsFound> weights =
        conv != nullptr ? find_.filters(layer.inputs[1]) : find_.weights(layer.inputs[1]);
    if (!weights || !suits_dynamic_kernel(*weights)) return false;
    Node* last = input->pending_scale == kNone
                     ? &layer
                     : take_scaling(layer, input->pending_scale, weights->matrix);
    if (last == nullptr) return false;
    const PackedWeights packed = store_.pack(weights->matrix);
    last->name = layer.name;
    replace(*last,
            op::PackedMatMul{packed.matrix, Rounding::kTensor,
                             conv != nullptr ? conv->window : Window()},
            {input->floats, constant(packed), layer.inputs[op::kBiasSlot]});
    return true;
  }

  /// After a MatMulInteger or a ConvInteger: moves the scales of the Map that follows into
  /// `matrix`, and returns that Map. Null if there is none such.
  Node* take_scaling(const Node& layer, ValueId input_scale, MatrixSource& matrix) {
    const std::optional<ScalingFound> scaling = find_.scaling(layer.output(), input_scale);
    if (!scaling || layer.has(op::kBiasSlot) ||
        to_doubles(matrix.scales.values) != std::vector{1.0}) {
      return nullptr;
    }
    const Shape& shape = scaling->weight_scales.shape();
    const Type& sums = graph_.type(layer.output());
    const int axis =
        shape.rank() - 1 - (layer.is<op::Conv>() ? layer.as<op::Conv>()->window.rank() : 0);
    const bool by_column =
        axis >= 0 && shape[axis] == matrix.sizes[1] && shape.elements() == shape[axis];
    if (shape.rank() > (sums.ranked ? sums.shape.rank() : 1) ||
        (shape.elements() != 1 && !by_column)) {
      return nullptr;
    }
    matrix.scales = {scaling->weight_scales, {0, by_column ? 1 : 0}};
    return &graph_.nodes[scaling->map];
  }

  void pack_table(Node& gather) {
    const ValueId table = gather.inputs[0];
    if (graph_.dtype(table) == DType::kFloat64 || !is_float(graph_.dtype(table))) return;
    replace_by_gather(gather, find_.weights(table), gather.inputs[1]);
  }

  void pack_quantized_table(Node& dequantize) {
    const std::optional<WeightsFound> table = find_.gathered_table(dequantize);
    if (!table) return;
    replace_by_gather(dequantize, table,
                      find_.producer<op::Gather>(dequantize.inputs[0])->inputs[1]);
  }

  void replace_by_gather(Node& node, std::optional<WeightsFound> table, ValueId indices) {
    if (!table) return;
    table->matrix = table->matrix.transposed();
    if (!is_worth_packing(*table)) return;
    const PackedWeights packed = store_.pack(table->matrix);
    replace(node, op::PackedGather{packed.matrix}, {constant(packed), indices});
  }

  PackedWeights pack_float_layer(Node& layer) {
    PackedWeights packed = store_.pack(dense_matrix(graph_.constant(layer.inputs[1])));
    replace(layer, op::PackedMatMul{packed.matrix},
            {layer.inputs[0], constant(packed), layer.inputs[op::kBiasSlot]});
    return packed;
  }

  /// If some layer's weights are the transpose of a float table, the Gather reads those instead.
  void tie_table(Node& gather) {
    const ValueId table = gather.inputs[0];
    if (!graph_.is_constant(table) || graph_.dtype(table) != DType::kFloat32 ||
        uses_.count[table] != 1)
      return;
    const auto head = std::find_if(graph_.nodes.begin(), graph_.nodes.end(), [&](const Node& node) {
      return has_float_matrix(graph_, node) &&
             are_transposes(graph_.constant(table), graph_.constant(node.inputs[1]));
    });
    if (head == graph_.nodes.end()) return;
    graph_.values[table].constant = {};  // before a third copy is made
    const PackedWeights packed = pack_float_layer(*head);
    replace(gather, op::PackedGather{packed.matrix}, {constant(packed), gather.inputs[1]});
  }

  ValueId constant(const PackedWeights& packed) {
    uses_.producer.push_back(-1);
    uses_.count.push_back(0);
    return graph_.add_constant(packed.bytes);
  }

  void replace(Node& node, Op op, std::vector<ValueId> operands) {
    for (const ValueId id : operands) {
      if (id != kNone) ++uses_.count[id];
    }
    node.op = std::move(op);
    release(std::exchange(node.inputs, std::move(operands)));
  }

  /// Drops one use of each value, and frees the constants that only dead nodes then read.
  void release(std::vector<ValueId> values) {
    while (!values.empty()) {
      const ValueId id = values.back();
      values.pop_back();
      if (id == kNone || --uses_.count[id] > 0) continue;
      graph_.values[id].constant = {};
      const int producer = uses_.producer[id];
      if (producer < 0 || graph_.nodes[producer].outputs.size() != 1) continue;
      const std::vector<ValueId>& operands = graph_.nodes[producer].inputs;
      values.insert(values.end(), operands.begin(), operands.end());
    }
  }

  Graph& graph_;
  MatrixStore& store_;
  Uses uses_{graph_};
  const SourceFinder find_{graph_, uses_};
  const bool has_fixed_scales_ = has_fixed_scales(graph_);
};

bool was_left_unpacked(const Node& node, const Tensor& first_operand) {
  return node.is<op::DequantizeBlocks>() ||
         (node.is<op::Dequantize>() && first_operand && is_float(first_operand.dtype()));
}

}  // namespace

void pack_weights(Graph& graph) {
  MatrixStore store;
  WeightPacker(graph, store).pack_small_weights();
}

void pack_large_matrices(Graph& graph) {
  std::set<const void*> seen;
  int64_t bytes = 0;
  bool is_for_int8 = false;
  for_each_graph(graph, [&](const Graph& inner) {
    is_for_int8 = is_for_int8 || has_fixed_scales(inner);
    for (const Node& node : inner.nodes) {
      if (!has_float_matrix(inner, node)) continue;
      const Value& weights = inner.value(node.inputs[1]);
      if (seen.insert(weights.constant.data()).second) bytes += weights.type.bytes();
    }
  });
  if (bytes < kLargeModelBytes || is_for_int8) return;
  MatrixStore store;
  WeightPacker(graph, store).pack_floats();
}

void fold_unpacked_weights(Graph& graph) {
  bool has_any = false;
  for_each_graph(graph, [&](const Graph& inner) {
    for (const Node& node : inner.nodes) {
      has_any = has_any || (node.has(0) && was_left_unpacked(node, inner.constant(node.inputs[0])));
    }
  });
  if (!has_any) return;
  Builder b;
  Vars inputs;
  for (const ValueId id : graph.inputs) inputs.push_back(b.input(graph.type(id)));
  const auto fold = [&b](const Node& node, const Vars& in) -> std::optional<Vars> {
    if (!node.has(0) || !was_left_unpacked(node, in[0].constant())) return std::nullopt;
    std::vector<Tensor> operands;
    for (const Var operand : in) {
      if (operand && !operand.constant()) return std::nullopt;
      operands.push_back(operand ? operand.constant() : Tensor());
    }
    return Vars{b.constant(reference::evaluate(node.op, operands)[0])};
  };
  graph = b.finish(b.replay(graph, inputs, fold));
}

}  // namespace skiff::passes
