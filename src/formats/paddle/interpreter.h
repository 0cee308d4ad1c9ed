// Walks a ProgramDesc's operators in order, keeping what each variable holds, and so builds the
// graph.
#pragma once

#include <set>

#include "builder/builder.h"
#include "formats/paddle/program.h"

namespace skiff::paddle {

/// A list of tensors of one type and rank. They may differ in size, and a loop may grow the list,
/// so it is packed into three tensors of rank 1.
struct TensorArray {
  Var elements;   ///< those of all the items, one item after another
  Var counts;     ///< int64: each item's number of elements
  Var shapes;     ///< int64: each item's sizes
  int rank = -1;  ///< of the items; -1, and the type a guess, until one has been written
};

/// What a variable holds: a tensor, an array, or nothing yet.
struct VariableValue {
  Var tensor;
  TensorArray array;
  /// Paddle keeps quantised values in floats. These are the same numbers in an integer type.
  Var quantized;
  /// For an output that its operator's importer leaves out: the slot.
  std::string_view omitted;

  bool is_array() const { return static_cast<bool>(array.elements); }
  explicit operator bool() const { return tensor || is_array(); }
};

/// What is known of a VariableValue once the branch or loop body that made it has been closed.
struct VariableType {
  Type type;
  bool is_array = false;
  int item_rank = -1;
};

/// A variable of the interpreter's own: whether every `assert` so far has held.
inline constexpr const char* kAssertionsHold = "/assertions hold";

/// The numbers of a control-flow operator's blocks.
Ints blocks_inside(const Operator& op);

class Interpreter {
 public:
  /// Adds one operator to the graph, under a layer's name. It may run other blocks.
  using ImportOperator = void (*)(Interpreter&, const Operator&, const std::string& name);

  Interpreter(const ProgramDesc& source, ImportOperator import_operator);

  void run_block(int64_t index);
  /// The variables that a block, or one inside it, writes and that outlive it.
  std::set<std::string> written_by(int64_t index) const;

  /// Nothing if the variable has not been written.
  VariableValue find(std::string_view name) const;
  void assign(const std::string& name, const VariableValue& content) {
    scopes_.back()[name] = content;
  }
  /// Builds a sub-graph's body, and then forgets what it wrote, which is of no use outside it.
  Vars enclosed(const std::function<Vars()>& build);
  /// Null if no block declares it.
  const Variable* declared(std::string_view name) const;

  /// Whether a convolution or a MatMul depends on the variable.
  bool reaches_layer(std::string_view name);

  const ProgramDesc& program;
  Builder builder;
  /// For each control-flow operator that has been surveyed, the types of what it writes.
  std::map<const Operator*, ByName<VariableType>> surveys;

 private:
  ImportOperator import_operator_;
  std::vector<ByName<VariableValue>> scopes_{
      1};  ///< what each open body has written, innermost last
  std::map<std::string_view, const Variable*> declarations_;
  std::optional<std::set<std::string_view>> layer_sources_;
  int64_t budget_ = 0;
};

}  // namespace skiff::paddle
