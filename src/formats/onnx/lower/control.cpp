// If, Loop and Scan.
#include <algorithm>

#include "base/convert.h"
#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "formats/onnx/lower/families.h"
#include "formats/onnx/sequences/crossing.h"

namespace skiff::onnx {
namespace {

/// A loop that carries a sequence is unrolled, if the file fixes its trips and they are so few.
constexpr int64_t kMaxUnrolledTrips = 4096;

Vars tail(const Vars& all, size_t first) {
  return {all.begin() + std::ptrdiff_t(first), all.end()};
}

Items if_node(const Call& node) {
  // Deciding here lets the branch give lists and optionals.
  if (node[0].constant()) {
    const bool holds = node.known_integer(0) != 0;
    node.ignore(holds ? "else_branch" : "then_branch");
    return node.inline_graph(holds ? "then_branch" : "else_branch", {});
  }
  Crossing crossing;
  const auto lower = [&](std::string_view branch) {
    return crossing.flatten(node.builder(), node.lower_graph(branch, {}));
  };
  const Vars results = node.builder().branch(
      node[0], [&] { return lower("then_branch"); }, [&] { return lower("else_branch"); });
  return crossing.restore(results);
}

/// Lowers a Loop's body once. `inputs` are the trip, the condition and the carried values.
Items lower_trip(const Call& node, Items inputs, bool unrolled) {
  // A body may declare its trip and its condition as lists of one.
  const std::vector<ValueInfoProto>& declared = node.graph("body").inputs;
  for (size_t i = 0; i < 2 && i < declared.size(); ++i) {
    const bool is_list = declared[i].dims && declared[i].dims->size() == 1;
    inputs[i].tensor = is_list ? flatten(inputs[i].tensor) : as_scalar(inputs[i].tensor);
  }
  Items outputs = unrolled ? node.inline_graph("body", inputs) : node.lower_graph("body", inputs);
  require(outputs.size() + 1 >= inputs.size(), "its body must give at least {} outputs, not {}",
          inputs.size() - 1, outputs.size());
  // A loop without a condition ignores the body's.
  if (!node.optional(1)) outputs[0] = inputs[1];
  outputs[0].tensor = as_scalar(outputs[0].var());
  return outputs;
}

/// Nothing if the file does not fix the trips, or they are none or too many.
std::optional<Items> unrolled_loop(const Call& node, Items carried) {
  const auto known = [](Var value) { return to_integers(as_scalar(value).constant())[0]; };
  Builder& builder = node.builder();
  if (node.optional(0) && !node[0].constant()) return std::nullopt;
  const int64_t trips = node.optional(0) ? known(node[0]) : INT64_MAX;
  if (node.optional(0) && trips > kMaxUnrolledTrips) return std::nullopt;
  Var condition = node.optional(1) ? node[1] : builder.scalar(1, DType::kBool);
  std::vector<Vars> scanned;
  int64_t trip = 0;
  for (; trip < trips; ++trip) {
    if (!condition.constant()) return std::nullopt;
    if (known(condition) == 0) break;
    if (trip == kMaxUnrolledTrips) return std::nullopt;
    Items inputs = to_items({builder.integers({trip}), condition});
    inputs.insert(inputs.end(), carried.begin(), carried.end());
    const Items outputs = lower_trip(node, inputs, true);
    condition = outputs[0].tensor;
    std::copy_n(outputs.begin() + 1, carried.size(), carried.begin());
    scanned.resize(outputs.size() - 1 - carried.size());
    node.pay_for_nodes(scanned.size());
    for (size_t i = 0; i < scanned.size(); ++i) {
      scanned[i].push_back(unsqueeze(outputs[1 + carried.size() + i].var(), {0}));
    }
  }
  if (trip == 0) return std::nullopt;
  for (const Vars& parts : scanned) carried.push_back({concat(parts, 0)});
  return carried;
}

/// A Loop that stays one. A sequence that it only appends to is not carried, which would copy it on
/// every trip: its new tensors are collected instead.
class RolledLoop {
 public:
  RolledLoop(const Call& node, const Items& carried) : node_(node), carried_(carried) {
    for (size_t i = 0; i < carried.size(); ++i) {
      (carried[i].sequence && only_appends(node.graph("body"), i) ? growing_ : passed_)
          .push_back(i);
    }
  }

  Items lower() {
    Builder& builder = node_.builder();
    const Vars initial = found_.flatten(builder, passed_among(carried_, 0));
    Vars results;
    // The body may put tensors of another rank into a sequence than it was lowered for.
    do {
      assumed_ = found_;
      results = builder.loop(
          node_.optional(0), node_.optional(1), initial, [&](const Vars& in) { return body(in); },
          SequenceCollector::kValues * growing_.size());
    } while (found_ != assumed_);
    const std::vector<PackedSequence> added = collector_.take(results);
    Items outputs = with_gaps(found_.restore(results));
    for (size_t i = 0; i < growing_.size(); ++i) {
      const PackedSequence before = carried_[growing_[i]].sequence->pack(builder);
      outputs[growing_[i]] = Item::of({.packed = before.inserted(added[i])});
    }
    return outputs;
  }

 private:
  Items passed_among(const Items& items, size_t first) const {
    Items chosen;
    for (const size_t i : passed_) chosen.push_back(items[first + i]);
    return chosen;
  }

