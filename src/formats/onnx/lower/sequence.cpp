// Sequences and optionals. Each operator works on the list if the file fixes that and the position,
// and else on the packed form (sequences/sequence.h). Optionals are always resolved here.
#include <algorithm>

#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {
namespace {

/// A longer sequence is packed, as each tensor of a list has nodes of its own.
constexpr int64_t kMaxListed = 4096;

const Sequence& sequence_of(const Call& node) {
  require(node.item(0).sequence != nullptr, "input 0 must be a sequence");
  return *node.item(0).sequence;  // which the node keeps
}

PackedSequence packed_input(const Call& node) { return sequence_of(node).pack(node.builder()); }

/// The input's list, or null unless the file fixes both it and any position in `slot`.
const Vars* listed_input(const Call& node, size_t slot) {
  const std::optional<Vars>& list = sequence_of(node).list;
  const Var given = node.optional(slot);
  return list && (!given || given.constant()) ? &*list : nullptr;
}

/// The position that an input gives, up to `last`, which is also the default.
int64_t position(const Call& node, size_t slot, const Vars& tensors, int64_t last) {
  const int64_t given = node.optional(slot) ? node.known_integer(slot) : last;
  const int64_t index = given < 0 ? given + std::ssize(tensors) : given;
  require(index >= 0 && index <= last, "position {} is outside a sequence of {}", given,
          tensors.size());
  return index;
}

Var position_or_last(const Call& node) {
  return node.optional(1) ? node[1] : node.builder().integers({-1});
}

Var tensor_at(const Call& node) {
  const Vars* list = listed_input(node, 1);
  if (list == nullptr) return packed_input(node).at(position_or_last(node));
  return (*list)[position(node, 1, *list, std::ssize(*list) - 1)];
}

Items insert(const Call& node) {
  const Vars* list = listed_input(node, 2);
  if (list == nullptr || std::ssize(*list) >= kMaxListed) {
    const PackedSequence added = Sequence{Vars{node[1]}}.pack(node.builder());
    return {Item::of({.packed = packed_input(node).inserted(added, node.optional(2))})};
  }
  Vars tensors = *list;
  tensors.insert(tensors.begin() + position(node, 2, tensors, std::ssize(tensors)), node[1]);
  return {Item::of({std::move(tensors)})};
}

Items erase(const Call& node) {
  const Vars* list = listed_input(node, 1);
  if (list == nullptr) {
    return {Item::of({.packed = packed_input(node).erased(position_or_last(node))})};
  }
  Vars tensors = *list;
  tensors.erase(tensors.begin() + position(node, 1, tensors, std::ssize(tensors) - 1));
  return {Item::of({.list = std::move(tensors), .dtype = list->front().dtype()})};
}

Var sequence_length(const Call& node) {
  const std::optional<Vars>& list = sequence_of(node).list;
  return as_scalar(list ? node.builder().integers({std::ssize(*list)})
                        : packed_input(node).length());
}

PackedSequence packed_parts(Var x, Var sizes, int64_t axis, bool keeps_axis) {
  Builder& b = x.builder();
  // This reshape fails unless the sizes add up to the axis, and none is negative.
  const Var extent = dim(x, axis);
  const Var total =
      reduce(op::Reduce::Kind::kSum, select(less(sizes, 0), extent + 1, sizes), {0}, true);
  const Var positions = reshape(iota(extent), total);
  const Var starts = b.add(op::Cumulative{.exclusive = true}, {sizes, b.integers({0})});
  return generate_sequences(dim(sizes, 0), 1, [&](Var index) {
    const Var start = take(starts, index, 0);
    const Var own = keeps_axis ? start + iota(take(sizes, index, 0)) : start;
    return Vars{take(x, take(positions, own, 0), axis)};
  })[0];
}

Items split_to_sequence(const Call& node) {
  const int64_t axis = node.integer("axis", 0);
  const bool keeps_axis = node.flag("keepdims", true) || node.optional(1);
  const Var x = node[0];
  Var sizes = cast(node.optional(1) ? node[1] : node.builder().scalar(1), DType::kInt64);
  if (sizes.rank() == 0) {
    const Var part = sizes;
    sizes = minimum(dim(x, axis) - iota((dim(x, axis) + part - 1) / part) * part, part);
  }
  Sequence parts{.dtype = x.dtype()};
  if (const int64_t count = sizes.size(0); count != kFree && count <= kMaxListed) {
    node.pay_for_nodes(static_cast<size_t>(count));
    Vars list = split(x, sizes, count, axis);
    for (Var& part : list) part = keeps_axis ? part : squeeze(part, {axis});
    parts.list = std::move(list);
  }
  // A loop that reads the list would pack it on every trip. If nothing reads this form, it is
  // dropped.
  parts.packed = packed_parts(x, sizes, axis, keeps_axis);
  return {Item::of(std::move(parts))};
}

Var concat_packed(const PackedSequence& parts, int64_t axis, bool new_axis) {
  const auto body = [&](const Vars& in) {
    const Var part = parts.at(in[0]);
    if (new_axis) return Vars{in[1], unsqueeze(part, {0})};
    return Vars{in[1], axis == 0 ? part : move_axis(part, axis, 0)};
  };
  const Var joined = parts.elements.builder().loop(parts.length(), Var(), {}, body, 1)[0];
  return axis == 0 ? joined : move_axis(joined, 0, axis);
}

Var concat_from_sequence(const Call& node) {
  const int64_t axis = node.integer("axis");
  const bool new_axis = node.flag("new_axis");
  const std::optional<Vars>& list = sequence_of(node).list;
  if (!list) return concat_packed(packed_input(node), axis, new_axis);
  Vars parts = *list;
  require(!parts.empty(), "the sequence is empty");
  node.pay_for_nodes(parts.size());
  for (Var& part : parts) part = new_axis ? unsqueeze(part, {axis}) : part;
  return concat(parts, axis);
}

Items map_packed(const Call& node) {
  const Var length = packed_input(node).length();
  std::vector<std::optional<PackedSequence>> sources;
  for (const Item& operand : node.items()) {
    std::optional<PackedSequence>& source = sources.emplace_back();
    if (!operand.sequence) continue;
    source = operand.sequence->pack(node.builder());
    source->starts = reshape(source->starts, length);  // which fails for another length
  }
  const auto apply_body = [&](Var index) {
    Items inputs = node.items();
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (const std::optional<PackedSequence>& source = sources[i]) inputs[i] = {source->at(index)};
    }
    return to_vars(node.lower_graph("body", inputs));
  };
  Items results;
  for (const PackedSequence& column :
       generate_sequences(length, node.graph("body").outputs.size(), apply_body)) {
    results.push_back(Item::of({.packed = column}));
  }
  return results;
}

