// The FPGA back end: "fpga" on a board, and "fpga:sim" on the RTL under Verilator.
#pragma once

#include "backend/backend.h"

namespace skiff::fpga {

class Driver;

inline constexpr std::string_view kSimulatorName = "fpga:sim";

/// Options::device says which of the two.
std::unique_ptr<Backend> make_backend(const BackendContext& context);
/// On a given driver, as tests need.
std::unique_ptr<Backend> make_backend_on(std::shared_ptr<Driver> driver,
                                         const BackendContext& context);
std::vector<DeviceInfo> list_devices();

}  // namespace skiff::fpga
