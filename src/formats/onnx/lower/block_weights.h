// Weights of a few bits, with a scale for each block. They are not unpacked here: the pass
// pack_weights decides what becomes of them.
#pragma once

#include "formats/onnx/call.h"

namespace skiff::onnx {

/// The item's elements, with narrow integers as bytes. An absent item gives none.
Var quantized_values(const Item& item);

/// Whether these operands are constants that dequantize_blocks() can leave as they are.
bool are_block_weights(const Item& codes, Var scales, Var zero_points);
/// As DequantizeLinear with a block size.
Var dequantize_blocks(const Item& codes, Var scales, Var zero_points, int64_t axis, int64_t block);

/// cast(x, float32), but a large matrix of 16-bit weights is not widened yet.
Var cast_to_float(Var x);

}  // namespace skiff::onnx
