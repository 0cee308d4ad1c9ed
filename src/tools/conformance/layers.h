// The layers that real networks are made of, with random weights that keep values near 1.
#pragma once

#include "tools/conformance/case_builder.h"

namespace skiff::conformance {

/// A square window, padded so that the output is the input over the stride.
Window square(int64_t kernel, int64_t stride = 1);
/// 2x2 with a stride of 2, with which a ConvTranspose doubles an image.
Window doubling_window();
Shape spatial_sizes(Var x);
/// A usual square window, whose padding may be missing, uneven or automatic.
Window usual_window(CaseBuilder& m, int64_t kernel, int64_t stride);
/// Any window that fits an image with these spatial sizes.
Window any_window(CaseBuilder& m, const Shape& sizes, int64_t most_kernel);
/// The same for a ConvTranspose of an image.
Window transposed_window(CaseBuilder& m, const Shape& sizes);

Shape filter_shape(int64_t first, int64_t second, const Window& window);
Var weights(CaseBuilder& m, const Shape& shape, int64_t terms_in_sum);
Var conv(CaseBuilder& m, Var x, int64_t outputs, const Window& window, int64_t groups = 1);
Var pointwise(CaseBuilder& m, Var x, int64_t outputs);
Var depthwise(CaseBuilder& m, Var x, const Window& window);
Var conv_transpose(CaseBuilder& m, Var x, int64_t outputs, const Window& window,
                   int64_t groups = 1);
/// A MatMul with constant weights, and a bias, over the last axis.
Var dense(CaseBuilder& m, Var x, int64_t outputs);

Var relu(Var x);
Var swish(Var x);
Var hard_swish(Var x);
Var gelu(Var x);
/// One of the usual activations.
Var activation(CaseBuilder& m, Var x);
/// A scale and a shift for each channel.
Var batch_norm(CaseBuilder& m, Var x);
/// What may follow a Conv or MatMul: perhaps a batch norm, a residual input and an activation.
Var any_epilogue(CaseBuilder& m, Var x);

Var pool(op::Pool::Kind kind, Var x, const Window& window);
Var global_average(Var x);
op::Resize any_resize(CaseBuilder& m, op::Resize::Mode mode);
Var resize_to(const op::Resize& resize, Var x, const Shape& sizes);
Var resize_by(op::Resize resize, Var x, float rows, float columns);
Var squeeze_excite(CaseBuilder& m, Var x);
Var shuffle_channels(Var x, int64_t groups);
Var channel_range(Var x, int64_t first, int64_t last);
Var layer_norm(CaseBuilder& m, Var x);
/// Layer normalisation over the last axis, as old exporters spell it out.
Var spelled_out_norm(Var x, double epsilon);

}  // namespace skiff::conformance
