#include "ir/custom.h"

#include "base/convert.h"
#include "base/error.h"

namespace skiff {
namespace {

thread_local const CustomOperatorScope* operators_in_force = nullptr;

/// Makes an Error of whatever the application's function throws.
template <class Function>
auto call_application(const char* role, const Function& function) {
  try {
    return function();
  } catch (const std::exception& error) {
    fail("its {} failed: {}", role, error.what());
  }
}

Type checked_type(const TensorType& given) {
  require(given.is_present && given.dtype <= kLastDType, "it has no type");
  const Type type = given.shape ? Type{given.dtype, *given.shape} : Type::unranked(given.dtype);
  check_size(type);
  return type;
}

bool has_type(const Tensor& tensor, const Type& type) {
  const Shape& shape = tensor.shape();
  return tensor.dtype() == type.dtype &&
         (!type.ranked ||
          std::equal(shape.begin(), shape.end(), type.shape.begin(), type.shape.end(), may_equal));
}

}  // namespace

CustomOperatorScope::CustomOperatorScope(std::span<const CustomOperator> operators)
    : outer_(operators_in_force) {
  for (const CustomOperator& given : operators) {
    require(!given.name.empty() && given.shape && given.kernel,
            "the custom operator '{}' needs a name, a shape function and a kernel", given.name);
    const bool is_new =
        operators_.emplace(given.name, std::make_shared<const CustomOperator>(given)).second;
    require(is_new, "two custom operators are named '{}'", given.name);
  }
  operators_in_force = this;
}

CustomOperatorScope::~CustomOperatorScope() { operators_in_force = outer_; }

std::shared_ptr<const CustomOperator> CustomOperatorScope::find(std::string_view name) {
  if (operators_in_force == nullptr) return nullptr;
  const auto found = operators_in_force->operators_.find(name);
  return found == operators_in_force->operators_.end() ? nullptr : found->second;
}

std::vector<Type> CustomNode::infer(std::span<const TensorType> inputs, size_t outputs) const {
  const std::vector<TensorType> given =
      call_application("shape function", [&] { return definition->shape(inputs, attributes); });
  require(given.size() >= outputs, "it has {} outputs, but its shape function gave {}", outputs,
          given.size());
  std::vector<Type> types;
  for (const TensorType& type : given) {
    try {
      types.push_back(checked_type(type));
    } catch (const Error&) {
      rethrow_within(skiff::format("output {} of its shape function", types.size()));
    }
  }
  return types;
}

std::vector<Tensor> CustomNode::run(std::span<const Tensor> operands) const {
  std::vector<Tensor> inputs(input_types.size());
  std::vector<TensorType> types(inputs.size(), {.is_present = false});
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!operands[i]) continue;
    inputs[i] = convert(operands[i], input_types[i]);
    types[i] = {input_types[i], inputs[i].shape()};
  }
  const std::vector<Type> expected = infer(types, output_types.size());
  std::vector<Tensor> results =
      call_application("kernel", [&] { return definition->kernel(inputs, attributes); });
  require(results.size() == expected.size(),
          "its kernel gave {} outputs, but its shape function {}", results.size(), expected.size());
  results.resize(output_types.size());
  for (size_t i = 0; i < results.size(); ++i) {
    Tensor& result = results[i];
    require(result && result.opencl_buffer() == nullptr,
            "its kernel gave no tensor on the host as output {}", i);
    require(has_type(result, expected[i]),
            "its kernel gave {} as output {}, but its shape function {}", Type::of(result), i,
            expected[i]);
    require(has_type(result, output_types[i]),
            "output {} is {}, but its shape function gave {} when the model was imported", i,
            Type::of(result), output_types[i]);
    result = convert(result, type_in_graph(result.dtype()));
    if (!result.owner()) result = result.clone();  // the kernel may use that memory again
  }
  return results;
}

}  // namespace skiff
