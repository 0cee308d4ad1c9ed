// skiff bench: start-up, latency from host to host, and memory. Or, with --report, the devices.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/clock.h"
#include "base/file.h"
#include "cli/commands/device_report.h"
#include "cli/inputs.h"
#include "cli/models.h"
#include "cli/output.h"
#include "cli/profile.h"
#include "platform/process.h"

namespace skiff::cli {
namespace {

/// Runs stop here when only time limits them: the percentiles of a tiny model gain no more.
constexpr size_t kMostTimedRuns = 1'000'000;
constexpr size_t kMostProfiledRuns = 15;
constexpr double kSecondsForAModel = 2;
/// What has begun runs on, and a phone's driver may compile for many seconds. So this keeps a
/// report to about a minute.
constexpr double kSecondsForAReport = 40;

struct BenchSettings {
  ModelArguments model;
  Options options{.device = ""};  ///< empty is the CPU for a model, and all devices for a report
  int warmup = 3;
  int runs = 0;
  double seconds = -1;  ///< until it is given
  bool report = false;
  bool profile = false;
  std::string trace;
};

struct Measurements {
  double load_ms = 0;
  double first_answer_ms = 0;
  std::vector<double> run_ms;  ///< sorted
  MemoryUse memory;
  int64_t peak_resident_bytes = 0;
};

double milliseconds_since(double start) { return (now_seconds() - start) * 1e3; }

std::vector<double> time_runs(Predictor& predictor, const NamedTensors& named,
                              const BenchSettings& settings) {
  std::vector<Tensor> inputs;
  for (const NamedTensor& input : named) inputs.push_back(input.tensor);
  std::vector<Tensor> outputs(predictor.outputs().size());
  for (int run = 0; run < settings.warmup; ++run) predictor.run_into(inputs, outputs);

  const bool counted = settings.runs > 0;
  const size_t limit = counted ? settings.runs : kMostTimedRuns;
  const double deadline = counted ? HUGE_VAL : now_seconds() + settings.seconds;
  std::vector<double> times;
  while (times.empty() || (times.size() < limit && now_seconds() < deadline)) {
    const double start = now_seconds();
    predictor.run_into(inputs, outputs);
    times.push_back(milliseconds_since(start));
  }
  std::sort(times.begin(), times.end());
  return times;
}

/// Percentiles are by nearest rank.
std::vector<std::pair<const char*, double>> statistics(const std::vector<double>& sorted) {
  const auto percentile = [&](size_t rank) { return sorted[(sorted.size() * rank - 1) / 100]; };
  const double sum = std::accumulate(sorted.begin(), sorted.end(), 0.0);
  return {{"min", sorted.front()}, {"p50", percentile(50)},
          {"p90", percentile(90)}, {"p99", percentile(99)},
          {"max", sorted.back()},  {"mean", sum / static_cast<double>(sorted.size())}};
}

TensorInfo info_of(const NamedTensor& input) {
  return {input.name, input.tensor.dtype(), input.tensor.shape()};
}

Json measurements_json(const Predictor& predictor, const NamedTensors& inputs,
                       const Measurements& measured) {
  Json latency = Json::object();
  for (const auto& [name, value] : statistics(measured.run_ms)) latency.set(name, value);
  const auto input_json = [](const NamedTensor& input) { return describe(info_of(input)); };
  return Json::object({{"path", predictor.model().path()},
                       {"device", predictor.device()},
                       {"precision", predictor.precision()},
                       {"inputs", Json::array_of(inputs, input_json)},
                       {"load_ms", measured.load_ms},
                       {"first_answer_ms", measured.first_answer_ms},
                       {"runs", measured.run_ms.size()},
                       {"latency_ms", latency},
                       {"weight_bytes", measured.memory.weights},
                       {"activation_bytes", measured.memory.activations},
                       {"peak_resident_bytes", measured.peak_resident_bytes}});
}

void print_measurements(const Predictor& predictor, const NamedTensors& inputs,
                        const Measurements& measured) {
  std::vector<Row> rows = {{"model", predictor.model().path()},
                           {"device", predictor.device() + ", " + predictor.precision()}};
  for (const NamedTensor& input : inputs) {
    rows.push_back({"input", input.name + " " + type_text(info_of(input))});
  }
  std::vector<std::string> latency;
  for (const auto& [name, value] : statistics(measured.run_ms)) {
    latency.push_back(skiff::format("{} {:.3f}", name, value));
  }
  rows.push_back({"load", skiff::format("{:.1f} ms", measured.load_ms)});
  rows.push_back({"first answer", skiff::format("{:.1f} ms", measured.first_answer_ms)});
  rows.push_back(
      {"latency, ms", skiff::format("{}  ({} runs)", join(latency, "  "), measured.run_ms.size())});
  rows.push_back({"memory", skiff::format("weights {}, activations {}, peak resident {}",
                                          bytes_text(measured.memory.weights),
                                          bytes_text(measured.memory.activations),
                                          bytes_text(measured.peak_resident_bytes))});
  print_table("ll", rows);
}

int bench_model(const BenchSettings& settings, bool json) {
  Measurements measured;
  double start = now_seconds();
  const Model model = open_model(settings.model.path);
  measured.load_ms = milliseconds_since(start);
  const NamedTensors inputs = gather_inputs(model, settings.model, Unnamed::kGenerate);

  start = now_seconds();
  Predictor predictor(model, settings.options);
  predictor.run(inputs);
  measured.first_answer_ms = measured.load_ms + milliseconds_since(start);

  if (settings.options.device == "auto") predictor.profile(inputs);  // which waits for the choice
  measured.run_ms = time_runs(predictor, inputs, settings);
  measured.memory = predictor.memory();
  measured.peak_resident_bytes = platform::peak_resident_bytes();

  Profile profile;
  if (settings.profile || !settings.trace.empty()) {
    const size_t runs = std::min(measured.run_ms.size(), kMostProfiledRuns);
    profile = measure_profile(predictor, inputs, static_cast<int>(runs));
  }
  print_warnings(predictor.warnings());
  if (predictor.device() == "fpga:sim") {
    print_warnings({"the latency is the time that simulating took; --profile gives the cycles"});
  }

  if (json) {
    Json result = measurements_json(predictor, inputs, measured);
    if (settings.profile) result.set("profile", profile_json(profile));
    print_json(result);
  } else {
    print_measurements(predictor, inputs, measured);
    if (settings.profile) print_profile(profile);
  }
  if (!settings.trace.empty()) write_file(settings.trace, as_bytes(chrome_trace(profile).dump()));
  return kSuccess;
}

int bench(BenchSettings settings, bool json) {
  if (settings.seconds < 0) {
    settings.seconds = settings.report ? kSecondsForAReport : kSecondsForAModel;
  }
  const ModelArguments& model = settings.model;
  if (!settings.report) {
    if (model.path.empty()) throw UsageError("a model or --report is required");
    if (settings.options.device.empty()) settings.options.device = "cpu";
    return bench_model(settings, json);
  }
  if (!model.path.empty() || !model.files.empty() || !model.shapes.empty() || settings.runs > 0 ||
      settings.profile || !settings.trace.empty() || !settings.options.precision_plan.empty()) {
    throw UsageError("--report times built-in networks: it takes no model, nor a model's flags");
  }
  return report_devices(settings.options, settings.seconds, json);
}

}  // namespace

Command bench_command() {
  auto settings = std::make_shared<BenchSettings>();
  const Flags own = {
      {"--report", "", "With no model: check and time each device, for a bug report",
       &settings->report},
      {"--warmup", "N", "Untimed runs after the first", &settings->warmup},
      {"--seconds", "SECONDS", "Time runs for this long (2); for --report, the whole time (40)",
       &settings->seconds},
      {.names = "--runs",
       .value_name = "N",
       .help = "Time this many runs instead",
       .target = &settings->runs,
       .minimum = 1},
      {"--profile", "", "Show each step's time and its share of the device's peak",
       &settings->profile},
      {"--trace", "FILE.json", "Write the steps as a Chrome trace", &settings->trace},
  };
  Flags flags = model_flags(settings->model, own);
  flags.front().required = false;  // the model
  return {.name = "bench",
          .summary = "Measure start-up, latency and memory",
          .flags = flags,
          .options = &settings->options,
          .run = [settings](bool json) { return bench(*settings, json); }};
}

}  // namespace skiff::cli
