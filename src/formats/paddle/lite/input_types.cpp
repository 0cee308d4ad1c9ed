// Old .nb files do not say what their inputs are: the app had to know.
#include <algorithm>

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

bool reads(const Operator& op, std::string_view slot, const Strings& variables) {
  const auto found = op.inputs.find(slot);
  return found != op.inputs.end() && !found->second.empty() &&
         std::find(variables.begin(), variables.end(), found->second[0]) != variables.end();
}

Variable type_from_readers(const Block& block, const std::string& input) {
  Strings copies{input};
  for (const Operator& op : block.operators) {
    for (const TellingSlot& row : kTellingSlots) {
      if (op.type != row.type || !reads(op, row.slot, copies)) continue;
      return {.dtype = row.dtype, .shape = Shape::filled(row.rank, kFree), .ranked = row.rank > 0};
    }
    const auto result = op.outputs.find("Out");
    if (op.type == "feed" || result == op.outputs.end() || result->second.empty()) continue;
    const bool is_copy =
        (op.type == "assign" || op.type == "scale" || op.type.starts_with("fake_")) &&
        reads(op, "X", copies);
    std::erase(copies, result->second[0]);
    if (is_copy) copies.push_back(result->second[0]);
  }
  return {.dtype = DType::kFloat32, .ranked = false};
}

}  // namespace

void infer_input_types(Program& program) {
  if (program.blocks.empty()) return;
  Block& block = program.blocks[0];
  for (const Operator& op : block.operators) {
    const auto names = op.outputs.find("Out");
    if (op.type != "feed" || names == op.outputs.end() || names->second.empty()) continue;
    Variable& variable = block.variables[names->second[0]];
    if (variable.shape.rank() == 0) variable = type_from_readers(block, names->second[0]);
  }
}

}  // namespace skiff::paddle::lite
