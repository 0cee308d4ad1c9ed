// The application's own operators: how importers find them, and what the graph keeps of a node.
//
// Such a node is a dynamic stage. Its types are asked for once, at import, so no pass or planner
// ever calls the application; each run then holds the kernel to them.
#pragma once

#include <memory>
#include <string_view>

#include "ir/type.h"
#include "skiff/custom_operator.h"

namespace skiff {

/// Ends a message about operators that Skiff lacks.
inline constexpr const char* kCustomOperatorAdvice =
    ". To add your own, see docs/custom-operators.md";

/// Offers operators to the importers on this thread, while one model loads.
class CustomOperatorScope {
 public:
  /// Throws Error for an operator that lacks a part, and for two of one name.
  explicit CustomOperatorScope(std::span<const CustomOperator> operators);
  CustomOperatorScope(const CustomOperatorScope&) = delete;
  CustomOperatorScope& operator=(const CustomOperatorScope&) = delete;
  ~CustomOperatorScope();

  /// Among those in force; null if none has the name. It takes the place of Skiff's own.
  static std::shared_ptr<const CustomOperator> find(std::string_view name);

 private:
  std::map<std::string, std::shared_ptr<const CustomOperator>, std::less<>> operators_;
  const CustomOperatorScope* outer_;
};

struct CustomNode {
  std::shared_ptr<const CustomOperator> definition;
  NodeAttributes attributes;
  /// As the definition knows them. The graph has each in its type_in_graph().
  std::vector<DType> input_types;
  std::vector<Type> output_types;

  /// Calls the shape function, which must give at least one type for each output.
  std::vector<Type> infer(std::span<const TensorType> inputs, size_t outputs) const;
  /// Calls both functions, and checks what they give. Operands and results have the graph's types.
  std::vector<Tensor> run(std::span<const Tensor> operands) const;
};

/// The graph computes 16-bit floats in float32.
constexpr DType type_in_graph(DType dtype) {
  return dtype == DType::kFloat16 || dtype == DType::kBFloat16 ? DType::kFloat32 : dtype;
}

}  // namespace skiff
