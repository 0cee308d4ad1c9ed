// Copies between strided views, of any element type.
#pragma once

#include "cpu/view.h"

namespace skiff::cpu {

/// A step of at most `wanted` tasks that copies between two views of one shape, which is not empty.
Step copy_step(const View& from, const View& to, int64_t wanted);

/// out[i * stride + r] = rows[r][i], for `count` rows of `length` floats.
void interleave(const float* const* rows, int64_t count, int64_t length, float* out,
                int64_t stride);

/// The same for evenly spaced rows.
void transpose(const float* input, int64_t input_stride, int64_t count, int64_t length, float* out,
               int64_t stride);
void transpose(const int8_t* input, int64_t input_stride, int64_t count, int64_t length,
               int8_t* out, int64_t stride);

/// first[0], second[0], first[1], ...
void zip(const float* first, const float* second, int64_t length, float* out);
void zip(const int8_t* first, const int8_t* second, int64_t length, int8_t* out);

}  // namespace skiff::cpu
