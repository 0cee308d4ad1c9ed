// PackedMatMul and PackedGather, which read their weights as the host holds them.
#include "gpu/kernel_table.h"
#include "gpu/ops/gemm.h"
#include "gpu/ops/turns.h"

namespace skiff::gpu {
namespace {

constexpr int64_t kStripRows = 16;

/// A matrix on the device, for kernels/packed/panels.cl.
struct Panels {
  PanelLayout layout;
  Storage* storage;

  void describe(KernelSource& source) const {
    source.constant("BITS", layout.bits);
    source.constant("BFLOATS", layout.element == PackedMatrix::Element::kBFloat16);
    source.constant("HALF_SCALES", layout.half_scales);
    source.constant("BYTE_ZEROS", layout.zeros == PackedMatrix::Zeros::kBytes);
    source.constant("FLOAT_ZEROS", layout.zeros == PackedMatrix::Zeros::kFloats);
    source.real("SHARED_ZERO", static_cast<float>(layout.zero));
    source.size("DEPTH", layout.depth);
    source.size("BLOCK", layout.block);
    source.size("BLOCK_STRIPS", layout.padded_block / kStripRows);
    source.size("PANEL_BYTES", layout.panel_bytes);
    source.size("ZEROS_AT", layout.zeros_at);
    source.size("ELEMENTS_AT", layout.elements_at);
    source.points_to("weights", storage);
  }
};

/// The products of a node, which share their input, and the Norm or Map before them, if any.
struct SharedProducts {
  explicit SharedProducts(const Node& node) : products(parts_of(node)) {
    if (products[0].is<op::PackedMatMul>()) return;
    prologue = products.data();
    products = products.subspan(1);
  }

  /// All their columns side by side.
  PanelLayout layout() const {
    PackedMatrix matrix = *packed_matrix_of(products[0].op);
    for (const Node& other : products.subspan(1)) {
      matrix.columns += packed_matrix_of(other.op)->columns;
    }
    return PanelLayout(matrix);
  }

  std::span<const Node> products;
  const Node* prologue = nullptr;
};

/// The operands of kernels/packed/panel_product.cl. Coordinate x counts the rows.
struct PanelProduct {
  Panels panels;
  TurnsShape shape;
  BoundExpr left;
  bool staged = false;
  std::optional<op::Norm> norm;
  BoundExpr affine;
  std::optional<Accessor> bias;
  BoundExpr epilogue;
  Accessor output;

