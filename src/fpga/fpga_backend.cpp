#include "fpga/fpga_backend.h"

#include <cmath>
#include <list>

#include "base/error.h"
#include "fpga/compiler/support.h"
#include "fpga/driver/board.h"
#include "fpga/driver/simulator.h"
#include "fpga/plan.h"
#include "ir/cost.h"

namespace skiff::fpga {
namespace {

struct OpenDriver {
  std::string key;
  std::unique_ptr<Driver> driver;
  int users = 0;
};

/// The driver that the process already has for this device, or a new one.
std::shared_ptr<Driver> shared_driver(const Options& options) {
  std::string configuration;
  std::string memory;
  if (options.device == kSimulatorName) {
    configuration = options.fpga.configuration;
    if (configuration.empty()) configuration = find_simulators()[0];
    memory = options.fpga.memory.empty() ? "kv260" : options.fpga.memory;
  }
  static std::mutex mutex;
  // It outlives every static predictor.
  static auto& drivers = *new std::list<OpenDriver>;
  const std::lock_guard lock(mutex);
  const std::string key = configuration + " " + memory;
  auto entry = std::find_if(drivers.begin(), drivers.end(),
                            [&](const OpenDriver& open) { return open.key == key; });
  if (entry == drivers.end()) {
    auto driver = std::make_unique<Driver>(memory.empty() ? open_board(find_board())
                                                          : open_simulator(configuration, memory));
    entry = drivers.insert(entry, {key, std::move(driver)});
  }
  ++entry->users;
  // The last user closes it under the lock, so that the next finds the board free.
  return {entry->driver.get(), [entry](Driver*) {
            const std::lock_guard closing(mutex);
            if (--entry->users == 0) drivers.erase(entry);
          }};
}

class FpgaBackend final : public Backend {
 public:
  FpgaBackend(std::shared_ptr<Driver> driver, const BackendContext& context)
      : accelerator_{std::move(driver), "fpga", context.options.device == kSimulatorName,
                     context.cancelled},
        fp32_layers_(context.fp32_layers) {
    if (accelerator_.simulated) accelerator_.name = kSimulatorName;
  }

  std::string device() const override { return accelerator_.name; }
  std::string precision() const override { return "int8"; }
  LoweringOptions lowering_options() const override {
    return {LoweringOptions::Quantized::kIntegers, false};
  }

  Support supports(const Graph& graph, const Node& node) const override {
    if (integers_of(node.op) == nullptr && is_conv_or_matmul(node) &&
        std::find(fp32_layers_.begin(), fp32_layers_.end(), node.name) != fp32_layers_.end()) {
      return {"the precision plan keeps it in fp32"};
    }
    const Geometry& geometry = accelerator_.driver->geometry();
    std::string cause = refusal(geometry, graph, node);
    if (!cause.empty() || info(node.op).kind == OpInfo::kMovement) return {std::move(cause)};
    // Conv and MatMul are what the device was chosen for: no transfer is to outweigh one.
    if (is_conv_or_matmul(node)) return {{}, -HUGE_VAL};
    const auto bytes = static_cast<double>(count_bytes(graph, node));
    return {{}, bytes / static_cast<double>(geometry.lanes) / kAssumedHertz};
  }

  std::unique_ptr<Plan> plan(const Graph& region) override {
    return make_plan(accelerator_, region);
  }

  double transfer_seconds(int64_t bytes) const override {
    constexpr double kInterruptSeconds = 20e-6;
    constexpr double kBytesPerSecond = 0.5e9;  // the host changes the layout
    return kInterruptSeconds + static_cast<double>(bytes) / kBytesPerSecond;
  }
  int64_t activation_bytes() const override {
    return accelerator_.arena_bytes + accelerator_.staging.size();
  }
  void trim() override {
    accelerator_.staging.release();
    accelerator_.arena_bytes = 0;
  }

 private:
  Accelerator accelerator_;
  std::vector<std::string> fp32_layers_;
};

DeviceInfo describe_board() {
  const BoardFiles files = find_board();
  return {"fpga", "Skiff's accelerator at " + files.registers, true, {{"buffer", files.buffer}}};
}

DeviceInfo describe_simulator() {
  return {std::string(kSimulatorName),
          "the accelerator's RTL under Verilator; slow, for testing and counting cycles",
          true,
          {{"configurations", join(find_simulators(), ", ")}}};
}

}  // namespace

std::unique_ptr<Backend> make_backend_on(std::shared_ptr<Driver> driver,
                                         const BackendContext& context) {
  return std::make_unique<FpgaBackend>(std::move(driver), context);
}

std::unique_ptr<Backend> make_backend(const BackendContext& context) {
  return make_backend_on(shared_driver(context.options), context);
}

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> list;
  for (const bool simulated : {false, true}) {
    try {
      list.push_back(simulated ? describe_simulator() : describe_board());
    } catch (const Error& error) {
      list.push_back({std::string(simulated ? kSimulatorName : "fpga"), error.what(), false});
    }
  }
  return list;
}

}  // namespace skiff::fpga
