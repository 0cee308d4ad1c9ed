// The operators that work along axes: Reduce, Softmax, Norm and Cumulative.
#include <bit>

#include "base/convert.h"
#include "base/math.h"
#include "gpu/kernel_table.h"
#include "gpu/ops/gemm.h"
#include "ir/geometry.h"

namespace skiff::gpu {
namespace {

using Kind = op::Reduce::Kind;

/// A tensor as kernels/rows.cl sees it.
struct Rows {
  Axes axes;
  bool across_lanes = false;
  int64_t channels = 1;  ///< the size of the lanes' axis
  int64_t count = 1;     ///< rows, where those side by side in a slice count once
  int64_t steps = 1;     ///< slices along a row
  int64_t length = 1;    ///< elements along a row
};

Rows find_rows(const Shape& shape, const Shape& reduced, int lanes) {
  Rows rows{.axes = {.lanes = lanes}, .across_lanes = lanes != kNoAxis && reduced[lanes] != 0};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const bool along = reduced[axis] != 0;
    (along ? rows.steps : rows.count) *= axis == lanes ? slices_of(shape[axis]) : shape[axis];
    if (along) rows.length *= shape[axis];
    if (axis == lanes) {
      rows.channels = shape[axis];
    } else {
      (along ? rows.axes.x : rows.axes.n).push_back(axis);
    }
  }
  return rows;
}

/// 1 for each axis from `first` up to `last`.
Shape axis_mask(int rank, int64_t first, int64_t last) {
  Shape mask = Shape::filled(rank, 0);
  std::fill(mask.begin() + first, mask.begin() + last, 1);
  return mask;
}

/// Trades a short walk for each item against the barriers that join them, and a full device.
std::vector<Candidate> row_candidates(const DeviceSpec& device, const Rows& rows, int64_t limit) {
  // Cycles on an H100, roughly.
  constexpr double kStepCycles = 120;
  constexpr double kBarrierCycles = 60;
  constexpr int64_t kResidentItems = 1024;
  const int64_t most_turns = device.family.few_programs ? 1 : limit;
  std::vector<Candidate> candidates;
  for (int16_t turns = 1; turns <= most_turns && turns < 2 * rows.steps; turns *= 2) {
    for (const int64_t size : {int64_t{128}, int64_t{64}, int64_t{256}, limit}) {
      const auto others = static_cast<int16_t>(std::min(size, limit) / turns);
      const Variant variant = rows.across_lanes ? Variant{.lanes = turns, .rows = others}
                                                : Variant{.lanes = others, .rows = turns};
      if (others == 0 || !fits_device(variant, device, limit)) continue;
      const int64_t items = round_up(rows.count, others) * turns;
      const auto rounds =
          static_cast<double>(ceil_div(items, device.compute_units * kResidentItems));
      const double scattering = variant.lanes < 4 && rows.channels > 4 ? 1.5 : 1;
      const double cycles =
          static_cast<double>(ceil_div(rows.steps, turns)) * kStepCycles * scattering +
          kBarrierCycles * std::countr_zero(static_cast<unsigned>(turns));
      candidates.push_back(
          {variant, rounds * cycles / 1e6 / static_cast<double>(device.megahertz)});
    }
  }
  if (candidates.empty()) candidates.push_back({});
  sort_by_seconds(candidates);
  return candidates;
}

DType accumulator_type(DType dtype) {
  return is_float(dtype) ? DType::kFloat32 : dtype == DType::kUInt64 ? dtype : DType::kInt64;
}

void add_rows(GpuLowering& lowering, const Node& node, std::string_view file, const Rows& rows,
              const Accessor& from, const Accessor& output,
              const std::function<void(KernelSource&)>& describe,
              const std::vector<const Node*>& fused = {}) {
  const GpuTarget& target = lowering.target;
  const auto launch = [=, &target](const Variant& variant) {
    const bool splits = !target.family().few_programs;
    const DType dtype = from.storage->dtype;
    KernelSource source(target, variant, {"rows", file});
    source.define("SUM", source.dialect().type_name(accumulator_type(dtype)));
    source.constant("SPLITS", splits);
    source.constant("ACROSS_LANES", rows.across_lanes);
    source.constant("LANES_ONLY", rows.across_lanes && rows.axes.x.rank() == 0);
    source.count("ALL_ROWS", rows.count);
    source.size("CHANNELS", rows.channels);
    source.size("SLICES", slices_of(rows.channels));
    source.size("STEPS", rows.steps);
    source.size("LENGTH", rows.length);
    source.reads("input", from);
    describe(source);
    source.writes(output);
    if (splits) source.shares(variant.group_size() * (is_float(dtype) ? 16 : 32), "SUM");
    return rows.across_lanes ? source.over_groups({1, ceil_div(rows.count, variant.rows), 1})
                             : source.over_groups({ceil_div(rows.count, variant.lanes), 1, 1});
  };
  lowering.add(
      node,
      {.kernel = std::string(file),
       .candidates = [&target,
                      rows](int64_t limit) { return row_candidates(target.device, rows, limit); },
       .launch = launch,
       .worth_tuning = true},
      fused);
}

/// Places a Reduce's output, and gives it back the reduced axes.
GpuView place_reduced(GpuLowering& lowering, const Node& node, const Shape& reduced, int lanes) {
  const bool keeps_dims = node.as<op::Reduce>()->keep_dims;
  if (lanes != kNoAxis && !keeps_dims) {
    lanes = reduced[lanes] != 0
                ? kNoAxis
                : static_cast<int>(std::count(reduced.begin(), reduced.begin() + lanes, 0));
  }
  const GpuView output = lowering.place(node.output(), {lanes});
  if (keeps_dims) return output;
  GpuView full{output.storage, {}, {}, output.offset};
  for (int axis = 0, kept = 0; axis < reduced.rank(); ++axis) {
    if (reduced[axis] == 0 && kept == output.padded_axis) full.padded_axis = axis;
    full.shape.push_back(reduced[axis] != 0 ? 1 : output.shape[kept]);
    full.strides.push_back(reduced[axis] != 0 ? 0 : output.strides[kept++]);
  }
  return full;
}

/// The lanes of a kernel whose items each walk a whole axis alone.
int lanes_beside(const GpuView& input, int axis) {
  if (input.lane_axis() != axis) return input.lane_axis();
  const Shape others = axes_between(0, input.shape.rank(), axis);
  return others.rank() > 0 ? static_cast<int>(others.back()) : kNoAxis;
}

void lower_arg_extreme(GpuLowering& lowering, const Node& node, const Shape& reduced) {
  const op::Reduce& reduce = *node.as<op::Reduce>();
  const GpuView input = lowering.view(node.inputs[0]);
  const auto axis =
      static_cast<int>(std::find(reduced.begin(), reduced.end(), 1) - reduced.begin());
  const Rows rows = find_rows(input.shape, reduced, lanes_beside(input, axis));
  const Accessor to = access(place_reduced(lowering, node, reduced, rows.axes.lanes), rows.axes);
  lowering.add_simple(node, "arg_extreme", [=](KernelSource& source) {
    source.constant("LARGEST", reduce.kind == Kind::kArgMax);
    source.constant("LAST_INDEX", reduce.last_index);
    source.size("LENGTH", rows.length);
    source.reads("input", access(input, rows.axes));
    source.writes(to);
  });
}

// The macros of kernels/rows.cl, in the order of op::Reduce::Kind.
constexpr std::string_view kCombinations[] = {"ADD", "ADD", "LARGER", "SMALLER", "MULTIPLY"};

}  // namespace

