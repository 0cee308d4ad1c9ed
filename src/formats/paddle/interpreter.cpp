// Checks a Program and lowers it, block by block.
#include "formats/paddle/interpreter.h"

#include <algorithm>

#include "base/limits.h"
#include "formats/paddle/lower/lowerings.h"
#include "formats/paddle/lower/onednn.h"
#include "formats/paddle/readers.h"

namespace skiff::paddle {
namespace {

// Nested loops are built more than once. This bounds the work that a small file can ask for.
constexpr int64_t kMaxVisitsPerOperator = 256;

const Lowering* find_lowering(std::string_view type) {
  for (const auto family : kFamilies) {
    for (const Lowering& lowering : family()) {
      if (lowering.type == type) return &lowering;
    }
  }
  return nullptr;
}

bool is_port(const Operator& op) { return op.type == "feed" || op.type == "fetch"; }

bool is_for_training(std::string_view type) {
  constexpr std::string_view kOptimizers[] = {"sgd", "momentum", "adam", "adamw", "rmsprop"};
  return type.ends_with("_grad") || type.ends_with("_grad (Paddle 3)") ||
         std::find(std::begin(kOptimizers), std::end(kOptimizers), type) != std::end(kOptimizers);
}

Ints blocks_inside(const Operator& op) {
  Ints blocks;
  for (const std::string_view name : {"sub_block", "else_block"}) {
    const auto found = op.attributes.find(name);
    if (found == op.attributes.end()) continue;
    const Ints* index = std::get_if<Ints>(&found->second);
    require(index != nullptr && index->size() == 1, "a {} names no block", op.type);
    blocks.push_back(index->front());
  }
  return blocks;
}

/// Adds the types of the operators in a block and in those inside it.
void collect_types(const Program& program, int64_t index, int depth, std::set<int64_t>& seen,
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

}  // namespace

Interpreter::Interpreter(const Program& source) : program(source) {
  for (const Block& block : program.blocks) {
    budget_ += kMaxVisitsPerOperator * std::ssize(block.operators);
    for (const auto& [name, variable] : block.variables) declarations_.emplace(name, &variable);
  }
  for (const auto& [name, tensor] : program.parameters) assign(name, {builder.constant(tensor)});
}

Content Interpreter::find(std::string_view name) const {
  for (size_t depth = scopes_.size(); depth-- > 0;) {
    const auto found = scopes_[depth].find(name);
    if (found != scopes_[depth].end()) return found->second;
  }
  return {};
}

Vars Interpreter::enclosed(const std::function<Vars()>& build) {
  scopes_.emplace_back();
  Vars results = build();
  scopes_.pop_back();
  return results;
}

const Variable* Interpreter::declared(std::string_view name) const {
  const auto found = declarations_.find(name);
  return found == declarations_.end() ? nullptr : found->second;
}

void Interpreter::run_block(int64_t index) {
  const std::vector<Operator>& operators = program.blocks[index].operators;
  for (size_t position = 0; position < operators.size(); ++position) {
    const Operator& op = operators[position];
    if (is_port(op)) continue;
    if (--budget_ < 0) unsupported("the program's loops are nested too deeply");
    const std::string name = index == 0 ? skiff::format("{}.{}", op.type, position)
                                        : skiff::format("{}.{}.{}", op.type, index, position);
    builder.set_name(name);
    const Lowering& lowering = *find_lowering(op.type);
    Call call(*this, op, name);
    try {
      const Var result = lowering.lower(call);
      if (result) call.set(lowering.output, with_onednn_fusions(call, result));
    } catch (const Error&) {
      rethrow_within(skiff::format("operator '{}'", name));
    }
  }
}

std::set<std::string> Interpreter::written_by(int64_t index) const {
  const Block& block = program.blocks[index];
  std::set<std::string> written;
  for (const Operator& op : block.operators) {
    for (const auto& [slot, names] : op.outputs) written.insert(names.begin(), names.end());
    for (const int64_t inner : blocks_inside(op)) written.merge(written_by(inner));
  }
  std::erase_if(written, [&](const std::string& name) {
    return declared(name) != nullptr && !find(name) && block.variables.contains(name) &&
           !program.blocks[0].variables.contains(name);
  });
  return written;
}

void check_operators(const Program& program) {
  require(!program.blocks.empty(), "the Paddle program is truncated or damaged: it has no blocks");
  std::set<int64_t> seen;
  std::set<std::string> types;
  collect_types(program, 0, 0, seen, types);

  constexpr std::string_view kAdvice =
      "export it for inference with paddle.jit.save or paddle.static.save_inference_model";
  Strings unknown;
  for (const std::string& type : types) {
    require(!is_for_training(type), "this is a training program: it has the operator {}; {}", type,
            kAdvice);
    if (find_lowering(type) == nullptr) unknown.push_back(type);
  }
  const std::vector<Operator>& operators = program.blocks[0].operators;
  require(std::any_of(operators.begin(), operators.end(),
                      [](const Operator& op) { return op.type == "fetch"; }),
          "the program names no outputs, as one saved during training does; {}", kAdvice);
  if (!unknown.empty()) {
    unsupported("the model uses Paddle operators that Skiff lacks: {}", join(unknown, ", "));
  }
}

Network lower(const Program& program) {
  check_operators(program);
  Interpreter interpreter(program);
  Network network{.format = program.format};
  for (const Port& port : ports(interpreter, "feed")) {
    network.inputs.push_back(add_input(interpreter, port));
  }
  interpreter.run_block(0);

  Vars outputs;
  std::set<std::string> names;
  for (Port port : ports(interpreter, "fetch")) {
    const Content content = interpreter.find(port.variable);
    if (content.is_array()) unsupported("the output '{}' is an array of tensors", port.name);
    require(static_cast<bool>(content), "nothing computes the output '{}'", port.name);
    // Results are known by name, and a variable may be fetched twice.
    while (!names.insert(port.name).second) port.name += skiff::format("_{}", outputs.size());
    outputs.push_back(content.tensor);
    network.outputs.push_back(describe_output(interpreter, port, content.tensor.type()));
  }
  network.graph = interpreter.builder.finish(outputs);
  return network;
}

std::vector<std::string> operator_names() {
  std::set<std::string> names;
  for (const auto family : kFamilies) {
    for (const Lowering& lowering : family()) names.emplace(lowering.type);
  }
  return {names.begin(), names.end()};
}

}  // namespace skiff::paddle
