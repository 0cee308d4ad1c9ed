#include "runtime/reporter.h"

#include "base/error.h"
#include "ir/cost.h"
#include "passes/optimize.h"
#include "runtime/staged_graph.h"

namespace skiff {
namespace {

/// A node that has floats computes in its device's; any other in the type of its first operand.
std::string precision_of(const Graph& graph, const Node& node, const Backend& device) {
  if (computes_in_integers(node)) return "int8";
  const DType operand = graph.dtype(node.inputs[0]);
  if (operand != DType::kFloat32 && graph.dtype(node.output()) != DType::kFloat32) {
    return std::string(to_string(operand));
  }
  return device.precision();
}

}  // namespace

Reporter::Reporter(const NamedTensors& inputs) {
  for (const NamedTensor& input : inputs) remember(input.tensor, input.name);
}

std::string Reporter::new_name() { return format("%{}", names_++); }

void Reporter::remember(const Tensor& tensor, const std::string& name) {
  known_[tensor.data()] = {name, tensor};
}

std::string Reporter::name_of(const Tensor& tensor) const {
  const auto found = known_.find(tensor.data());
  return !tensor || found == known_.end() ? "" : found->second.name;
}

void Reporter::add_stage(const PartitionedGraph& partitioned, std::span<const Device> devices,
                         std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  const Graph& graph = partitioned.graph;
  std::vector<std::string> names(graph.values.size());
  for (size_t i = 0; i < inputs.size(); ++i) names[graph.inputs[i]] = name_of(inputs[i]);
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    const DeviceChoice& placement = partitioned.parts.placements[index];
    NodeReport& entry = report_.nodes.emplace_back(
        NodeReport{.name = node.name,
                   .op = std::string(info(node.op).name),
                   .device = devices[placement.device].backend->device(),
                   .reason = placement.reason,
                   .macs = count_macs(graph, node),
                   .precision = precision_of(graph, node, *devices[placement.device].backend)});
    for (const ValueId id : node.inputs) {
      if (id != kNone && !names[id].empty()) entry.inputs.push_back(names[id]);
    }
    for (const ValueId id : node.outputs) {
      names[id] = new_name();
      entry.outputs.push_back({names[id], graph.dtype(id), graph.shape(id)});
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) remember(outputs[i], names[graph.outputs[i]]);
}

void Reporter::add_dynamic(const Node& node, std::span<const Tensor> operands,
                           std::span<const Tensor> results) {
  NodeReport& entry = report_.nodes.emplace_back(
      NodeReport{.name = node.name,
                 .op = std::string(info(node.op).name),
                 .device = node.is<op::Attention>() || node.is<op::Custom>() ? "cpu" : "reference",
                 .reason = why_on_host(node),
                 .precision = "fp32"});
  for (const auto& tensors : {operands, results}) {
    for (const Tensor& tensor : tensors) {
      if (std::string name = name_of(tensor); !name.empty())
        entry.inputs.push_back(std::move(name));
    }
  }
  for (const Tensor& result : results) {
    entry.outputs.push_back({new_name(), result.dtype(), result.shape()});
    remember(result, entry.outputs.back().name);
  }
}

PlanReport Reporter::finish(const NamedTensors& outputs) {
  std::map<std::string, std::string> renamed;
  for (const auto& [name, tensor] : outputs) {
    report_.outputs.push_back({name, tensor.dtype(), tensor.shape()});
    if (const std::string old = name_of(tensor); old.starts_with('%')) renamed.emplace(old, name);
  }
  const auto rename = [&](std::string& name) {
    if (const auto found = renamed.find(name); found != renamed.end()) name = found->second;
  };
  for (NodeReport& node : report_.nodes) {
    for (std::string& input : node.inputs) rename(input);
    for (TensorInfo& output : node.outputs) rename(output.name);
  }
  return std::move(report_);
}

}  // namespace skiff
