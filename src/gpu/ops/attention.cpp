// softmax(Q K) V as one kernel, which never stores the scores.
#include <bit>
#include <cmath>

#include "backend/matmul_shapes.h"
#include "base/math.h"
#include "gpu/kernel_table.h"
#include "gpu/ops/gemm.h"

namespace skiff::gpu {
namespace {

/// A work item keeps its queries and results in registers, or scores the keys again for each
/// work-group of results. Past this depth the products are large enough to stand alone.
constexpr int64_t kMaxFusedDepth = 128;
/// With fewer, a split GEMM keeps more of the device busy.
constexpr int64_t kLeastQueries = 4;

struct AttentionShape {
  int64_t heads;  ///< of the whole batch
  int64_t queries;
  int64_t keys;
  int64_t depth;
  int64_t value_depth;
  bool tensor_cores = false;
};

AttentionShape shape_of_attention(const Graph& graph, const Node& composite) {
  const Node& scores = parts_of(composite).front();
  const Shape& shape = graph.shape(scores.output());
  const int64_t queries = shape[shape.rank() - 2];
  return {shape.elements() / (queries * shape.back()), queries, shape.back(),
          graph.shape(scores.inputs[0]).back(), graph.shape(composite.output()).back()};
}

int64_t attention_local_bytes(const AttentionShape& size, const Variant& v) {
  if (!size.tensor_cores) return round_up(v.group_size() * v.pixels * 20, 16);
  return v.split > 1 ? v.group_size() * (4 * ceil_div(size.value_depth, 32) + 1) * 16 : 0;
}

std::array<int64_t, 3> attention_groups(const AttentionShape& size, const Variant& v) {
  return {size.heads * ceil_div(size.queries, int64_t{v.rows} * v.pixels),
          size.tensor_cores ? 1 : ceil_div(slices_of(size.value_depth), v.lanes), 1};
}

/// A smooth maximum of one work item's latency and the time to issue all their instructions.
double attention_seconds(const DeviceSpec& device, const AttentionShape& size, const Variant& v) {
  // Cycles on an H100, roughly.
  constexpr double kTurnCycles = 500;
  constexpr double kCyclesAlone = 3;
  constexpr double kCyclesInCrowd = 1.6;
  const int64_t turns = ceil_div(size.keys, size.tensor_cores ? 32 * v.split : 4 * v.lanes);
  const int64_t for_turn =
      size.tensor_cores ? 200 + 2 * (size.depth + size.value_depth)
                        : (slices_of(size.depth) + v.lanes) * (60 + 26 * v.pixels) + 80 * v.pixels;
  const auto instructions = static_cast<double>(turns * for_turn + (v.split > 1 ? 800 : 200));
  const auto [across, down, deep] = attention_groups(size, v);
  const auto items = static_cast<double>(ceil_div(across * down * deep, device.compute_units) *
                                         round_up(v.group_size(), device.family.wave));
  return std::hypot(static_cast<double>(turns) * kTurnCycles + instructions * kCyclesAlone,
                    items * instructions * kCyclesInCrowd / device.family.unit_lanes) /
         1e6 / static_cast<double>(device.megahertz);
}

std::vector<Candidate> attention_candidates(const DeviceSpec& device, const AttentionShape& size,
                                            int64_t limit) {
  std::vector<Candidate> candidates;
  const auto offer = [&](int pixels, int64_t lanes, int64_t rows, int64_t split) {
    const auto narrow = [](int64_t value) { return static_cast<int16_t>(value); };
    const Variant v{narrow(pixels), 1, 1, narrow(lanes), narrow(rows), narrow(split)};
    if (fits_device(v, device, limit) && attention_local_bytes(size, v) < device.local_bytes) {
      candidates.push_back({v, attention_seconds(device, size, v)});
    }
  };
  // Of variants that cost the same, larger work-groups share more loads. On an H100, two warps of
  // queries were as fast as more.
  const auto most = static_cast<int64_t>(std::bit_floor<uint64_t>(limit));
  for (int64_t items = most; items >= 1 && (items >= 64 || candidates.empty()); items /= 2) {
    if (size.tensor_cores) {
      for (int64_t rows = std::min<int64_t>(items / 4, 16); rows >= 8; rows /= 2)
        offer(2, 4, rows, items / 4 / rows);
      continue;
    }
    const auto wanted = static_cast<int64_t>(std::bit_ceil<uint64_t>(slices_of(size.value_depth)));
    const int64_t lanes =
        std::min({std::max<int64_t>(wanted, 4), items, device.max_group_sides[0]});
    offer(2, lanes, items / lanes, 1);
    if (!device.family.is_short_of_registers()) offer(4, lanes, items / lanes, 1);
  }
  sort_by_seconds(candidates);
  return candidates;
}

struct FusedAttention {
  AttentionShape size;
  Accessor queries, keys, values, output;
  float scale = 1;
  BoundExpr bias, mask, epilogue;

