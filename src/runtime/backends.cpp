#include "runtime/backends.h"

#include "base/components.h"
#include "base/error.h"
#include "base/parse.h"
#include "cpu/cpu_backend.h"
#include "fpga/fpga_backend.h"
#include "gpu/opencl/opencl_backend.h"

namespace skiff {
namespace {

struct BackendRow {
  std::string_view name;
  std::unique_ptr<Backend> (*make)(const BackendContext&);
  std::vector<DeviceInfo> (*list)();
  bool is_host;
  std::string_view suffix;  ///< of its other name; ":N" stands for any number
};

std::vector<DeviceInfo> list_reference() {
  return {{"reference", "plain loops that define every operator; slow, for checking"}};
}

// Host back ends come first, in the order in which they serve as fallbacks.
constexpr auto kAllBackends = std::to_array<BackendRow>({
    {"cpu", cpu::make_backend, cpu::list_devices, true},
    {"reference", make_reference_backend, list_reference, true},
    {"opencl", gpu::opencl::make_backend, gpu::opencl::list_devices, false, ":N"},
    {"fpga", fpga::make_backend, fpga::list_devices, false, ":sim"},
});
constexpr auto kBackends =
    rows_where<kAllBackends, [](const BackendRow& row) { return has_component(row.name); }>();

/// The row for "opencl:1", and the 1.
std::pair<const BackendRow*, int> find_backend(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find(':'));
  const std::string_view number = name.substr(std::min(stem.size() + 1, name.size()));
  const int index = parse_integer<int>(number).value_or(-1);
  std::vector<std::string> names;
  for (const BackendRow& row : kBackends) {
    const bool suffixed = row.suffix == ":N" ? index >= 0 : name.substr(stem.size()) == row.suffix;
    if (row.name == name || (row.name == stem && suffixed)) return {&row, index};
    names.emplace_back(row.name);
    if (!row.is_host) names.push_back(std::string(row.name).append(row.suffix));
  }
  fail("there is no device '{}': choose {} or auto", name, join(names, ", "));
}

}  // namespace

std::vector<Device> open_devices(const std::string& name, BackendContext context) {
  const auto [chosen, index] = find_backend(name);
  context.device_index = index;
  std::vector<Device> chain;
  chain.push_back({chosen->make(context), chosen->is_host});
  context.device_index = -1;
  for (const BackendRow& row : kBackends) {
    if (row.is_host && (!chosen->is_host || &row > chosen))
      chain.push_back({row.make(context), true});
  }
  return chain;
}

std::shared_ptr<void> import_memory(const Options& options, const ForeignMemory& memory) {
  if constexpr (has_component("opencl")) {
    if (options.device.starts_with("opencl"))
      return gpu::opencl::import_memory(options, find_backend(options.device).second, memory);
  }
  fail("a SharedBuffer is for the device opencl, found '{}'", options.device);
}

std::vector<std::string> backend_names() {
  std::vector<std::string> names;
  for (const BackendRow& row : kBackends) {
    if (row.make != make_reference_backend) names.emplace_back(row.name);
  }
  return names;
}

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> all;
  for (const BackendRow& row : kBackends) {
    for (DeviceInfo& device : row.list()) all.push_back(std::move(device));
  }
  return all;
}

}  // namespace skiff
