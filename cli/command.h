// How a command describes itself. Only main.cpp includes the argument parser, which is slow to
// compile, so a command lists its flags in a table. To add one, write a file like this in
// cli/commands, declare its function below, and name it in main.cpp's kCommands.
//
//   Command greet_command() {
//     auto settings = std::make_shared<Settings>();
//     return {.name = "greet",
//             .summary = "Say hello",
//             .flags = {{"name", "", "Whom to greet", &settings->name, kRequired}},
//             .options = &settings->options,
//             .run = [settings](bool json) { return greet(*settings, json); }};
//   }
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "skiff/error.h"
#include "skiff/options.h"

namespace skiff::cli {

inline constexpr int kSuccess = 0;
inline constexpr int kFailure = 1;
inline constexpr int kUsage = 2;

/// A mistake in the command line itself. It exits with kUsage; any other error with kFailure.
class UsageError : public Error {
 public:
  using Error::Error;
};

inline constexpr bool kRequired = true;

/// A switch that may also be given a value, as in "--name=true" and "--name false".
struct LooseSwitch {
  bool on = false;
};

/// The flags that name a file to write. Whatever the command reads is kept apart from it. A command
/// that makes up names gives them to note_output of base/file_ledger.h.
inline constexpr std::string_view kOutputFlags[] = {"-o,--output", "--graph", "--trace"};

struct Flag {
  /// "-o,--output", or a bare word for a positional argument.
  const char* names;
  /// What the help calls the value, such as "DIR".
  const char* value_name;
  const char* help;
  /// Holds the default, and receives the value. A bool is a switch. A list of strings is a flag
  /// that may repeat, or all remaining arguments. A list of numbers is written "1,2,3".
  std::variant<bool*, int*, int64_t*, double*, std::string*, std::vector<std::string>*,
               std::vector<double>*, LooseSwitch*>
      target;
  bool required = false;
  /// The allowed values of a string, in any letter case; empty allows all.
  std::vector<std::string> choices = {};
  /// The least value of a single number.
  double minimum = 0;
};
using Flags = std::vector<Flag>;

struct Command {
  const char* name;
  const char* summary;
  Flags flags;
  /// If set, the command also takes the flags of runtime/option_table.h.
  Options* options = nullptr;
  /// Returns the exit status. Every command takes --json.
  std::function<int(bool json)> run;
};

Command run_command();
Command classify_command();
Command ocr_command();
Command detect_command();
Command segment_command();
Command depth_command();
Command inspect_command();
Command bench_command();
Command check_command();
Command quantize_command();
Command pack_command();
Command opt_command();
Command tailor_command();
Command devices_command();

}  // namespace skiff::cli
