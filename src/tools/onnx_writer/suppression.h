// Paddle's non-maximum suppression in terms of ONNX's, which has fewer settings and no scores.
#pragma once

#include "builder/builder.h"

namespace skiff::tools::onnx_writer {

/// The rows and the scores of an Nms on these operands, from one with default attributes.
Vars plain_suppression(const op::Nms& nms, const Vars& in);

}  // namespace skiff::tools::onnx_writer
