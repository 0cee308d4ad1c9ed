// The Paddle 3 operators that differ from their older selves. Operands follow Paddle's ops.yaml.
#include "formats/paddle/json_signatures.h"

#include <array>
#include <cstdint>

namespace skiff::paddle {
namespace {

constexpr std::string_view kLayout = "data_format data_layout";
constexpr std::string_view kReduce = "axis dim keepdim keep_dim";
constexpr std::string_view kInterpolate = "X OutSize SizeTensor Scale";
constexpr std::string_view kObserver = "X InScale InAccum InState";
constexpr std::string_view kLinearQuantizer = "X Scale ZeroPoint InAccum InState";

constexpr Signature kSignatures[] = {
    // Element-wise
    {"add", "elementwise_add", "X Y"},
    {"subtract", "elementwise_sub", "X Y"},
    {"multiply", "elementwise_mul", "X Y"},
    {"divide", "elementwise_div", "X Y"},
    {"floor_divide", "elementwise_floordiv", "X Y"},
    {"remainder", "elementwise_mod", "X Y"},
    {"maximum", "elementwise_max", "X Y"},
    {"minimum", "elementwise_min", "X Y"},
    {"fmax", "elementwise_fmax", "X Y"},
    {"fmin", "elementwise_fmin", "X Y"},
    {"heaviside", "elementwise_heaviside", "X Y"},
    {"elementwise_pow", "", "X Y"},
    {"equal", "", "X Y"},
    {"not_equal", "", "X Y"},
    {"less_than", "", "X Y"},
    {"less_equal", "", "X Y"},
    {"greater_than", "", "X Y"},
    {"greater_equal", "", "X Y"},
    {"logical_and", "", "X Y"},
    {"logical_or", "", "X Y"},
    {"logical_xor", "", "X Y"},
    {"bitwise_and", "", "X Y"},
    {"bitwise_or", "", "X Y"},
    {"bitwise_xor", "", "X Y"},
    {"atan2", "", "X1 X2"},
    {"rint", "", "x", "out"},
    {"trunc_divide", "", "x y", "out"},
    {"add_n", "sum"},
    {"where", "", "Condition X Y"},
    {"masked_fill", "", "x mask value", "out"},
    {"lerp", "", "X Y Weight"},
    {"isnan", "isnan_v2"},
    {"isinf", "isinf_v2"},
    {"isfinite", "isfinite_v2"},
    {"cast", "", "X", "Out", "dtype out_dtype"},
    {"clip", "", "X min max"},
    {"scale", "", "X scale"},
    {"pow", "", "X", "Out", "y factor"},
    {"increment", "", "X", "Out", "value step"},
    {"dropout", "", "X Seed dropout_prob", "Out", "p dropout_prob mode dropout_implementation"},

    // Activations
    {"hardtanh", "brelu"},
    {"hardshrink", "hard_shrink"},
    {"hardsigmoid", "hard_sigmoid"},
    {"hardswish", "hard_swish"},
    {"leaky_relu", "", "X", "Out", "negative_slope alpha"},
    {"mish", "", "X", "Out", "lambda threshold"},
    {"softshrink", "", "X", "Out", "threshold lambda"},
    {"prelu", "", "X Alpha"},
    {"swiglu", "", "x y", "out"},

    // Convolution and pooling
    {"conv2d", "", "Input Filter", "Output"},
    {"conv3d", "", "Input Filter", "Output"},
    {"depthwise_conv2d", "", "Input Filter", "Output"},
    {"conv2d_transpose", "", "Input Filter output_size", "Output"},
    {"conv3d_transpose", "", "Input Filter", "Output"},
    {"depthwise_conv2d_transpose", "", "Input Filter output_size", "Output"},
    {"deformable_conv", "", "Input Offset Filter Mask", "Output"},
    {"pool2d", "", "X ksize"},
    {"pool3d", "", "X", "Out", "kernel_size ksize"},
    {"max_pool2d_with_index", "", "X", "Out Mask", "kernel_size ksize"},
    {"max_pool3d_with_index", "", "X", "Out Mask", "kernel_size ksize"},
    {"unfold", "", "X", "Y"},

    // Normalisation
    {"batch_norm", "", "X Mean Variance Scale Bias", "Y MeanOut VarianceOut", kLayout},
    {"sync_batch_norm", "", "X Mean Variance Scale Bias", "Y MeanOut VarianceOut", kLayout},
    {"layer_norm", "", "X Scale Bias", "Y"},
    {"instance_norm", "", "X Scale Bias", "Y"},
    {"group_norm", "", "X Scale Bias", "Y", kLayout},
    {"rms_norm", "", "x scale", "y"},
    {"affine_channel", "", "X Scale Bias"},

    // Matrices and sequences
    {"matmul", "matmul_v2", "X Y", "Out", "transpose_x trans_x transpose_y trans_y"},
    {"legacy_matmul", "matmul", "X Y", "Out", "transpose_x transpose_X transpose_y transpose_Y"},
    {"matmul_with_flatten", "mul", "X Y"},
    {"bmm", "", "X Y"},
    {"dot", "", "X Y"},
    {"mv", "", "X Vec"},
    {"addmm", "", "Input X Y", "Out", "alpha Alpha beta Beta"},
    {"baddbmm", "", "Input X Y", "Out", "alpha Alpha beta Beta"},
    {"fc", "", "Input W Bias"},
    {"linear_v2", "", "input weight bias", "out"},
    {"bilinear", "bilinear_tensor_product", "X Y Weight Bias"},
    {"einsum", "", "Operands"},
    {"inverse", "", "Input", "Output"},
    {"rnn", "", "Input PreState WeightList SequenceLength DropoutState", "Out DropoutState State"},
    {"viterbi_decode", "", "Input Transition Length", "Scores Path"},

    // Resampling
    {"nearest_interp", "nearest_interp_v2", kInterpolate, "Out", kLayout},
    {"linear_interp", "linear_interp_v2", kInterpolate, "Out", kLayout},
    {"bilinear_interp", "bilinear_interp_v2", kInterpolate, "Out", kLayout},
    {"trilinear_interp", "trilinear_interp_v2", kInterpolate, "Out", kLayout},
    {"bicubic_interp", "bicubic_interp_v2", kInterpolate, "Out", kLayout},
    {"grid_sample", "grid_sampler", "X Grid", "Output"},
    {"affine_grid", "", "Theta output_shape", "Output"},

    // Shapes
    {"reshape", "reshape2", "X shape"},
    {"legacy_reshape", "reshape", "X shape"},
    {"flatten", "flatten_contiguous_range"},
    {"squeeze", "squeeze2", "X axes"},
    {"unsqueeze", "unsqueeze2", "X axes"},
    {"transpose", "transpose2", "X", "Out", "perm axis"},
    {"concat", "", "X axis"},
    {"stack", "", "X", "Y"},
    {"unstack", "", "X", "Y"},
    {"split", "", "X sections axis"},
    {"split_with_num", "split", "X axis"},
    {"slice", "", "Input starts ends"},
    {"strided_slice", "", "Input starts ends strides"},
    {"crop", "crop_tensor", "X shape offsets"},
    {"expand", "expand_v2", "X shape"},
    {"expand_as", "expand_as_v2", "X Y"},
    {"tile", "", "X repeat_times"},
    {"reverse", "", "X axis"},
    {"roll", "", "X shifts"},
    {"pad", "", "X pad_value"},
    {"pad3d", "", "X paddings", "Out", "pad_value value"},
    {"repeat_interleave", "", "X", "Out", "repeats Repeats axis dim"},
    {"repeat_interleave_with_tensor_index", "repeat_interleave", "X RepeatsTensor", "Out",
     "axis dim"},
    {"shape", "", "Input"},
    {"shape64", "", "input", "out"},
    {"numel", "size", "Input"},
    {"assign_out", "assign", "X Output"},

    // Indexing
    {"gather", "", "X Index axis"},
    {"gather_nd", "", "X Index"},
    {"index_select", "", "X Index", "Out", "axis dim"},
    {"index_sample", "", "X Index"},
    {"index_add", "", "X Index AddValue"},
    {"index_put", "", "x indices value", "out"},
    {"take_along_axis", "", "Input Index", "Result", "axis Axis"},
    {"put_along_axis", "", "Input Index Value", "Result",
     "axis Axis reduce Reduce include_self Include_self"},
    {"scatter", "", "X Ids Updates"},
    {"scatter_nd_add", "", "X Index Updates"},
    {"set_value", "", "Input starts ends steps"},
    {"set_value_with_tensor", "set_value", "Input ValueTensor starts ends steps"},
    {"embedding", "lookup_table_v2", "Ids W"},
    {"one_hot", "one_hot_v2", "X depth"},
    {"nonzero", "where_index", "Condition"},
    {"masked_select", "", "X Mask", "Y"},
    {"diagonal", "", "Input"},
    {"diag", "diag_v2"},
    {"trace", "", "Input"},
    {"unpool", "", "X Indices output_size", "Out", "padding paddings"},

    // New tensors
    {"full", "fill_constant"},
    {"full_with_tensor", "fill_constant", "value shape"},
    {"full_int_array", "assign_value", "", "Out", "value values"},
    {"full_like", "fill_any_like", "X value"},
    {"full_batch_size_like", "fill_constant_batch_size_like", "Input"},
    {"fill", "fill_any_like", "X value"},
    {"empty", "", "shape"},
    {"empty_like", "fill_any_like"},
    {"uniform", "uniform_random", "shape min max"},
    {"uniform_random_batch_size_like", "", "Input"},
    {"gaussian", "gaussian_random", "shape"},
    {"randint", "", "shape"},
    {"multinomial", "", "X num_samples"},
    {"arange", "range", "Start End Step"},
    {"range_v2", "range", "Start End Step"},
    {"linspace", "", "Start Stop Num"},
    {"eye", "", "num_rows num_columns"},
    {"sequence_mask", "", "X maxlen", "Y"},

    // Reductions
    {"sum", "reduce_sum", "X dim", "Out", "keepdim keep_dim dtype out_dtype"},
    {"mean", "reduce_mean", "X dim", "Out", kReduce},
    {"max", "reduce_max", "X dim", "Out", kReduce},
    {"min", "reduce_min", "X dim", "Out", kReduce},
    {"prod", "reduce_prod", "X dim", "Out", kReduce},
    {"amax", "reduce_amax", "X", "Out", kReduce},
    {"amin", "reduce_amin", "X", "Out", kReduce},
    {"all", "reduce_all", "X", "Out", kReduce},
    {"any", "reduce_any", "X", "Out", kReduce},
    {"mean_all", "mean"},
    {"frobenius_norm", "", "X dim"},
    {"argmax", "arg_max", "X axis"},
    {"argmin", "arg_min", "X axis"},
    {"argsort", "", "X", "Out Indices"},
    {"topk", "top_k_v2", "X k", "Out Indices"},
    {"kthvalue", "", "X", "Out Indices"},
    {"searchsorted", "", "SortedSequence Values"},
    {"std", "", "x", "out"},
    {"var", "", "x", "out"},
    {"cumsum", "", "X axis"},

    // Detection
    {"prior_box", "", "Input Image", "Boxes Variances"},
    {"anchor_generator", "", "Input", "Anchors Variances"},
    {"box_coder", "", "PriorBox PriorBoxVar TargetBox", "OutputBox"},
    {"yolo_box", "", "X ImgSize", "Boxes Scores"},
    {"multiclass_nms3", "", "BBoxes Scores RoisNum", "Out Index NmsRoisNum"},
    {"matrix_nms", "", "BBoxes Scores", "Out Index RoisNum"},
    {"nms", "", "Boxes", "KeepBoxesIdxs", "threshold iou_threshold"},
    {"roi_align", "", "X ROIs RoisNum"},
    {"generate_proposals", "generate_proposals_v2", "Scores BboxDeltas ImShape Anchors Variances",
     "RpnRois RpnRoiProbs RpnRoisNum", "pre_nms_top_n pre_nms_topN post_nms_top_n post_nms_topN"},
    {"distribute_fpn_proposals", "", "FpnRois RoisNum",
     "MultiFpnRois MultiLevelRoIsNum RestoreIndex"},

    // Quantisation
    {"quantize_linear", "", kLinearQuantizer, "Y"},
    {"dequantize_linear", "", kLinearQuantizer, "Y"},
    {"dequantize_abs_max", "", "X Scale"},
    {"fake_dequantize_max_abs", "", "X Scale"},
    {"fake_channel_wise_dequantize_max_abs", "", "X Scales"},
    {"fake_quantize_abs_max", "", "X", "Out OutScale"},
    {"fake_quantize_dequantize_abs_max", "", "X", "Out OutScale"},
    {"fake_channel_wise_quantize_abs_max", "", "X", "Out OutScale"},
    {"fake_channel_wise_quantize_dequantize_abs_max", "", "X", "Out OutScale"},
    {"fake_quantize_range_abs_max", "", "X InScale Iter", "Out OutScale"},
    {"fake_quantize_moving_average_abs_max", "", kObserver, "Out OutScale"},
    {"fake_quantize_dequantize_moving_average_abs_max", "", kObserver, "Out OutScale"},
    {"moving_average_abs_max_scale", "", "X InAccum InState"},

    // Control flow and arrays
    {"select_input", "", "Mask X X"},
    {"assert", "", "Cond Data", ""},
    {"print", "", "In"},
    {"assign_array", "assign"},
    {"array_length", "lod_array_length"},
    {"array_read", "read_from_array", "X I"},
    {"array_write", "write_to_array", "Array X I"},
    {"array_pop", "", "X", "Array Out"},
    {"slice_array", "", "X starts ends"},
    {"slice_array_dense", "read_from_array", "X I"},
    {"array_to_tensor", "tensor_array_to_tensor", "X", "Out OutIndex"},
};

constexpr size_t kSignatureTexts = 5;

template <class Visitor>
constexpr void for_each_signature_text(const Visitor& visit) {
  for (const Signature& row : kSignatures) {
    for (const auto text : {row.name, row.type, row.inputs, row.outputs, row.attributes})
      visit(text);
  }
}

/// The table as one text. With a pointer and a relocation for each word, it would take 40 KB.
constexpr auto kJoinedSignatures = [] {
  constexpr size_t kLength = [] {
    size_t length = 0;
    for_each_signature_text([&](std::string_view text) { length += text.size(); });
    return length;
  }();
  static_assert(kLength <= UINT16_MAX);
  struct Joined {
    std::array<char, kLength> text;
    std::array<uint16_t, kSignatureTexts * std::size(kSignatures) + 1> starts;
  } joined{};
  size_t count = 0;
  uint16_t at = 0;
  for_each_signature_text([&](std::string_view text) {
    for (const char c : text) joined.text[at++] = c;
    joined.starts[++count] = at;
  });
  return joined;
}();

std::string_view signature_text(size_t index) {
  const auto& [text, starts] = kJoinedSignatures;
  return {text.data() + starts[index], static_cast<size_t>(starts[index + 1] - starts[index])};
}

}  // namespace

Signature signature_of(std::string_view name) {
  for (size_t i = 0; i + 1 < kJoinedSignatures.starts.size(); i += kSignatureTexts) {
    if (signature_text(i) != name) continue;
    return {signature_text(i), signature_text(i + 1), signature_text(i + 2), signature_text(i + 3),
            signature_text(i + 4)};
  }
  return {name};
}

}  // namespace skiff::paddle
