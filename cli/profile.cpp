#include "cli/profile.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "cli/output.h"

namespace skiff::cli {
namespace {

double total_seconds(const std::vector<StepProfile>& steps) {
  double total = 0;
  for (const StepProfile& step : steps) total += step.seconds;
  return total;
}

/// Fractions of the device's ceilings; NaN where there is nothing to compare.
struct Shares {
  double arithmetic = NAN;
  double bandwidth = NAN;
};

Shares shares_of_peak(const StepProfile& step, const Profile& profile) {
  if (step.device != profile.device) return {};
  const auto share = [&](int64_t amount, double rate) {
    const double possible = rate * step.seconds;
    return amount > 0 && possible > 0 ? static_cast<double>(amount) / possible : NAN;
  };
  return {share(step.macs, profile.peak.macs_per_second),
          share(step.bytes, profile.peak.bytes_per_second)};
}

/// `steps` may be single steps, or sums that are named for what they add up.
void print_steps(const char* heading, const std::vector<StepProfile>& steps,
                 const Profile& profile) {
  const double total = total_seconds(steps);
  const auto percent = [](double share) { return std::isnan(share) ? "-" : share_text(share, 1); };
  std::vector<Row> rows = {
      {"kernel", "device", "precision", "ms", "time", "arithmetic", "bandwidth", heading}};
  for (const StepProfile& step : steps) {
    const Shares shares = shares_of_peak(step, profile);
    rows.push_back({step.kernel, step.device, step.precision,
                    skiff::format("{:.3f}", step.seconds * 1e3), share_text(step.seconds, total),
                    percent(shares.arithmetic), percent(shares.bandwidth), step.name});
  }
  print_line();
  print_table("lllrrrrl", rows);
}

/// The slowest first, each named by its number of steps.
std::vector<StepProfile> sum_by_kernel(const std::vector<StepProfile>& steps) {
  std::map<Row, std::vector<const StepProfile*>> groups;
  for (const StepProfile& step : steps) {
    groups[{step.kernel, step.device, step.precision}].push_back(&step);
  }
  std::vector<StepProfile> sums;
  for (const auto& [key, members] : groups) {
    StepProfile sum{std::to_string(members.size()), key[0], key[1], key[2]};
    for (const StepProfile* step : members) {
      sum.seconds += step->seconds;
      sum.macs += step->macs;
      sum.bytes += step->bytes;
    }
    sums.push_back(sum);
  }
  std::sort(sums.begin(), sums.end(),
            [](const StepProfile& a, const StepProfile& b) { return a.seconds > b.seconds; });
  return sums;
}

/// 0 where the step has no such counter.
double counter(const StepProfile& step, std::string_view name) {
  for (const auto& [known, value] : step.counters) {
    if (known == name) return value;
  }
  return 0;
}

/// The steps that an FPGA counted, and their sum.
void print_cycles(const std::vector<StepProfile>& steps) {
  constexpr std::array kColumns{"cycles", "array_cycles", "filter_stalls", "queue_stalls"};
  using Counts = std::array<double, kColumns.size()>;
  std::vector<Row> rows = {
      {"kernel", "cycles", "array busy", "filter stalls", "queue stalls", "utilisation", "node"}};
  Counts totals{};
  double macs = 0;
  double peak = 0;
  double megahertz = 0;
  const auto add_row = [&](const std::string& kernel, const Counts& counts, double done,
                           const std::string& name) {
    Row& row = rows.emplace_back(Row{kernel});
    for (const double count : counts) row.push_back(skiff::format("{:.0f}", count));
    row.insert(row.end(), {share_text(done, counts[0] * peak), name});
  };
  for (const StepProfile& step : steps) {
    if (counter(step, "cycles") == 0) continue;
    peak = counter(step, "macs_per_cycle");
    megahertz = counter(step, "simulated_mhz");
    Counts counts{};
    for (size_t i = 0; i < counts.size(); ++i) totals[i] += counts[i] = counter(step, kColumns[i]);
    macs += static_cast<double>(step.macs);
    add_row(step.kernel, counts, static_cast<double>(step.macs), step.name);
  }
  if (peak == 0) return;
  add_row("all", totals, macs, "");
  print_line();
  print_table("lrrrrrl", rows);
  print_line("\nUtilisation is the model's MACs over {:.0f} for each cycle.", peak);
  if (megahertz > 0) {
    print_line("The FPGA's steps are in simulated ms, {:.0f} MHz assumed: {:.3f} ms in all.",
               megahertz, totals[0] / megahertz / 1e3);
  }
}

Json step_json(const StepProfile& step, const Profile& profile) {
  const Shares shares = shares_of_peak(step, profile);
  Json counters = Json::object();
  for (const auto& [name, value] : step.counters) counters.set(name, value);
  return Json::object({{"name", step.name},
                       {"kernel", step.kernel},
                       {"device", step.device},
                       {"precision", step.precision},
                       {"start_ms", step.start_seconds * 1e3},
                       {"ms", step.seconds * 1e3},
                       {"macs", step.macs},
                       {"bytes", step.bytes},
                       {"arithmetic_share", shares.arithmetic},
                       {"bandwidth_share", shares.bandwidth},
                       {"counters", counters}});
}

}  // namespace

Profile measure_profile(Predictor& predictor, const NamedTensors& inputs, int runs) {
  std::multimap<double, std::vector<StepProfile>> by_length;
  for (int run = 0; run < runs; ++run) {
    std::vector<StepProfile> steps = predictor.profile(inputs);
    const double length = total_seconds(steps);
    by_length.emplace(length, std::move(steps));
  }
  return {std::next(by_length.begin(), (runs - 1) / 2)->second, predictor.device(),
          predictor.peak_rates()};
}

void print_profile(const Profile& profile) {
  print_steps("node", profile.steps, profile);
  print_steps("steps", sum_by_kernel(profile.steps), profile);
  print_cycles(profile.steps);
  if (profile.peak.macs_per_second > 0 || profile.peak.bytes_per_second > 0) {
    print_line("\nArithmetic and bandwidth are shares of {}'s measured peak: {}MAC/s, {}/s.",
               profile.device, count_text(profile.peak.macs_per_second),
               bytes_text(static_cast<int64_t>(profile.peak.bytes_per_second)));
  }
}

Json profile_json(const Profile& profile) {
  const auto convert = [&](const StepProfile& step) { return step_json(step, profile); };
  return Json::object({{"peak_macs_per_second", profile.peak.macs_per_second},
                       {"peak_bytes_per_second", profile.peak.bytes_per_second},
                       {"steps", Json::array_of(profile.steps, convert)}});
}

Json chrome_trace(const Profile& profile) {
  Json events = Json::array();
  std::map<std::string, size_t> tracks;
  for (const StepProfile& step : profile.steps) {
    const auto [track, is_new] = tracks.emplace(step.device, tracks.size());
    if (is_new) {
      events.push_back(Json::object({{"name", "thread_name"},
                                     {"ph", "M"},
                                     {"pid", 0},
                                     {"tid", track->second},
                                     {"args", Json::object({{"name", step.device}})}}));
    }
    events.push_back(Json::object({{"name", step.name},
                                   {"cat", step.kernel},
                                   {"ph", "X"},
                                   {"ts", step.start_seconds * 1e6},
                                   {"dur", step.seconds * 1e6},
                                   {"pid", 0},
                                   {"tid", track->second},
                                   {"args", step_json(step, profile)}}));
  }
  return Json::object({{"traceEvents", events}, {"displayTimeUnit", "ms"}});
}

}  // namespace skiff::cli
