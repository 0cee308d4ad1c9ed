// skiff check: each layer against the reference, and the precision plan that makes fp16 right.
#include "tools/check.h"

#include "cli/inputs.h"
#include "cli/models.h"
#include "cli/output.h"
#include "tools/repair.h"

namespace skiff::cli {
namespace {

using tools::CheckReport;
using tools::KeptLayer;
using tools::Measurement;

struct CheckSettings {
  ModelArguments model;
  Options options;
  std::string samples;
  double tolerance = 0;
  bool repair = false;
  std::string plan;
};

/// In the order of KeptLayer::Reason.
constexpr const char* kReasons[] = {"range", "accuracy", "earlier plan"};

const char* reason_of(const KeptLayer& layer) { return kReasons[static_cast<int>(layer.reason)]; }

std::vector<NamedTensors> gather_samples(const Model& model, const CheckSettings& settings) {
  if (settings.samples.empty()) return {gather_inputs(model, settings.model, Unnamed::kRefuse)};
  std::vector<NamedTensors> samples;
  for (const SampleFiles& sample : list_samples(settings.samples, settings.model)) {
    samples.push_back(gather_inputs(model, sample.arguments, Unnamed::kRefuse));
  }
  require(!samples.empty(), "{} holds no .npy files", settings.samples);
  return samples;
}

Json report_json(const CheckReport& report) {
  const auto measurement_json = [&](const Measurement& measurement) {
    return Json::object({{"name", measurement.name},
                         {"op", measurement.op.empty() ? Json() : Json(measurement.op)},
                         {"shape", Json::array_of(measurement.shape)},
                         {"largest", measurement.largest},
                         {"error", measurement.error},
                         {"departs", report.departs(measurement)}});
  };
  const Measurement* first = report.first_departure();
  return Json::object({{"device", report.device},
                       {"precision", report.precision},
                       {"tolerance", report.tolerance},
                       {"layers", Json::array_of(report.layers, measurement_json)},
                       {"outputs", Json::array_of(report.outputs, measurement_json)},
                       {"first_departure", first != nullptr ? Json(first->name) : Json()},
                       {"repairs", Json::array_of(report.repairs)},
                       {"warnings", Json::array_of(report.warnings)}});
}

void print_measurements(const CheckReport& report) {
  std::vector<Row> rows = {{"layer", "op", "shape", "largest", "error", ""}};
  for (const auto* list : {&report.layers, &report.outputs}) {
    for (const Measurement& each : *list) {
      rows.push_back({each.name, each.op.empty() ? "(output)" : each.op, to_string(each.shape),
                      skiff::format("{:.4g}", each.largest), skiff::format("{:.1e}", each.error),
                      report.departs(each) ? "departs" : ""});
    }
  }
  print_table("lllrrl", rows);
  print_line();
}

void print_verdict(const CheckReport& report) {
  for (const std::string& repair : report.repairs) print_line("{}", visible(repair));
  const Measurement* first = report.first_departure();
  if (first == nullptr && report.precision == "int8") {
    print_line("On {} in int8, no layer or output departs from the reference.", report.device);
    return;
  }
  if (first == nullptr) {
    print_line("On {} in {}, every layer and output is within {} of the reference.", report.device,
               report.precision, report.tolerance);
    return;
  }
  print_line("On {} in {}, the first to depart is {} '{}': its error of {:.1e} is above {}.",
             report.device, report.precision, first->op.empty() ? "output" : first->op,
             visible(first->name), first->error, std::max(report.tolerance, first->allowance));
  if (report.precision == "fp16") print_line("--repair finds the layers to keep in fp32.");
}

int check(const tools::Checker& checker, const CheckSettings& settings, bool json) {
  const CheckReport report = checker.check(settings.options, settings.tolerance);
  print_warnings(report.warnings);
  if (json) {
    print_json(report_json(report));
  } else {
    print_measurements(report);
    print_verdict(report);
  }
  return report.first_departure() == nullptr ? kSuccess : kFailure;
}

int repair(const tools::Checker& checker, const CheckSettings& settings, bool json) {
  const auto [layers, report] = tools::repair(
      checker, settings.options, settings.tolerance, settings.plan, [](size_t done, size_t all) {
        print_progress(skiff::format("settled {} of {} layers\n", done, all));
      });
  print_warnings(report.warnings);
  if (json) {
    Json result = report_json(report);
    result.set("plan", settings.plan);
    result.set("fp32_layers", Json::array_of(layers, [](const KeptLayer& layer) {
                 return Json::object({{"name", layer.name}, {"reason", reason_of(layer)}});
               }));
    print_json(result);
  } else {
    std::vector<Row> rows = {{"kept in fp32", "reason"}};
    for (const KeptLayer& layer : layers) rows.push_back({layer.name, reason_of(layer)});
    if (layers.empty()) rows = {{"No layer needs fp32.", ""}};
    print_table("ll", rows);
    print_line();
    print_verdict(report);
    print_line("Saved the plan. Run with --precision-plan {}", settings.plan);
  }
  return report.first_departure() == nullptr ? kSuccess : kFailure;
}

int run(const CheckSettings& settings, bool json) {
  if (settings.repair == settings.plan.empty()) {
    throw UsageError(settings.repair ? "--repair needs -o FILE for the plan" : "-o needs --repair");
  }
  const Model model = open_model(settings.model.path);
  // The reference is slow, so a wrong device or plan is refused before it starts.
  const Predictor early(model, settings.options);
  const tools::Checker checker(model, gather_samples(model, settings));
  return settings.repair ? repair(checker, settings, json) : check(checker, settings, json);
}

}  // namespace

Command check_command() {
  auto settings = std::make_shared<CheckSettings>();
  return {
      .name = "check",
      .summary = "Compare each layer with the reference kernels",
      .flags = model_flags(
          settings->model,
          {{"--samples", "DIR", "Check on each .npy file in DIR, or each folder of NAME.npy files",
            &settings->samples},
           {"--tolerance", "SHARE",
            "The error allowed, over a tensor's largest value; 0 suits the precision",
            &settings->tolerance},
           {"--repair", "", "Find the layers that must stay in fp32", &settings->repair},
           {"-o,--output", "FILE", "Where --repair saves the precision plan", &settings->plan}}),
      .options = &settings->options,
      .run = [settings](bool json) { return run(*settings, json); }};
}

}  // namespace skiff::cli
