// Operators that model formats have and the IR lacks, composed from those that it has.
#pragma once

#include <string_view>

#include "builder/builder.h"

namespace skiff {

/// Scale, bias, mean and variance have one entry for each channel, which is `axis`
/// of x.
Var batch_norm(Var x, Var scale, Var bias, Var mean, Var variance, float epsilon, int64_t axis = 1);
/// x [N,C,...], scale? [C], bias? [C]
Var instance_norm(Var x, Var scale, Var bias, float epsilon);
/// x [N,C,...], scale? [C], bias? [C]
Var group_norm(Var x, Var scale, Var bias, int64_t groups, float epsilon);
/// x / (bias + alpha * the sum of squares over `size` channels) ^ beta. `before` of those channels
/// precede the element's own.
Var local_response_norm(Var x, int64_t size, int64_t before, float alpha, float beta, float bias);

/// `repeats` has an entry for each axis of x.
Var tile(Var x, Var repeats);

/// Which part of a channel's number varies slowest. PyTorch's and Paddle's pixel shuffle is
/// kChannelFirst; TensorFlow's, and ONNX's default, is kBlockFirst.
enum class BlockOrder : uint8_t { kBlockFirst, kChannelFirst };
Var depth_to_space(Var x, int64_t block, BlockOrder order);
Var space_to_depth(Var x, int64_t block, BlockOrder order);

/// Zeroes what lies below, or above, the diagonal number `diagonal` of the last two axes.
Var triangle(Var x, Var diagonal, bool upper);

/// theta [N,2,3] or [N,3,4], and the int64 shape [N,C,spatial...] -> a grid for GridSample.
Var affine_grid(Var theta, Var shape, bool align_corners);

/// x [N,C,H,W], offsets [N,offset_groups*taps*2,out...] as (y, x), mask? [N,offset_groups*taps,
/// out...], weights and bias? as for Conv.
Var deformable_conv(Var x, Var offsets, Var mask, Var weights, Var bias, const op::Conv& conv,
                    int64_t offset_groups);

/// NumPy's einsum, as matrix products taken from left to right.
Var einsum(std::string_view equation, const Vars& operands);

}  // namespace skiff