bool reduce_reads_image(const Graph& /*graph*/, const Node& node, size_t slot) {
  return slot == 0 && node.as<op::Reduce>()->kind < Kind::kArgMax;
}

void lower_reduce(GpuLowering& lowering, const Node& node) {
  const Kind kind = node.as<op::Reduce>()->kind;
  const Shape reduced = reduced_axes(lowering.graph, node);
  if (kind >= Kind::kArgMax) return lower_arg_extreme(lowering, node, reduced);
  const GpuView input = lowering.view(node.inputs[0]);
  const Rows rows = find_rows(input.shape, reduced, input.lane_axis());
  const Accessor to = access(place_reduced(lowering, node, reduced, rows.axes.lanes), rows.axes);
  const DType dtype = input.storage->dtype;
  add_rows(lowering, node, "reduce", rows, access(input, rows.axes), to,
           [kind, dtype](KernelSource& source) {
             source.define("COMBINE", kCombinations[static_cast<size_t>(kind)]);
             source.define("IDENTITY", source.dialect().identity(kind, accumulator_type(dtype)));
             source.setting("MEAN", kind == Kind::kMean);
           });
}

void lower_softmax(GpuLowering& lowering, const Node& node) {
  const op::Softmax& softmax = *node.as<op::Softmax>();
  const GpuView input = lowering.view(node.inputs[0]);
  const Shape reduced = axis_mask(input.shape.rank(), softmax.axis, softmax.axis + 1);
  const Rows rows = find_rows(input.shape, reduced, input.lane_axis());
  const Accessor to = access(lowering.place(node.output(), {rows.axes.lanes}), rows.axes);
  add_rows(lowering, node, "softmax", rows, access(input, rows.axes), to,
           [softmax](KernelSource& source) { source.constant("LOGARITHM", softmax.log); });
}

