// skiff devices: what this machine offers.
#include "cli/command.h"
#include "cli/output.h"
#include "skiff/report.h"

namespace skiff::cli {
namespace {

Json device_json(const DeviceInfo& device) {
  Json properties = Json::object();
  for (const auto& [name, value] : device.properties) properties.set(name, value);
  return Json::object({{"name", device.name},
                       {"description", device.description},
                       {"available", device.available},
                       {"properties", properties}});
}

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

int list_devices(bool json) {
  const std::vector<DeviceInfo> found = devices();
  if (json) {
    print_json(Json::object({{"devices", Json::array_of(found, device_json)}}));
  } else {
    print_devices(found);
  }
  return kSuccess;
}

}  // namespace

Command devices_command() {
  return {.name = "devices",
          .summary = "List this machine's devices and their limits",
          .run = list_devices};
}

}  // namespace skiff::cli
