// What to do about the operators of ONNX Runtime that are left out on purpose.
#pragma once

#include <string_view>

namespace skiff::onnx {

/// For an operator's name with its domain; empty if there is none.
std::string_view advice_on(std::string_view name);

}  // namespace skiff::onnx
