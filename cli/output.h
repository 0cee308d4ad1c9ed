// Printing: results go to stdout, and everything else to stderr. Names come from users' files, so
// control characters are spelled out, and never reach the terminal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "cli/json.h"

namespace skiff::cli {

/// `text` with "\x1b" and the like for control characters, but for those in `kept`.
std::string visible(std::string_view text, std::string_view kept = {});

/// One line on stdout. Tabs and line breaks pass.
void print_line(std::string_view text = {});
template <class... Args>
void print_line(const char* pattern, const Args&... arguments) {
  print_line(std::string_view(skiff::format(pattern, arguments...)));
}
void print_json(const Json& json);

/// On stderr as it is, with no line break added.
void print_progress(const std::string& text);

/// "skiff: error: ..." and "skiff: warning: ..." on stderr.
void print_error(std::string_view message);
void print_warnings(const std::vector<std::string>& warnings);

using Row = std::vector<std::string>;
/// Prints rows in aligned columns. `alignment` has an 'l' or an 'r' for each column.
void print_table(std::string_view alignment, const std::vector<Row>& rows);

/// "13.98 MB", and "301 M" for a count.
std::string bytes_text(int64_t bytes);
std::string count_text(double count);
/// "12.5%"; "-" where `whole` is 0.
std::string share_text(double part, double whole);
/// "float32 [1,3,?,?]"
std::string type_text(const TensorInfo& tensor);

}  // namespace skiff::cli
