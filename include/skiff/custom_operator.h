// Operators that an application brings for its own models. docs/custom-operators.md is a tutorial.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "skiff/tensor.h"

namespace skiff {

/// What is known of one of a node's inputs or outputs.
struct TensorType {
  DType dtype = DType::kFloat32;
  /// kFree marks a size that is not known yet. Absent where not even the rank is.
  std::optional<Shape> shape;
  /// False for an optional input that the node leaves out.
  bool is_present = true;
};

/// A node's attributes. The accessors throw Error for one that is missing, or of another kind.
struct SKIFF_API NodeAttributes {
  /// A number is an int64 or float64 tensor of rank 0, and a list of numbers has rank 1.
  using Value = std::variant<Tensor, std::string, std::vector<std::string>>;
  std::map<std::string, Value> values;

  bool has(const std::string& name) const { return values.contains(name); }
  /// `fallback` stands for one that is missing.
  int64_t integer(const std::string& name, std::optional<int64_t> fallback = {}) const;
  double number(const std::string& name, std::optional<double> fallback = {}) const;
  std::string text(const std::string& name, std::optional<std::string> fallback = {}) const;
  /// A single value also counts as a list.
  std::vector<int64_t> integers(const std::string& name) const;
  std::vector<double> numbers(const std::string& name) const;
  std::vector<std::string> texts(const std::string& name) const;
  const Tensor& tensor(const std::string& name) const;
};

/// Both functions run on the thread that loads or runs the model, so several may be in them at
/// once. A std::exception from either becomes an Error that names the node.
struct CustomOperator {
  /// ONNX's domain and name, as in "com.example.Shift"; Paddle's type; or TFLite's custom code.
  std::string name;
  /// The outputs' types. It is called as the model loads, when sizes may be free, and again before
  /// each call of the kernel. A size that depends on the data may stay kFree.
  std::function<std::vector<TensorType>(std::span<const TensorType>, const NodeAttributes&)> shape;
  /// The outputs. It must not change its inputs, nor keep them. An absent one is a false tensor.
  std::function<std::vector<Tensor>(std::span<const Tensor>, const NodeAttributes&)> kernel;
};

}  // namespace skiff
