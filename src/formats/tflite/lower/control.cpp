// Branches, loops, calls and variables. The model's state passes through every branch and loop.
#include "base/limits.h"
#include "formats/tflite/lower/families.h"

namespace skiff::tflite {
namespace {

/// In the file's order, and followed by the state.
Vars with_state(const Call& call, const Items& items) {
  Vars vars;
  for (const Item& item : items) {
    if (!item.var || item.imaginary)
      unsupported("a branch or a loop cannot give a handle or complex numbers");
    vars.push_back(item.in_file_order());
  }
  const Vars state = call.context.variables.values();
  vars.insert(vars.end(), state.begin(), state.end());
  return vars;
}

/// The reverse, which sets the state.
Items without_state(const Call& call, std::span<const Var> vars) {
  Variables& variables = call.context.variables;
  variables.set_values(vars.last(variables.state.size()));
  Items items;
  for (const Var var : vars.first(vars.size() - variables.state.size())) items.push_back({var});
  return items;
}

/// The subgraph at the position `index`, or else the last.
Vars run_one_of(const Call& call, Var index, std::span<const int64_t> subgraphs,
                const Vars& state) {
  const auto run_first = [&] {
    call.context.variables.set_values(state);
    return with_state(
        call, call.context.run(subgraphs[0], Items(call.items.begin() + 1, call.items.end())));
  };
  if (subgraphs.size() == 1) return run_first();
  return call.builder().branch(equal(index, 0), run_first, [&] {
    return run_one_of(call, index - 1, subgraphs.subspan(1), state);
  });
}

Items run_branch(const Call& call, Var index) {
  const Ints subgraphs = called_subgraphs(call.op);
  require(!subgraphs.empty(), "it has no branches");
  check_nesting(std::ssize(subgraphs) - 1);
  return without_state(call, run_one_of(call, index, subgraphs, call.context.variables.values()));
}

Items run_if(const Call& call) {
  return run_branch(call, cast(apply(Fn::kNot, call[0]), DType::kInt32));
}

/// What the body hands back unchanged is read from outside, so that weights stay constants.
Items run_while(const Call& call) {
  const Ints subgraphs = called_subgraphs(call.op);
  const Subgraph& body = call.context.model.subgraph(subgraphs[1]);
  require(body.inputs.size() == call.items.size() && body.outputs.size() == call.items.size(),
          "its body does not take and give {} values", call.items.size());
  const auto changes = [&](size_t i) {
    return body.inputs[i] != body.outputs[i] && call.items[i].resource.empty();
  };
  const auto carried = [&](const Items& all) {
    Items some;
    for (size_t i = 0; i < all.size(); ++i) {
      if (changes(i)) some.push_back(all[i]);
    }
    return with_state(call, some);
  };
  const auto completed = [&](std::span<const Var> vars) {
    const Items some = without_state(call, vars);
    Items all = call.items;
    for (size_t i = 0, next = 0; i < all.size(); ++i) {
      if (changes(i)) all[i] = some[next++];
    }
    return all;
  };
  const auto goes_on = [&](const Items& all) {
    const Items results = call.context.run(subgraphs[0], all);
    require(results.size() == 1, "its condition gives {} values", results.size());
    return as_scalar(results[0].var);
  };
  const auto trip = [&](const Vars& in) {
    const Items next = call.context.run(subgraphs[1], completed(std::span(in).subspan(2)));
    const Var condition = goes_on(next);
    Vars results = carried(next);
    results.insert(results.begin(), condition);
    return results;
  };
  const Var condition = goes_on(call.items);
  return completed(call.builder().loop(Var(), condition, carried(call.items), trip));
}

Items assign_variable(const Call& call) {
  call.context.variables.assign(call.item(0).resource, call.plain(1));
  return {};
}

constexpr OperatorImporter kControlImporters[] = {
    {"ASSIGN_VARIABLE", assign_variable},
    {"CALL_ONCE", [](const Call& /*call*/) { return Items(); }},  // it has run before all else
    {"IF", run_if},
    {"READ_VARIABLE", [](const Call& n) { return n.context.variables.read(n.item(0).resource); }},
    {"STABLEHLO_CASE", [](const Call& n) { return run_branch(n, n[0]); }},
    {"STABLEHLO_COMPOSITE",
     [](const Call& n) { return n.context.run(called_subgraphs(n.op)[0], n.items); }},
    {"VAR_HANDLE", [](const Call& n) { return Item{.resource = resource_name(n.op)}; }},
    {"WHILE", run_while},
};

}  // namespace

/// IF: 0 then, 1 else. WHILE: 0 condition, 1 body. A composite: 1 its decomposition. A case: 0 all.
Ints called_subgraphs(const OperatorDef& op) {
  const auto index = [&](int slot) { return op.options.number<int32_t>(slot); };
  if (op.name == "IF" || op.name == "WHILE") return {index(0), index(1)};
  if (op.name == "STABLEHLO_COMPOSITE") return {index(1)};
  return op.name == "STABLEHLO_CASE" ? op.options.numbers<Ints, int32_t>(0) : Ints();
}

OperatorImporters control_importers() { return kControlImporters; }

}  // namespace skiff::tflite
