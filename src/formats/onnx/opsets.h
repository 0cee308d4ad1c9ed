// Which versions of ONNX's own operators Skiff reads.
#pragma once

#include <vector>

#include "formats/onnx/proto.h"

namespace skiff::onnx {

/// The newest opset whose every change the importers follow or refuse.
inline constexpr int64_t kNewestKnownOpset = 29;

/// The version of the default domain, or `fallback` if it is not listed. Throws Unsupported for one
/// that is too far past the newest known.
int64_t default_opset(const std::vector<Opset>& opsets, int64_t fallback);

/// Whether the node may mean something in `opset` that no part of it would reveal.
bool may_have_changed(const NodeProto& node, int64_t opset);

}  // namespace skiff::onnx