  /// Puts an empty list in the place of each growing sequence.
  Items with_gaps(Items items) const {
    for (const size_t i : growing_) {
      items.insert(items.begin() + static_cast<std::ptrdiff_t>(i), Item::of({Vars()}));
    }
    return items;
  }

  Vars body(const Vars& in) {
    Items inputs = with_gaps(assumed_.restore(tail(in, 2)));
    inputs.insert(inputs.begin(), {Item{in[0]}, Item{in[1]}});
    const Items outputs = lower_trip(node_, inputs, false);
    Vars results = found_.flatten(node_.builder(), passed_among(outputs, 1));
    results.insert(results.begin(), outputs[0].tensor);
    for (size_t i = 1 + carried_.size(); i < outputs.size(); ++i)
      results.push_back(outputs[i].var());
    Vars appended;
    for (const size_t i : growing_) {
      const Sequence* grown = outputs[1 + i].sequence.get();
      require(grown != nullptr && grown->list && grown->list->size() == 1,
              "its SequenceInsert does not add one tensor");
      appended.push_back(grown->list->front());
    }
    collector_.give(appended, results);
    return results;
  }

  const Call& node_;
  const Items& carried_;
  std::vector<size_t> passed_;  ///< these two are positions among the carried values
  std::vector<size_t> growing_;
  Crossing assumed_;
  Crossing found_;
  SequenceCollector collector_;
};

Items loop(const Call& node) {
  const Items& all = node.items();
  const Items carried(all.begin() + std::min<std::ptrdiff_t>(2, std::ssize(all)), all.end());
  require(node.optional(0) || node.optional(1), "it has neither a trip count nor a condition");
  const auto is_tensor = [](const Item& item) { return static_cast<bool>(item.tensor); };
  if (!std::all_of(carried.begin(), carried.end(), is_tensor)) {
    if (std::optional<Items> results = unrolled_loop(node, carried)) return *std::move(results);
  }
  return RolledLoop(node, carried).lower();
}

/// One for each of `count` tensors. They are zeros if the attribute is absent.
std::vector<int64_t> entries(const Call& node, std::string_view attribute, size_t count) {
  std::vector<int64_t> values = node.integers(attribute);
  require(values.empty() || values.size() == count, "'{}' must have {} entries, found {}",
          attribute, count, values.size());
  values.resize(count);
  return values;
}

std::vector<int64_t> scan_directions(const Call& node, std::string_view attribute, size_t count) {
  std::vector<int64_t> values = entries(node, attribute, count);
  for (const int64_t value : values) {
    require(value == 0 || value == 1, "'{}' must hold 0 or 1, found {}", attribute, value);
  }
  return values;
}

/// `inputs` are the states and then the tensors to scan; the results, likewise.
Vars scan_once(const Call& node, const Vars& inputs) {
  const int64_t scanned = node.integer("num_scan_inputs");
  require(scanned > 0 && scanned <= std::ssize(inputs), "num_scan_inputs cannot be {}", scanned);
  const size_t states = inputs.size() - static_cast<size_t>(scanned);
  const std::vector<int64_t> axes = entries(node, "scan_input_axes", inputs.size() - states);
  const std::vector<int64_t> backwards =
      scan_directions(node, node.opset() < 9 ? "directions" : "scan_input_directions", axes.size());
  const auto body = [&](const Vars& in) {
    Vars arguments = tail(in, 2);
    for (size_t i = 0; states + i < inputs.size(); ++i) {
      const Var position = backwards[i] != 0 ? -1 - in[0] : in[0];
      arguments.push_back(take(inputs[states + i], position, axes[i]));
    }
    Vars results = to_vars(node.lower_graph("body", to_items(arguments)));
    results.insert(results.begin(), in[1]);
    return results;
  };
  const Var trips = dim(inputs[states], axes[0]);
  Vars results =
      node.builder().loop(trips, Var(), Vars(inputs.begin(), inputs.end() - scanned), body);
  const std::vector<int64_t> placed = entries(node, "scan_output_axes", results.size() - states);
  const std::vector<int64_t> reversed =
      scan_directions(node, "scan_output_directions", placed.size());
  for (size_t i = 0; i < placed.size(); ++i) {
    Var& stacked = results[states + i];
    if (reversed[i] != 0) {
      stacked = slice(stacked, {-1}, {-kEnd}, {0}, {-1});
    }
    if (placed[i] != 0) stacked = move_axis(stacked, 0, placed[i]);
  }
  return results;
}

Vars scan(const Call& node) {
  if (node.opset() >= 9) return scan_once(node, node.inputs());
  // Opset 8 has a batch axis in front of everything.
  if (node.optional(0)) unsupported("sequence_lens is not supported");
  return node.builder().loop(dim(node[1], 0), Var(), {}, [&](const Vars& in) {
    Vars inputs;
    for (size_t i = 1; i < node.input_count(); ++i) inputs.push_back(take(node[i], in[0], 0));
    Vars results = scan_once(node, inputs);
    results.insert(results.begin(), in[1]);
    return results;
  });
}

constexpr OperatorImporter kControl[] = {
    {"If", if_node},
    {"Loop", loop},
    {"Scan", scan},
};

}  // namespace

OperatorImporters control_importers() { return kControl; }

}  // namespace skiff::onnx
