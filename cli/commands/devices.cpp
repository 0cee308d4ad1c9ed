// skiff devices: what this machine offers, and whether it computes correctly.
#include <cstdio>

#include "cli/command.h"
#include "cli/commands/device_report.h"
#include "cli/output.h"
#include "skiff/report.h"
#include "tools/self_test.h"

namespace skiff::cli {
namespace {

struct DevicesSettings {
  bool self_test = false;
  std::string device;
};

void print_devices(const std::vector<DeviceInfo>& found) {
  std::vector<Row> rows;
  for (const DeviceInfo& device : found) {
    rows.push_back({device.name, (device.available ? "" : "unavailable: ") + device.description});
    for (const auto& [name, value] : device.properties) {
      rows.push_back({"", skiff::format("  {}: {}", name, value)});
    }
  }
  print_table("ll", rows);
}

Json result_json(const tools::SelfTestResult& result) {
  return Json::object({{"target", result.target},
                       {"passed", result.passed},
                       {"fell_back", result.fell_back},
                       {"failures", Json::array_of(result.failures)},
                       {"seconds", result.seconds}});
}

void print_results(const std::vector<tools::SelfTestResult>& results) {
  std::vector<Row> rows = {{"target", "passed", "failed", "fell back", "seconds"}};
  for (const tools::SelfTestResult& result : results) {
    rows.push_back({result.target, std::to_string(result.passed),
                    std::to_string(result.failures.size()), std::to_string(result.fell_back),
                    skiff::format("{:.1f}", result.seconds)});
    for (const std::string& failure : result.failures) print_line("\nFAILED {}", failure);
  }
  print_line();
  print_table("lrrrr", rows);
}

int list_devices(const DevicesSettings& settings, bool json) {
  if (!settings.self_test && !settings.device.empty())
    throw UsageError("--device needs --self-test");
  const std::vector<DeviceInfo> found = devices();
  Json report = Json::object({{"devices", Json::array_of(found, device_json)}});
  if (!json) print_devices(found);

  bool passed = true;
  if (settings.self_test) {
    std::fflush(stdout);  // in case the driver crashes
    const std::vector results = tools::self_test(settings.device, announce_case);
    for (const tools::SelfTestResult& result : results) passed = passed && result.failures.empty();
    report.set("self_test", Json::array_of(results, result_json));
    if (!json) print_results(results);
  }
  if (json) print_json(report);
  return passed ? kSuccess : kFailure;
}

}  // namespace

Command devices_command() {
  auto settings = std::make_shared<DevicesSettings>();
  return {.name = "devices",
          .summary = "List this machine's devices and their limits",
          .flags = {{"--self-test", "", "Test each device against the reference kernels",
                     &settings->self_test},
                    {"--device", "NAME", "Test only cpu, opencl or opencl:N", &settings->device}},
          .run = [settings](bool json) { return list_devices(*settings, json); }};
}

}  // namespace skiff::cli
