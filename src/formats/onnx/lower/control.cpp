// If, Loop and Scan.
#include <algorithm>

#include "base/convert.h"
#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {
namespace {

/// A loop that carries a sequence is unrolled, up to this many trips.
constexpr int64_t kMaxUnrolledTrips = 4096;

Vars tail(const Vars& all, size_t first) {
  return {all.begin() + std::ptrdiff_t(first), all.end()};
}

Items if_node(const Call& node) {
  // Deciding here lets the branch give sequences too.
  if (node[0].constant()) {
    const bool holds = node.known_integer(0) != 0;
    node.ignore(holds ? "else_branch" : "then_branch");
    return node.inline_graph(holds ? "then_branch" : "else_branch", {});
  }
  return to_items(node.builder().branch(
      node[0], [&] { return to_vars(node.lower_graph("then_branch", {})); },
      [&] { return to_vars(node.lower_graph("else_branch", {})); }));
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

Items unrolled_loop(const Call& node, Items carried) {
  const auto known = [](Var value) {
    if (!value.constant()) {
      unsupported("a loop that carries a sequence needs a trip count that the file fixes");
    }
    return to_integers(as_scalar(value).constant())[0];
  };
  Builder& builder = node.builder();
  const int64_t trips = node.optional(0) ? known(node[0]) : INT64_MAX;
  Var condition = node.optional(1) ? node[1] : builder.scalar(1, DType::kBool);
  node.ignore("body");  // if there is no trip
  std::vector<Vars> scanned;
  for (int64_t trip = 0; trip < trips && known(condition) != 0; ++trip) {
    if (trip == kMaxUnrolledTrips) {
      unsupported("a loop that carries a sequence may have at most {} trips", kMaxUnrolledTrips);
    }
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
  for (const Vars& parts : scanned) carried.push_back({concat(parts, 0)});
  return carried;
}

Items loop(const Call& node) {
  const Items& all = node.items();
  const Items carried(all.begin() + std::min<std::ptrdiff_t>(2, std::ssize(all)), all.end());
  require(node.optional(0) || node.optional(1), "it has neither a trip count nor a condition");
  const auto is_tensor = [](const Item& item) { return static_cast<bool>(item.tensor); };
  if (!std::all_of(carried.begin(), carried.end(), is_tensor)) return unrolled_loop(node, carried);
  return to_items(node.builder().loop(
      node.optional(0), node.optional(1), to_vars(carried),
      [&](const Vars& in) { return to_vars(lower_trip(node, to_items(in), false)); }));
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
