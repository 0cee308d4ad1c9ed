// Attention and UpdateCache in a decoder's step, whose lengths are data and whose cache stays on
// the device. In any other graph they arrive spelt out.
#include <bit>
#include <cmath>

#include "base/math.h"
#include "gpu/cache.h"
#include "gpu/kernel_table.h"
#include "gpu/ops/gemm.h"
#include "ir/attention.h"

namespace skiff::gpu {
namespace {

/// A query, a key and a value then take 6 KB of local memory.
constexpr int64_t kMaxHeadDepth = 512;

/// Coordinate n is the head and x the row, with the features in the lanes.
Accessor as_head_rows(const GpuView& view) { return access(view, {{0, 1}, {}, {2}, 3}); }

/// Coordinate n is the head, y the token and x the last axis, or the two that it is split in.
Accessor as_head_elements(const GpuView& view) {
  return access(view, {{0, 1}, {2}, axes_between(3, view.shape.rank())});
}

/// Where keys or values lie, be they a cache or not.
GpuView rows_view(GpuLowering& lowering, ValueId id) {
  void* buffer = cache_buffer(lowering.graph, id);
  if (buffer == nullptr) return lowering.view(id);
  const DeviceMemory borrowed(DeviceMemory(), buffer);
  const Shape& shape = lowering.graph.shape(id);
  return {lowering.constant(std::make_shared<ConstantBuffer>(ConstantBuffer{nullptr, borrowed})),
          shape, dense_strides(shape)};
}

const Node* part_that_makes(const Node& node, ValueId id) {
  for (const Node& part : parts_of(node)) {
    if (part.output() == id) return &part;
  }
  return nullptr;
}

/// An operand as a function of its coordinates. Within a composite it is a Reshape of a Map.
BoundExpr head_function(GpuLowering& lowering, const Node& node, ValueId id) {
  const Node* reshape = part_that_makes(node, id);
  return reshape != nullptr
             ? function_of(lowering, *part_that_makes(node, reshape->inputs[0]), as_head_elements)
             : BoundExpr{.operands = {as_head_elements(lowering.view(id))}};
}

/// The operands of kernels/decoder/cached_attention.cl.
struct CachedAttention {
  struct NewToken {
    BoundExpr key, value;
    Accessor place;
  };

  CachedAttention(GpuLowering& lowering, const Node& node);
  Launch launch(const GpuTarget& target, const Variant& variant) const;

