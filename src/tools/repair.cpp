#include "tools/repair.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <optional>

#include "base/error.h"
#include "runtime/precision_plan.h"

namespace skiff::tools {
namespace {

using Names = std::vector<std::string>;
using Reason = KeptLayer::Reason;

/// Checks a model under one plan after another. A predictor reads its plan from a file.
class Trials {
 public:
  Trials(const Checker& checker, Options options, double tolerance, const std::string& path)
      : checker_(checker), options_(std::move(options)), tolerance_(tolerance) {
    options_.precision_plan = skiff::format("{}.trial{}", path, getpid());
  }
  Trials(const Trials&) = delete;
  Trials& operator=(const Trials&) = delete;
  ~Trials() { std::remove(options_.precision_plan.c_str()); }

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

/// The candidates before a run are settled, and those after it are all still in fp32.
struct Search {
  const Trials& trials;
  const Names& candidates;
  const std::function<void(size_t, size_t)>& progress;
  /// Those that even a plan of all layers gets. Any other is about fp16's range.
  Names usual_warnings;
  std::vector<KeptLayer> kept;

  /// Why the candidates before `last` that are not yet kept cannot all be in fp16, if they cannot.
  std::optional<Reason> objection(size_t last) const {
    Names plan = names_of(kept);
    plan.insert(plan.end(), candidates.begin() + static_cast<ptrdiff_t>(last), candidates.end());
    const CheckReport report = trials.with(plan);
    if (report.warnings != usual_warnings) return Reason::kRange;
    if (report.first_departure() != nullptr) return Reason::kAccuracy;
    return std::nullopt;
  }

  void settle(size_t first, size_t last) {
    const std::optional<Reason> reason = objection(last);
    if (reason && last - first > 1) {
      const size_t middle = (first + last) / 2;
      settle(first, middle);
      settle(middle, last);
      return;
    }
    if (reason) kept.push_back({candidates[first], *reason});
    progress(last, candidates.size());
  }
};

}  // namespace

Repair repair(const Checker& checker, const Options& options, double tolerance,
              const std::string& path, const std::function<void(size_t, size_t)>& progress) {
  std::vector<KeptLayer> earlier;
  Names candidates = checker.layer_names(options);
  // Either end of a tensor can keep it in fp32. Giving back the reader first leaves its maker
  // named.
  std::reverse(candidates.begin(), candidates.end());
  Names everything = candidates;
  if (!options.precision_plan.empty()) {
    for (const std::string& name : read_precision_plan(options.precision_plan)) {
      earlier.push_back({name, Reason::kEarlierPlan});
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

  Search search{trials, candidates, progress, best.warnings, std::move(earlier)};
  if (!candidates.empty()) search.settle(0, candidates.size());
  std::reverse(search.kept.begin(), search.kept.end());
  const Names plan = names_of(search.kept);
  Repair result{std::move(search.kept), trials.with(plan)};
  write_precision_plan(path, plan);
  return result;
}

}  // namespace skiff::tools
