// The graph: values in single-assignment form, and nodes in an order in which they can run.
//
// One form serves from import to kernel selection. After import a size may be kFree and even a
// rank unknown; specialising to the input shapes (passes/specialize.h) fixes them all.
#pragma once

#include <cassert>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/ops.h"
#include "ir/type.h"

namespace skiff {

/// An index into Graph::values.
using ValueId = int32_t;
inline constexpr ValueId kNone = -1;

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
  /// Its sizes follow a decoder's context, so it runs outside the plans (passes/decoder/eager.h).
  bool eager = false;

  template <class T>
  const T* as() const {
    return std::get_if<T>(&op);
  }
  template <class T>
  bool is() const {
    return std::holds_alternative<T>(op);
  }
  bool has(size_t slot) const { return slot < inputs.size() && inputs[slot] != kNone; }
  ValueId output() const {
    assert(!outputs.empty());
    return outputs[0];
  }
};

/// The nodes that a Composite stands for. Any other node is its own only part.
inline std::span<const Node> parts_of(const Node& node) {
  const auto* composite = node.as<op::Composite>();
  return composite != nullptr ? std::span(*composite->parts) : std::span(&node, 1);
}

/// "Conv 'conv1'"
std::string describe(const Node& node);

struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;

  const Value& value(ValueId id) const {
    assert(id >= 0 && id < std::ssize(values));
    return values[id];
  }
  const Type& type(ValueId id) const { return value(id).type; }
  const Shape& shape(ValueId id) const { return type(id).shape; }
  DType dtype(ValueId id) const { return type(id).dtype; }
  const Tensor& constant(ValueId id) const { return value(id).constant; }
  bool is_constant(ValueId id) const { return id != kNone && static_cast<bool>(constant(id)); }

  ValueId add_value(const Type& type);
  ValueId add_input(const Type& type);
  ValueId add_constant(Tensor tensor);
};

/// The nodes in running order, with each Composite replaced by its parts.
std::vector<const Node*> all_parts(const Graph& graph);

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
