#include "gpu/product.h"

#include <bit>

#include "base/math.h"

namespace skiff::opencl {
namespace {

/// Weights that are all below this would be subnormal in half, and keep only a few bits.
constexpr float kSmallestHalfWeights = 0x1p-13F;
/// Winograd's transform can make a weight 2.25 times larger.
constexpr float kLargestHalfWeight = kLargestHalf / 2.25;
/// kernels/product_tensor_cores.cl divides in float.
constexpr int64_t kMaxTensorCoreWeights = int64_t{1} << 20;
constexpr int64_t kMaxUnrolledTaps = 49;

bool weights_fit_half(const Target& target, const Tensor& weights) {
  const float largest = largest_weight(target, weights);
  return largest <= kLargestHalfWeight && (largest >= kSmallestHalfWeights || largest == 0);
}

void describe_geometry(const Product& product, KernelSource& source) {
  source.constant("FLAT", !product.output_shape);
  source.constant("WINDOWED", product.window.has_value());
  source.constant("TRANSPOSED", product.transposed);
  product.window ? source.setting("TAPS", product.size.taps) : source.constant("TAPS", 1);
  if (!product.output_shape) return;
  const Shape& shape = *product.output_shape;
  source.size("OUT_HEIGHT", shape.slice(2, shape.rank() - 1).elements());
  source.size("OUT_WIDTH", shape.back());
  if (!product.window) return;
  source.window("", *product.window);
  source.slides_over(product.input_shape, shape);
}

void describe_sizes(const Target& target, const ProductSize& size, KernelSource& source) {
  const bool general = target.family().few_programs;
  const bool grouped = size.groups > 1 || general;
  source.define("GROUP", grouped ? "((int)get_group_id(2))" : "0");
  source.define("GROUPS", grouped ? "((int)get_num_groups(2))" : "1");
  source.count("ALL_PIXELS", size.pixels);
  source.constant("RAGGED", size.inputs % 4 != 0 || general);
  source.size("IN_CHANNELS", size.inputs);
  source.define("IN_SLICES", "((IN_CHANNELS + 3) >> 2)");
  source.size("OUT_CHANNELS", size.outputs);
  source.define("OUT_SLICES", "((OUT_CHANNELS + 3) >> 2)");
}

void describe_input(const Product& product, KernelSource& source) {
  source.constant("DEPTHWISE", product.depthwise.has_value());
  source.constant("GATED", product.gate.has_value());
  product.gate ? source.map("gate", *product.gate) : source.reads("input", product.input);
  if (product.depthwise) {
    product.depthwise->describe(source, 1);
    source.epilogue("activation", product.depthwise->activation);
  }
  if (product.size.tensor_cores) {
    source.constant("RAW_INPUT", product.size.raw_input);
    if (!product.size.raw_input) source.reports();
  }
}

void add_step(Lowering& lowering, const Node& node, Product product, const Node* fused,
              const std::function<void(KernelSource&)>& describe_weights) {
  const Target& target = lowering.target;
  ProductSize& size = product.size;
  size.may_stage = !product.window;
  size.raw_input = !product.gate && !product.depthwise && size.inputs % 8 == 0 &&
                   product.input.store->dtype == DType::kFloat16 && product.input.is_aligned(8);
  const auto launch = [&target, product, describe_weights](const Variant& variant) {
    const ProductSize& sizes = product.size;
    const bool in_half = target.family().half_arithmetic && sizes.half_weights &&
                         product.input.store->narrowed && !sizes.tensor_cores;
    std::vector<std::string_view> files{
        "product_input", "packed_weights",
        sizes.tensor_cores ? "product_tensor_cores" : "product_portable", "product"};
    if (product.depthwise) files.insert(files.begin(), "depthwise_window");
    KernelSource source(target, variant, files);
    if (in_half) source.multiplies_halves();
    source.constant("HALF_ARITHMETIC", in_half);
    source.constant("HALF_WEIGHTS", sizes.half_weights);
    source.constant("PIXELS", variant.pixels);
    source.constant("SLICES", variant.slices);
    source.constant("UNROLL", variant.unroll);
    source.constant("STAGED", variant.staged);
    source.constant("SPLITS", variant.split > 1);
    describe_sizes(target, sizes, source);
    describe_geometry(product, source);
    describe_input(product, source);
    describe_weights(source);
    source.epilogue("epilogue", product.epilogue);
    source.writes(product.output);
    source.shares(product_local_bytes(sizes, variant));
    return source.over_groups(product_groups(sizes, variant));
  };
  std::string kernel = product.depthwise ? "depthwise+product"
                       : product.gate    ? "gate+product"
                                         : "product";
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
               fused);
}

}  // namespace