  Launch launch(const GpuTarget& target, const Variant& variant) const;
};

int64_t stage_bytes(int64_t depth) { return 16 * slices_of(depth); }

Launch PanelProduct::launch(const GpuTarget& target, const Variant& variant) const {
  const PanelLayout& layout = panels.layout;
  KernelSource source(target, variant, {"panels", "turns", "panel_product"});
  panels.describe(source);
  source.constant("RAGGED", layout.padded_depth != layout.depth);
  source.constant("STAGED", staged);
  source.constant("NORMALIZES", norm.has_value());
  source.constant("BIASED", bias.has_value());
  source.map("left", left);
  if (norm) {
    source.constant("CENTER", norm->center);
    source.real("EPSILON", norm->epsilon);
    source.epilogue("affine", affine);
  }
  if (bias) source.reads("bias", *bias);
  source.epilogue("epilogue", epilogue);
  source.writes(output);
  return over_turns(source, shape, variant, staged ? stage_bytes(layout.depth) : 0);
}

/// A Norm's scale and bias, as a function of the normalised value.
void bind_left(GpuLowering& lowering, const SharedProducts& shared, PanelProduct& product) {
  const Node* prologue = shared.prologue;
  product.staged = prologue != nullptr;
  if (prologue != nullptr && prologue->is<op::Map>()) {
    product.left = function_of(lowering, *prologue, see_rows);
    return;
  }
  const Node& first = prologue != nullptr ? *prologue : shared.products[0];
  product.left.operands = {see_rows(lowering.view(first.inputs[0]))};
  if (prologue == nullptr) return;
  product.norm = *prologue->as<op::Norm>();
  product.affine = affine_of(lowering, *prologue, see_rows);
}

void bind_result(GpuLowering& lowering, const Node& node, PanelProduct& product) {
  if (node.has(op::kBiasSlot)) product.bias = see_rows(lowering.view(node.inputs[op::kBiasSlot]));
  product.epilogue = function_of(lowering, node, see_rows);
  const int last = lowering.graph.shape(node.output()).rank() - 1;
  product.output = see_rows(lowering.place(node.output(), {last, false}));
}

/// Several products have constant biases and no epilogues. Their results are parts of one tensor.
void bind_results(GpuLowering& lowering, std::span<const Node> nodes, PanelProduct& product) {
  Shape shape = lowering.graph.shape(nodes[0].output());
  const int last = shape.rank() - 1;
  shape[last] = product.panels.layout.columns;
  const GpuView all = lowering.scratch(shape, false, {last, false});
  product.output = see_rows(all);
  std::vector<float> biases;
  int64_t start = 0;
  for (const Node& node : nodes) {
    const int64_t columns = packed_matrix_of(node.op)->columns;
    lowering.alias(node.output(), node.output(), all.part(last, start, columns));
    if (const Tensor bias = bias_of(lowering.graph, node)) {
      biases.resize(shape[last]);
      std::copy_n(bias.values<float>().data(), columns, &biases[start]);
    }
    start += columns;
  }
  if (biases.empty()) return;
  Storage* storage = lowering.constant(upload(lowering.target, std::as_bytes(std::span(biases))));
  product.bias = see_rows({storage, {shape[last]}, {1}});
}

}  // namespace

std::string_view refuse_packed(const Graph& graph, const Node& node) {
  const auto* product = node.as<op::PackedMatMul>();
  if (!graph.is_constant(node.inputs[product != nullptr ? 1 : 0])) {
    return "its packed weights are not constant";
  }
  if (product != nullptr && (rounds_input(node.op) || product->window.rank() > 0)) {
    return "{} has no such packed product in integers";
  }
  const PackedMatrix& matrix = *packed_matrix_of(node.op);
  return matrix.block % 4 == 0 || matrix.block == matrix.depth
             ? ""
             : "{} takes only blocks of a multiple of 4";
}

bool takes_packed_products(const GpuTarget& target, const Graph& graph, const Node& composite) {
  const SharedProducts shared(composite);
  const PanelLayout layout = shared.layout();
  if (layout.bytes > std::min<int64_t>(target.device.max_buffer_bytes, INT32_MAX)) return false;
  if (shared.prologue == nullptr) return true;
  // With four axes, the operands of a Norm or a Map may be images.
  const Shape& input = graph.shape(shared.prologue->output());
  return input.elements() == layout.depth && input.rank() != 4 &&
         stage_bytes(layout.depth) < target.device.local_bytes / 2;
}

void lower_packed_products(GpuLowering& lowering, const Node& node) {
  const GpuTarget& target = lowering.target;
  const SharedProducts shared(node);
  std::vector<Tensor> weights;
  weights.reserve(shared.products.size());
  for (const Node& part : shared.products) {
    weights.push_back(lowering.graph.constant(part.inputs[1]));
  }
  const Panels panels{shared.layout(), lowering.constant(upload_joined(target, weights))};
  const PanelLayout& layout = panels.layout;
  const int64_t rows = lowering.graph.shape(shared.products[0].inputs[0]).elements() / layout.depth;
  PanelProduct product{panels, {rows, slices_of(layout.columns), layout.padded_depth / kStripRows}};
  bind_left(lowering, shared, product);
  if (shared.products.size() == 1) {
    bind_result(lowering, shared.products[0], product);
  } else {
    bind_results(lowering, shared.products, product);
  }
  const std::string front = product.norm ? "norm+" : product.staged ? "gate+" : "";
  lowering.add(node, in_turns(target, front + "matmul_packed", product));
}

void lower_packed_gather(GpuLowering& lowering, const Node& node) {
  const GpuTarget& target = lowering.target;
  const Panels panels{PanelLayout(*packed_matrix_of(node.op)),
                      lowering.constant(upload(target, lowering.graph.constant(node.inputs[0])))};
  const Accessor indices = flattened(lowering.view(node.inputs[1]));
  const int last = lowering.graph.shape(node.output()).rank() - 1;
  const Accessor output =
      access(lowering.place(node.output(), {last, false}), {axes_between(0, last), {}, {}, last});
  const auto launch = [=, &target](const Variant& variant) {
    KernelSource source(target, variant, {"panels", "panel_gather"});
    panels.describe(source);
    source.size("COLUMNS", panels.layout.columns);
    source.reads("indices", indices);
    source.reports();
    source.writes(output);
    return source.over_output();
  };
  lowering.add(
      node, {.kernel = "gather_packed",
             .candidates = [&target](int64_t limit) { return group_sizes(target.device, limit); },
             .launch = launch});
}

}  // namespace skiff::gpu
