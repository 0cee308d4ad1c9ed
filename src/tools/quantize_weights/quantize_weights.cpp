#include "tools/quantize_weights/quantize_weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/convert.h"
#include "base/error.h"
#include "base/hash.h"
#include "ir/packing.h"
#include "passes/weights/sources.h"
#include "reference/evaluate.h"
#include "runtime/model_state.h"
#include "tools/onnx_writer/write.h"
#include "tools/quantize/quantize.h"
#include "tools/quantize_weights/rounding.h"

namespace skiff::tools {
namespace quantizer {
namespace {

using onnx_writer::Names;
using onnx_writer::Site;

/// A thinner matrix saves nothing, and is often a model's last and most sensitive layer.
constexpr int64_t kLeastRoundedSide = 32;
/// A matrix with so many columns is taken for a vocabulary. Like a table it keeps eight bits, as
/// its errors go straight into the scores.
constexpr int64_t kVocabulary = 16384;

Tensor transposed_matrix(const Tensor& matrix) {
  return reference::evaluate(op::Transpose{}, std::array{matrix})[0];
}

/// The constant that a MatMul or an embedding's Gather has for weights; else a false tensor.
Tensor weights_of(const Site& site) {
  const bool is_table = passes::gathers_rows(site.graph, site.node);
  if (!is_table && !site.node.is<op::MatMul>()) return {};
  const Tensor& weights = site.graph.constant(site.node.inputs[is_table ? 0 : 1]);
  const bool counts = weights && weights.dtype() == DType::kFloat32 &&
                      weights.shape().rank() == 2 &&
                      (!is_table || weights.elements() >= kLeastPackedElements);
  return counts ? weights : Tensor();
}

/// Writes the layers whose weights it rounds, in place of the ONNX writer.
class RoundingWriter {
 public:
  RoundingWriter(const WeightOptions& options, std::vector<RoundedLayer>& layers)
      : options_(options), layers_(layers) {}

  std::optional<Names> operator()(const Site& site) {
    const Tensor weights = weights_of(site);
    if (!weights) return std::nullopt;
    if (options_.on_layer) options_.on_layer();
    const Node& node = site.node;
    layers_.push_back({node.name, std::string(info(node.op).name), "fp32", weights.elements()});
    if (!may_round(node, weights)) return std::nullopt;
    const bool in_blocks = options_.weights == "int4";
    if (!node.is<op::MatMul>()) {
      return Names{in_blocks ? block_table(site, weights) : byte_table(site, weights)};
    }
    const std::string product =
        in_blocks ? block_product(site, weights) : dynamic_product(site, weights);
    return Names{node.has(op::kBiasSlot) ? site.out.node("Add", {product, site.in[op::kBiasSlot]})
                                         : product};
  }

 private:
  bool may_round(const Node& node, const Tensor& weights) const {
    const Shape& shape = weights.shape();
    const bool could_overflow =
        options_.weights == "int8" && node.is<op::MatMul>() && shape[0] > kMaxDynamicDepth;
    return std::min(shape[0], shape[1]) >= kLeastRoundedSide && !could_overflow &&
           std::ranges::count(options_.keep_float, node.name) == 0 &&
           std::ranges::all_of(weights.values<float>(), [](float x) { return std::isfinite(x); });
  }

  RoundedMatrix round(const Tensor& rows, int64_t block, int bits) {
    RoundedMatrix rounded = round_rows(rows, block, bits);
    layers_.back().precision = format("int{}", bits);
    layers_.back().error = rounded.error;
    return rounded;
  }

  /// Equal constants are written once, so tied weights stay tied, and branches share theirs.
  std::string constant(const Site& site, const Tensor& tensor) {
    const Bytes bytes(static_cast<const std::byte*>(tensor.data()), tensor.bytes());
    auto& [known, name] =
        written_[hash_bytes(bytes, hash_bytes(as_bytes(to_string(Type::of(tensor)))))];
    if (!known || Type::of(known) != Type::of(tensor) ||
        std::memcmp(known.data(), bytes.data(), bytes.size()) != 0) {
      known = tensor;
      name = site.substitute.root.constant(tensor);
    }
    return name;
  }

  /// The codes, as [rows, blocks, bytes], and the scales.
  Names block_operands(const Site& site, const Tensor& rows, int bits) {
    const RoundedMatrix rounded = round(rows, options_.block_size, bits);
    Shape shape = rounded.scales.shape();
    shape.push_back(options_.block_size);
    return {constant(site, pack_codes(rounded.codes.reshaped(shape), bits)),
            constant(site, rounded.scales)};
  }

