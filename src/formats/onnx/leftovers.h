// Attributes that converters leave on nodes, though the operator has no such attribute.
#pragma once

#include "formats/onnx/proto.h"

namespace skiff::onnx {

/// Whether an attribute that no lowering reads is known to have no bearing on the result.
bool is_harmless_leftover(std::string_view name, const AttributeProto& value);

}  // namespace skiff::onnx
