// The tables of importers, one for each file in this folder and below, and the few parts that they
// share.
//
// To add an operator, add a row to the table of its family. Its importer must not rely on sizes
// being known, and should not rely on ranks: builder/axes.h has the arithmetic that folds later.
#pragma once

#include "formats/onnx/call.h"

namespace skiff::onnx {

OperatorImporters alignment_importers();
OperatorImporters attention_importers();
OperatorImporters block_weight_importers();
OperatorImporters codebook_importers();
OperatorImporters control_importers();
OperatorImporters diffusion_importers();
OperatorImporters elementwise_importers();
OperatorImporters experimental_importers();
OperatorImporters expert_importers();
OperatorImporters fused_importers();
OperatorImporters group_query_importers();
OperatorImporters indexing_importers();
OperatorImporters linear_attention_importers();
OperatorImporters matrix_importers();
OperatorImporters multi_head_importers();
OperatorImporters normalization_importers();
OperatorImporters packed_importers();
OperatorImporters position_bias_importers();
OperatorImporters quantized_importers();
OperatorImporters random_importers();
OperatorImporters recurrent_importers();
OperatorImporters reduction_importers();
OperatorImporters rotary_importers();
OperatorImporters sampling_importers();
OperatorImporters sequence_importers();
OperatorImporters shaping_importers();
OperatorImporters signal_importers();
OperatorImporters sparse_attention_importers();
OperatorImporters window_importers();

inline constexpr OperatorImporters (*kFamilies[])() = {
    alignment_importers,        attention_importers,
    block_weight_importers,     codebook_importers,
    control_importers,          diffusion_importers,
    elementwise_importers,      experimental_importers,
    expert_importers,           fused_importers,
    group_query_importers,      indexing_importers,
    linear_attention_importers, matrix_importers,
    multi_head_importers,       normalization_importers,
    packed_importers,           position_bias_importers,
    quantized_importers,        random_importers,
    recurrent_importers,        reduction_importers,
    rotary_importers,           sampling_importers,
    sequence_importers,         shaping_importers,
    signal_importers,           sparse_attention_importers,
    window_importers,
};

// Standard operators on other operands, for their fused and quantised forms. The attributes are
// still those of `node`.
Var convolve(const Call& node, Var x, Var weights, Var bias);
Vars max_pool(const Call& node, Var x);
/// With `whole_windows`, padding that counts includes the cells that rounding up adds.
Var average_pool(const Call& node, Var x, bool whole_windows = false);
Var gemm(const Call& node, Var a, Var b, Var c, float beta);

/// As Softmax is in `opset`: before 13, over all the axes from `axis` on.
Var softmax(Var x, int64_t axis, int64_t opset, bool log);
/// What a normalisation of x from `norm.axis` on subtracts, and what it then multiplies by.
Vars norm_statistics(Var x, const op::Norm& norm);
/// Reverses the first `lengths` steps of each entry of the batch.
Var reverse_sequences(Var x, Var lengths, int64_t time_axis, int64_t batch_axis);

/// a @ b + bias?, where the bias is one row.
Var matmul(Var a, Var b, Var bias = {});

/// x + addend?
Var plus(Var x, Var addend);

/// `scale` and `zero_point?` are single numbers, or lists along `axis` of x.
Var dequantize(Var x, Var scale, Var zero_point, int64_t axis);

/// An activation that an attribute names, and the values that absent parameters take: NaN where
/// there is no default.
struct NamedActivation {
  std::string_view name;
  int parameters;
  float alpha;
  float beta;
  Var (*formula)(Var x, float alpha, float beta);

  Var apply(Var x, float given_alpha, float given_beta) const;
};
const NamedActivation& find_activation(std::string_view name);

/// Consecutive slices of x along an axis, with `count` lengths from `sizes`.
Vars split(Var x, Var sizes, int64_t count, int64_t axis);
/// The halves of the last axis.
Vars split_in_two(Var x);

}  // namespace skiff::onnx
