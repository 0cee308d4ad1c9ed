// The one list of the fields of Options. The C interface, and Java through it, Python, the command
// line and docs/options.md all read it, so a new option is a field and a row. A test then asks for
// its type hint in python/skiff/_options.py, and for the page to be written again.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <variant>
#include <vector>

#include "skiff/options.h"

namespace skiff {

struct OptionRow {
  /// In C, Java and Python.
  const char* name;
  /// A pointer has no flag and no keyword in Python.
  std::variant<bool*, int*, int64_t*, double*, std::string*, void**> field;
  const char* flag;
  /// What the help calls the flag's value, such as "DIR".
  const char* value_name;
  const char* help;
  /// What text may be, besides empty for the default. Without any, the code that uses it checks it.
  std::vector<std::string> choices = {};
  /// The range of a number.
  double least = 0;
  double most = std::numeric_limits<double>::infinity();
};

/// The rows point into `options`.
std::vector<OptionRow> option_table(Options& options);

/// Throws Error for a value that its row does not allow.
void check_options(Options options);

}  // namespace skiff
