// The operators and attributes as files name them. One list serves both reading and writing.
//
// To add an attribute, list it with a default that means what files without it meant. To change
// what an operator means, add a row with the next version, and keep the old row as a conversion.
#pragma once

#include <initializer_list>
#include <string_view>
#include <type_traits>

#include "ir/graph.h"

namespace skiff::native {

/// Moves attributes out of an operator, or into one. One that a file lacks is left as it is.
class Attributes {
 public:
  struct Choice {
    template <class Enum>
    constexpr Choice(const char* text, Enum which)
        : name(text), value(static_cast<uint8_t>(which)) {}
    const char* name;
    uint8_t value;
  };
  using Choices = std::initializer_list<Choice>;

  virtual void list(const char* name, Shape& value) = 0;
  virtual void integer(const char* name, int64_t& value) = 0;
  virtual void real(const char* name, float& value) = 0;
  virtual void dtype(const char* name, DType& value) = 0;
  virtual void expressions(const char* name, std::vector<Expr>& value) = 0;
  virtual void graph(const char* name, std::shared_ptr<const Graph>& value) = 0;
  virtual void custom(const char* name, std::shared_ptr<const CustomNode>& value) = 0;

  void flag(const char* name, bool& value);
  template <class Enum>
  void choice(const char* name, Enum& value, Choices choices) {
    static_assert(std::is_same_v<std::underlying_type_t<Enum>, uint8_t>);
    enumerator(name, reinterpret_cast<uint8_t&>(value), choices);
  }

 protected:
  ~Attributes() = default;
  virtual void enumerator(const char* name, uint8_t& value, Choices choices) = 0;
};

struct StoredOperator {
  const char* name;  ///< with its version: "Conv-1"
  size_t op;         ///< the position in Op
  /// Makes `op` hold this operator, unless it does, and passes every attribute through.
  void (*exchange)(Op& op, Attributes& attributes);
};

std::span<const StoredOperator> stored_operators();
/// Null if there is none.
const StoredOperator* find_operator(std::string_view name);
/// The newest version. Throws Unsupported for what only arises once a graph is given to a device.
const StoredOperator& stored_operator(const Op& op);

}  // namespace skiff::native
