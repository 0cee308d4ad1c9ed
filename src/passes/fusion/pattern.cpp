// A backtracking search. What is left to match is a list of goals on the stack, so that a late
// failure can still try the other side of an early `|`. A call that fails leaves no bindings.
#include "passes/fusion/pattern.h"

#include <algorithm>

namespace skiff::fusion {

struct Pattern::Element {
  enum Kind : uint8_t { kAny, kConstant, kNumber, kNode, kFunction, kEither, kWhere };
  Kind kind;
  std::vector<Pattern> operands;
  std::optional<size_t> op;  ///< that must make the value; it turns most nodes away at once
  Fn fn = Fn::kInput;
  std::optional<double> number;
  std::function<bool(const Matcher&)> condition;
  bool (*test)(const Graph&, const Node&) = nullptr;  ///< of that node, before its operands
};

struct Matcher::Goal {
  const Pattern::Element& element;
  Subject subject;
  const Goal* next = nullptr;
  bool is_condition = false;  ///< all that is left of the element is its condition
};

using Element = Pattern::Element;

Pattern::Pattern(Element made) : element(std::make_shared<const Element>(std::move(made))) {}
Pattern::Pattern(double number) : Pattern({.kind = Element::kNumber, .number = number}) {}

Pattern Pattern::where(std::function<bool(const Matcher&)> condition) const {
  return Pattern({.kind = Element::kWhere,
                  .operands = {*this},
                  .op = element->op,
                  .condition = std::move(condition)});
}

Pattern Pattern::where(bool (*condition)(const Graph&, const Node&)) const {
  assert(element->op);
  return Pattern(
      {.kind = Element::kWhere, .operands = {*this}, .op = element->op, .test = condition});
}

Pattern any() { return Pattern(Element{Element::kAny}); }
Pattern constant() { return Pattern(Element{Element::kConstant}); }
Pattern number() { return Pattern(Element{Element::kNumber}); }

Pattern node(size_t op, std::vector<Pattern> operands) {
  return Pattern({Element::kNode, std::move(operands), op});
}

Pattern map(Fn fn, const Pattern& x) {
  assert(info(fn).arity == 1);
  return Pattern({.kind = Element::kFunction, .operands = {x}, .fn = fn});
}

Pattern map(Fn fn, const Pattern& a, const Pattern& b) {
  assert(info(fn).arity == 2);
  return Pattern({.kind = Element::kFunction, .operands = {a, b}, .fn = fn});
}

Pattern operator|(const Pattern& first, const Pattern& second) {
  return Pattern({Element::kEither, {first, second}});
}

bool Matcher::operator()(const Pattern& pattern, const Node& last) {
  bindings_.clear();
  if (pattern.element->op && pattern.element->op != last.op.index()) return false;
  const Goal goal{*pattern.element, {last.output()}};
  return solve(&goal);
}

ValueId Matcher::operator[](const Pattern& pattern) const {
  assert(has(pattern) && bound(*pattern.element)->value != kNone);
  return bound(*pattern.element)->value;
}

const Node& Matcher::node(const Pattern& pattern) const {
  assert(producer((*this)[pattern]) != nullptr);
  return *producer((*this)[pattern]);
}

double Matcher::number(const Pattern& pattern) const {
  assert(has(pattern) && bound(*pattern.element)->number);
  return *bound(*pattern.element)->number;
}

std::vector<int> Matcher::nodes() const {
  std::vector<int> indices;
  for (const auto& [element, subject] : bindings_) {
    const bool covers = element->kind == Element::kNode || element->kind == Element::kFunction;
    if (covers && subject.value != kNone) indices.push_back(uses.producer[subject.value]);
  }
  std::sort(indices.begin(), indices.end());
  indices.erase(std::unique(indices.begin(), indices.end()), indices.end());
  return indices;
}

const Matcher::Subject* Matcher::bound(const Element& element) const {
  for (const auto& [known, subject] : bindings_) {
    if (known == &element) return &subject;
  }
  return nullptr;
}

const Node* Matcher::producer(ValueId id) const {
  return id == kNone || uses.producer[id] < 0 ? nullptr : &graph.nodes[uses.producer[id]];
}

bool Matcher::solve(const Goal* goal) {
  if (goal == nullptr) return true;
  const Element& element = goal->element;
  if (goal->is_condition) return element.condition(*this) && solve(goal->next);
  const Node* maker = producer(goal->subject.value);
  if (element.op && (maker == nullptr || maker->op.index() != element.op)) return false;
  if (element.test != nullptr && !element.test(graph, *maker)) return false;
  if (const Subject* earlier = bound(element))
    return *earlier == goal->subject && solve(goal->next);
  bindings_.emplace_back(&element, goal->subject);
  if (solve_unbound(*goal)) return true;
  bindings_.pop_back();
  return false;
}

template <class SubjectAt>
bool Matcher::solve_operands(const Element& element, size_t count, const SubjectAt& subject_at,
                             const Goal* next) {
  if (count == 0) return solve(next);
  const Goal last{*element.operands[count - 1].element, subject_at(count - 1), next};
  return solve_operands(element, count - 1, subject_at, &last);
}

bool Matcher::solve_unbound(const Goal& goal) {
  const Element& element = goal.element;
  const Subject& subject = goal.subject;
  const auto solve_as = [&](const Pattern& pattern, const Goal* next) {
    const Goal inner{*pattern.element, subject, next};
    return solve(&inner);
  };
  switch (element.kind) {
    case Element::kAny: return subject.value != kNone && solve(goal.next);
    case Element::kConstant: return graph.is_constant(subject.value) && solve(goal.next);
    case Element::kNumber:
      return subject.number && (!element.number || element.number == subject.number) &&
             solve(goal.next);
    case Element::kNode: {
      const Node& maker = *producer(subject.value);
      const auto operand = [&](size_t slot) { return Subject{maker.inputs[slot]}; };
      return maker.output() == subject.value && maker.inputs.size() >= element.operands.size() &&
             solve_operands(element, element.operands.size(), operand, goal.next);
    }
    case Element::kFunction: return solve_function(goal);
    case Element::kEither:
      return solve_as(element.operands[0], goal.next) || solve_as(element.operands[1], goal.next);
    case Element::kWhere: {
      const Goal condition{element, subject, goal.next, true};
      return solve_as(element.operands[0], element.condition ? &condition : goal.next);
    }
  }
  return false;
}

bool Matcher::solve_function(const Goal& goal) {
  const bool is_within = goal.subject.map != nullptr;
  const Node* host = is_within ? goal.subject.map : producer(goal.subject.value);
  if (host == nullptr || !host->is<op::Map>()) return false;
  const std::vector<Term>& terms = host->as<op::Map>()->expr.terms;
  const Term& term = is_within ? terms[goal.subject.term] : terms.back();
  if (term.fn != goal.element.fn) return false;

  const auto argument = [&](size_t position) {
    const Term& given = terms[term.args[position]];
    return given.fn == Fn::kInput      ? Subject{host->inputs[given.args[0]]}
           : given.fn == Fn::kConstant ? Subject{.number = given.value}
                                       : Subject{.map = host, .term = term.args[position]};
  };
  const auto swapped = [&](size_t position) { return argument(1 - position); };
  const bool commutes =
      term.fn == Fn::kAdd || term.fn == Fn::kMul || term.fn == Fn::kMin || term.fn == Fn::kMax;
  return solve_operands(goal.element, goal.element.operands.size(), argument, goal.next) ||
         (commutes && solve_operands(goal.element, 2, swapped, goal.next));
}

}  // namespace skiff::fusion
