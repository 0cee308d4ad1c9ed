// Checks a ProgramDesc and lowers it, block by block.
#include "formats/paddle/interpreter.h"

#include <algorithm>

#include "base/limits.h"
#include "formats/paddle/lower/bearing.h"
#include "formats/paddle/lower/lowerings.h"
#include "formats/paddle/lower/onednn.h"
#include "formats/paddle/readers.h"
#include "formats/paddle/words.h"

namespace skiff::paddle {
namespace {

// Nested loops are built more than once. This bounds the work that a small file can ask for.
constexpr int64_t kMaxVisitsPerOperator = 256;

const OperatorImporter* find_lowering(std::string_view type) {
  for (const auto family : kFamilies) {
    for (const OperatorImporter& lowering : family()) {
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

bool is_layer(const Operator& op) {
  return op.inputs.contains("Filter") || is_among(op.type, "fc linear_v2 matmul matmul_v2 mul");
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

}  // namespace

Interpreter::Interpreter(const ProgramDesc& source) : program(source) {
  for (const Block& block : program.blocks) {
    budget_ += kMaxVisitsPerOperator * std::ssize(block.operators);
    for (const auto& [name, variable] : block.variables) declarations_.emplace(name, &variable);
  }
  // Parameters that share a file are one constant, so that its size counts once in the limits.
  std::map<const void*, Var> constants;
  for (const auto& [name, tensor] : program.parameters) {
    Var& constant = constants[tensor.data()];
    if (!constant || tensor.bytes() == 0) constant = builder.constant(tensor);
    assign(name, {constant});
  }
  assign(kAssertionsHold, {builder.scalar(1, DType::kBool)});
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

bool Interpreter::reaches_layer(std::string_view name) {
  if (layer_sources_) return layer_sources_->contains(name);
  std::set<std::string_view>& sources = layer_sources_.emplace();
  for (auto block = program.blocks.rbegin(); block != program.blocks.rend(); ++block) {
    for (auto op = block->operators.rbegin(); op != block->operators.rend(); ++op) {
      bool reaches = is_layer(*op);
      for (const auto& [slot, names] : op->outputs) {
        for (const std::string& output : names) reaches = reaches || sources.contains(output);
      }
      if (!reaches) continue;
      for (const auto& [slot, names] : op->inputs) sources.insert(names.begin(), names.end());
    }
  }
  return sources.contains(name);
}

/// Names are reused, so a reader of such an output could otherwise get an earlier value.
void Interpreter::mark_omitted_outputs(const Call& call) {
  const Operator& op = call.op();
  if (op.attributes.contains("sub_block")) return;  // its block writes its outputs
  for (const auto& [slot, names] : op.outputs) {
    if (call.was_set(slot)) continue;
    for (const std::string& name : names) {
      // Inference leaves stored statistics, scales and random states as they are.
      if (!program.parameters.contains(name)) assign(name, {.omitted = slot});
    }
  }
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
    const OperatorImporter& lowering = *find_lowering(op.type);
    Call call(*this, op, name);
    try {
      const Var result = lowering.lower(call);
      if (result) call.set(lowering.output, with_onednn_fusions(call, result));
      refuse_unread(call);
      mark_omitted_outputs(call);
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
    if (op.type == "assert") written.insert(kAssertionsHold);
    for (const int64_t inner : blocks_inside(op)) written.merge(written_by(inner));
  }
  std::erase_if(written, [&](const std::string& name) {
    return declared(name) != nullptr && !find(name) && block.variables.contains(name) &&
           !program.blocks[0].variables.contains(name);
  });
  return written;
}

void check_operators(const ProgramDesc& program) {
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

Network lower(const ProgramDesc& program) {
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
    for (const OperatorImporter& lowering : family()) names.emplace(lowering.type);
  }
  return {names.begin(), names.end()};
}

}  // namespace skiff::paddle