Items sequence_map(const Call& node) {
  const Items& operands = node.items();
  const std::optional<Vars>& first = sequence_of(node).list;
  const auto is_packed = [](const Item& item) { return item.sequence && !item.sequence->list; };
  if (!first || first->empty() || std::any_of(operands.begin(), operands.end(), is_packed)) {
    return map_packed(node);
  }
  std::vector<Vars> columns(node.graph("body").outputs.size());
  for (size_t i = 0; i < first->size(); ++i) {
    Items inputs = operands;
    for (Item& input : inputs) {
      if (!input.sequence) continue;
      require(input.sequence->list->size() == first->size(), "its sequences differ in length");
      input = {(*input.sequence->list)[i]};
    }
    const Items outputs = node.inline_graph("body", inputs);
    for (size_t j = 0; j < columns.size(); ++j) columns[j].push_back(outputs[j].var());
  }
  Items results;
  for (const Vars& column : columns) results.push_back(Item::of({column}));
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
    {"SequenceConstruct", [](const Call& n) { return Items{Item::of({n.inputs()})}; }},
    {"SequenceEmpty",
     [](const Call& n) {
       return Items{Item::of({.list = Vars(), .dtype = n.dtype("dtype", DType::kFloat32)})};
     }},
    {"SequenceErase", erase},
    {"SequenceInsert", insert},
    {"SequenceLength", sequence_length},
    {"SequenceMap", sequence_map},
    {"SplitToSequence", split_to_sequence},
};

}  // namespace

OperatorImporters sequence_importers() { return kSequence; }

}  // namespace skiff::onnx
