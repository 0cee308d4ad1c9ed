#include "cli/commands/device_report.h"

#include <thread>

#include "cli/command.h"
#include "cli/output.h"
#include "skiff/skiff.h"
#include "tools/survey/survey.h"

namespace skiff::cli {
namespace {

using tools::NetworkTiming;
using tools::SelfTestResult;
using tools::Survey;
using Verdict = NetworkTiming::Verdict;

const char* verdict_name(Verdict verdict) {
  switch (verdict) {
    case Verdict::kRight: return "right";
    case Verdict::kWrong: return "wrong";
    case Verdict::kFailed: return "failed";
    case Verdict::kLeftOut: break;
  }
  return "left out";
}

bool was_timed(const NetworkTiming& timing) { return timing.runs > 0; }

/// Each reads "CASE on TARGET: what went wrong".
std::vector<std::string> faults_of(const Survey& survey) {
  std::vector<std::string> faults;
  for (const SelfTestResult& result : survey.kernels) {
    faults.insert(faults.end(), result.failures.begin(), result.failures.end());
  }
  for (const NetworkTiming& timing : survey.timings) {
    const std::string place = skiff::format("{} on {}", timing.network, timing.device);
    if (timing.verdict == Verdict::kFailed) faults.push_back(place + ": " + timing.cause);
    if (timing.verdict == Verdict::kWrong) {
      faults.push_back(
          skiff::format("{}: off by {:.2g} of the largest output", place, timing.error));
    }
  }
  return faults;
}

std::string case_of(const std::string& fault) { return fault.substr(0, fault.find(": ")); }

Json device_summary_json(const DeviceInfo& device) {
  if (device.available) return device_json(device);
  return device_json({.name = device.name, .available = false});
}

Json kernels_json(const SelfTestResult& result) {
  return Json::object({{"target", result.target},
                       {"passed", result.passed},
                       {"failed", result.failures.size()},
                       {"left_out", result.left_out}});
}

Json timing_json(const NetworkTiming& timing) {
  Json row = Json::object({{"network", timing.network},
                           {"device", timing.device},
                           {"threads", timing.threads > 0 ? Json(timing.threads) : Json()},
                           {"verdict", verdict_name(timing.verdict)}});
  if (!was_timed(timing)) return row;
  row.set("precision", timing.precision);
  row.set("first_answer_ms", 1e3 * timing.first_answer_seconds);
  row.set("median_ms", 1e3 * timing.median_seconds);
  row.set("runs", timing.runs);
  row.set("error", timing.error);
  return row;
}

Json survey_json(const Survey& survey, const std::vector<std::string>& faults) {
  return Json::object({{"version", version()},
                       {"cores", std::thread::hardware_concurrency()},
                       {"devices", Json::array_of(survey.devices, device_summary_json)},
                       {"kernels", Json::array_of(survey.kernels, kernels_json)},
                       {"networks", Json::array_of(survey.timings, timing_json)},
                       {"faults", Json::array_of(faults, case_of)}});
}

/// A driver's text stays text in Markdown.
std::string markdown_text(std::string_view text) {
  std::string escaped;
  for (const char character : visible(text)) {
    if (std::string_view("\\|<[*`").find(character) != std::string_view::npos) escaped += '\\';
    escaped += character;
  }
  return escaped;
}

/// `alignment` is that of print_table. The first row is the heading.
void print_markdown_table(std::string_view alignment, const std::vector<Row>& rows) {
  print_line();
  for (const Row& row : rows) {
    std::string line = "|";
    for (const std::string& cell : row) line += " " + markdown_text(cell) + " |";
    print_line(line);
    if (&row != &rows.front()) continue;
    line = "|";
    for (const char side : alignment) line += side == 'r' ? "--:|" : "---|";
    print_line(line);
  }
}

Row device_row(const DeviceInfo& device) {
  if (!device.available) return {device.name, "unavailable", "skiff devices says why"};
  std::vector<std::string> facts;
  for (const auto& [name, value] : device.properties) {
    facts.push_back(skiff::format("{}: {}", name, value));
  }
  return {device.name, device.description, join(facts, "; ")};
}

Row kernels_row(const SelfTestResult& result) {
  return {result.target, std::to_string(result.passed), std::to_string(result.failures.size()),
          std::to_string(result.left_out)};
}

Row timing_row(const NetworkTiming& timing) {
  const auto figure = [&](const char* pattern, double value) {
    return was_timed(timing) ? skiff::format(pattern, value) : "-";
  };
  return {timing.network,
          timing.device,
          timing.threads > 0 ? std::to_string(timing.threads) : "-",
          was_timed(timing) ? timing.precision : "-",
          figure("{:.0f}", 1e3 * timing.first_answer_seconds),
          figure("{:.2f}", 1e3 * timing.median_seconds),
          figure("{:.0e}", timing.error),
          verdict_name(timing.verdict)};
}

template <class Item>
std::vector<Row> rows_under(Row heading, const std::vector<Item>& items, Row (*row)(const Item&)) {
  std::vector<Row> rows = {std::move(heading)};
  for (const Item& item : items) rows.push_back(row(item));
  return rows;
}

void print_survey(const Survey& survey, const std::vector<std::string>& faults) {
  print_line("### Skiff {} on {} cores: {}", version(), std::thread::hardware_concurrency(),
             faults.empty() ? "no fault found" : "FAULTS FOUND");
  print_markdown_table("lll", rows_under({"Device", "Name", "Facts"}, survey.devices, device_row));
  print_markdown_table("lrrr", rows_under({"Kernels", "Passed", "Failed", "Left out for time"},
                                          survey.kernels, kernels_row));
  const Row heading = {"Network",          "Device",     "Threads", "Precision",
                       "First answer, ms", "Median, ms", "Error",   "Answer"};
  print_markdown_table("llrlrrrl", rows_under(heading, survey.timings, timing_row));
  if (!faults.empty()) print_line();
  for (const std::string& fault : faults) print_line("- FAILED: {}", case_of(fault));
}

}  // namespace

void announce_case(const std::string& target, std::string_view name) {
  print_progress(skiff::format("testing {} on {}\n", name, target));
}

int report_devices(const Options& options, double seconds, bool json) {
  const Survey survey = tools::survey(options, seconds, announce_case);
  const std::vector<std::string> faults = faults_of(survey);
  for (const std::string& fault : faults) print_error(fault);
  if (json) {
    print_json(survey_json(survey, faults));
  } else {
    print_survey(survey, faults);
  }
  if (faults.empty()) return kSuccess;
  print_error(skiff::format("{} of the checks failed: do not trust that device", faults.size()));
  return kFailure;
}

}  // namespace skiff::cli
