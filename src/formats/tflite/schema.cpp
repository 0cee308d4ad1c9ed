// Each function names the slots of its table.
#include "formats/tflite/schema.h"

#include <cmath>

#include "base/limits.h"

namespace skiff::tflite {
namespace {

/// In the order of their codes, each with a space after it.
constexpr std::string_view kBuiltinNames =
    "ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE "
    "EMBEDDING_LOOKUP FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D "
    "LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 "
    "RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS "
    "SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER "
    "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE "
    "UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT "
    "LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG "
    "PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE "
    "EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD "
    "REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV "
    "REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU "
    "SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND COS WHERE "
    "RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE "
    "NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM "
    "BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D "
    "IMAG REAL COMPLEX_ABS HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL "
    "CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS "
    "RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE "
    "RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 "
    "UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT STABLEHLO_LOGISTIC STABLEHLO_ADD "
    "STABLEHLO_DIVIDE STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_RESHAPE STABLEHLO_CLAMP "
    "STABLEHLO_CONCATENATE STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CONVOLUTION STABLEHLO_SLICE "
    "STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE STABLEHLO_ABS STABLEHLO_AND STABLEHLO_COSINE "
    "STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR STABLEHLO_LOG STABLEHLO_MINIMUM STABLEHLO_NEGATE "
    "STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER STABLEHLO_RSQRT STABLEHLO_SELECT "
    "STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER STABLEHLO_COMPARE STABLEHLO_CONVERT "
    "STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA "
    "STABLEHLO_DOT_GENERAL STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_WHILE "
    "STABLEHLO_GATHER STABLEHLO_TRANSPOSE DILATE STABLEHLO_RNG_BIT_GENERATOR REDUCE_WINDOW "
    "STABLEHLO_COMPOSITE STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT STABLEHLO_CASE ";

std::string builtin_name(int64_t code) {
  std::string_view rest = kBuiltinNames;
  for (int64_t i = 0; i < code && !rest.empty(); ++i) rest.remove_prefix(rest.find(' ') + 1);
  if (code < 0 || rest.empty()) return skiff::format("builtin {}", code);
  return std::string(rest.substr(0, rest.find(' ')));
}

/// OperatorCode: 0 the code while it fitted a byte, 1 custom code, 2 version, 3 code.
OperatorCode parse_code(const FlatTable& table) {
  const std::string name =
      builtin_name(std::max<int32_t>(table.number<int8_t>(0), table.number<int32_t>(3)));
  const bool is_custom = name == "CUSTOM";
  return {is_custom ? table.string(1) : name, is_custom, table.number<int32_t>(2, 1)};
}

/// Bytes within the FlatBuffer or, with an offset and a size in two slots, past it.
Bytes inside_or_past(const FlatTable& table, int inside, int past, Bytes file) {
  const auto offset = table.number<uint64_t>(past);
  const auto size = table.number<uint64_t>(past + 1);
  if (offset <= 1) return table.bytes(inside);
  check_intact(offset <= file.size() && size <= file.size() - offset);
  return file.subspan(static_cast<size_t>(offset), static_cast<size_t>(size));
}

/// QuantizationParameters: 2 scales, 3 zero points, 6 axis.
QuantizationDef parse_quantization(const FlatTable& table) {
  QuantizationDef parsed{table.numbers<std::vector<float>, float>(2),
                         table.numbers<Ints, int64_t>(3)};
  if (parsed.scales.empty() || parsed.scales == std::vector{0.0F}) return {};
  if (parsed.scales.size() > 1) parsed.axis = table.number<int32_t>(6);
  // One zero point may stand for all.
  if (parsed.zero_points.size() <= 1) {
    const int64_t zero_point = parsed.zero_points.empty() ? 0 : parsed.zero_points[0];
    parsed.zero_points.assign(parsed.scales.size(), zero_point);
  }
  require(parsed.zero_points.size() == parsed.scales.size(),
          "a tensor has {} scales and {} zero points", parsed.scales.size(),
          parsed.zero_points.size());
  return parsed;
}

/// Tensor: 0 shape, 1 type, 2 buffer, 3 name, 4 quantisation {4 kind of details, 5 details},
/// 5 is variable, 6 sparsity, 7 shape signature, 10 external buffer.
TensorDef parse_tensor(const FlatTable& table, const std::vector<Bytes>& buffers) {
  constexpr size_t kMaxNameBytes = 4096;  // each node of the layer gets a copy
  const FlatTable quantization = table.record(4);
  TensorDef tensor{.name = table.string(3).substr(0, kMaxNameBytes),
                   .type = table.number<uint8_t>(1),
                   .shape = table.numbers<Ints, int32_t>(0),
                   .signature = table.numbers<Ints, int32_t>(7),
                   .buffer = table.number<uint32_t>(2),
                   .quantization = parse_quantization(quantization),
                   .details_kind = quantization.number<uint8_t>(4),
                   .details = quantization.record(5),
                   .sparsity = table.record(6),
                   .is_variable = table.number<uint8_t>(5) != 0,
                   .is_external = table.number<uint32_t>(10) != 0};
  check_intact(tensor.buffer == 0 || tensor.buffer < buffers.size());
  if (tensor.buffer < buffers.size()) tensor.data = buffers[tensor.buffer];
  if (tensor.signature.size() != tensor.shape.size()) tensor.signature = tensor.shape;
  for (const Ints* sizes : {&tensor.shape, &tensor.signature}) {
    for (const int64_t size : *sizes) {
      require(size >= kFree, "tensor '{}' has a size of {}", tensor.name, size);
    }
  }
  return tensor;
}

Ints tensor_indices(const FlatTable& table, int slot, const Subgraph& graph, int64_t least) {
  Ints indices = table.numbers<Ints, int32_t>(slot);
  for (const int64_t index : indices)
    check_intact(index >= least && index < std::ssize(graph.tensors));
  return indices;
}

/// Operator: 0 code, 1 inputs, 2 outputs, 4 and 12 options, 5 and 9 custom options.
OperatorDef parse_operator(const FlatTable& table, const ModelDef& model, const Subgraph& graph,
                           Bytes file) {
  const auto index = table.number<uint32_t>(0);
  check_intact(index < model.codes.size());
  const OperatorCode& code = model.codes[index];
  const FlatTable options = table.record(4);
  return {.name = code.name,
          .is_custom = code.is_custom,
          .version = code.version,
          .inputs = tensor_indices(table, 1, graph, -1),
          .outputs = tensor_indices(table, 2, graph, 0),
          .options = options ? options : table.record(12),
          .custom_options = inside_or_past(table, 5, 9, file)};
}

/// TensorMap: 0 name, 1 tensor.
TensorNames parse_names(const FlatTable& signature, int slot) {
  TensorNames names;
  for (const FlatTable& entry : signature.records(slot)) {
    names.emplace(entry.number<uint32_t>(1), entry.string(0));
  }
  return names;
}

}  // namespace

DType TensorDef::dtype() const {
  switch (type) {
    case 0: return DType::kFloat32;
    case 1: return DType::kFloat16;
    case 2: return DType::kInt32;
    case 3:
    case kUInt4: return DType::kUInt8;
    case 4: return DType::kInt64;
    case 6: return DType::kBool;
    case 7: return DType::kInt16;
    case 9:
    case kInt4:
    case kInt2: return DType::kInt8;
    case 10: return DType::kFloat64;
    case 12: return DType::kUInt64;
    case 15: return DType::kUInt32;
    case 16: return DType::kUInt16;
    case 18: return DType::kBFloat16;
    case 5: unsupported("tensor '{}' holds strings, which are not supported", name);
    case kComplex64:
    case 11: unsupported("tensor '{}' holds complex numbers, which only RFFT2D may make", name);
    default: unsupported("tensor '{}' has the type {}, which is not supported", name, type);
  }
}

bool TensorDef::is_quantized() const {
  if (quantization.scales.empty() && details_kind == 0) return false;
  return !is_float(dtype()) && dtype() != DType::kBool && size_of(dtype()) <= 2;
}

const Subgraph& ModelDef::subgraph(int64_t index) const {
  require(index >= 0 && index < std::ssize(subgraphs), "the model has no subgraph {}", index);
  return subgraphs[index];
}

/// Model: 0 version, 1 codes, 2 subgraphs, 4 buffers, 6 metadata {0 name, 1 buffer}, 7 signatures.
/// Buffer: 0 data, 1 offset. SubGraph: 0 tensors, 1 inputs, 2 outputs, 3 operators.
/// SignatureDef: 0 inputs, 1 outputs, 2 key, 4 subgraph.
ModelDef parse_model(FlatBuffer& buffer, Bytes file) {
  constexpr uint32_t kVersion = 3;
  const FlatTable root(buffer);
  if (const auto version = root.number<uint32_t>(0); version != kVersion) {
    unsupported("its schema has version {}, and Skiff reads version {}", version, kVersion);
  }
  ModelDef model;
  for (const FlatTable& code : root.records(1)) model.codes.push_back(parse_code(code));
  std::vector<Bytes> buffers;
  for (const FlatTable& table : root.records(4))
    buffers.push_back(inside_or_past(table, 0, 1, file));
  for (const FlatTable& table : root.records(2)) {
    Subgraph& graph = model.subgraphs.emplace_back();
    for (const FlatTable& tensor : table.records(0))
      graph.tensors.push_back(parse_tensor(tensor, buffers));
    graph.inputs = tensor_indices(table, 1, graph, 0);
    graph.outputs = tensor_indices(table, 2, graph, 0);
    for (const FlatTable& op : table.records(3)) {
      graph.operators.push_back(parse_operator(op, model, graph, file));
    }
  }
  for (const FlatTable& entry : root.records(6)) {
    const auto index = entry.number<uint32_t>(1);
    check_intact(index < buffers.size());
    model.metadata[entry.string(0)] = buffers[index];
  }
  for (const FlatTable& table : root.records(7)) {
    model.signatures.push_back(
        {table.string(2), table.number<uint32_t>(4), parse_names(table, 0), parse_names(table, 1)});
  }
  return model;
}

}  // namespace skiff::tflite
