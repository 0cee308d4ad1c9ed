// The devices of this machine, with the options under which each is tested.
#include <algorithm>

#include "base/error.h"
#include "skiff/report.h"
#include "tools/conformance/suite.h"

namespace skiff::conformance {
namespace {

std::vector<std::string> instruction_sets(const DeviceInfo& cpu) {
  std::vector<std::string> names;
  for (const char* name : {"portable", "neon", "avx2", "avx512"}) {
    const bool offered =
        std::any_of(cpu.properties.begin(), cpu.properties.end(),
                    [&](auto& entry) { return entry.second.find(name) != std::string::npos; });
    if (offered || names.empty()) names.emplace_back(name);
  }
  return names;
}

void add_cpu_targets(const DeviceInfo& cpu, std::vector<Target>& all) {
  for (const std::string& isa : instruction_sets(cpu)) {
    for (const int threads : {1, 3}) {
      all.push_back(
          {skiff::format("cpu_{}_threads{}", isa, threads),
           {.device = cpu.name, .precision = "fp32", .threads = threads, .max_isa = isa}});
    }
  }
}

void add_opencl_targets(const DeviceInfo& device, std::vector<Target>& all) {
  std::string prefix = device.name;
  std::erase(prefix, ':');
  const auto add = [&](const char* precision, const OpenClOptions& opencl, const char* suffix) {
    all.push_back(
        {skiff::format("{}_{}_{}{}", prefix, opencl.storage, precision, suffix),
         {.device = device.name, .precision = precision, .threads = 1, .opencl = opencl}});
  };
  for (const char* precision : {"fp16", "fp32"}) {
    for (const char* storage : {"image", "buffer"}) add(precision, {.storage = storage}, "");
  }
  // As on a small phone: some tensors fit an image and some do not.
  add("fp16",
      {.storage = "image", .max_image_size = 64, .max_work_group_size = 32, .portable = true},
      "_limited");
}

}  // namespace

std::vector<Target> targets() {
  std::vector<Target> all;
  for (const DeviceInfo& device : devices()) {
    if (!device.available) continue;
    if (device.name == "cpu") add_cpu_targets(device, all);
    if (device.name.starts_with("opencl")) add_opencl_targets(device, all);
  }
  return all;
}

}  // namespace skiff::conformance