  /// Whether the tensor cores can take all three operands as they lie.
  bool is_raw() const {
    return size.depth % 8 == 0 && size.value_depth % 4 == 0 && queries.is_aligned(8) &&
           keys.is_aligned(8) && values.is_aligned(4);
  }

  Launch launch(const GpuTarget& target, const Variant& variant) const {
    using Files = std::vector<std::string_view>;
    KernelSource source(target, variant,
                        size.tensor_cores
                            ? Files{"ptx", "attention_scores", "attention_tensor_cores"}
                            : Files{"attention_scores", "attention_portable"});
    source.constant("PIXELS", variant.pixels);
    source.constant("RAGGED", size.depth % 4 != 0);
    source.size("QUERIES", size.queries);
    source.size("QUERY_TILES", ceil_div(size.queries, int64_t{variant.rows} * variant.pixels));
    source.size("KEYS", size.keys);
    source.real("SCALE", scale);
    if (size.tensor_cores) {
      source.constant("RAW", is_raw());
      source.constant("SPLITS", variant.split > 1);
      source.constant("DEPTH", size.depth);
      source.constant("VALUE_DEPTH", size.value_depth);
    } else {
      // A compiler that knew the depth would unroll it whole.
      source.count("DEPTH", size.depth);
      source.count("VALUE_DEPTH", size.value_depth);
    }
    source.reads("queries", queries);
    source.reads("keys", keys);
    source.reads("values", values);
    source.epilogue("bias", bias);
    source.epilogue("mask", mask);
    source.epilogue("epilogue", epilogue);
    source.writes(output);
    source.shares(attention_local_bytes(size, variant));
    return source.over_groups(attention_groups(size, variant));
  }
};

/// Matrices whose rows are x and whose columns are the lanes, or the other way round.
Accessor see_matrices(const GpuView& view, bool transposed = false) {
  const int last = view.shape.rank() - 1;
  return access(view, {axes_between(0, last - 1),
                       {},
                       {transposed ? last : last - 1},
                       transposed ? last - 1 : last});
}

}  // namespace

bool takes_attention(const GpuTarget& target, const Graph& graph, const Node& composite) {
  const AttentionShape size = shape_of_attention(graph, composite);
  // A pointer for each operand, the result, the status and local memory, and one vector of numbers.
  const int64_t argument_bytes =
      8 * (std::ssize(composite.inputs) + 3) + 8 * int64_t{kNumbersInVector};
  return !target.family().few_programs && size.queries >= kLeastQueries &&
         std::max(size.depth, size.value_depth) <= kMaxFusedDepth &&
         argument_bytes <= target.device.max_argument_bytes;
}

bool fuses_into_attention(GpuLowering& lowering, const Node& map) {
  return scales_attention(map, lowering.sole_reader(map.output())) &&
         !lowering.view(map.inputs[0]).storage->is_image();
}

void lower_attention(GpuLowering& lowering, const Node& composite) {
  const Graph& graph = lowering.graph;
  const std::span parts = parts_of(composite);
  const Node& scores = parts.front();
  const Node& mixed = parts.back();
  FusedAttention attention{shape_of_attention(graph, composite)};
  AttentionShape& size = attention.size;
  std::vector<const Node*> fused;
  const auto see = [](const GpuView& view) { return see_matrices(view); };
  const auto operand = [&](const Node& product, size_t slot, int64_t rows, int64_t columns) {
    ValueId id = product.inputs[slot];
    if (const Node* scaling = lowering.deferred(id)) {
      attention.scale *= static_cast<float>(*factor_of(*fused.emplace_back(scaling)));
      id = scaling->inputs[0];
    }
    return lowering.view(id).broadcast(with_matrix(graph.shape(product.output()), rows, columns));
  };
  attention.queries = see(operand(scores, 0, size.queries, size.depth));
  attention.keys = see_matrices(operand(scores, 1, size.depth, size.keys), true);
  attention.values = see(operand(mixed, 1, size.keys, size.value_depth));
  attention.bias = function_of(lowering, scores, see);
  attention.epilogue = function_of(lowering, mixed, see);
  attention.output =
      see(lowering.place(mixed.output(), {graph.shape(mixed.output()).rank() - 1, false}));
  for (size_t i = 1; i < parts.size(); ++i) {
    fused.push_back(&parts[i - 1]);
    if (parts[i].is<op::Map>())
      attention.mask = as_epilogue(lowering, parts[i], parts[i - 1].output(), see_rows);
  }
  size.tensor_cores = lowering.target.family().tensor_cores &&
                      attention.queries.storage->narrowed && attention.keys.storage->narrowed &&
                      attention.values.storage->narrowed && lowering.in_half(mixed);

  std::string kernel = size.tensor_cores ? "attention (tensor cores)" : "attention";
  const GpuTarget& target = lowering.target;
  lowering.add(
      mixed,
      {.kernel = kernel,
       .candidates =
           [&target, size](int64_t limit) {
             return attention_candidates(target.device, size, limit);
           },
       .launch = [&target, attention](const Variant& v) { return attention.launch(target, v); },
       .worth_tuning = true},
      fused);
}

}  // namespace skiff::gpu
