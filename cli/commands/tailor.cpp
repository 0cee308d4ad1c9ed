// skiff tailor: lists what some models need, for a build that drops all else.
#include "tools/tailor.h"

#include "base/file.h"
#include "cli/command.h"
#include "cli/models.h"
#include "cli/output.h"
#include "runtime/backends.h"

namespace skiff::cli {
namespace {

struct TailorSettings {
  std::vector<std::string> models;
  std::string output;
  std::vector<std::string> devices;
  std::vector<std::string> precisions;
};

void add_chosen(std::set<std::string>& to, const std::vector<std::string>& chosen, const char* flag,
                const std::vector<std::string>& choices) {
  for (const std::string& name : chosen) {
    if (std::find(choices.begin(), choices.end(), name) == choices.end()) {
      throw UsageError(skiff::format("{} is one of {}, not '{}'", flag, join(choices, ", "), name));
    }
    to.insert(name);
  }
}

int tailor(const TailorSettings& settings, bool json) {
  tools::Tailoring needs;
  add_chosen(needs.devices, settings.devices, "--device", backend_names());
  add_chosen(needs.features, settings.precisions, "--precision", {"fp16", "bf16"});
  for (const std::string& path : settings.models) needs.add(open_model(path));
  write_file(settings.output, as_bytes(needs.cmake()));

  Json report = Json::object();
  std::vector<Row> rows;
  for (const auto& [key, names] : {std::pair("formats", needs.formats),
                                   {"devices", needs.devices},
                                   {"operators", needs.operators},
                                   {"features", needs.features}}) {
    report.set(key, Json::array_of(names));
    rows.push_back({key, names.empty() ? "-" : join(Row(names.begin(), names.end()), " ")});
  }
  json ? print_json(report) : print_table("ll", rows);
  return kSuccess;
}

}  // namespace

Command tailor_command() {
  auto settings = std::make_shared<TailorSettings>();
  return {
      .name = "tailor",
      .summary = "List what some models need, for a trimmed build of the library",
      .flags = {{"models", "", "Packed models give the smallest library", &settings->models,
                 kRequired},
                {"-o,--output", "FILE", "The CMake file to write", &settings->output, kRequired},
                {"--device", "NAME", "Also keep opencl or fpga; may repeat", &settings->devices},
                {"--precision", "TYPE", "Also keep the CPU's fp16 or bf16 kernels; may repeat",
                 &settings->precisions}},
      .run = [settings](bool json) { return tailor(*settings, json); }};
}

}  // namespace skiff::cli
