// An operator as its importer sees it, and the rows of the importers' tables.
#pragma once

#include <variant>

#include "formats/tflite/item.h"
#include "formats/tflite/schema.h"
#include "formats/tflite/variables.h"

namespace skiff::tflite {

/// What an importer may need of the whole model.
class Context {
 public:
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// Adds a subgraph's operators, and returns its outputs.
  virtual Items run(int64_t subgraph, const Items& arguments) = 0;

  const ModelDef& model;
  Builder builder;
  Variables variables;

 protected:
  explicit Context(const ModelDef& parsed) : model(parsed) {}
  virtual ~Context() = default;
};

struct Call {
  Context& context;
  const Subgraph& graph;
  const OperatorDef& op;
  Items items;  ///< one for each input

  Builder& builder() const { return context.builder; }

  /// These throw Error for an absent operand.
  const TensorDef& input(size_t slot) const;
  const TensorDef& output(size_t slot = 0) const;
  const Item& item(size_t slot) const;
  /// In the file's order.
  Var operator[](size_t slot) const { return item(slot).in_file_order(); }
  Var image(size_t slot, int rank = 4) const { return item(slot).in_order(channels_first(rank)); }
  /// int64 [n]
  Var integers(size_t slot) const { return flatten(cast((*this)[slot], DType::kInt64)); }
  /// Throws Unsupported unless the operand is a constant.
  Ints known(size_t slot) const;
  int64_t known_number(size_t slot) const;
  /// Item::folded, or absent if the operand is.
  Var plain(size_t slot) const { return has(slot) ? item(slot).folded() : Var(); }

  bool has(size_t slot) const { return slot < op.inputs.size() && op.inputs[slot] >= 0; }

  // The options, by their slots in the operator's table.
  int64_t integer(int slot, int32_t absent = 0) const { return op.options.number(slot, absent); }
  float number(int slot) const { return op.options.number<float>(slot); }
  int choice(int slot) const { return op.options.number<uint8_t>(slot); }
  bool flag(int slot) const { return choice(slot) != 0; }
};

/// Applies one of the schema's ActivationFunctionType.
Var activated(Var x, int function);

enum Trait : uint8_t {
  kImages = 1,    ///< it wants its operands with their channels first
  kAnyOrder = 2,  ///< its result has the order of its operands
  kCopies = 4,    ///< its results hold only levels of one operand, whatever their scale
  kJoins = 8,     ///< it rescales its operands, unless they have the result's scale
  kComplex = 16,  ///< it takes complex numbers
};

struct OperatorImporter {
  std::string_view name;
  /// The first two are element-wise formulas, and so work in any order. A Var that comes of a Call
  /// is in the file's order.
  std::variant<Var (*)(Var), Var (*)(Var, Var), Var (*)(const Call&), Item (*)(const Call&),
               Items (*)(const Call&)>
      lowering;
  uint8_t traits = 0;

  bool has(Trait trait) const {
    return (traits & trait) != 0 || (trait == kAnyOrder && lowering.index() < 2);
  }
  Items operator()(const Call& call) const;
};

using OperatorImporters = std::span<const OperatorImporter>;

}  // namespace skiff::tflite
