// Resize in ONNX's terms, with the very pixels that Paddle's picks.
#pragma once

#include "builder/builder.h"

namespace skiff::tools::onnx_writer {

/// Takes the operands of the Resize.
Var plain_resize(op::Resize resize, const Vars& in);

}  // namespace skiff::tools::onnx_writer
