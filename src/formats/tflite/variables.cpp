#include "formats/tflite/variables.h"

namespace skiff::tflite {
namespace {

/// A READ_VARIABLE or an ASSIGN_VARIABLE.
struct Access {
  std::string resource;  ///< empty where the handle is an argument of the subgraph
  const TensorDef* value;
  bool assigns;
};

std::vector<Access> accesses_in(const Subgraph& graph) {
  std::map<int64_t, std::string> handles;
  std::vector<Access> accesses;
  for (const OperatorDef& op : graph.operators) {
    if (op.name == "VAR_HANDLE" && !op.outputs.empty()) handles[op.outputs[0]] = resource_name(op);
    const bool assigns = op.name == "ASSIGN_VARIABLE" && op.inputs.size() == 2 && op.inputs[1] >= 0;
    if (assigns || (op.name == "READ_VARIABLE" && !op.inputs.empty() && !op.outputs.empty())) {
      accesses.push_back(
          {handles[op.inputs[0]], &graph.tensors[assigns ? op.inputs[1] : op.outputs[0]], assigns});
    }
  }
  return accesses;
}

Type state_type(const TensorDef& tensor) {
  return {tensor.is_quantized() ? DType::kFloat32 : tensor.dtype(), Shape(tensor.signature)};
}

}  // namespace

std::string resource_name(const OperatorDef& handle) {
  const std::string container = handle.options.string(0);
  const std::string name = (container.empty() ? "" : container + "/") + handle.options.string(1);
  return name.empty() ? "variable" : name;
}

void Variables::find_state(const ModelDef& model, const std::set<int64_t>& used,
                           const std::set<int64_t>& initializers) {
  is_initialized_ = true;
  std::set<std::string> assigned;
  std::vector<Access> own;
  for (int64_t index = 0; index < std::ssize(model.subgraphs); ++index) {
    if (initializers.contains(index)) continue;
    for (const Access& access : accesses_in(model.subgraphs[index])) {
      if (access.assigns) assigned.insert(access.resource);
      if (used.contains(index)) own.push_back(access);
    }
  }
  const auto may_change = [&](const std::string& name) {
    return assigned.contains(name) || assigned.contains("");
  };
  for (const Access& access : own) {
    if (!access.resource.empty() && may_change(access.resource))
      add_resource(access.resource, *access.value);
  }
  if (std::any_of(own.begin(), own.end(),
                  [](const Access& access) { return access.resource.empty(); })) {
    for (const auto& [name, value] : constants_) {
      if (may_change(name)) add_resource(name, {});
    }
  }
  for (const int64_t index : used) {
    for (const TensorDef& tensor : model.subgraph(index).tensors) {
      if (!tensor.is_variable) continue;
      tensors_[&tensor] = state.size();
      state.push_back({tensor.name, state_type(tensor)});
    }
  }
}

void Variables::add_resource(const std::string& resource, const TensorDef& declared) {
  if (!resources_.emplace(resource, state.size()).second) return;
  const auto first = constants_.find(resource);
  if (first == constants_.end()) return state.push_back({resource, state_type(declared)});
  const bool may_grow = !Shape(declared.signature).is_fixed();
  state.push_back(
      {resource, may_grow ? state_type(declared) : first->second.type(), first->second});
}

Var Variables::read(const std::string& resource) const {
  if (const auto found = resources_.find(resource); found != resources_.end())
    return state[found->second].value;
  const auto found = constants_.find(resource);
  require(found != constants_.end(), "the variable '{}' is never assigned", resource);
  return found->second;
}

void Variables::assign(const std::string& resource, Var value) {
  const auto found = resources_.find(resource);
  if (found == resources_.end() && is_initialized_) {
    unsupported("the variable '{}' has no first value", resource);
  }
  (found != resources_.end() ? state[found->second].value : constants_[resource]) = value;
}

size_t Variables::index_of(const TensorDef& tensor) const {
  const auto found = tensors_.find(&tensor);
  require(found != tensors_.end(), "tensor '{}' is not a variable", tensor.name);
  return found->second;
}

bool Variables::starts_as_zeros() const {
  return std::all_of(state.begin(), state.end(), [](const Variable& variable) {
    if (!variable.value) return true;
    const Tensor first = variable.value.constant();
    const auto* bytes = static_cast<const char*>(first.data());
    return first && std::all_of(bytes, bytes + first.bytes(), [](char byte) { return byte == 0; });
  });
}

Vars Variables::values() const {
  Vars all;
  for (const Variable& variable : state) all.push_back(variable.value);
  return all;
}

void Variables::set_values(std::span<const Var> values) {
  for (size_t i = 0; i < state.size(); ++i) state[i].value = values[i];
}

}  // namespace skiff::tflite
