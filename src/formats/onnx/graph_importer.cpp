// Scopes, function calls, node names, and the search for unknown operators.
#include "formats/onnx/graph_importer.h"

#include <algorithm>
#include <unordered_set>

#include "base/limits.h"
#include "builder/custom.h"
#include "formats/onnx/advice.h"
#include "formats/onnx/lower/families.h"
#include "formats/onnx/opsets.h"

namespace skiff::onnx {
namespace {

/// Every node that a layer lowers to has a copy of its name, so a longer one is cut.
std::string_view shortened(std::string_view name) {
  size_t length = 4096;
  if (name.size() <= length) return name;
  while (length > 0 && (name[length] & 0xC0) == 0x80) --length;  // not inside a UTF-8 character
  return name.substr(0, length);
}

/// The memory that sequences hold while their names are in scope.
size_t sequence_bytes(const NodeProto& node, const Scope& scope) {
  size_t bytes = 0;
  for (const std::string_view output : node.outputs) {
    const Item* item = scope.names.find(output);
    if (item != nullptr && item->sequence && item->sequence->list) {
      bytes += item->sequence->list->size() * sizeof(Var);
    }
  }
  return bytes;
}

std::string qualified(std::string_view domain, std::string_view name) {
  return domain.empty() ? std::string(name) : skiff::format("{}.{}", domain, name);
}

std::shared_ptr<const CustomOperator> find_custom(const NodeProto& node) {
  return CustomOperatorScope::find(qualified(node.domain, node.type));
}

Items lower_custom(const Call& call, std::shared_ptr<const CustomOperator> definition) {
  Vars inputs;
  for (size_t slot = 0; slot < call.input_count(); ++slot) inputs.push_back(call.optional(slot));
  size_t outputs = call.output_count();
  while (outputs > 0 && !call.wants(outputs - 1)) --outputs;
  return to_items(add_custom(call.builder(), std::move(definition), call.attributes(),
                             std::move(inputs), outputs));
}

std::string function_key(std::string_view domain, std::string_view name,
                         std::string_view overload) {
  return skiff::format("{}.{}:{}", domain, name, overload);
}

}  // namespace

GraphImporter::GraphImporter(const ModelProto& model, TensorReader tensors, Budget& budget)
    : model_(model), budget_(budget), constants_(std::move(tensors), builder_, budget) {
  for (const auto family : kFamilies) {
    for (const OperatorImporter& importer : family()) importers_[importer.name()] = &importer;
  }
  for (const FunctionProto& function : model.functions) {
    const std::string key = function_key(function.domain, function.name, function.overload);
    const auto [entry, is_new] = functions_.try_emplace(key, &function);
    require(is_new || entry->second->encoded == function.encoded,
            "two different functions are named '{}'", qualified(function.domain, function.name));
  }
}

const OperatorImporter* GraphImporter::find_importer(const NodeProto& node) const {
  const auto found = importers_.find(qualified(node.domain, node.type));
  return found == importers_.end() ? nullptr : found->second;
}

const FunctionProto* GraphImporter::find_function(const NodeProto& node) const {
  if (functions_.empty()) return nullptr;
  const auto found = functions_.find(function_key(node.domain, node.type, node.overload));
  return found == functions_.end() ? nullptr : found->second;
}

struct GraphImporter::Survey {
  std::map<std::string, int> unknown;
  std::unordered_set<const FunctionProto*> visited;
};

void GraphImporter::survey(const GraphProto& graph, int64_t opset, int depth, Survey& found) const {
  check_nesting(depth);
  for (const NodeProto& node : graph.nodes) {
    if (find_custom(node)) continue;
    if (const FunctionProto* function = find_function(node)) {
      if (found.visited.insert(function).second) {
        survey(function->body, default_opset(function->opsets, opset), depth + 1, found);
      }
    } else if (find_importer(node) == nullptr) {
      ++found.unknown[qualified(node.domain, node.type)];
    } else if (may_have_changed(node, opset)) {
      ++found.unknown[skiff::format("{} of opset {} (known up to opset {})", node.type, opset,
                                    kNewestKnownOpset)];
    }
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.graph) survey(*attribute.graph, opset, depth + 1, found);
    }
  }
}

