#include "builder/custom.h"

#include "builder/arithmetic.h"

namespace skiff {

Vars add_custom(Builder& builder, std::shared_ptr<const CustomOperator> definition,
                NodeAttributes attributes, Vars inputs, size_t outputs) {
  if (outputs == 0) return {};
  const auto node = std::make_shared<CustomNode>();
  node->definition = std::move(definition);
  node->attributes = std::move(attributes);
  std::vector<TensorType> types;
  for (Var& input : inputs) {
    TensorType& type = types.emplace_back(TensorType{.is_present = static_cast<bool>(input)});
    if (input) {
      type.dtype = input.dtype();
      if (input.ranked()) type.shape = input.type().shape;
      input = cast(input, type_in_graph(type.dtype));
    }
    node->input_types.push_back(type.dtype);
  }
  node->output_types = node->infer(types, outputs);
  node->output_types.resize(outputs);
  Vars results = builder.add_multi(op::Custom{node}, inputs);
  for (size_t i = 0; i < outputs; ++i) results[i] = cast(results[i], node->output_types[i].dtype);
  return results;
}

}  // namespace skiff
