// The tables of importers, one for each file in this folder, and the few parts that they share.
//
// To add an operator, add a row to the table of its family. Its importer must not rely on sizes
// being known, and should not rely on ranks: builder/axes.h has the arithmetic that folds later.
#pragma once

#include "formats/onnx/call.h"

namespace skiff::onnx {

OperatorImporters attention_importers();
OperatorImporters block_weight_importers();
OperatorImporters control_importers();
OperatorImporters elementwise_importers();
OperatorImporters fused_importers();
OperatorImporters group_query_importers();
OperatorImporters indexing_importers();
OperatorImporters matrix_importers();
OperatorImporters multi_head_importers();
OperatorImporters normalization_importers();
OperatorImporters packed_importers();
OperatorImporters quantized_importers();
OperatorImporters random_importers();
OperatorImporters recurrent_importers();
OperatorImporters reduction_importers();
OperatorImporters rotary_importers();
OperatorImporters sampling_importers();
OperatorImporters sequence_importers();
OperatorImporters shaping_importers();
OperatorImporters signal_importers();
OperatorImporters window_importers();

inline constexpr OperatorImporters (*kFamilies[])() = {
    attention_importers,    control_importers,   elementwise_importers,   fused_importers,
    indexing_importers,     matrix_importers,    normalization_importers, quantized_importers,
    recurrent_importers,    reduction_importers, sampling_importers,      sequence_importers,
    shaping_importers,      signal_importers,    window_importers,        group_query_importers,
    multi_head_importers,   packed_importers,    random_importers,        rotary_importers,
    block_weight_importers,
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
/// Reverses the first `lengths` steps of each entry of the batch.
Var reverse_sequences(Var x, Var lengths, int64_t time_axis, int64_t batch_axis);

/// a @ b + bias?, where the bias is one row.
Var matmul(Var a, Var b, Var bias = {});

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

}  // namespace skiff::onnx