void Depthwise::describe(KernelSource& source, int64_t columns) const {
  source.constant("COLUMNS", columns);
  source.window("DEPTHWISE_", window, columns > 1);
  source.constant("UNROLL_WINDOW",
                  source.bakes_settings() && window.kernel.elements() <= kMaxUnrolledTaps);
  source.size("DEPTHWISE_SLICES", slices_of(input_shape[1]));
  source.size("IN_HEIGHT", input_shape[2]);
  source.size("IN_WIDTH", input_shape[3]);
  source.points_to("filters", filters);
}

Packing choose_packing(const Lowering& lowering, const Node& node, const Tensor& weights,
                       const Store& input) {
  if (!lowering.in_half(node) || !weights_fit_half(lowering.target, weights))
    return Packing::kFloat;
  return lowering.target.family().tensor_cores && Lowering::fits_half(input) ? Packing::kTensorCores
                                                                             : Packing::kHalf;
}

void add_product(Lowering& lowering, const Node& node, Product product, const Filter& filter,
                 const Node* fused) {
  Packing packing = choose_packing(lowering, node, filter.weights, *product.input.store);
  if (packing == Packing::kTensorCores &&
      filter.taps.size * filter.inputs.size >= kMaxTensorCoreWeights) {
    packing = Packing::kHalf;
  }
  if (packing == Packing::kFloat && lowering.in_half(node)) {
    lowering.warn(
        skiff::format("the weights of {} reach {:g}, which does not suit fp16: they stay in fp32",
                      describe(node), largest_weight(lowering.target, filter.weights)));
  }
  product.size.tensor_cores = packing == Packing::kTensorCores;
  product.size.half_weights = packing != Packing::kFloat;
  Store* packed = lowering.constant(pack_filter(lowering.target, filter, packing));
  add_step(lowering, node, std::move(product), fused,
           [packed, start = filter.start()](KernelSource& source) {
             source.constant("COMPUTED_WEIGHTS", false);
             source.size("WEIGHTS_START", start);
             source.points_to("weights", packed);
           });
}

void add_product(Lowering& lowering, const Node& node, Product product, const Access& weights,
                 const std::optional<Access>& bias, const Node* fused) {
  const bool tensor_cores = lowering.target.family().tensor_cores && lowering.in_half(node) &&
                            !product.window && product.input.store->narrowed &&
                            weights.store->narrowed;
  product.size.tensor_cores = tensor_cores;
  product.size.half_weights = false;
  // Whichever of the inputs and the outputs lie side by side get the lanes, if there is a choice.
  Access seen = weights;
  const bool along_inputs = tensor_cores || (seen.x[0].stride == 1 && seen.lanes.stride != 1);
  if (along_inputs) {
    std::swap(seen.x[0], seen.lanes);
    seen.padded = false;
  }
  add_step(lowering, node, std::move(product), fused, [=](KernelSource& source) {
    source.constant("COMPUTED_WEIGHTS", true);
    source.constant("WEIGHTS_ALONG_INPUTS", along_inputs);
    source.constant("BIASED", bias.has_value());
    source.reads("weights", seen);
    if (tensor_cores) source.reports();
    if (bias) source.reads("bias", *bias);
  });
}

bool has_constant_weights(const Graph& graph, const Node& node) {
  return graph.is_constant(node.inputs[1]) &&
         (!node.has(op::kBiasSlot) || graph.is_constant(node.inputs[op::kBiasSlot]));
}

Tensor bias_of(const Graph& graph, const Node& node) {
  return node.has(op::kBiasSlot) ? graph.constant(node.inputs[op::kBiasSlot]) : Tensor();
}

Function function_of(Lowering& lowering, const Node& node,
                     const std::function<Access(const View&)>& see) {
  const auto* map = node.as<op::Map>();
  Function function{map != nullptr ? map->expr : *epilogue_of(node.op)};
  const Shape& shape = lowering.graph.shape(node.output());
  for (size_t slot = map != nullptr ? 0 : op::kBiasSlot + 1; slot < node.inputs.size(); ++slot) {
    function.operands.push_back(see(lowering.view(node.inputs[slot]).broadcast(shape)));
  }
  return function;
}

}  // namespace skiff::opencl
