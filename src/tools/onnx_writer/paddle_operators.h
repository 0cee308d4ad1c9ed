// The operators whose Paddle forms ONNX lacks, on the same operands, in terms of ONNX's own.
#pragma once

#include "builder/builder.h"

namespace skiff::tools::onnx_writer {

/// Picks the very pixels that Paddle does.
Var plain_resize(op::Resize resize, const Vars& in);

/// The rows and the scores, from an Nms with default attributes: ONNX's has no scores.
Vars plain_nms(const op::Nms& nms, const Vars& in);

}  // namespace skiff::tools::onnx_writer
