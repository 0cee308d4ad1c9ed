#include "formats/onnx/sequences/crossing.h"

#include <algorithm>

namespace skiff::onnx {
namespace {

int64_t count_readers(const GraphProto& graph, std::string_view name) {
  int64_t count = std::count_if(graph.outputs.begin(), graph.outputs.end(),
                                [&](const ValueInfoProto& output) { return output.name == name; });
  for (const NodeProto& node : graph.nodes) {
    count += std::count(node.inputs.begin(), node.inputs.end(), name);
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.graph) count += count_readers(*attribute.graph, name);
    }
  }
  return count;
}

}  // namespace

Vars Crossing::flatten(Builder& builder, const Items& items) {
  Vars tensors;
  for (size_t i = 0; i < items.size(); ++i) {
    std::optional<int> rank;
    if (items[i].sequence) {
      const PackedSequence packed = items[i].sequence->pack(builder);
      tensors.insert(tensors.end(), {packed.elements, packed.starts, packed.layouts});
      rank = packed.rank;
    } else {
      tensors.push_back(items[i].var());
    }
    if (i == ranks_.size()) ranks_.push_back(rank);
    std::optional<int>& common = ranks_[i];
    require(common.has_value() == rank.has_value(),
            "one path gives a sequence where the other gives a tensor");
    if (common && rank) common = common_rank(*common, *rank);
  }
  return tensors;
}

Items Crossing::restore(const Vars& tensors) const {
  Items items;
  for (size_t next = 0; next < tensors.size();) {
    const std::optional<int> rank =
        items.size() < ranks_.size() ? ranks_[items.size()] : std::nullopt;
    if (rank) {
      const PackedSequence packed{tensors[next], tensors[next + 1], tensors[next + 2], *rank};
      items.push_back(Item::of({.packed = packed}));
      next += 3;
    } else {
      items.push_back({tensors[next++]});
    }
  }
  return items;
}

bool only_appends(const GraphProto& body, size_t carried) {
  if (carried + 2 >= body.inputs.size() || carried + 1 >= body.outputs.size()) return false;
  const std::string_view before = body.inputs[carried + 2].name;
  const std::string_view after = body.outputs[carried + 1].name;
  const auto appends = [&](const NodeProto& node) {
    return node.domain.empty() && node.type == "SequenceInsert" && node.inputs.size() == 2 &&
           node.inputs[0] == before && node.outputs.size() == 1 && node.outputs[0] == after;
  };
  return std::any_of(body.nodes.begin(), body.nodes.end(), appends) &&
         count_readers(body, before) == 1 && count_readers(body, after) == 1;
}

}  // namespace skiff::onnx