void lower_norm(GpuLowering& lowering, const Node& node) {
  if (norm_fuses_into_matmul(lowering, node)) return lowering.defer(node);
  const op::Norm& norm = *node.as<op::Norm>();
  const Node* gather = lowering.deferred(node.inputs[0]);
  const GpuView input = lowering.view((gather != nullptr ? *gather : node).inputs[0]);
  const Shape& shape = lowering.graph.shape(node.output());
  const int rank = shape.rank();
  const Rows rows = find_rows(shape, axis_mask(rank, norm.axis, rank),
                              gather != nullptr ? rank - 1 : input.lane_axis());
  const Accessor from = access(input, gather != nullptr ? Axes{{0}, {}, {}, 1} : rows.axes);
  Storage* row_numbers = gather != nullptr ? lowering.view(gather->inputs[1]).storage : nullptr;
  const BoundExpr affine =
      affine_of(lowering, node, [&](const GpuView& view) { return access(view, rows.axes); });
  const Accessor to = access(lowering.place(node.output(), {rows.axes.lanes}), rows.axes);
  const auto describe = [norm, affine, row_numbers](KernelSource& source) {
    source.constant("CENTER", norm.center);
    source.real("EPSILON", norm.epsilon);
    source.epilogue("epilogue", affine);
    source.constant("GATHERED", row_numbers != nullptr);
    if (row_numbers != nullptr) source.points_to("row_numbers", row_numbers);
  };
  add_rows(lowering, node, "norm", rows, from, to, describe,
           std::vector<const Node*>(gather != nullptr ? 1 : 0, gather));
}

void lower_scan(GpuLowering& lowering, const Node& node) {
  const op::Cumulative& scan = *node.as<op::Cumulative>();
  const GpuView input = lowering.view(node.inputs[0]);
  const int rank = input.shape.rank();
  const int axis = normalize_axis(to_integers(lowering.graph.constant(node.inputs[1]))[0], rank);
  const Rows rows =
      find_rows(input.shape, axis_mask(rank, axis, axis + 1), lanes_beside(input, axis));
  const Accessor to = access(lowering.place(node.output(), {rows.axes.lanes}), rows.axes);
  lowering.add_simple(node, "scan", [=](KernelSource& source) {
    source.constant("PRODUCT", scan.product);
    source.setting("EXCLUSIVE", scan.exclusive);
    source.setting("REVERSE", scan.reverse);
    source.size("LENGTH", rows.length);
    source.reads("input", access(input, rows.axes));
    source.writes(to);
    source.covers(1, rows.length);
  });
}

}  // namespace skiff::gpu
