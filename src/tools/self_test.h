// A short form of the conformance suite, for a device that only its owner can test.
#pragma once

#include <functional>
#include <limits>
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
  int left_out = 0;  ///< cases for which no time was left
};

/// Hears of each case before it runs, so that one that crashes the driver is known.
using Announce = std::function<void(const std::string& target, std::string_view name)>;

/// Whether `choice`, such as "cpu", "opencl" or "opencl:1", names the device. Empty names all.
bool names_device(const std::string& choice, const std::string& device);

/// Tests each target of the devices that `choice` names, and throws Error if there is none.
/// The targets share `seconds`, but each runs at least one case.
std::vector<SelfTestResult> self_test(const std::string& choice, const Announce& starting,
                                      double seconds = std::numeric_limits<double>::infinity());

}  // namespace skiff::tools
