// Makes a precision plan: the layers that must stay in fp32 for every layer to pass its check.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tools/check.h"

namespace skiff::tools {

struct KeptLayer {
  /// kRange: in fp16 the device warns of an overflow, or of weights that are too large or small.
  enum class Reason : uint8_t { kRange, kAccuracy, kEarlierPlan };
  std::string name;
  Reason reason;
};

struct Repair {
  std::vector<KeptLayer> layers;
  CheckReport report;  ///< with the plan in force
};

/// Writes the plan to `path`. It extends the plan that `options` names, if any. Throws Error, and
/// leaves `path` alone, if the device does not run fp16 or departs even in fp32.
/// `progress` hears how many layers are settled, of how many.
Repair repair(const Checker& checker, Options options, double tolerance, const std::string& path,
              const std::function<void(size_t, size_t)>& progress);

}  // namespace skiff::tools
