// The time of each step, beside what the device could do at best.
#pragma once

#include <string>
#include <vector>

#include "cli/json.h"
#include "skiff/predictor.h"

namespace skiff::cli {

struct Profile {
  std::vector<StepProfile> steps;
  std::string device;  ///< the one that `peak` was measured on
  PeakRates peak;
};

/// The run of median length out of several, so that its steps still form one timeline.
Profile measure_profile(Predictor& predictor, const NamedTensors& inputs, int runs);

void print_profile(const Profile& profile);
Json profile_json(const Profile& profile);
/// Chrome's trace event format, with one track for each device.
Json chrome_trace(const Profile& profile);

}  // namespace skiff::cli
