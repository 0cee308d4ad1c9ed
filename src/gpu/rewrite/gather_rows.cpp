// A shuffle is a run of nodes that only move whole rows of one value about. Following the rows'
// numbers through it gives the indices of one Gather that does the same.
#include <algorithm>
#include <map>
#include <numeric>

#include "backend/movement.h"
#include "gpu/rewrite/node_kinds.h"
#include "gpu/rewrite/rewrite.h"
#include "ir/geometry.h"

namespace skiff::gpu {
namespace {

using RowNumbers = std::vector<int32_t>;

/// Exporters write a Pad even where a size needs none.
bool pads_nothing(const Graph& graph, const Node& node) {
  if (!node.is<op::Pad>()) return false;
  const PadAmounts pads = pad_amounts(graph, node);
  const Shape zeros = Shape::filled(pads.begin.rank(), 0);
  return pads.begin == zeros && pads.end == zeros;
}

std::span<const ValueId> moved_by(const Node& node) {
  return std::span(node.inputs).first(node.is<op::Concat>() ? node.inputs.size() : 1);
}

bool moves_whole_rows(const Graph& graph, const Node& node) {
  if (!node.is<op::Reshape>() && !node.is<op::Transpose>() && !node.is<op::Slice>() &&
      !node.is<op::Concat>()) {
    return false;
  }
  const Shape& shape = graph.shape(node.output());
  const auto has_such_rows = [&](ValueId id) {
    const Shape& from = graph.shape(id);
    return from.rank() > 1 && from.back() == shape.back() && from.elements() > 0;
  };
  const std::span moved = moved_by(node);
  if (graph.dtype(node.output()) != DType::kFloat32 || shape.rank() < 2 || shape.back() < 2 ||
      !std::all_of(moved.begin(), moved.end(), has_such_rows)) {
    return false;
  }
  return node.is<op::Concat>() ||
         viewed_as(graph, node, {0, dense_strides(graph.shape(moved[0]))}).strides.back() == 1;
}

void copy_row_numbers(const StridedCopy& copy, const RowNumbers& from, RowNumbers& to) {
  const int64_t length = copy.extent.back();
  for (int64_t row = 0; row < copy.extent.elements() / length; ++row) {
    int64_t source = copy.from.offset;
    int64_t target = copy.to.offset;
    int64_t rest = row;
    for (int axis = copy.extent.rank() - 2; axis >= 0; rest /= copy.extent[axis--]) {
      source += rest % copy.extent[axis] * copy.from.strides[axis];
      target += rest % copy.extent[axis] * copy.to.strides[axis];
    }
    to[target / length] = from[source / length];
  }
}

struct Shuffle {
  ValueId source = kNone;
  std::vector<int> nodes;  ///< in running order
};

class RowGatherer {
 public:
  RowGatherer(Graph& graph, const Fp32Layers& fp32_layers)
      : graph_(graph), fp32_layers_(fp32_layers), uses_(graph) {}

  void run() {
    // From the end, so that each shuffle is found whole.
    std::vector<Node> backwards;
    for (int index = static_cast<int>(graph_.nodes.size()); index-- > 0;) {
      if (graph_.nodes[index].outputs.empty()) continue;
      const Shuffle shuffle = shuffle_ending_at(index);
      const std::vector<Node> nodes =
          pays(shuffle) ? replace(shuffle) : std::vector{graph_.nodes[index]};
      backwards.insert(backwards.end(), nodes.rbegin(), nodes.rend());
    }
    graph_.nodes.assign(backwards.rbegin(), backwards.rend());
  }

 private:
  bool may_change(int index) const {
    return index >= 0 && !fp32_layers_.contains(graph_.nodes[index].name);
  }

  /// The longest that has one source, and whose inner values no other node reads.
  Shuffle shuffle_ending_at(int last) const {
    Shuffle longest;
    std::vector<int> nodes;
    std::map<ValueId, int> reads;
    const auto is_earlier = [&](const auto& a, const auto& b) {
      return uses_.producer[a.first] < uses_.producer[b.first];
    };
    for (int index = last; may_change(index) && moves_whole_rows(graph_, graph_.nodes[index]);) {
      nodes.insert(nodes.begin(), index);
      for (const ValueId id : moved_by(graph_.nodes[index])) ++reads[id];
      const auto [latest, count] = *std::max_element(reads.begin(), reads.end(), is_earlier);
      if (reads.size() == 1) longest = {latest, nodes};
      reads.erase(latest);
      index = count == uses_.count[latest] ? uses_.producer[latest] : -1;
    }
    return longest;
  }

  /// Whether the shuffle is no view, even of a dense source.
  bool needs_a_copy(const Shuffle& shuffle) const {
    const auto joins = [&](int index) { return graph_.nodes[index].is<op::Concat>(); };
    if (std::any_of(shuffle.nodes.begin(), shuffle.nodes.end(), joins)) return true;
    Shape strides = dense_strides(graph_.shape(shuffle.source));
    for (const int index : shuffle.nodes) {
      const Node& node = graph_.nodes[index];
      const std::optional<Shape> next =
          node.is<op::Reshape>()
              ? reshaped_strides(graph_.shape(node.inputs[0]), strides, graph_.shape(node.output()))
              : viewed_as(graph_, node, {0, strides}).strides;
      if (!next) return true;
      strides = *next;
    }
    return false;
  }