  std::string block_product(const Site& site, const Tensor& weights) {
    constexpr int64_t kInt8Accuracy = 4;
    const Shape& shape = weights.shape();
    const int bits = shape[1] >= kVocabulary ? 8 : 4;
    const Names operands = block_operands(site, transposed_matrix(weights), bits);
    return site.out.node("com.microsoft.MatMulNBits", {site.in[0], operands[0], operands[1]},
                         {{"K", shape[0]},
                          {"N", shape[1]},
                          {"bits", int64_t{bits}},
                          {"block_size", options_.block_size},
                          {"accuracy_level", kInt8Accuracy}});
  }

  std::string block_table(const Site& site, const Tensor& table) {
    const Shape& shape = table.shape();
    if (shape[1] % options_.block_size != 0) return byte_table(site, table);
    const Names operands = block_operands(site, table, 8);
    const std::string sizes =
        site.out.constant(Tensor::copy_of({2}, std::array{shape[0], shape[1]}));
    return site.out.node("com.microsoft.GatherBlockQuantized",
                         {site.out.node("Reshape", {operands[0], sizes}), site.in[1], operands[1]},
                         {{"bits", int64_t{8}}, {"block_size", options_.block_size}});
  }

  /// The weights are unsigned, as ONNX Runtime's products with signed ones saturate without VNNI.
  std::string dynamic_product(const Site& site, const Tensor& weights) {
    const int64_t columns = weights.shape()[1];
    const RoundedMatrix rounded = round(transposed_matrix(weights), weights.shape()[0], 8);
    Names& x = quantized_inputs_[{&site.graph, site.node.inputs[0]}];
    if (x.empty()) x = site.out.nodes("DynamicQuantizeLinear", 3, {site.in[0]});
    const Tensor zeros = Tensor::copy_of({columns}, std::vector<uint8_t>(columns, 128));
    const std::string sums = site.out.node(
        "MatMulInteger",
        {x[0], constant(site, transposed_matrix(rounded.codes)), x[2], constant(site, zeros)});
    const std::string floats =
        site.out.node("Cast", {sums}, {{"to", onnx_writer::type_code(DType::kFloat32)}});
    const std::string scales =
        site.out.node("Mul", {x[1], constant(site, rounded.scales.reshaped({columns}))});
    return site.out.node("Mul", {floats, scales});
  }

  std::string byte_table(const Site& site, const Tensor& table) {
    const RoundedMatrix rounded = round(table.reshaped({1, table.elements()}), table.elements(), 8);
    const std::string rows = site.out.node(
        "Gather", {constant(site, rounded.codes.reshaped(table.shape())), site.in[1]});
    return site.out.node("DequantizeLinear", {rows, constant(site, rounded.scales.reshaped({})),
                                              site.out.scalar(128, DType::kUInt8)});
  }

  const WeightOptions& options_;
  std::vector<RoundedLayer>& layers_;
  std::map<uint64_t, std::pair<Tensor, std::string>> written_;
  std::map<std::pair<const Graph*, ValueId>, Names> quantized_inputs_;
};

}  // namespace
}  // namespace quantizer

WeightReport quantize_weights(const Model& model, const std::string& path,
                              const WeightOptions& options) {
  require(options.weights == "int4" || options.weights == "int8",
          "weights cannot be rounded to '{}': choose int4 or int8", options.weights);
  const int64_t block = options.block_size;
  require(block >= 16 && block <= 256 && std::has_single_bit(static_cast<uint64_t>(block)),
          "the block size must be 16, 32, 64, 128 or 256, not {}", block);
  check_destination(path);
  require_floats(model);
  const Network& network = model.state().network;
  if (network.check_weights) network.check_weights();

  WeightReport report;
  const std::string bytes = write_onnx(network, quantizer::RoundingWriter(options, report.layers));
  for (const std::string& name : options.keep_float) {
    require(std::ranges::count(report.layers, name, &RoundedLayer::name) > 0,
            "there is no layer '{}' to keep in floats; the report lists their names", name);
  }
  require(std::ranges::count(report.layers, "fp32", &RoundedLayer::precision) <
              std::ssize(report.layers),
          "the model has no matrix or table of weights to round; a convolutional network needs "
          "samples");
  write_file(path, as_bytes(bytes));
  report.bytes = std::ssize(bytes);
  return report;
}

}  // namespace skiff::tools
