// One operator as its importer sees it: inputs as Vars, attributes with defaults, and outputs.
//
// Paddle lets a tensor stand in for most attributes, in a slot that differs from operator to
// operator. The accessors look there first, so an importer only names the attribute: integers() and
// scalar() take whatever the model computes, and the others need it to be a constant.
//
// A Call notes what its importer reads and sets, and refuse_unread() refuses the rest. Asking
// whether something is there does not count as reading it.
#pragma once

#include "base/error.h"
#include "formats/paddle/interpreter.h"

namespace skiff::paddle {

class Call {
 public:
  Call(Interpreter& interpreter, const Operator& op, std::string name = {})
      : interpreter_(interpreter), op_(op), name_(std::move(name)) {}

  Interpreter& interpreter() const { return interpreter_; }
  Builder& builder() const { return interpreter_.builder; }
  const ProgramDesc& program() const { return interpreter_.program; }
  const Operator& op() const { return op_; }
  const std::string& name() const { return name_; }

  /// These are empty for an absent slot.
  const Strings& input_names(std::string_view slot) const { return names_in(op_.inputs, slot); }
  const Strings& output_names(std::string_view slot) const { return names_in(op_.outputs, slot); }
  bool has(std::string_view slot) const { return !input_names(slot).empty(); }

  /// These throw Error for an absent slot.
  VariableValue content(std::string_view slot, size_t index = 0) const;
  Var input(std::string_view slot) const;
  Vars inputs(std::string_view slot) const;
  Var x() const { return input("X"); }
  /// An input whose sizes from `first_axis` on are needed now. Those that are not known yet are
  /// taken from its declaration, and a run that proves them wrong fails.
  Var sized(std::string_view slot, int64_t first_axis) const;
  /// An absent Var for an absent slot.
  Var optional(std::string_view slot) const { return has(slot) ? input(slot) : Var(); }

  /// Whether the attribute is there and not an empty list, or a tensor stands in for it.
  bool given(std::string_view attribute) const;
  /// This and integer() refuse what takes more than 32 bits, so that sums of them cannot overflow.
  Ints ints(std::string_view attribute, Ints fallback = {}) const;
  Floats floats(std::string_view attribute, Floats fallback = {}) const;
  int64_t integer(std::string_view attribute, int64_t fallback) const;
  /// For an attribute without a default.
  int64_t integer(std::string_view attribute) const;
  double number(std::string_view attribute, double fallback) const;
  bool flag(std::string_view attribute, bool fallback = false) const;
  std::string text(std::string_view attribute, std::string_view fallback = "") const;
  /// A text that must be one of the words of `allowed`. The first is its default.
  std::string choice(std::string_view attribute, std::string_view allowed) const;
  DType dtype(std::string_view attribute, DType fallback) const;

  /// int64, of rank 1.
  Var integers(std::string_view attribute, const Ints& fallback = {}) const;
  /// Of rank 0.
  Var scalar(std::string_view attribute, double fallback, DType dtype) const;

  /// These do nothing for an absent slot.
  void set(std::string_view slot, Var value) const;
  void set(std::string_view slot, const Vars& values) const;
  void set(std::string_view slot, const VariableValue& content, size_t index = 0) const;

  /// Says that the operator's other settings leave these attributes and inputs without effect.
  void overridden(std::string_view names) const;
  bool was_read(std::string_view name) const { return read_.contains(name); }
  bool was_set(std::string_view slot) const { return set_.contains(slot); }

 private:
  /// Notes an attribute as read, along with the slots that may stand in for it.
  void note(std::string_view attribute) const;
  /// The slot whose tensors stand in for an attribute; empty if there is none.
  std::string_view stand_in(std::string_view attribute) const;
  Var tensor(std::string_view slot, size_t index) const;
  template <class List>
  List numbers(std::string_view attribute, List fallback) const;

  Interpreter& interpreter_;
  const Operator& op_;
  std::string name_;
  mutable std::set<std::string, std::less<>> read_;
  mutable std::set<std::string, std::less<>> set_;
};

}  // namespace skiff::paddle
