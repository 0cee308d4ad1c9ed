// skiff bench --report: this machine's devices, checked and timed, to paste into a bug report.
#pragma once

#include <string>
#include <string_view>

#include "skiff/options.h"

namespace skiff::cli {

/// Says on stderr which case is about to run.
void announce_case(const std::string& target, std::string_view name);

/// Prints Markdown or JSON, and returns the exit status. What a driver says may name the user's
/// folders, so that goes only to stderr.
int report_devices(const Options& options, double seconds, bool json);

}  // namespace skiff::cli
