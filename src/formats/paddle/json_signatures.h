// How each Paddle 3 operator is spelt in a ProgramDesc.
//
// Paddle 3 renamed operators and attributes, and made operands positional. Its meanings stayed.
#pragma once

#include <string_view>

namespace skiff::paddle {

/// The lists are words with spaces between them.
struct Signature {
  std::string_view name;
  std::string_view type;          ///< Operator::type; empty if that is `name`
  std::string_view inputs = "X";  ///< a slot, or an attribute's name, for each operand
  std::string_view outputs =
      "Out";  ///< a slot for each result; further results go by their numbers
  std::string_view attributes = "";  ///< pairs: a name in Paddle 3, then the name in a ProgramDesc
};

/// An operator that is not in the table keeps its name, and takes X to Out.
Signature signature_of(std::string_view name);

}  // namespace skiff::paddle