  op::Attention attention;
  BoundExpr query;
  GpuView keys, values, output;
  int64_t covered;
  std::optional<Accessor> bias, lengths, first, sinks;
  std::optional<NewToken> appended;
};

CachedAttention::CachedAttention(GpuLowering& lowering, const Node& node) {
  using enum op::Attention::Slot;
  const Node& last = parts_of(node).back();
  attention = *last.as<op::Attention>();
  query = head_function(lowering, node, last.inputs[kQueries]);
  const Node* key_update = part_that_makes(node, last.inputs[kKeys]);
  const Node* value_update = part_that_makes(node, last.inputs[kValues]);
  const bool appends = key_update != nullptr && value_update != nullptr;
  keys = rows_view(lowering, appends ? key_update->inputs[0] : last.inputs[kKeys]);
  values = rows_view(lowering, appends ? value_update->inputs[0] : last.inputs[kValues]);
  if (appends) {
    appended = {head_function(lowering, node, key_update->inputs[1]),
                head_function(lowering, node, value_update->inputs[1]),
                flattened(lowering.view(key_update->inputs[2]))};
  }
  output = lowering.place(last.output(), {3, false});
  covered = keys.shape[2];
  if (last.has(kBias)) {
    const GpuView given = lowering.view(last.inputs[kBias]);
    covered = keys_under_bias(given.shape, covered);
    Shape shape = output.shape;
    shape[3] = std::max(covered, given.shape.rank() > 0 ? given.shape.back() : 1);
    bias = as_head_elements(given.broadcast(shape));
  }
  if (last.has(kLengths)) lengths = flattened(lowering.view(last.inputs[kLengths]));
  if (last.has(kFirst)) first = flattened(lowering.view(last.inputs[kFirst]));
  if (last.has(kSinks)) sinks = flattened(lowering.view(last.inputs[kSinks]));
}

Launch CachedAttention::launch(const GpuTarget& target, const Variant& variant) const {
  const int64_t depth = keys.shape[3];
  const int64_t value_slices = slices_of(values.shape[3]);
  KernelSource source(target, variant, {"cached_attention"});
  source.constant("KEY_DEPTH", depth);
  source.constant("VALUE_DEPTH", values.shape[3]);
  source.size("SHARING_HEADS", output.shape[1] / keys.shape[1]);
  source.count("KEYS", keys.shape[2]);
  source.count("COVERED", covered);
  source.size("BEFORE", std::min<int64_t>(attention.before, INT32_MAX));
  source.size("AFTER", std::min<int64_t>(attention.after, INT32_MAX));
  source.size("BLIND_GIVES_ZERO", attention.blind_gives_zero);
  source.real("SCALE",
              attention.scale != 0 ? attention.scale : 1 / std::sqrt(static_cast<float>(depth)));
  source.constant("CAPPED", attention.softcap > 0);
  source.real("SOFTCAP", attention.softcap);
  source.map("query", query);
  source.reads("keys", as_head_rows(keys));
  source.reads("values", as_head_rows(values));
  const auto optional = [&](const char* flag, const char* name, const std::optional<Accessor>& at) {
    source.constant(flag, at.has_value());
    if (at) source.reads(name, *at);
  };
  optional("BIASED", "bias", bias);
  optional("HAS_LENGTHS", "lengths", lengths);
  optional("HAS_FIRST", "first", first);
  optional("HAS_SINKS", "sinks", sinks);
  source.constant("APPENDS", appended.has_value());
  if (appended) {
    source.map("new_key", appended->key);
    source.map("new_value", appended->value);
    source.reads("place", appended->place);
    source.points_to("key_cache", keys.storage, true);
    source.points_to("value_cache", values.storage, true);
    source.reports();
  }
  source.writes(as_head_rows(output));
  // A slice for each feature's place and each work item's sum, and half of one for its weights.
  source.shares(16 * (2 * slices_of(depth) + value_slices) + 24 * variant.group_size());
  return source.over_groups(
      {ceil_div(value_slices, variant.lanes), output.shape[1], output.shape[2]});
}

Variant attention_group(const DeviceSpec& device, int64_t value_depth, int64_t group_limit) {
  const auto side = [](int64_t wanted, int64_t limit) {
    return static_cast<int16_t>(std::bit_floor<uint64_t>(std::min(wanted, limit)));
  };
  const int16_t lanes =
      side(2 * slices_of(value_depth) - 1, std::min(group_limit, device.max_group_sides[0]));
  return {.lanes = lanes, .rows = side(group_limit / lanes, device.max_group_sides[1])};
}

}  // namespace

std::string_view refuse_cached_attention(const Graph& graph, const Node& node) {
  const Type& queries = graph.type(node.inputs[op::Attention::kQueries]);
  if (queries.dtype != DType::kFloat32 || queries.shape[0] != 1) {
    return "{} attends only to one sequence, in float";
  }
  return std::max(queries.shape[3], graph.shape(node.output())[3]) <= kMaxHeadDepth
             ? ""
             : "its heads are too deep for {}";
}

std::string_view refuse_update_cache(const Graph& graph, const Node& node) {
  return cache_buffer(graph, node.inputs[0]) != nullptr && !node.has(3)
             ? ""
             : "{} updates only a cache that lies on the device";
}

bool takes_cached_attention(const GpuTarget& /*target*/, const Graph& /*graph*/,
                            const Node& /*composite*/) {
  return true;
}

void lower_cached_attention(GpuLowering& lowering, const Node& node) {
  const GpuTarget& target = lowering.target;
  const CachedAttention operands(lowering, node);
  const auto candidates = [&target, depth = operands.values.shape[3]](int64_t limit) {
    return std::vector<Candidate>{{attention_group(target.device, depth, limit)}};
  };
  const auto launch = [&target, operands](const Variant& variant) {
    return operands.launch(target, variant);
  };
  lowering.add(node, {.kernel = operands.appended ? "append+attention" : "cached_attention",
                      .candidates = candidates,
                      .launch = launch});
}

void lower_update_cache(GpuLowering& lowering, const Node& node) {
  const GpuView cache = rows_view(lowering, node.inputs[0]);
  const GpuView update = lowering.view(node.inputs[1]);
  const Accessor place = flattened(lowering.view(node.inputs[2]));
  lowering.alias(node.output(), node.inputs[0], cache);
  lowering.add_simple(node, "update_cache", [=](KernelSource& source) {
    source.count("LAST_PLACE", cache.shape[2] - update.shape[2]);
    source.reads("input", as_head_rows(update));
    source.reads("place", place);
    source.reports();
    source.writes(as_head_rows(cache.part(2, 0, update.shape[2])));
  });
}

}  // namespace skiff::gpu
