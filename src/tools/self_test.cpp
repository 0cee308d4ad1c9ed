#include "tools/self_test.h"

#include "base/clock.h"
#include "base/error.h"
#include "tools/conformance/suite.h"

namespace skiff::tools {

std::vector<SelfTestResult> self_test(
    const std::string& device,
    const std::function<void(const std::string& target, std::string_view family)>& starting) {
  std::vector<SelfTestResult> results;
  for (const conformance::Target& target : conformance::targets()) {
    const std::string& name = target.options.device;
    if (!device.empty() && name != device && !name.starts_with(device + ":")) continue;
    SelfTestResult result{target.name};
    const double start = now_seconds();
    for (const conformance::Family& family : conformance::share_of(target)) {
      if (family.kind == conformance::Family::kFixedLarge) continue;
      starting(target.name, family.name);
      const conformance::Outcome outcome =
          conformance::run(family, results.size(), conformance::Size::kNormal, target);
      if (outcome.failure.empty()) {
        ++result.passed;
        result.fell_back += outcome.fell_back ? 1 : 0;
      } else {
        result.failures.push_back(outcome.failure);
      }
    }
    result.seconds = now_seconds() - start;
    results.push_back(std::move(result));
  }
  require(!results.empty(), "there is no device '{}' to test", device);
  return results;
}

}  // namespace skiff::tools
