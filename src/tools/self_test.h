// A short form of the conformance suite, for a device that only its owner can test.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace skiff::tools {

struct SelfTestResult {
  std::string target;
  int passed = 0;
  int fell_back = 0;  ///< of those that passed: how many ran in part on another device
  std::vector<std::string> failures;
  double seconds = 0;
};

/// Tests each target of `device`, such as "cpu", "opencl" or "opencl:1". Empty means all devices.
/// `starting` hears of each case before it runs, so that one that crashes the driver is known.
/// Throws Error if there is no such device.
std::vector<SelfTestResult> self_test(
    const std::string& device,
    const std::function<void(const std::string& target, std::string_view family)>& starting);

}  // namespace skiff::tools
