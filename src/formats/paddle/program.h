// A Paddle program as plain data. Each encoding has a reader that yields one, and lower() does the
// rest, so that the encodings share one set of importers.
//
// Operators, slots and attributes carry the names that Paddle 1 and 2 gave them ("reshape2", "X",
// "Out"). Variables are not in single-assignment form: a name means what was last written to it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/network.h"

namespace skiff::paddle {

using Ints = std::vector<int64_t>;
using Floats = std::vector<double>;
using Strings = std::vector<std::string>;

template <class T>
using ByName = std::map<std::string, T, std::less<>>;

/// A single value is a list of one. Booleans, block numbers and element types are Ints.
/// Importers take either kind of number for the other, as the encodings disagree about
/// widths and kinds.
using Attribute = std::variant<Ints, Floats, Strings>;

/// Stands for a value of a kind that Attribute lacks, so that it is not taken for an absent one.
inline constexpr const char* kUnreadable = "(a value of an unknown kind)";

struct Operator {
  std::string type;
  /// The variables in each slot. An input slot named like an attribute supplies its value.
  ByName<Strings> inputs;
  ByName<Strings> outputs;
  ByName<Attribute> attributes;
};

inline bool is_port(const Operator& op) { return op.type == "feed" || op.type == "fetch"; }

/// Empty for an absent slot.
inline const Strings& names_in(const ByName<Strings>& slots, std::string_view slot) {
  static const Strings kNoNames;
  const auto found = slots.find(slot);
  return found == slots.end() ? kNoNames : found->second;
}

/// What a file declares. The model's inputs and its arrays need one; sizes are only hints.
struct Variable {
  std::optional<DType> dtype;  ///< nothing for a type that Skiff lacks
  Shape shape;
  bool is_array = false;   ///< a list of tensors of that type
  bool parameter = false;  ///< its value is stored beside the program
  int64_t lod_level = 0;   ///< above 0, its rows are sequences of several lengths
  bool ranked = true;      ///< if not, `shape` means nothing
};

struct Block {
  ByName<Variable> variables;
  std::vector<Operator> operators;
};

/// A release of Paddle, numbered as its files do: 2.4.1 is 2004001.
constexpr int64_t release(int64_t first, int64_t second) {
  return first * 1'000'000 + second * 1000;
}

struct ProgramDesc {
  /// The first is the model, with a `feed` or `fetch` operator for each input and output.
  std::vector<Block> blocks;
  ByName<Tensor> parameters;
  std::string format;  ///< for Network::format
  /// Before Paddle 2.5 there were no tensors of rank 0: what is a scalar today had the shape [1].
  bool has_scalars = false;
  /// The release that wrote the file. An operator whose meaning has changed means what it did then.
  int64_t version = INT64_MAX;
  bool from_lite = false;
};

/// The type for one of Paddle's VarType codes; nothing for one that Skiff lacks.
std::optional<DType> dtype_of_code(int64_t code);

}  // namespace skiff::paddle
