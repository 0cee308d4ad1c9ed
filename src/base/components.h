// What this build holds, for the tables of formats, back ends and kernels. No other code asks:
// every source is compiled as it is, and the linker drops what no row leads to.
//
// CMake's options name the components that are left out, and `skiff tailor` the operators to keep.
#pragma once

#include <algorithm>
#include <array>
#include <iterator>
#include <string_view>

#include "components.inc"  // kLeftOut and kKeptOperators: names, each with a comma after it

namespace skiff {

constexpr bool lists(std::string_view names, std::string_view name) {
  for (; !names.empty(); names.remove_prefix(names.find(',') + 1)) {
    if (names.substr(0, names.find(',')) == name) return true;
  }
  return false;
}

/// One of cmake/components.cmake's, such as "onnx" or "int8".
constexpr bool has_component(std::string_view name) { return !lists(kLeftOut, name); }

/// A build without one opens only packed files, and meets no graph as an exporter wrote it.
inline constexpr bool kHasImporter = has_component("onnx") || has_component("paddle") ||
                                     has_component("nb") || has_component("tflite");

constexpr bool has_operator(std::string_view name) {
  return kKeptOperators.empty() || lists(kKeptOperators, name);
}

/// The rows of a table for which `kKeeps` holds.
template <const auto& kRows, auto kKeeps>
consteval auto rows_where() {
  std::array<std::remove_cvref_t<decltype(kRows[0])>,
             std::count_if(std::begin(kRows), std::end(kRows), kKeeps)>
      kept{};
  std::copy_if(std::begin(kRows), std::end(kRows), kept.begin(), kKeeps);
  return kept;
}

}  // namespace skiff
