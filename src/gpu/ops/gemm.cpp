#include "gpu/ops/gemm.h"

#include <bit>

#include "base/math.h"

namespace skiff::gpu {
namespace {

/// Weights that are all below this would be subnormal in half, and keep only a few bits.
constexpr float kSmallestHalfWeights = 0x1p-13F;
/// Winograd's transform can make a weight 2.25 times larger.
constexpr float kLargestHalfWeight = kLargestHalf / 2.25;
/// kernels/gemm/gemm_fragments.cl divides in float.
constexpr int64_t kMaxTensorCoreWeights = int64_t{1} << 20;
/// Unrolled whole, a 7x7 window took 18 us on an H100 however small its map.
constexpr int64_t kMaxUnrolledTaps = 25;

bool weights_fit_half(const GpuTarget& target, const Tensor& weights) {
  const float largest = largest_weight(target, weights);
  return largest <= kLargestHalfWeight && (largest >= kSmallestHalfWeights || largest == 0);
}

void describe_geometry(const ImplicitGemm& gemm, KernelSource& source) {
  source.constant("FLAT", !gemm.output_shape);
  source.constant("WINDOWED", gemm.window.has_value());
  source.constant("TRANSPOSED", gemm.transposed);
  gemm.window ? source.setting("TAPS", gemm.size.taps) : source.constant("TAPS", 1);
  if (!gemm.output_shape) return;
  const Shape& shape = *gemm.output_shape;
  source.size("OUT_HEIGHT", shape.slice(2, shape.rank() - 1).elements());
  source.size("OUT_WIDTH", shape.back());
  if (!gemm.window) return;
  source.window("", *gemm.window);
  source.slides_over(gemm.input_shape, shape);
}

void describe_sizes(const GpuTarget& target, const GemmShape& size, KernelSource& source) {
  const bool general = target.family().few_programs;
  const bool grouped = size.groups > 1 || general;
  source.define("GROUP", grouped ? source.dialect().builtin(Builtin::kGroupId, 2) : "0");
  source.define("GROUPS", grouped ? source.dialect().builtin(Builtin::kGroupCount, 2) : "1");
  source.count("ALL_PIXELS", size.pixels);
  source.constant("RAGGED", size.inputs % 4 != 0 || general);
  // A compiler that knows the length of the sum unrolls it whole, and spills.
  target.family().is_short_of_registers() ? source.count("IN_CHANNELS", size.inputs)
                                          : source.size("IN_CHANNELS", size.inputs);
  source.define("IN_SLICES", "((IN_CHANNELS + 3) >> 2)");
  source.size("OUT_CHANNELS", size.outputs);
  source.define("OUT_SLICES", "((OUT_CHANNELS + 3) >> 2)");
}

void describe_input(const ImplicitGemm& gemm, KernelSource& source) {
  source.constant("DEPTHWISE", gemm.depthwise.has_value());
  source.constant("GATED", gemm.gate.has_value());
  gemm.gate ? source.map("gate", *gemm.gate) : source.reads("input", gemm.input);
  if (gemm.depthwise) {
    gemm.depthwise->describe(source, 1);
    source.epilogue("activation", gemm.depthwise->activation);
  }
  source.constant("NORMED", gemm.norm.has_value());
  if (gemm.norm) {
    source.constant("CENTER", gemm.norm->norm.center);
    source.real("EPSILON", gemm.norm->norm.epsilon);
    source.epilogue("affine", gemm.norm->affine);
    source.constant("KEEPS_NORMAL", gemm.norm->kept.has_value());
    if (gemm.norm->kept) source.also_writes("kept", *gemm.norm->kept);
  }
  source.constant("GATHERED", gemm.row_numbers != nullptr);
  if (gemm.row_numbers != nullptr) source.points_to("row_numbers", gemm.row_numbers);
  if (gemm.size.tensor_cores) {
    source.constant("RAW_INPUT", gemm.size.raw_input);
    if (!gemm.size.raw_input) source.reports();
  }
}

std::vector<std::string_view> files_of(const GemmShape& size) {
  std::vector<std::string_view> files;
  if (size.depthwise_taps > 0) files.emplace_back("depthwise_window");
  files.emplace_back("gemm_input");
  if (size.normed) files.emplace_back("gemm_norm");
  if (size.tensor_cores) {
    files.insert(files.end(),
                 {"ptx", "gemm_fragments", size.normed ? "gemm_staged" : "gemm_tensor_cores"});
  } else {
    files.insert(files.end(), {"packed_weights", "gemm_portable"});
  }
  files.emplace_back("gemm");
  return files;
}

void add_gemm_dispatch(GpuLowering& lowering, const Node& node, ImplicitGemm gemm,
                       const std::function<void(KernelSource&)>& describe_weights) {
  const GpuTarget& target = lowering.target;
  GemmShape& size = gemm.size;
  size.may_stage = !gemm.window;
  size.normed = gemm.norm.has_value();
  size.raw_input = !gemm.gate && !gemm.norm && !gemm.depthwise && size.inputs % 8 == 0 &&
                   gemm.input.storage->dtype == DType::kFloat16 && gemm.input.is_aligned(8);
  const auto launch = [&target, gemm, describe_weights](const Variant& variant) {
    const GemmShape& sizes = gemm.size;
    const bool in_half = target.family().half_arithmetic && sizes.half_weights &&
                         gemm.input.storage->narrowed && !sizes.tensor_cores;
    KernelSource source(target, variant, files_of(sizes));
    const bool fixed_group = sizes.tensor_cores && sizes.normed;
    if (fixed_group) source.fixes_group();
    source.constant("FIXED_GROUP", fixed_group);
    if (in_half) source.multiplies_halves();
    source.constant("HALF_ARITHMETIC", in_half);
    source.constant("HALF_WEIGHTS", sizes.half_weights);
    source.constant("PIXELS", variant.pixels);
    source.constant("SLICES", variant.slices);
    source.constant("UNROLL", variant.unroll);
    source.constant("STAGED", variant.staged);
    source.constant("SPLITS", variant.split > 1);
    describe_sizes(target, sizes, source);
    describe_geometry(gemm, source);
    describe_input(gemm, source);
    describe_weights(source);
    source.epilogue("epilogue", gemm.epilogue);
    source.writes(gemm.output);
    source.shares(gemm_local_bytes(sizes, variant));
    return source.over_groups(gemm_groups(sizes, variant));
  };
  std::string kernel = gemm.depthwise ? "depthwise+gemm"
                       : gemm.gate    ? "gate+gemm"
                       : gemm.norm    ? "norm+gemm"
                                      : "gemm";
  if (size.tensor_cores) kernel += " (tensor cores)";
  // `launch` has its own copy. For ranking, nearby free shapes count as one.
  if (!lowering.fixed_shapes)
    size.pixels = static_cast<int64_t>(std::bit_ceil<uint64_t>(size.pixels));
  lowering.add(node,
               {.kernel = kernel,
                .candidates =
                    [&target, size](int64_t limit) {
                      return target.tiles.candidates(target.device, size, limit);
                    },
                .launch = launch,
                .worth_tuning = true},
               gemm.fused);
}

}  // namespace

void DepthwiseLayer::describe(KernelSource& source, int64_t columns) const {
  source.constant("COLUMNS", columns);
  source.window("DEPTHWISE_", window, columns > 1);
  const bool unrolls = source.bakes_settings() && window.kernel[1] <= kMaxUnrolledTaps;
  source.constant("UNROLL_ROW", unrolls);
  source.constant("UNROLL_WINDOW", unrolls && window.kernel.elements() <= kMaxUnrolledTaps);
  source.size("DEPTHWISE_SLICES", slices_of(input_shape[1]));
  source.size("IN_HEIGHT", input_shape[2]);
  source.size("IN_WIDTH", input_shape[3]);
  source.points_to("filters", filters);
}

Packing choose_packing(const GpuLowering& lowering, const Node& node, const Tensor& weights,
                       const Storage& input) {
  if (!lowering.in_half(node) || !weights_fit_half(lowering.target, weights))
    return Packing::kFloat;
  return lowering.target.family().tensor_cores && GpuLowering::fits_half(input)
             ? Packing::kTensorCores
             : Packing::kHalf;
}

void add_gemm(GpuLowering& lowering, const Node& node, ImplicitGemm gemm, const GemmWeights& filter,
              std::span<const GemmWeights> siblings) {
  Packing packing = choose_packing(lowering, node, filter.weights, *gemm.input.storage);
  if (packing == Packing::kTensorCores &&
      filter.taps.size * filter.inputs.size >= kMaxTensorCoreWeights) {
    packing = Packing::kHalf;
  }
  if (packing == Packing::kFloat && lowering.in_half(node)) {
    lowering.warn(
        skiff::format("the weights of {} reach {:g}, which does not suit fp16: they stay in fp32",
                      describe(node), largest_weight(lowering.target, filter.weights)));
  }
  gemm.size.tensor_cores = packing == Packing::kTensorCores;
  gemm.size.half_weights = packing != Packing::kFloat;
  Storage* packed = lowering.constant(
      siblings.empty() ? pack_filter(lowering.target, filter, packing)
                       : pack_side_by_side(lowering.target, filter, siblings, packing));
  const GemmWeights whole{.groups = filter.groups, .outputs = {gemm.size.outputs}};
  add_gemm_dispatch(lowering, node, std::move(gemm),
                    [packed, start = whole.start()](KernelSource& source) {
                      source.constant("COMPUTED_WEIGHTS", false);
                      source.size("WEIGHTS_START", start);
                      source.points_to("weights", packed);
                    });
}

void add_gemm(GpuLowering& lowering, const Node& node, ImplicitGemm gemm, const Accessor& weights,
              const std::optional<Accessor>& bias) {
  const bool tensor_cores = lowering.target.family().tensor_cores && lowering.in_half(node) &&
                            !gemm.window && gemm.input.storage->narrowed &&
                            weights.storage->narrowed;
  gemm.size.tensor_cores = tensor_cores;
  gemm.size.half_weights = false;
  // Whichever of the inputs and the outputs lie side by side get the lanes, if there is a choice.
  Accessor seen = weights;
  const bool along_inputs = tensor_cores || (seen.x[0].stride == 1 && seen.lanes.stride != 1);
  if (along_inputs) {
    std::swap(seen.x[0], seen.lanes);
    seen.padded = false;
  }
  add_gemm_dispatch(lowering, node, std::move(gemm), [=](KernelSource& source) {
    source.constant("COMPUTED_WEIGHTS", true);
    source.constant("WEIGHTS_ALONG_INPUTS", along_inputs);
    source.constant("BIASED", bias.has_value());
    source.reads("weights", seen);
    if (tensor_cores) source.reports();
    if (bias) source.reads("bias", *bias);
  });
}

Tensor bias_of(const Graph& graph, const Node& node) {
  return node.has(op::kBiasSlot) ? graph.constant(node.inputs[op::kBiasSlot]) : Tensor();
}

BoundExpr function_of(GpuLowering& lowering, const Node& node,
                      const std::function<Accessor(const GpuView&)>& see) {
  const auto* map = node.as<op::Map>();
  BoundExpr function{map != nullptr ? map->expr : *epilogue_of(node.op)};
  const Shape& shape = lowering.graph.shape(node.output());
  for (size_t slot = map != nullptr ? 0 : op::kBiasSlot + 1; slot < node.inputs.size(); ++slot) {
    function.operands.push_back(see(lowering.view(node.inputs[slot]).broadcast(shape)));
  }
  return function;
}

BoundExpr as_epilogue(GpuLowering& lowering, const Node& map, ValueId own,
                      const std::function<Accessor(const GpuView&)>& see) {
  BoundExpr function;
  std::vector<uint8_t> terms;
  for (const ValueId id : map.inputs) {
    if (id != own) {
      function.operands.push_back(
          see(lowering.view(id).broadcast(lowering.graph.shape(map.output()))));
    }
    terms.push_back(
        function.expr.input(id == own ? 0 : function.operands.size(), lowering.graph.dtype(id)));
  }
  function.expr.finish(function.expr.splice(map.as<op::Map>()->expr, terms));
  return function;
}

BoundExpr affine_of(GpuLowering& lowering, const Node& norm,
                    const std::function<Accessor(const GpuView&)>& see) {
  BoundExpr affine;
  uint8_t value = affine.expr.input(0, DType::kFloat32);
  for (const auto& [slot, fn] : {std::pair(1U, Fn::kMul), std::pair(2U, Fn::kAdd)}) {
    if (!norm.has(slot)) continue;
    affine.operands.push_back(
        see(lowering.view(norm.inputs[slot]).broadcast(lowering.graph.shape(norm.output()))));
    const uint8_t operand = affine.expr.input(affine.operands.size(), DType::kFloat32);
    value = affine.expr.apply(fn, std::array{value, operand});
  }
  return affine;
}

}  // namespace skiff::gpu