void GraphImporter::check_operators(int64_t opset) const {
  Survey found;
  survey(model_.graph, opset, 0, found);
  if (found.unknown.empty()) return;
  std::vector<std::string> entries;
  std::string advice;
  for (const auto& [name, count] : found.unknown) {
    entries.push_back(count == 1 ? name : skiff::format("{} ({} nodes)", name, count));
    const std::string_view text = advice_on(name);
    if (advice.find(text) == std::string::npos)
      advice += skiff::format(". As for {}, {}", name, text);
  }
  unsupported("the model needs ONNX operators that Skiff lacks: {}{}{}", join(entries, ", "),
              advice, kCustomOperatorAdvice);
}

Items GraphImporter::lower(const GraphProto& graph, Scope& scope) {
  check_nesting(scope.depth);
  // Functions that each call the next twice would let a small file expand without end.
  walked_nodes_ += std::max<int64_t>(std::ssize(graph.nodes), 1);
  check_node_count(walked_nodes_);
  budget_.spend(graph.inputs.size() + graph.initializers.size() + graph.outputs.size(),
                sizeof(ValueId));
  for (const TensorProto& tensor : graph.initializers) {
    scope.names.add(tensor.name, constants_.of(tensor, scope.depth > 0));
  }
  for (const SparseTensorProto& tensor : graph.sparse_initializers) {
    scope.names.add(tensor.values.name, constants_.of(tensor));
  }
  size_t held = 0;
  for (const NodeProto& node : graph.nodes) {
    lower_node(node, scope);
    const size_t bytes = sequence_bytes(node, scope);
    budget_.spend(bytes);
    held += bytes;
  }
  budget_.give_back(held);
  Items outputs;
  for (const ValueInfoProto& output : graph.outputs) outputs.push_back(scope.look_up(output.name));
  return outputs;
}

/// A node's name may be empty or repeated, and the name of its output is the next best.
std::string GraphImporter::unique_name(const NodeProto& node, const Scope& scope) {
  std::string_view own = node.name;
  if (own.empty() && !node.outputs.empty()) own = node.outputs[0];
  if (own.empty()) own = node.type;
  std::string stem(shortened(own));
  if (scope.caller != nullptr) stem = std::string(shortened(scope.caller->name() + "/" + stem));
  int& uses = name_uses_[stem];
  std::string name = stem;
  while (++uses > 1) {
    name = skiff::format("{}#{}", stem, uses);
    if (name_uses_.add(name, 1)) break;
  }
  return name;
}

void GraphImporter::lower_node(const NodeProto& node, Scope& scope) {
  const std::string name = unique_name(node, scope);
  try {
    require(scope.opset > 0 || !node.domain.empty(),
            "the model is cut short or damaged: it names no opset for ONNX's own operators");
    builder_.set_name(name);
    const Call call(context_, scope, node, name);
    call.pay_for_nodes(1 + node.inputs.size() + node.outputs.size());
    const Items results = lower_call(node, call, scope);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!call.wants(i)) continue;
      if (i >= results.size()) unsupported("output {} is not supported", i);
      scope.names[node.outputs[i]] = results[i];
    }
  } catch (const Error&) {
    rethrow_within(skiff::format("{} '{}'", node.type, name));
  }
}

Items GraphImporter::lower_call(const NodeProto& node, const Call& call, const Scope& scope) {
  if (auto own = find_custom(node)) return lower_custom(call, std::move(own));
  // A function's body says all that the function means, so what it leaves unread does not matter.
  if (const FunctionProto* function = find_function(node)) {
    return lower_function(*function, call, scope);
  }
  const OperatorImporter* importer = find_importer(node);
  if (importer == nullptr) unsupported("Skiff lacks this operator");
  Items results = (*importer)(call);
  call.refuse_unread();
  return results;
}

Items GraphImporter::lower_function(const FunctionProto& function, const Call& call,
                                    const Scope& outer) {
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
