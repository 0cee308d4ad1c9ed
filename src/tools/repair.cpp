#include "tools/repair.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "platform/process.h"
#include "runtime/precision/fp32_search.h"
#include "runtime/precision/precision_plan.h"

namespace skiff::tools {
namespace {

using Names = std::vector<std::string>;
using Reason = KeptLayer::Reason;

/// Checks a model under one plan after another. A predictor reads its plan from a file.
class Trials {
 public:
  Trials(const Checker& checker, Options options, double tolerance, const std::string& path)
      : checker_(checker), options_(std::move(options)), tolerance_(tolerance) {
    options_.precision_plan = skiff::format("{}.trial{}", path, platform::process_id());
  }
  Trials(const Trials&) = delete;
  Trials& operator=(const Trials&) = delete;
  ~Trials() { remove_file(options_.precision_plan); }

  CheckReport with(const Names& fp32_layers) const {
    write_precision_plan(options_.precision_plan, fp32_layers);
    return checker_.check(options_, tolerance_);
  }

 private:
  const Checker& checker_;
  Options options_;
  double tolerance_;
};

Names names_of(const std::vector<KeptLayer>& layers) {
  Names names;
  for (const KeptLayer& layer : layers) names.push_back(layer.name);
  return names;
}

}  // namespace

Repair repair(const Checker& checker, Options options, double tolerance, const std::string& path,
              const std::function<void(size_t, size_t)>& progress) {
  // By default a device would repair each trial by itself.
  if (Predictor(checker.model(), options).precision() == "fp16") options.precision = "fp16";
  std::vector<KeptLayer> kept;
  Names candidates = checker.layer_names(options);
  Names everything = candidates;
  if (!options.precision_plan.empty()) {
    for (const std::string& name : read_precision_plan(options.precision_plan)) {
      kept.push_back({name, Reason::kEarlierPlan});
      if (std::erase(candidates, name) == 0) everything.push_back(name);
    }
  }

  const Trials trials(checker, options, tolerance, path);
  const CheckReport best = trials.with(everything);
  require(best.precision == "fp16", "a precision plan is for fp16, but {} runs in {}", best.device,
          best.precision);
  if (const Measurement* departure = best.first_departure()) {
    fail(
        "'{}' is off by {:.2g} even with every layer in fp32, so no plan can meet a tolerance of "
        "{}",
        departure->name, departure->error, best.tolerance);
  }

  const Names earlier = names_of(kept);
  std::vector<Reason> reasons(candidates.size());
  size_t settled = 0;
  const std::vector<bool> wide = find_fp32_layers(candidates.size(), [&](const Fp32Trial& trial) {
    Names plan = earlier;
    for (size_t i = 0; i < candidates.size(); ++i) {
      if (trial.in_fp32[i]) plan.push_back(candidates[i]);
    }
    const CheckReport report = trials.with(plan);
    // A warning that a plan of all layers does not get is about fp16's range.
    const bool in_range = report.warnings == best.warnings;
    const bool passes = in_range && report.first_departure() == nullptr;
    reasons[trial.first] = in_range ? Reason::kAccuracy : Reason::kRange;
    if (passes || trial.count == 1) progress(settled += trial.count, candidates.size());
    return passes;
  });
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (wide[i]) kept.push_back({candidates[i], reasons[i]});
  }
  const Names plan = names_of(kept);
  Repair result{std::move(kept), trials.with(plan)};
  write_precision_plan(path, plan);
  return result;
}

}  // namespace skiff::tools
