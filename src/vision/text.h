// Small jobs on strings.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/letters.h"

namespace skiff::vision {

using skiff::lower_case;

std::string_view trim(std::string_view text);
/// Keeps empty parts.
std::vector<std::string> split(std::string_view text, char separator);
/// Whether `word` is one of `words`, which have spaces between.
bool is_among(std::string_view word, std::string_view words);
/// Nothing where the text is not UTF-8.
std::optional<std::u32string> code_points(std::string_view text);

}  // namespace skiff::vision
