// What this build holds. A whole one has everything; one from `skiff tailor` has the parts that
// SKIFF_PARTS names: formats, devices, operators, and features such as "int8".
//
// Every source is still compiled as it is. A part goes because the few places that lead to it ask
// here at compile time, and the linker then finds no use for it.
#pragma once

#include <algorithm>
#include <array>
#include <iterator>
#include <string_view>

namespace skiff {

#ifdef SKIFF_PARTS
inline constexpr std::string_view kParts = SKIFF_PARTS;  // each with a comma after it
#else
inline constexpr std::string_view kParts;
#endif

inline constexpr bool kIsTrimmed = !kParts.empty();

constexpr bool is_built(std::string_view part) {
  for (std::string_view rest = kParts; !rest.empty(); rest.remove_prefix(rest.find(',') + 1)) {
    if (rest.substr(0, rest.find(',')) == part) return true;
  }
  return !kIsTrimmed;
}

/// For a table: the function, or null.
template <class Function>
consteval Function* if_built(std::string_view part, Function* function) {
  return is_built(part) ? function : nullptr;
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

inline constexpr bool kHasIntegers = is_built("int8");
inline constexpr bool kHasFunctions = is_built("functions");
inline constexpr bool kHasHalves = is_built("fp16") || is_built("bf16");
inline constexpr bool kHasAccelerator = is_built("accelerator");
inline constexpr bool kHasImporter =
    is_built("onnx") || is_built("paddle") || is_built("paddle-json") || is_built("paddle-lite");

}  // namespace skiff
