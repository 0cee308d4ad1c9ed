#include "tools/survey/survey.h"

#include <algorithm>
#include <optional>

#include "base/clock.h"
#include "base/error.h"
#include "cpu/cpu_info.h"
#include "reference/compare.h"
#include "skiff/predictor.h"
#include "tools/check.h"
#include "tools/survey/networks.h"

namespace skiff::tools {
namespace {

/// A network is timed for this share of the survey's seconds, which makes half a second of 40.
constexpr double kShareOfOneTiming = 1.0 / 80;

/// The options of each row that a network gets.
std::vector<Options> settings_to_time(const std::vector<DeviceInfo>& devices, Options options) {
  const int all = options.threads > 0 ? options.threads : cpu::find_cores().count;
  std::vector<Options> settings;
  for (const DeviceInfo& device : devices) {
    if (!device.available) continue;
    options.device = device.name;
    if (device.name == "cpu" && all > 1) {
      options.threads = 1;
      settings.push_back(options);
    }
    options.threads = all;
    settings.push_back(options);
  }
  return settings;
}

/// The reference kernels would take minutes on a slow board. The self-test holds these to them.
Tensor portable_answer(const Workload& workload) {
  Tensor answer;
  Predictor(workload.model, {.precision = "fp32", .max_isa = "portable"})
      .run_into(workload.inputs, {&answer, 1});
  return answer;
}

void time_workload(const Workload& workload, const Tensor& expected, const Options& options,
                   double seconds, NetworkTiming& timing) {
  const double start = now_seconds();
  Predictor predictor(workload.model, options);
  Tensor answer;
  predictor.run_into(workload.inputs, {&answer, 1});
  timing.first_answer_seconds = now_seconds() - start;

  std::vector<double> times;
  for (const double end = now_seconds() + seconds; times.empty() || now_seconds() < end;) {
    const double before = now_seconds();
    predictor.run_into(workload.inputs, {&answer, 1});
    times.push_back(now_seconds() - before);
  }
  std::ranges::sort(times);
  timing.median_seconds = times[(times.size() - 1) / 2];
  timing.runs = static_cast<int>(times.size());
  timing.precision = predictor.precision();
  timing.error = relative_error(answer, expected);
  const bool is_reduced = timing.precision == "fp16" || timing.precision == "bf16";
  const bool is_right = timing.error <= (is_reduced ? kReducedTolerance : kFullTolerance);
  timing.verdict = is_right ? NetworkTiming::Verdict::kRight : NetworkTiming::Verdict::kWrong;
}

std::vector<NetworkTiming> time_networks(const std::vector<Options>& settings, double deadline,
                                         double seconds_each, const Announce& starting) {
  std::vector<NetworkTiming> timings;
  for (const BuiltInNetwork& network : built_in_networks()) {
    const bool is_first = timings.empty();
    std::optional<Workload> workload;
    Tensor expected;
    for (const Options& options : settings) {
      const int threads = options.device == "cpu" ? options.threads : 0;
      timings.push_back({std::string(network.name), options.device, threads});
      if (!is_first && now_seconds() > deadline) continue;
      starting(options.device, network.name);
      if (!workload) expected = portable_answer(workload.emplace(make_workload(network)));
      try {
        time_workload(*workload, expected, options, seconds_each, timings.back());
      } catch (const Error& error) {
        timings.back().verdict = NetworkTiming::Verdict::kFailed;
        timings.back().cause = error.what();
      }
    }
  }
  return timings;
}

}  // namespace

Survey survey(const Options& options, double seconds, const Announce& starting) {
  const double deadline = now_seconds() + seconds;
  Survey found{devices(), self_test(options.device, starting, seconds / 2)};
  std::erase_if(found.devices, [&](const DeviceInfo& device) {
    const bool is_surveyed = device.name == "cpu" || device.name.starts_with("opencl");
    return !is_surveyed || !names_device(options.device, device.name);
  });
  found.timings = time_networks(settings_to_time(found.devices, options), deadline,
                                seconds * kShareOfOneTiming, starting);
  return found;
}

}  // namespace skiff::tools
