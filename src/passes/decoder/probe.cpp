#include "passes/decoder/probe.h"

#include <cstring>

#include "base/convert.h"
#include "base/error.h"
#include "builder/builder.h"

namespace skiff::decoding {
namespace {

Var var_of(Builder& b, const Value& value) {
  return value.constant ? b.constant(value.constant) : b.input(value.type);
}

Value value_of(Var var) { return {var.type(), var.constant()}; }

std::vector<Value> inputs_at(const Graph& graph, std::span<const Role> roles,
                             const StepSizes& step) {
  std::vector<Value> inputs;
  for (const ValueId id : graph.inputs) {
    const Role role = roles[inputs.size()];
    Value input{graph.type(id)};
    input.type.shape = input_shape(role, input.type, step);
    // A mask's elements and the positions are the caller's own, so nothing may fold on them.
    if (input.type.shape.rank() <= 1 && role != Role::kPositions) {
      input.constant = input_from_sizes(role, graph.type(id), step);
    }
    inputs.push_back(input);
  }
  return inputs;
}

void fill_in_cache_widths(const Graph& graph, ProbeInputs& inputs) {
  const Probe found = probe(graph, inputs[0]);
  for (const Node& node : graph.nodes) {
    if ((!node.is<op::UpdateCache>() && !node.is<op::Concat>()) || !node.has(1)) continue;
    const auto cache = std::find(graph.inputs.begin(), graph.inputs.end(), node.inputs[0]);
    if (cache == graph.inputs.end()) continue;
    const Shape& update = found[node.inputs[1]].type.shape;
    for (std::vector<Value>& at_one_length : inputs) {
      Shape& shape = at_one_length[cache - graph.inputs.begin()].type.shape;
      for (int axis = 0; axis < std::min(shape.rank(), update.rank()); ++axis) {
        if (shape[axis] == kFree) shape[axis] = update[axis];
      }
    }
  }
}

}  // namespace

Probe probe(const Graph& graph, std::span<const Value> inputs) {
  Probe found = graph.values;
  Builder b;
  Vars arguments;
  for (const Value& input : inputs) {
    found[graph.inputs[arguments.size()]] = input;
    arguments.push_back(var_of(b, input));
  }
  b.replay(graph, arguments, [&](const Node& node, const Vars& in) -> std::optional<Vars> {
    Vars results;
    if (const Graph* branch = taken_branch(node, found)) {
      std::vector<Value> operands;
      std::transform(in.begin() + 1, in.end(), std::back_inserter(operands), value_of);
      const Probe inner = probe(*branch, operands);
      for (const ValueId id : branch->outputs) results.push_back(var_of(b, inner[id]));
    } else {
      results = b.add_multi(node.op, in);
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) found[node.outputs[i]] = value_of(results[i]);
    return results;
  });
  return found;
}

const Graph* taken_branch(const Node& node, const Probe& probe) {
  const auto* choice = node.as<op::If>();
  if (choice == nullptr) return nullptr;
  const Tensor& condition = probe[node.inputs[0]].constant;
  if (!condition || condition.elements() != 1) return nullptr;
  return (to_doubles(condition)[0] != 0 ? choice->then_branch : choice->else_branch).get();
}

bool Probes::type_varies(ValueId id) const { return both[0][id].type != both[1][id].type; }

bool Probes::elements_vary(ValueId id) const {
  const Tensor& a = both[0][id].constant;
  const Tensor& b = both[1][id].constant;
  return type_varies(id) || (a && b && a.data() != b.data() && a.bytes() > 0 &&
                             std::memcmp(a.data(), b.data(), a.bytes()) != 0);
}

ProbeInputs probe_inputs(const Graph& graph, std::span<const Role> roles, int64_t batch,
                         int64_t tokens) {
  // Short, to suit any table of positions, and all different.
  ProbeInputs inputs = {inputs_at(graph, roles, {batch, tokens, 3, 9}),
                        inputs_at(graph, roles, {batch, tokens, 5, 11})};
  const auto has_free_size = [&] {
    return std::any_of(inputs[0].begin(), inputs[0].end(),
                       [](const Value& input) { return !input.type.is_fixed(); });
  };
  if (has_free_size()) fill_in_cache_widths(graph, inputs);
  require(!has_free_size(), "the sizes of its inputs do not follow from the number of tokens");
  return inputs;
}

}  // namespace skiff::decoding
