#include "tools/self_test.h"

#include <algorithm>

#include "base/clock.h"
#include "base/error.h"
#include "tools/conformance/suite.h"

namespace skiff::tools {
namespace {

SelfTestResult test_target(const conformance::Target& target, uint64_t seed, double seconds,
                           const Announce& starting) {
  SelfTestResult result{target.name};
  const double start = now_seconds();
  for (const conformance::Family& family : conformance::share_of(target)) {
    if (family.kind == conformance::Family::kFixedLarge) continue;
    if (result.seconds > seconds) {
      ++result.left_out;
      continue;
    }
    starting(target.name, family.name);
    const conformance::Outcome outcome =
        conformance::run(family, seed, conformance::Size::kNormal, target);
    if (outcome.failure.empty()) {
      ++result.passed;
      result.fell_back += outcome.fell_back ? 1 : 0;
    } else {
      result.failures.push_back(outcome.failure);
    }
    result.seconds = now_seconds() - start;
  }
  return result;
}

}  // namespace

bool names_device(const std::string& choice, const std::string& device) {
  return choice.empty() || device == choice || device.starts_with(choice + ":");
}

std::vector<SelfTestResult> self_test(const std::string& choice, const Announce& starting,
                                      double seconds) {
  const double deadline = now_seconds() + seconds;
  std::vector<conformance::Target> targets = conformance::targets();
  std::erase_if(targets, [&](const conformance::Target& target) {
    return !names_device(choice, target.options.device);
  });
  require(!targets.empty(), "there is no device '{}' to test", choice);
  std::vector<SelfTestResult> results;
  for (const conformance::Target& target : targets) {
    const auto targets_left = static_cast<double>(targets.size() - results.size());
    const double share = std::max(deadline - now_seconds(), 0.0) / targets_left;
    results.push_back(test_target(target, results.size(), share, starting));
  }
  return results;
}

}  // namespace skiff::tools
