// The graph: values in single-assignment form, and nodes in an order in which they can run.
//
// One form serves from import to kernel selection. After import a size may be kFree and even a
// rank unknown; specialising to the input shapes (passes/specialize.h) fixes them all.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/ops.h"
#include "skiff/tensor.h"

namespace skiff {

/// An index into Graph::values.
using ValueId = int32_t;
inline constexpr ValueId kNone = -1;

struct Type {
  DType dtype = DType::kFloat32;
  Shape shape;
  bool ranked = true;  ///< if not, `shape` is empty and means nothing

  static Type of(const Tensor& tensor) { return {tensor.dtype(), tensor.shape()}; }
  static Type unranked(DType dtype) { return {dtype, {}, false}; }
  bool is_fixed() const { return ranked && shape.is_fixed(); }
  /// For a fixed type.
  int64_t bytes() const;
  bool operator==(const Type&) const = default;
};

/// "float32[1,3,?,?]"
std::string to_string(const Type& type);

struct Value {
  Type type;
  Tensor constant;  ///< false unless the elements are known
};

struct Node {
  Op op;
  std::vector<ValueId> inputs;  ///< kNone for an absent operand
  std::vector<ValueId> outputs;
  /// The layer in the source file, for messages, profiles and precision plans. The nodes that one
  /// layer lowers to share it.
  std::string name;

  template <class T>
  const T* as() const {
    return std::get_if<T>(&op);
  }
  template <class T>
  bool is() const {
    return std::holds_alternative<T>(op);
  }
  bool has(size_t slot) const { return slot < inputs.size() && inputs[slot] != kNone; }
  ValueId output() const { return outputs[0]; }
};

/// "Conv 'conv1'"
std::string describe(const Node& node);

struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;

  const Type& type(ValueId id) const { return values[id].type; }
  const Shape& shape(ValueId id) const { return values[id].type.shape; }
  DType dtype(ValueId id) const { return values[id].type.dtype; }
  const Tensor& constant(ValueId id) const { return values[id].constant; }
  bool is_constant(ValueId id) const { return id != kNone && static_cast<bool>(constant(id)); }

  ValueId add_value(const Type& type);
  ValueId add_input(const Type& type);
  ValueId add_constant(Tensor tensor);
  /// Appends a node, with outputs typed by its shape rule, which throws Error on bad operands.
  /// Trailing optional operands may be left out. Returns the first output.
  ValueId add_node(Op op, std::vector<ValueId> operands, std::string name = {});
};

/// Who makes and who reads each value. It is a snapshot, and does not follow later changes.
struct Uses {
  explicit Uses(const Graph& graph);

  std::vector<int> producer;  ///< a node's index, or -1 for inputs and constants
  std::vector<int> count;     ///< the node inputs and graph outputs that name the value
  std::vector<int> last;      ///< the last node to read it; nodes.size() for an output; else -1
};

/// Drops the nodes and constants that no output needs. Values keep their ids.
void remove_dead_code(Graph& graph);

}  // namespace skiff
