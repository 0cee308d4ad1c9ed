#include "formats/paddle/interpreter.h"

#include "base/error.h"
#include "formats/paddle/name_list.h"

namespace skiff::paddle {
namespace {

// Nested loops are built more than once. This bounds the work that a small file can ask for.
constexpr int64_t kMaxVisitsPerOperator = 256;

bool is_layer(const Operator& op) {
  return op.inputs.contains("Filter") || is_among(op.type, "fc linear_v2 matmul matmul_v2 mul");
}

}  // namespace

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

Interpreter::Interpreter(const ProgramDesc& source, ImportOperator import_operator)
    : program(source), import_operator_(import_operator) {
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

VariableValue Interpreter::find(std::string_view name) const {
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

void Interpreter::run_block(int64_t index) {
  const std::vector<Operator>& operators = program.blocks[index].operators;
  for (size_t position = 0; position < operators.size(); ++position) {
    const Operator& op = operators[position];
    if (is_port(op)) continue;
    if (--budget_ < 0) unsupported("the program's loops are nested too deeply");
    const std::string name = index == 0 ? skiff::format("{}.{}", op.type, position)
                                        : skiff::format("{}.{}.{}", op.type, index, position);
    builder.set_name(name);
    try {
      import_operator_(*this, op, name);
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

}  // namespace skiff::paddle
