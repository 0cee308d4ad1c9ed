// Branches and loops.
//
// Paddle's blocks write to outer variables, where If and Loop return values of fixed types. A block
// may be the first to write a variable, or the first to show what an array holds. So each block is
// lowered twice: a survey, whose nodes are dropped, finds the types of what it writes, and then
// every path is made to give those types.
#include <functional>

#include "formats/paddle/lower/families.h"

namespace skiff::paddle {
namespace {

using VariableTypes = ByName<VariableType>;
using BranchBody = std::function<void()>;

Var as_condition(Var x) { return as_scalar(cast(x, DType::kBool)); }

/// Notes the types that the variables have now, where they say more than those already noted.
void note(const Interpreter& interpreter, const std::set<std::string>& names,
          VariableTypes& types) {
  for (const std::string& name : names) {
    const VariableValue content = interpreter.find(name);
    if (!content) continue;
    const VariableType variable{
        (content.is_array() ? content.array.elements : content.tensor).type(), content.is_array(),
        content.array.rank};
    const auto [entry, is_new] = types.emplace(name, variable);
    if (!is_new && entry->second.is_array && entry->second.item_rank < 0) entry->second = variable;
  }
}

/// The variables as operands of those types. One that is not yet written gets an empty stand-in.
Vars pack(Interpreter& interpreter, const VariableTypes& types) {
  Builder& b = interpreter.builder;
  Vars packed;
  for (const auto& [name, variable] : types) {
    const VariableValue content = interpreter.find(name);
    const DType dtype = variable.type.dtype;
    if (!variable.is_array) {
      packed.push_back(content.tensor
                           ? cast(content.tensor, dtype)
                           : filled(b, Shape::filled(variable.type.shape.rank(), 0), 0, dtype));
      continue;
    }
    const Var none = b.integers({});
    const TensorArray array = content.is_array() ? content.array : TensorArray{none, none, none};
    if (array.rank >= 0 && array.rank != variable.item_rank)
      unsupported("the array '{}' holds tensors of several ranks", name);
    packed.insert(packed.end(), {cast(array.elements, dtype), array.counts, array.shapes});
  }
  return packed;
}

void unpack(Interpreter& interpreter, const VariableTypes& types, std::span<const Var> packed) {
  for (const auto& [name, variable] : types) {
    interpreter.assign(
        name, variable.is_array
                  ? VariableValue{.array = {packed[0], packed[1], packed[2], variable.item_rank}}
                  : VariableValue{packed[0]});
    packed = packed.subspan(variable.is_array ? 3 : 1);
  }
}

/// Takes one branch or the other; both write only to `names`.
Var choose(const Call& c, Var condition, const std::set<std::string>& names,
           const BranchBody& if_true, const BranchBody& if_false) {
  Interpreter& interpreter = c.interpreter();
  Builder& b = c.builder();
  if (const Tensor known = condition.constant()) {
    (known.values<bool>()[0] ? if_true : if_false)();
    return {};
  }
  const auto branch = [&](const std::function<Vars()>& results) {
    const auto after = [&](const BranchBody& body) {
      return interpreter.enclosed([&] {
        body();
        return results();
      });
    };
    b.set_name(c.name());
    return b.branch(
        condition, [&] { return after(if_true); }, [&] { return after(if_false); });
  };
  const auto [survey, is_new] = interpreter.surveys.try_emplace(&c.op());
  VariableTypes& types = survey->second;
  if (is_new) {
    branch([&] {
      note(interpreter, names, types);
      return Vars{condition};
    });
  }
  if (!types.empty()) unpack(interpreter, types, branch([&] { return pack(interpreter, types); }));
  return {};
}

Var branch_on(const Call& c, Var condition) {
  Interpreter& interpreter = c.interpreter();
  const int64_t block = c.integer("sub_block");
  const int64_t other = c.integer("else_block", -1);
  std::set<std::string> names = interpreter.written_by(block);
  if (other >= 0) names.merge(interpreter.written_by(other));
  return choose(
      c, condition, names, [&] { interpreter.run_block(block); },
      [&] {
        if (other >= 0) interpreter.run_block(other);
      });
}

Var conditional_block(const Call& c) {
  if (c.flag("is_scalar_condition")) return branch_on(c, as_condition(c.input("Cond")));
  Var fewest = c.builder().integers({1});
  for (const Var x : c.inputs("Input")) fewest = minimum(fewest, count_of(x));
  return branch_on(c, as_condition(fewest));
}

/// Follows a pair of conditional blocks. The one that did not run may have left its result unset.
Var select_input(const Call& c) {
  if (c.input_names("X").size() != 2) unsupported("it selects among other than two inputs");
  const Strings& outputs = c.output_names("Out");
  return choose(
      c, as_condition(c.input("Mask")), {outputs.begin(), outputs.end()},
      [&] { c.set("Out", c.content("X", 1)); }, [&] { c.set("Out", c.content("X", 0)); });
}

Var while_loop(const Call& c) {
  Interpreter& interpreter = c.interpreter();
  const int64_t block = c.integer("sub_block");
  const std::set<std::string> names = interpreter.written_by(block);
  const auto condition = [&] { return as_condition(c.input("Condition")); };
  const auto repeat = [&](const VariableTypes& carried,
                          const std::function<Vars(const Vars&)>& results) {
    c.builder().set_name(c.name());
    return c.builder().loop(Var(), condition(), pack(interpreter, carried), [&](const Vars& state) {
      return interpreter.enclosed([&] {
        unpack(interpreter, carried, std::span(state).subspan(2));
        interpreter.run_block(block);
        return results(state);
      });
    });
  };
  require(names.contains(c.input_names("Condition").empty() ? "" : c.input_names("Condition")[0]),
          "the loop never changes its condition");
  const auto [survey, is_new] = interpreter.surveys.try_emplace(&c.op());
  VariableTypes& types = survey->second;
  if (is_new) {
    VariableTypes before;
    note(interpreter, names, before);
    repeat(before, [&](const Vars& state) {
      note(interpreter, names, types);
      return Vars(state.begin() + 1, state.end());
    });
  }
  unpack(interpreter, types, repeat(types, [&](const Vars& /*state*/) {
           Vars results = pack(interpreter, types);
           results.insert(results.begin(), condition());
           return results;
         }));
  return {};
}

/// Paddle 3's blocks hand over all their values at once, so all are read before any is written.
Var assign(const Call& c) {
  require(c.input_names("X").size() <= c.output_names("Out").size(),
          "it has more inputs than outputs");
  std::vector<VariableValue> values;
  for (size_t i = 0; i < c.input_names("X").size(); ++i) values.push_back(c.content("X", i));
  for (size_t i = 0; i < values.size(); ++i) c.set("Out", values[i], i);
  return {};
}

/// The model's first output is made to depend on this variable.
Var assertion(const Call& c) {
  Interpreter& interpreter = c.interpreter();
  const Var so_far = interpreter.find(kAssertionsHold).tensor;
  interpreter.assign(kAssertionsHold, {both(so_far, as_condition(c.input("Cond")))});
  return {};
}

constexpr OperatorImporter kControlFlow[] = {
    {"assert", assertion},
    {"assign", assign},
    {"conditional_block", conditional_block},
    {"conditional_block_infer", conditional_block},
    {"if", [](const Call& c) { return branch_on(c, as_condition(c.input("Cond"))); }},
    {"select_input", select_input},
    {"while", while_loop},
};

}  // namespace

OperatorImporters control_flow_importers() { return kControlFlow; }

}  // namespace skiff::paddle
