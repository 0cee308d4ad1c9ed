// Sequences and optionals. They are resolved here, so a sequence's length must follow from the
// file.
#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {
namespace {

constexpr int64_t kMaxLength = 4096;

Vars sequence_of(const Call& node) {
  require(node.item(0).sequence != nullptr, "input 0 must be a sequence");
  return *node.item(0).sequence;
}

Items result(Vars tensors) {
  if (std::ssize(tensors) > kMaxLength) unsupported("a sequence may hold {} tensors", kMaxLength);
  return {Item::of_sequence(std::move(tensors))};
}

/// The position that an input gives, up to `last`, which is also the default.
int64_t position(const Call& node, size_t slot, const Vars& tensors, int64_t last) {
  const int64_t given = node.optional(slot) ? node.known_integer(slot) : last;
  const int64_t index = given < 0 ? given + std::ssize(tensors) : given;
  require(index >= 0 && index <= last, "position {} is outside a sequence of {}", given,
          tensors.size());
  return index;
}

Var tensor_at(const Call& node) {
  const Vars tensors = sequence_of(node);
  return tensors[position(node, 1, tensors, std::ssize(tensors) - 1)];
}

Items insert(const Call& node) {
  Vars tensors = sequence_of(node);
  tensors.insert(tensors.begin() + position(node, 2, tensors, std::ssize(tensors)), node[1]);
  return result(tensors);
}

Items erase(const Call& node) {
  Vars tensors = sequence_of(node);
  tensors.erase(tensors.begin() + position(node, 1, tensors, std::ssize(tensors) - 1));
  return result(tensors);
}

Items split_to_sequence(const Call& node) {
  const int64_t axis = node.integer("axis", 0);
  const Var x = node[0];
  Var sizes = node.optional(1) ? node[1] : node.builder().scalar(1, DType::kInt64);
  if (sizes.rank() == 0) {
    const Var part = cast(sizes, DType::kInt64);
    sizes = minimum(dim(x, axis) - iota((dim(x, axis) + part - 1) / part) * part, part);
  }
  if (sizes.size(0) == kFree || sizes.size(0) > kMaxLength) {
    unsupported("the number of parts must be fixed by the file, and at most {}", kMaxLength);
  }
  node.pay_for_nodes(static_cast<size_t>(sizes.size(0)));
  Vars parts = split(x, sizes, sizes.size(0), axis);
  if (!node.flag("keepdims", true) && !node.optional(1)) {
    for (Var& part : parts) part = squeeze(part, {axis});
  }
  return result(parts);
}

Var concat_from_sequence(const Call& node) {
  const int64_t axis = node.integer("axis");
  Vars parts = sequence_of(node);
  require(!parts.empty(), "the sequence is empty");
  node.pay_for_nodes(parts.size());
  if (node.flag("new_axis")) {
    for (Var& part : parts) part = unsqueeze(part, {axis});
  }
  return concat(parts, axis);
}

Items sequence_map(const Call& node) {
  const Items& operands = node.items();
  const size_t length = sequence_of(node).size();
  std::vector<Vars> columns(node.graph("body").outputs.size());
  for (size_t i = 0; i < length; ++i) {
    Items inputs = operands;
    for (Item& input : inputs) {
      if (!input.sequence) continue;
      require(input.sequence->size() == length, "its sequences differ in length");
      input = {(*input.sequence)[i]};
    }
    const Items outputs = node.inline_graph("body", inputs);
    for (size_t j = 0; j < columns.size(); ++j) columns[j].push_back(outputs[j].var());
  }
  Items results;
  for (const Vars& column : columns) results.push_back(Item::of_sequence(column));
  return results;
}

constexpr OperatorImporter kSequence[] = {
    {"ConcatFromSequence", concat_from_sequence},
    {"Optional",
     [](const Call& n) {
       n.ignore("type");  // of an element that is not there
       return Items{n.item(0)};
     }},
    {"OptionalGetElement",
     [](const Call& n) {
       require(!n.item(0).is_absent(), "the optional is empty");
       return Items{n.item(0)};
     }},
    {"OptionalHasElement",
     [](const Call& n) { return n.builder().scalar(n.item(0).is_absent() ? 0 : 1, DType::kBool); }},
    {"SequenceAt", tensor_at},
    {"SequenceConstruct", [](const Call& n) { return result(n.inputs()); }},
    {"SequenceEmpty",
     [](const Call& n) {
       n.ignore("dtype");  // the tensors that are inserted have their own
       return result({});
     }},
    {"SequenceErase", erase},
    {"SequenceInsert", insert},
    {"SequenceLength",
     [](const Call& n) { return as_scalar(n.builder().integers({std::ssize(sequence_of(n))})); }},
    {"SequenceMap", sequence_map},
    {"SplitToSequence", split_to_sequence},
};

}  // namespace

OperatorImporters sequence_importers() { return kSequence; }

}  // namespace skiff::onnx
