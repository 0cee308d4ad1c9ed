// Custom operators from C: each callback gets a skiff_node, which collects what it gives.
#include "c_api/handles.h"

struct skiff_node {
  const skiff::NodeAttributes& attributes;
  std::span<const skiff::TensorType> types;
  std::span<const skiff::Tensor> inputs;  ///< only in a kernel
  bool in_kernel = false;
  std::vector<skiff::TensorType> output_types;
  std::vector<skiff::Tensor> outputs;
  std::string failure = "it gave no reason";
};

namespace skiff::c_api {
namespace {

struct NodeFunction {
  skiff_node_function* function;
  void* context;
  std::shared_ptr<const void> owner;

  void operator()(skiff_node& node) const {
    if (function(context, &node) != SKIFF_OK) throw Error(node.failure);
  }
};

CustomOperator operator_of(const char* name, const NodeFunction& shape,
                           const NodeFunction& kernel) {
  const auto infer = [shape](std::span<const TensorType> types, const NodeAttributes& attributes) {
    skiff_node node{attributes, types};
    shape(node);
    return std::move(node.output_types);
  };
  const auto run = [kernel](std::span<const Tensor> inputs, const NodeAttributes& attributes) {
    std::vector<TensorType> types;
    for (const Tensor& x : inputs) types.push_back({x.dtype(), x.shape(), static_cast<bool>(x)});
    skiff_node node{attributes, types, inputs, true};
    kernel(node);
    return std::move(node.outputs);
  };
  return {name, infer, run};
}

/// As attempt(), but the node keeps the message too.
template <class Call>
skiff_status attempt_on(skiff_node* node, const Call& call) noexcept {
  const skiff_status status = attempt([&] { call(*given(node, "node")); });
  if (status != SKIFF_OK && node != nullptr) attempt([&] { node->failure = skiff_last_error(); });
  return status;
}

skiff_array array_of(DType dtype, const Shape* shape, const void* data) {
  const auto code = static_cast<skiff_dtype>(dtype);
  if (shape == nullptr) return {code, -1, nullptr, kFree, data};
  return {code, shape->rank(), shape->begin(), shape->elements(), data};
}

}  // namespace
}  // namespace skiff::c_api

using namespace skiff;
using namespace skiff::c_api;

skiff_status skiff_operators_create(skiff_operators** operators) {
  return create(operators, [] { return new skiff_operators; });
}

skiff_status skiff_operators_add(skiff_operators* operators, const char* name,
                                 skiff_node_function* shape, skiff_node_function* kernel,
                                 skiff_release* release, void* context) {
  const std::shared_ptr<const void> owner = release_later(release, context);
  return attempt([&] {
    require(owner != nullptr, "out of memory");
    given(operators, "operators")
        ->push_back(operator_of(given(name, "name"), {given(shape, "shape"), context, owner},
                                {given(kernel, "kernel"), context, owner}));
  });
}

void skiff_operators_destroy(skiff_operators* operators) { delete operators; }

size_t skiff_node_input_count(const skiff_node* node) {
  return node != nullptr ? node->types.size() : 0;
}

int skiff_node_has_input(const skiff_node* node, size_t index) {
  return index < skiff_node_input_count(node) && node->types[index].is_present ? 1 : 0;
}

skiff_status skiff_node_input(skiff_node* node, size_t index, skiff_array* input) {
  return attempt_on(node, [&](const skiff_node& n) {
    require(skiff_node_has_input(&n, index) != 0, "input {} is missing", index);
    const TensorType& type = n.types[index];
    *given(input, "input") = array_of(type.dtype, type.shape ? &*type.shape : nullptr,
                                      n.in_kernel ? n.inputs[index].data() : nullptr);
  });
}

int skiff_node_has_attribute(const skiff_node* node, const char* name) {
  if (node == nullptr || name == nullptr) return 0;
  const auto& values = node->attributes.values;
  const auto is_named = [&](const auto& entry) { return entry.first == name; };
  return std::any_of(values.begin(), values.end(), is_named) ? 1 : 0;
}

skiff_status skiff_node_integer(skiff_node* node, const char* name, int64_t* value) {
  return attempt_on(node, [&](const skiff_node& n) {
    *given(value, "value") = n.attributes.integer(given(name, "name"));
  });
}

skiff_status skiff_node_number(skiff_node* node, const char* name, double* value) {
  return attempt_on(node, [&](const skiff_node& n) {
    *given(value, "value") = n.attributes.number(given(name, "name"));
  });
}

skiff_status skiff_node_array(skiff_node* node, const char* name, skiff_array* value) {
  return attempt_on(node, [&](const skiff_node& n) {
    const std::string key = given(name, "name");
    const Tensor& tensor = n.attributes.tensor(key);
    *given(value, "value") = array_of(tensor.dtype(), &tensor.shape(), tensor.data());
  });
}

skiff_status skiff_node_text(skiff_node* node, const char* name, size_t index, const char** value) {
  return attempt_on(node, [&](const skiff_node& n) {
    *given(value, "value") = nullptr;
    if (index >= n.attributes.texts(given(name, "name")).size()) return;
    const NodeAttributes::Value& held = n.attributes.values.at(name);
    const auto* list = std::get_if<std::vector<std::string>>(&held);
    *value = (list != nullptr ? (*list)[index] : std::get<std::string>(held)).c_str();
  });
}

skiff_status skiff_node_add_output(skiff_node* node, skiff_dtype dtype, const int64_t* shape,
                                   int32_t rank, void** data) {
  return attempt_on(node, [&](skiff_node& n) {
    if (data != nullptr) *data = nullptr;
    if (n.in_kernel) {
      given(data, "data");
      *data = n.outputs.emplace_back(Tensor::zeros(to_dtype(dtype), to_shape(shape, rank))).data();
    } else {
      n.output_types.push_back(
          {to_dtype(dtype),
           rank == -1 ? std::nullopt : std::optional(to_shape(shape, rank, kFree))});
    }
  });
}

skiff_status skiff_node_fail(skiff_node* node, const char* message) {
  return attempt_on(node, [&](const skiff_node&) { throw Error(given(message, "message")); });
}