  /// The Norm or the dense layer that makes a value for the shuffle alone, and that could as well
  /// come after it.
  Node* row_layer_before(const Shuffle& shuffle) const {
    const ValueId source = shuffle.source;
    int reads = 0;
    for (const int index : shuffle.nodes) {
      const std::span moved = moved_by(graph_.nodes[index]);
      reads += static_cast<int>(std::count(moved.begin(), moved.end(), source));
    }
    if (reads != uses_.count[source] || !may_change(uses_.producer[source]) ||
        graph_.shape(result_of(shuffle)).elements() > graph_.shape(source).elements()) {
      return nullptr;
    }
    Node& layer = graph_.nodes[uses_.producer[source]];
    const bool is_dense = is_dense_layer(graph_, layer) &&
                          graph_.shape(layer.inputs[1]).rank() == 2 &&
                          layer.inputs.size() <= op::kBiasSlot + 1;
    return is_dense || normalizes_rows(graph_, layer) ? &layer : nullptr;
  }

  ValueId result_of(const Shuffle& shuffle) const {
    return graph_.nodes[shuffle.nodes.back()].output();
  }

  bool pays(const Shuffle& shuffle) const {
    if (shuffle.nodes.empty() || !needs_a_copy(shuffle)) return false;
    const Node* before = row_layer_before(shuffle);
    return (before != nullptr && before->is<op::MatMul>()) || feeds_dense_[result_of(shuffle)];
  }

  Tensor row_numbers(const Shuffle& shuffle) const {
    const int64_t length = graph_.shape(shuffle.source).back();
    std::map<ValueId, RowNumbers> rows;
    RowNumbers& first = rows[shuffle.source];
    first.resize(graph_.shape(shuffle.source).elements() / length);
    std::iota(first.begin(), first.end(), 0);
    for (const int index : shuffle.nodes) {
      const Node& node = graph_.nodes[index];
      RowNumbers& result = rows[node.output()];
      result.resize(graph_.shape(node.output()).elements() / length);
      for (const StridedCopy& copy : strided_copies(graph_, node)) {
        copy_row_numbers(copy, rows.at(node.inputs[copy.slot]), result);
      }
    }
    const Shape& shape = graph_.shape(result_of(shuffle));
    return Tensor::copy_of(shape.slice(0, shape.rank() - 1),
                           std::span<const int32_t>(rows.at(result_of(shuffle))));
  }

  std::vector<Node> replace(const Shuffle& shuffle) {
    Node* layer = row_layer_before(shuffle);
    const ValueId source = layer != nullptr ? layer->inputs[0] : shuffle.source;
    const ValueId result = result_of(shuffle);
    const std::string name = graph_.nodes[shuffle.nodes.back()].name;
    const int64_t length = graph_.shape(source).back();
    Shape shape = graph_.shape(result);
    shape[shape.rank() - 1] = length;

    const ValueId numbers = graph_.add_constant(row_numbers(shuffle));
    const ValueId matrix =
        graph_.add_value({DType::kFloat32, {graph_.shape(source).elements() / length, length}});
    const ValueId rows = layer != nullptr ? graph_.add_value({DType::kFloat32, shape}) : result;
    std::vector<Node> nodes{{op::Reshape{}, {source}, {matrix}, name},
                            {op::Gather{}, {matrix, numbers}, {rows}, name}};
    if (layer != nullptr) {
      nodes.push_back(*layer);
      nodes.back().inputs[0] = rows;
      nodes.back().outputs = {result};
      if (auto* norm = std::get_if<op::Norm>(&nodes.back().op)) norm->axis = shape.rank() - 1;
      layer->outputs.clear();
    }
    for (const int index : shuffle.nodes) graph_.nodes[index].outputs.clear();
    return nodes;
  }

  /// By value: whether its only reader is a dense layer.
  std::vector<bool> find_dense_inputs() const {
    std::vector<bool> found(graph_.values.size());
    for (const Node& node : graph_.nodes) {
      if (is_dense_layer(graph_, node)) found[node.inputs[0]] = uses_.count[node.inputs[0]] == 1;
    }
    return found;
  }

  Graph& graph_;
  const Fp32Layers& fp32_layers_;
  const Uses uses_;
  const std::vector<bool> feeds_dense_ = find_dense_inputs();
};

}  // namespace

void gather_rows(Graph& graph, const Fp32Layers& fp32_layers) {
  for (Node& node : graph.nodes) {
    if (pads_nothing(graph, node))
      node = {op::Reshape{}, {node.inputs[0]}, node.outputs, node.name};
  }
  RowGatherer(graph, fp32_layers).run();
}

}  // namespace skiff::gpu
