#include "fpga/driver/simulator.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "platform/library.h"
#include "platform/process.h"

#define SKIFF_QUOTE(name) #name
#define SKIFF_NAME_OF(macro) SKIFF_QUOTE(macro)

namespace skiff::fpga {
namespace {

// At 250 MHz: 6.4, 3.2, 3.4 and 1 GB/s, after about 250, 250, 300 and 100 to 2,000 ns.
constexpr MemoryProfile kMemoryProfiles[] = {{"kv260", 25.6, 55, 70, 0},
                                             {"half-bandwidth", 12.8, 55, 70, 0},
                                             {"ultra96", 13.6, 65, 85, 0},
                                             {"stress", 4, 25, 500, 25}};

/// The largest first.
constexpr const char* kConfigurations[] = {SKIFF_FPGA_CONFIGURATIONS};

/// The nearest lib/skiff above this code, which serves a build tree, a prefix and a Python
/// environment alike. A folder of another owner, as anyone could make in /tmp, does not count.
std::string module_folder() {
  std::string chosen = platform::environment_variable("SKIFF_FPGA_MODULES");
  if (!chosen.empty()) return chosen;
  const std::string own = platform::own_binary();
  for (std::string path = own; !own.empty() && path != folder_of(path); path = folder_of(path)) {
    std::string folder = folder_of(path) + "/lib/skiff";
    if (platform::have_one_owner(folder, own)) return folder;
  }
  return "";
}

std::string module_path(const std::string& folder, const std::string& configuration) {
  return folder + "/fpga-sim-" + configuration + ".so";
}

const MemoryProfile& find_profile(const std::string& name) {
  std::vector<std::string> names;
  for (const MemoryProfile& profile : kMemoryProfiles) {
    if (profile.name == name) return profile;
    names.emplace_back(profile.name);
  }
  fail("there is no FPGA memory model '{}': choose {}", name, join(names, ", "));
}

}  // namespace

std::vector<std::string> find_simulators() {
  const std::string folder = module_folder();
  std::vector<std::string> built;
  for (const char* name : kConfigurations) {
    if (!folder.empty() && is_file(module_path(folder, name))) built.emplace_back(name);
  }
  require(!built.empty(),
          "the FPGA simulator is not built: install Verilator and build Skiff again");
  return built;
}

std::unique_ptr<Simulator> open_simulator(const std::string& configuration,
                                          const std::string& memory) {
  const MemoryProfile& profile = find_profile(memory);
  const std::vector<std::string> built = find_simulators();
  require(std::find(built.begin(), built.end(), configuration) != built.end(),
          "the FPGA configuration '{}' is not built: choose {}", configuration, join(built, ", "));
  // The module stays loaded: Verilator's runtime leaves destructors with each thread.
  std::string cause = "it is from another release";
  const auto module = platform::Library::open(module_path(module_folder(), configuration), cause);
  auto* make = module ? module->find<MakeSimulator>(SKIFF_NAME_OF(SKIFF_MAKE_SIMULATOR)) : nullptr;
  if (make == nullptr) fail("cannot load the FPGA simulator: {}", cause);
  return std::unique_ptr<Simulator>(make(profile));
}

}  // namespace skiff::fpga
