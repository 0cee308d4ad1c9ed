// Words and numbers in the text of settings, and the context of errors in them.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/ascii.h"
#include "base/error.h"

namespace skiff::vision {

std::string_view trim(std::string_view text);
/// Keeps empty parts.
std::vector<std::string> split(std::string_view text, char separator);
/// Whether `word` is one of `words`, which have spaces between.
bool is_among(std::string_view word, std::string_view words);
/// Nothing where the text is not UTF-8.
std::optional<std::u32string> code_points(std::string_view text);

/// A decimal, or a quotient such as "1./255.". Nothing for any other text.
std::optional<double> parse_number(std::string_view text);
std::optional<int> parse_whole_number(std::string_view text);

using PerChannel = std::array<double, 3>;
/// One number for all channels, or three with commas between.
std::optional<PerChannel> parse_per_channel(std::string_view text);

/// Calls `work`, and puts `context` before the message of any Error.
template <class Work>
auto within(std::string_view context, const Work& work) {
  try {
    return work();
  } catch (const Error&) {
    rethrow_within(context);
  }
}

}  // namespace skiff::vision
