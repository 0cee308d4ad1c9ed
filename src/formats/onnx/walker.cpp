// Scopes, function calls, node names, and the search for unknown operators.
#include "formats/onnx/walker.h"

#include <algorithm>
#include <unordered_set>

#include "base/limits.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {
namespace {

/// The newest version of the default domain whose changes the lowerings know.
constexpr int64_t kNewestOpset = 26;

std::string qualified(std::string_view domain, std::string_view name) {
  return domain.empty() ? std::string(name) : skiff::format("{}.{}", domain, name);
}

std::string function_key(std::string_view domain, std::string_view name,
                         std::string_view overload) {
  return skiff::format("{}.{}:{}", domain, name, overload);
}

}  // namespace

Item Scope::look_up(std::string_view name) const {
  if (name.empty()) return {};
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent) {
    if (const Item* found = scope->names.find(name)) return *found;
  }
  fail("'{}' is not an input, a weight or the output of an earlier node", name);
}

const AttributeProto* find_attribute(const std::vector<AttributeProto>& attributes,
                                     std::string_view name) {
  for (const AttributeProto& attribute : attributes) {
    if (attribute.name == name) return &attribute;
  }
  return nullptr;
}

int64_t default_opset(const std::vector<Opset>& opsets, int64_t fallback) {
  for (const Opset& opset : opsets) {
    if (!opset.domain.empty()) continue;
    if (opset.version < 1 || opset.version > kNewestOpset) {
      unsupported("the model uses ONNX opset {}, and Skiff reads opsets up to {}", opset.version,
                  kNewestOpset);
    }
    return opset.version;
  }
  return fallback;
}

Walker::Walker(const ModelProto& model, TensorReader tensors)
    : model_(model), tensors_(std::move(tensors)) {
  for (const auto family : kFamilies) {
    for (const Lowering& lowering : family()) lowerings_[lowering.name()] = &lowering;
  }
  for (const FunctionProto& function : model.functions) {
    functions_[function_key(function.domain, function.name, function.overload)] = &function;
  }
}

const Lowering* Walker::find_lowering(const NodeProto& node) const {
  const auto found = lowerings_.find(qualified(node.domain, node.type));
  return found == lowerings_.end() ? nullptr : found->second;
}

const FunctionProto* Walker::find_function(const NodeProto& node) const {
  if (functions_.empty()) return nullptr;
  const auto found = functions_.find(function_key(node.domain, node.type, node.overload));
  return found == functions_.end() ? nullptr : found->second;
}

struct Walker::Survey {
  std::map<std::string, int> unknown;
  std::unordered_set<const FunctionProto*> visited;
};

void Walker::survey(const GraphProto& graph, int depth, Survey& found) const {
  check_nesting(depth);
  for (const NodeProto& node : graph.nodes) {
    if (const FunctionProto* function = find_function(node)) {
      if (found.visited.insert(function).second) survey(function->body, depth + 1, found);
    } else if (find_lowering(node) == nullptr) {
      ++found.unknown[qualified(node.domain, node.type)];
    }
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.graph) survey(*attribute.graph, depth + 1, found);
    }
  }
}

void Walker::check_operators() const {
  Survey found;
  survey(model_.graph, 0, found);
  if (found.unknown.empty()) return;
  std::vector<std::string> entries;
  for (const auto& [name, count] : found.unknown) {
    entries.push_back(count == 1 ? name : skiff::format("{} ({} nodes)", name, count));
  }
  unsupported("the model needs ONNX operators that Skiff lacks: {}", join(entries, ", "));
}

Item Walker::constant(const TensorProto& tensor) {
  return {.tensor = builder_.constant(tensors_.read(tensor)),
          .four_bits = is_four_bits(tensor.type)};
}

Item Walker::constant(const SparseTensorProto& tensor) {
  return {.tensor = builder_.constant(tensors_.read(tensor)),
          .four_bits = is_four_bits(tensor.values.type)};
}

Items Walker::lower(const GraphProto& graph, Scope& scope) {
  check_nesting(scope.depth);
  // Functions that each call the next twice would let a small file expand without end.
  walked_nodes_ += std::max<int64_t>(std::ssize(graph.nodes), 1);
  check_node_count(walked_nodes_);
  for (const TensorProto& tensor : graph.initializers) {
    scope.names.add(tensor.name, constant(tensor));
  }
  for (const SparseTensorProto& tensor : graph.sparse_initializers) {
    scope.names.add(tensor.values.name, constant(tensor));
  }
  for (const NodeProto& node : graph.nodes) lower_node(node, scope);
  Items outputs;
  for (const ValueInfoProto& output : graph.outputs) outputs.push_back(scope.look_up(output.name));
  return outputs;
}

/// A node's name may be empty or repeated, and the name of its output is the next best.
std::string Walker::unique_name(const NodeProto& node, const Scope& scope) {
  std::string stem(node.name);
  if (stem.empty() && !node.outputs.empty()) stem = node.outputs[0];
  if (stem.empty()) stem = node.type;
  if (scope.caller != nullptr) stem = scope.caller->name() + "/" + stem;
  int& uses = name_uses_[stem];
  std::string name = stem;
  while (++uses > 1) {
    name = skiff::format("{}#{}", stem, uses);
    if (name_uses_.add(name, 1)) break;
  }
  return name;
}

void Walker::lower_node(const NodeProto& node, Scope& scope) {
  const std::string name = unique_name(node, scope);
  try {
    require(scope.opset > 0 || !node.domain.empty(),
            "the model is cut short or damaged: it names no opset for ONNX's own operators");
    builder_.set_name(name);
    const Call call(*this, scope, node, name);
    const FunctionProto* function = find_function(node);
    const Lowering* lowering = find_lowering(node);
    if (function == nullptr && lowering == nullptr) unsupported("Skiff lacks this operator");
    const Items results =
        function != nullptr ? lower_function(*function, call, scope) : (*lowering)(call);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!call.wants(i)) continue;
      if (i >= results.size()) unsupported("output {} is not supported", i);
      scope.names[node.outputs[i]] = results[i];
    }
  } catch (const Error&) {
    rethrow_within(skiff::format("{} '{}'", node.type, name));
  }
}

Items Walker::lower_function(const FunctionProto& function, const Call& call, const Scope& outer) {
  const std::vector<ValueInfoProto>& parameters = function.body.inputs;
  require(call.items().size() <= parameters.size(), "the function takes {} inputs, but is given {}",
          parameters.size(), call.items().size());
  Scope scope{.opset = default_opset(function.opsets, outer.opset),
              .depth = outer.depth + 1,
              .function = &function,
              .caller = &call};
  for (size_t i = 0; i < parameters.size(); ++i) scope.names[parameters[i].name] = call.item(i);
  return lower(function.body, scope);
}

}  // namespace skiff::onnx
