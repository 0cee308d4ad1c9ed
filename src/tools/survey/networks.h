// Networks that are made in code, so that a device can be timed with no file at hand. They have the
// layers of well-known ones and seeded weights, and their answers mean nothing.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "skiff/model.h"
#include "tools/conformance/case_builder.h"

namespace skiff::tools {

struct BuiltInNetwork {
  std::string_view name;
  Var (*make)(conformance::CaseBuilder&);  ///< returns the output
};

/// Each has 0.3 to 0.4 billion multiply-accumulates, and under 15 MB of weights.
std::span<const BuiltInNetwork> built_in_networks();

struct Workload {
  Model model;
  std::vector<Tensor> inputs;
};

/// The same on every machine.
Workload make_workload(const BuiltInNetwork& network);

}  // namespace skiff::tools
