// Old .nb files do not say what their inputs are: the app had to know.
#include "formats/paddle/lite/containers.h"

namespace skiff::paddle::lite {
namespace {

/// A slot that tells what is in it.
struct TellingSlot {
  std::string_view type;
  std::string_view slot;
  DType dtype;
  int rank;  ///< 0 where it does not tell
};

constexpr auto kTellingSlots = std::to_array<TellingSlot>({
    {"conv2d", "Input", DType::kFloat32, 4},
    {"depthwise_conv2d", "Input", DType::kFloat32, 4},
    {"pool2d", "X", DType::kFloat32, 4},
    {"pad2d", "X", DType::kFloat32, 4},
    {"yolo_box", "ImgSize", DType::kInt32, 2},
    {"lookup_table", "Ids", DType::kInt64, 0},
    {"lookup_table_v2", "Ids", DType::kInt64, 0},
});

/// For each variable that now holds one of the untyped inputs, or a copy: that input's declaration.
using Holders = ByName<Variable*>;

Variable* held_in(const Holders& holders, const Operator& op, std::string_view slot) {
  const Strings& names = names_in(op.inputs, slot);
  const auto found = names.empty() ? holders.end() : holders.find(names[0]);
  return found == holders.end() ? nullptr : found->second;
}

void learn_from(const Operator& op, const Holders& holders) {
  for (const TellingSlot& row : kTellingSlots) {
    Variable* input = op.type == row.type ? held_in(holders, op, row.slot) : nullptr;
    if (input == nullptr || input->ranked || input->dtype != DType::kFloat32) continue;
    *input = {.dtype = row.dtype, .shape = Shape::filled(row.rank, kFree), .ranked = row.rank > 0};
  }
}

}  // namespace

void infer_input_types(ProgramDesc& program) {
  if (program.blocks.empty()) return;
  Block& block = program.blocks[0];
  Holders holders;
  for (const Operator& op : block.operators) {
    learn_from(op, holders);
    const auto names = op.outputs.find("Out");
    if (names == op.outputs.end() || names->second.empty()) continue;
    const std::string& result = names->second[0];
    const bool is_copy = op.type == "assign" || op.type == "scale" || op.type.starts_with("fake_");
    Variable* held = is_copy ? held_in(holders, op, "X") : nullptr;
    if (op.type == "feed" && block.variables[result].shape.rank() == 0) {
      held = &block.variables[result];
      *held = {.dtype = DType::kFloat32, .ranked = false};
    }
    holders[result] = held;
  }
}

}  // namespace skiff::paddle::lite
