#include "formats/paddle/lower/custom.h"

#include "builder/custom.h"
#include "formats/paddle/name_list.h"

namespace skiff::paddle {
namespace {

/// Paddle's notes on where an operator came from.
constexpr std::string_view kOriginAttributes =
    "op_callstack op_device op_namescope op_role op_role_var struct_name";

/// A program does not tell a list of one from a single value.
NodeAttributes::Value custom_value(const Strings& texts) {
  if (texts.size() == 1) return texts[0];
  return texts;
}

template <class Number>
NodeAttributes::Value custom_value(const std::vector<Number>& numbers) {
  return Tensor::copy_of(numbers.size() == 1 ? Shape() : Shape{std::ssize(numbers)}, numbers);
}

/// An empty slot, or an empty name, is one absent input.
Vars custom_inputs(const Call& call) {
  Vars inputs;
  for (const auto& [slot, names] : call.op().inputs) {
    if (names.empty()) inputs.emplace_back();
    for (size_t i = 0; i < names.size(); ++i) {
      const VariableValue content = names[i].empty() ? VariableValue() : call.content(slot, i);
      if (content.is_array()) unsupported("a custom operator cannot take an array of tensors");
      inputs.push_back(content.tensor);
    }
  }
  return inputs;
}

}  // namespace

void import_custom(const Call& call, std::shared_ptr<const CustomOperator> definition) {
  NodeAttributes attributes;
  for (const auto& [name, value] : call.op().attributes) {
    if (is_among(name, kOriginAttributes)) continue;
    attributes.values[name] =
        std::visit([](const auto& list) { return custom_value(list); }, value);
  }
  Strings outputs;
  for (const auto& [slot, names] : call.op().outputs) {
    outputs.insert(outputs.end(), names.begin(), names.end());
  }
  const Vars results = add_custom(call.builder(), std::move(definition), std::move(attributes),
                                  custom_inputs(call), outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) call.interpreter().assign(outputs[i], {results[i]});
}

}  // namespace skiff::paddle
