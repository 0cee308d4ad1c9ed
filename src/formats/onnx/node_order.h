// ONNX asks for each node to follow those that it reads. ONNX Runtime does not, and its converter
// to float16 appends its casts at the end, so such files are common.
#pragma once

#include "formats/onnx/proto.h"

namespace skiff::onnx {

/// Moves each node that comes too late to just before its first reader. A cycle stays, for the
/// importer to name.
void sort_nodes(GraphProto& graph);

}  // namespace skiff::onnx
