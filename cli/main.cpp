// The skiff program: turns the commands' tables into a parser, and errors into exit statuses.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstring>

#include "base/file_ledger.h"
#include "base/parse.h"
#include "cli/command.h"
#include "cli/folders.h"
#include "cli/output.h"
#include "platform/standard_output.h"
#include "runtime/option_table.h"
#include "skiff/skiff.h"

namespace skiff::cli {
namespace {

/// In the order of the help.
constexpr Command (*kCommands[])() = {
    run_command,   classify_command, ocr_command,    detect_command,  segment_command,
    depth_command, inspect_command,  bench_command,  check_command,   quantize_command,
    pack_command,  opt_command,      tailor_command, devices_command,
};

CLI::Option* bind(CLI::App& app, const Flag& flag, bool& target) {
  return app.add_flag(flag.names, target, flag.help);
}

CLI::Option* bind(CLI::App& app, const Flag& flag, LooseSwitch& target) {
  const auto store = [&target](const CLI::results_t& values) {
    target.on = values.back() != "false" && values.back() != "0";
    return true;
  };
  const std::vector<std::string> spellings = {"", "true", "false", "1", "0"};
  return app.add_option(flag.names, store, flag.help)
      ->expected(0, 1)
      ->transform(CLI::IsMember(spellings, CLI::ignore_case).description(""));
}

CLI::Option* bind(CLI::App& app, const Flag& flag, std::string& target) {
  CLI::Option* option = app.add_option(flag.names, target, flag.help)->capture_default_str();
  if (flag.choices.empty()) return option;
  return option->transform(CLI::IsMember(flag.choices, CLI::ignore_case));
}

CLI::Option* bind(CLI::App& app, const Flag& flag, std::vector<std::string>& target) {
  // A repeated flag takes one value each time, or it would swallow the positional arguments.
  return app.add_option(flag.names, target, flag.help)->allow_extra_args(flag.names[0] != '-');
}

CLI::Option* bind(CLI::App& app, const Flag& flag, std::vector<double>& target) {
  return app.add_option(flag.names, target, flag.help)->delimiter(',')->allow_extra_args(false);
}

template <class Number>
CLI::Option* bind(CLI::App& app, const Flag& flag, Number& target) {
  const auto complain = [minimum = flag.minimum](const std::string& text) {
    const double value = parse_real(text).value_or(NAN);
    if (std::isfinite(value) && value >= minimum) return std::string();
    return skiff::format("expected a number of at least {}, found '{}'", minimum, text);
  };
  CLI::Option* option = app.add_option(flag.names, target, flag.help)->check(complain);
  return target > 0 ? option->capture_default_str() : option;
}

void add_flags(CLI::App& app, const Flags& flags, const std::string& heading) {
  for (const Flag& flag : flags) {
    std::visit([&](auto* target) { return bind(app, flag, *target); }, flag.target)
        ->type_name(flag.value_name)
        ->required(flag.required)
        ->group(heading);
  }
}

Flags option_flags(Options& options) {
  Flags flags;
  for (const OptionRow& row : option_table(options)) {
    const auto add = [&]<class T>(T* field) {
      if constexpr (!std::is_pointer_v<T>) {
        flags.push_back({row.flag, row.value_name, row.help, field, false, row.choices});
      }
    };
    std::visit(add, row.field);
  }
  return flags;
}

void note_outputs(const Command& command) {
  for (const Flag& flag : command.flags) {
    const bool names_a_folder = flag.value_name == std::string_view("DIR");
    if (names_a_folder || std::ranges::count(kOutputFlags, flag.names) == 0) continue;
    const std::string& output = *std::get<std::string*>(flag.target);
    // A repair keeps all the layers of the plan that it reads.
    const bool extends_plan = command.name == std::string_view("check") &&
                              is_same_file(output, command.options->precision_plan);
    if (!extends_plan) note_output(output);
  }
}

int run_in_ledger(const Command& command, bool json) {
  const FileLedger ledger;
  try {
    note_outputs(command);
    return command.run(json);
  } catch (const Error&) {
    if (ledger.refusal().empty()) throw;
    throw UsageError(ledger.refusal());
  }
}

int dispatch(int argc, char** argv) {
  CLI::App app("Runs Paddle, ONNX and TFLite models on a CPU, an OpenCL GPU or an FPGA.", "skiff");
  app.set_version_flag("--version", skiff::format("skiff {}", version()));
  app.require_subcommand(0, 1);
  app.allow_windows_style_options(false);  // /name is a path

  bool json = false;
  std::vector<Command> commands;
  for (const auto describe : kCommands) {
    const Command& command = commands.emplace_back(describe());
    CLI::App& parser = *app.add_subcommand(command.name, command.summary)->group("Commands");
    add_flags(parser, command.flags, "Options");
    parser.add_flag("--json", json, "Print the result as JSON");
    if (command.options != nullptr) add_flags(parser, option_flags(*command.options), "Device");
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {  // --help or --version
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    throw UsageError(skiff::format("{}; see 'skiff {}--help'", error.what(),
                                   chosen.empty() ? "" : chosen[0]->get_name() + " "));
  }
  for (const Command& command : commands) {
    if (app.got_subcommand(command.name)) return run_in_ledger(command, json);
  }
  std::fputs(app.help().c_str(), stderr);
  return kUsage;
}

}  // namespace
}  // namespace skiff::cli

int main(int argc, char** argv) {
  using namespace skiff::cli;
  skiff::platform::use_utf8_streams();
  try {
    const int status = dispatch(argc, argv);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      skiff::fail("cannot write the result: {}", std::strerror(errno));
    }
    return status;
  } catch (const UsageError& error) {
    print_error(error.what());
    return kUsage;
  } catch (const std::bad_alloc&) {
    print_error("out of memory");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return kFailure;
}
