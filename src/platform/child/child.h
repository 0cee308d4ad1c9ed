// Runs another program. Only the skiff program links this: the libraries start none.
#pragma once

#include <optional>
#include <string>

namespace skiff::platform {

/// Starts the program at this very path, with no shell and no arguments, and with this one's
/// environment and standard error. It must read all of `input` before it writes much. Returns what
/// it printed, or nothing if it did not start or did not succeed.
std::optional<std::string> output_of(const std::string& program, const std::string& input);

/// What stands between the folders in PATH.
char search_path_separator();
/// The file name of Python 3's interpreter.
std::string python_file_name();

}  // namespace skiff::platform
