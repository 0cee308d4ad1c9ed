// Joins the stages of an import: read the program, check it, read its parameters, lower it.
#include "formats/paddle/import.h"

#include <algorithm>

#include "base/limits.h"
#include "formats/paddle/lower/custom.h"
#include "formats/paddle/lower/families.h"
#include "ir/custom.h"

namespace skiff::paddle {
namespace {

const OperatorImporter* find_importer(std::string_view type) {
  for (const auto family : kFamilies) {
    for (const OperatorImporter& importer : family()) {
      if (importer.type == type) return &importer;
    }
  }
  return nullptr;
}

bool is_for_training(std::string_view type) {
  constexpr std::string_view kOptimizers[] = {"sgd", "momentum", "adam", "adamw", "rmsprop"};
  return type.ends_with("_grad") || type.ends_with("_grad (Paddle 3)") ||
         std::find(std::begin(kOptimizers), std::end(kOptimizers), type) != std::end(kOptimizers);
}

/// Adds the types of the operators in a block and in those inside it.
void collect_types(const ProgramDesc& program, int64_t index, int depth, std::set<int64_t>& seen,
                   std::set<std::string>& types) {
  require(index >= 0 && index < std::ssize(program.blocks) && seen.insert(index).second,
          "the program is damaged: its block {} is missing or used twice", index);
  check_nesting(depth);
  for (const Operator& op : program.blocks[index].operators) {
    if (!is_port(op)) types.insert(op.type);
    for (const int64_t inner : blocks_inside(op)) {
      collect_types(program, inner, depth + 1, seen, types);
    }
  }
}

/// Throws if the program is for training, has unknown operators, or has blocks that form no tree.
void check_operators(const ProgramDesc& program) {
  require(!program.blocks.empty(), "the Paddle program is truncated or damaged: it has no blocks");
  std::set<int64_t> seen;
  std::set<std::string> types;
  collect_types(program, 0, 0, seen, types);

  constexpr std::string_view kAdvice =
      "export it for inference with paddle.jit.save or paddle.static.save_inference_model";
  Strings unknown;
  for (const std::string& type : types) {
    if (CustomOperatorScope::find(type)) continue;
    require(!is_for_training(type), "this is a training program: it has the operator {}; {}", type,
            kAdvice);
    if (find_importer(type) == nullptr) unknown.push_back(type);
  }
  const std::vector<Operator>& operators = program.blocks[0].operators;
  require(std::any_of(operators.begin(), operators.end(),
                      [](const Operator& op) { return op.type == "fetch"; }),
          "the program names no outputs, as one saved during training does; {}", kAdvice);
  if (!unknown.empty()) {
    unsupported("the model uses Paddle operators that Skiff lacks: {}{}", join(unknown, ", "),
                kCustomOperatorAdvice);
  }
}

struct Port {
  std::string name;
  std::string variable;
};

/// The model's inputs or its outputs, in order.
std::vector<Port> ports(Interpreter& interpreter, std::string_view type) {
  std::multimap<int64_t, Port> by_column;
  for (const Operator& op : interpreter.program.blocks[0].operators) {
    if (op.type != type) continue;
    const Call call(interpreter, op);
    const Strings& names = type == "feed" ? call.output_names("Out") : call.input_names("X");
    require(names.size() == 1, "the program is damaged: a {} has {} variables", type, names.size());
    by_column.emplace(call.integer("col", 0), Port{call.text("name", names[0]), names[0]});
  }
  std::vector<Port> result;
  for (const auto& [column, port] : by_column) result.push_back(port);
  return result;
}

TensorInfo add_input(Interpreter& interpreter, const Port& port) {
  const Variable* variable = interpreter.declared(port.variable);
  require(variable != nullptr, "the program does not declare its input '{}'", port.name);
  if (!variable->dtype || variable->is_array) {
    unsupported("the input '{}' is not a tensor of a type that Skiff has", port.name);
  }
  const Type type{*variable->dtype, Shape::filled(variable->shape.rank(), kFree), variable->ranked};
  interpreter.assign(port.variable, {interpreter.builder.input(type)});
  return {port.name, type.dtype, type.ranked ? std::optional(variable->shape) : std::nullopt};
}

TensorInfo describe_output(const Interpreter& interpreter, const Port& port, const Type& type) {
  TensorInfo info{port.name, type.dtype};
  if (type.ranked) info.shape = type.shape;
  const Variable* variable = interpreter.declared(port.variable);
  if (variable != nullptr && type.ranked && variable->shape.rank() == type.shape.rank()) {
    // A size that the graph fixes beats a declared one, which some encodings do not keep true.
    for (int axis = 0; axis < type.shape.rank(); ++axis) {
      if (type.shape[axis] == kFree) (*info.shape)[axis] = variable->shape[axis];
    }
  }
  return info;
}

/// The result, made to depend on a reshape that fails unless the model's assertions hold.
Var guarded(Interpreter& interpreter, Var result) {
  const Var hold = interpreter.find(kAssertionsHold).tensor;
  if (const Tensor known = hold.constant()) {
    require(known.values<bool>()[0], "an assert in the model fails whatever its input");
    return result;
  }
  Builder& b = interpreter.builder;
  b.set_name("assert");
  const Var one = dim(reshape(b.integers({0}), flatten(2 - as_int64(hold))), 0);
  return reshape(expand(flatten(result), one), shape_of(result));
}

/// Names are reused, so a reader of such an output could otherwise get an earlier value.
void mark_omitted_outputs(const Call& call) {
  const Operator& op = call.op();
  if (op.attributes.contains("sub_block")) return;  // its block writes its outputs
  for (const auto& [slot, names] : op.outputs) {
    if (call.was_set(slot)) continue;
    for (const std::string& name : names) {
      // Inference leaves stored statistics, scales and random states as they are.
      if (!call.program().parameters.contains(name))
        call.interpreter().assign(name, {.omitted = slot});
    }
  }
}

void import_operator(Interpreter& interpreter, const Operator& op, const std::string& name) {
  const Call call(interpreter, op, name);
  if (auto own = CustomOperatorScope::find(op.type)) return import_custom(call, std::move(own));
  const OperatorImporter& importer = *find_importer(op.type);
  const Var result = importer.lower(call);
  if (result) call.set(importer.output, with_onednn_fusions(call, result));
  refuse_unread(call);
  mark_omitted_outputs(call);
}

Network import_program(ProgramDesc program, const Parameters& parameters) {
  // What is wrong with the program comes first: other parameters would not help.
  check_operators(program);
  read_parameters(program, parameters);
  return lower(program);
}

}  // namespace

Network lower(const ProgramDesc& program) {
  check_operators(program);
  Interpreter interpreter(program, import_operator);
  Network network{.format = program.format};
  for (const Port& port : ports(interpreter, "feed")) {
    network.inputs.push_back(add_input(interpreter, port));
  }
  interpreter.run_block(0);

  Vars outputs;
  std::set<std::string> names;
  for (Port port : ports(interpreter, "fetch")) {
    const VariableValue content = interpreter.find(port.variable);
    if (content.is_array()) unsupported("the output '{}' is an array of tensors", port.name);
    if (!content.omitted.empty()) {
      unsupported("the output '{}' is an operator's result '{}', which Skiff does not compute",
                  port.name, content.omitted);
    }
    require(static_cast<bool>(content), "nothing computes the output '{}'", port.name);
    // Results are known by name, and a variable may be fetched twice.
    while (!names.insert(port.name).second) port.name += skiff::format("_{}", outputs.size());
    outputs.push_back(outputs.empty() ? guarded(interpreter, content.tensor) : content.tensor);
    network.outputs.push_back(describe_output(interpreter, port, content.tensor.type()));
  }
  network.graph = interpreter.builder.finish(outputs);
  return network;
}

std::vector<std::string> operator_names() {
  std::set<std::string> names;
  for (const auto family : kFamilies) {
    for (const OperatorImporter& importer : family()) names.emplace(importer.type);
  }
  return {names.begin(), names.end()};
}

Network import_protobuf(Bytes program, const Parameters& parameters) {
  return import_program(read_protobuf(program), parameters);
}

Network import_json(Bytes program, const Parameters& parameters) {
  return import_program(read_json(program), parameters);
}

}  // namespace skiff::paddle
