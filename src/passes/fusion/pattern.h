// Patterns of nodes, written like the formula that they find, and the one matcher for them.
//
//   const Pattern x = any();
//   const Pattern epsilon = number();
//   const Pattern normalized = x / map(Fn::kSqrt, node<op::Reduce>(x * x) + epsilon);
//
//   Matcher match(graph);
//   if (match(normalized, last_node)) use(match[x], match.number(epsilon));
//
// A Pattern that is used twice must match the same thing both times, as `x` does here. Arithmetic
// matches the terms of Maps, whether or not those have been fused with each other. It does not
// enter epilogues: node<op::Conv>() matches a Conv with or without one.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "ir/graph.h"

namespace skiff::fusion {

class Matcher;

struct Pattern {
  struct Element;

  explicit Pattern(Element made);
  /// That very number, as a term of a Map.
  Pattern(double number);

  /// This pattern, where the condition holds once it has matched. If not, other ways are tried.
  Pattern where(std::function<bool(const Matcher&)> condition) const;
  /// The same for a condition on the node of a node<T>(). It is cheaper, as it is tried first.
  Pattern where(bool (*condition)(const Graph&, const Node&)) const;

  std::shared_ptr<const Element> element;
};

/// Any value. The match ends there: what makes the value is no part of it.
Pattern any();
/// A constant tensor.
Pattern constant();
/// Any number in a Map's expression, which is what a constant of one element becomes.
Pattern number();

/// The first result of a node of that operator. Operands past those given may be anything.
Pattern node(size_t op, std::vector<Pattern> operands);
template <class T, class... Operands>
Pattern node(const Operands&... operands) {
  return node(kOpIndex<T>, {operands...});
}

/// A function in a Map. kAdd, kMul, kMin and kMax match their arguments in either order.
Pattern map(Fn fn, const Pattern& x);
Pattern map(Fn fn, const Pattern& a, const Pattern& b);
inline Pattern operator+(const Pattern& a, const Pattern& b) { return map(Fn::kAdd, a, b); }
inline Pattern operator-(const Pattern& a, const Pattern& b) { return map(Fn::kSub, a, b); }
inline Pattern operator*(const Pattern& a, const Pattern& b) { return map(Fn::kMul, a, b); }
inline Pattern operator/(const Pattern& a, const Pattern& b) { return map(Fn::kDiv, a, b); }

/// The first, or else the second.
Pattern operator|(const Pattern& first, const Pattern& second);

class Matcher {
 public:
  /// Between matches a node may be replaced by another that has the same outputs.
  explicit Matcher(const Graph& searched) : graph(searched), uses(searched) {}

  /// Whether the pattern matches with `last` as its last node. The rest tell of that match.
  bool operator()(const Pattern& pattern, const Node& last);

  /// False for a pattern on the side of a `|` that was not taken.
  bool has(const Pattern& pattern) const { return bound(*pattern.element) != nullptr; }
  ValueId operator[](const Pattern& pattern) const;
  const Node& node(const Pattern& pattern) const;
  double number(const Pattern& pattern) const;
  /// The indices of all the nodes that it covers, in running order.
  std::vector<int> nodes() const;

  const Graph& graph;
  const Uses uses;

 private:
  /// What a pattern is held against: a value, a term within a Map, or a number.
  struct Subject {
    ValueId value = kNone;
    const Node* map = nullptr;
    size_t term = 0;
    std::optional<double> number;

    bool operator==(const Subject&) const = default;
  };
  struct Goal;

  const Subject* bound(const Pattern::Element& element) const;
  const Node* producer(ValueId id) const;
  bool solve(const Goal* goal);
  bool solve_unbound(const Goal& goal);
  bool solve_function(const Goal& goal);
  template <class SubjectAt>
  bool solve_operands(const Pattern::Element& element, size_t count, const SubjectAt& subject_at,
                      const Goal* next);

  std::vector<std::pair<const Pattern::Element*, Subject>> bindings_;
};

}  // namespace skiff::fusion
