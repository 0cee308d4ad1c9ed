// skiff quantize: an ONNX file from a float model, in int8 with a folder of samples, or with only
// its weights rounded.
#include "tools/quantize/quantize.h"

#include "base/file.h"
#include "cli/inputs.h"
#include "cli/models.h"
#include "cli/pictures/calibration.h"
#include "cli/pictures/files.h"
#include "cli/pictures/pictures.h"
#include "platform/process.h"
#include "tools/quantize_weights/quantize_weights.h"

namespace skiff::cli {
namespace {

using tools::QuantizedLayer;
using tools::QuantizeReport;

struct QuantizeSettings : PictureArguments {
  ModelArguments model;
  std::string folder;
  std::string output;
  tools::QuantizeOptions quantize;
  tools::WeightOptions weights{.weights = ""};
  bool no_equalize = false;
  bool no_bias_correction = false;
};

tools::Samples find_samples(const Model& model, QuantizeSettings& settings) {
  const std::vector<SampleFiles> found = list_samples(settings.folder, settings.model);
  if (found.empty()) {
    const std::vector<std::string> files = list_pictures({settings.folder});
    require(!is_folder(files[0]), "'{}' holds no pictures and no .npy files", settings.folder);
    if (!settings.model.files.empty()) throw UsageError("-i goes with .npy samples, not pictures");
    return picture_samples(model, files, settings.settings(), settings.quantize.metadata);
  }
  settings.quantize.metadata = vision::settings_as_metadata(model, settings.settings());
  return {found.size(),
          [=](size_t i) { return gather_inputs(model, found[i].arguments, Unnamed::kRefuse); },
          [=](size_t i) { return "'" + found[i].path + "'"; }};
}

/// A line for each stage. A terminal also sees it count.
void show_stage(std::string_view stage, size_t done, size_t all) {
  const bool counts = platform::stderr_is_terminal();
  if (!counts && done < all) return;
  const char* end = done < all ? "\r" : "\n";
  print_progress(skiff::format("{}: {} of {}{}", stage, done, all, end));
}

Json optional_json(std::optional<double> value) { return value ? Json(*value) : Json(); }

Json layer_json(const QuantizedLayer& layer) {
  const bool int8 = layer.float_reason.empty();
  return Json::object({{"name", layer.name},
                       {"op", layer.op},
                       {"precision", int8 ? "int8" : "fp32"},
                       {"reason", int8 ? Json() : Json(layer.float_reason)},
                       {"macs", layer.macs},
                       {"error", layer.error},
                       {"sensitivity", optional_json(layer.sensitivity)}});
}

Json accuracy_json(const tools::Accuracy& accuracy) {
  return Json::object({{"error", accuracy.error},
                       {"drift", optional_json(accuracy.drift)},
                       {"agreement", optional_json(accuracy.agreement)}});
}

std::string accuracy_text(const tools::Accuracy& accuracy) {
  const auto& [error, drift, agreement] = accuracy;
  return skiff::format(
      "the output's error is {}{}{}", share_text(error, 1),
      drift ? skiff::format(", scores drift by {:.3f}", *drift) : "",
      agreement ? ", and " + share_text(*agreement, 1) + " of top classes stay" : "");
}

void print_quantized(const QuantizeReport& report, size_t samples) {
  const bool ranked = std::ranges::any_of(
      report.layers, [](const QuantizedLayer& layer) { return layer.sensitivity.has_value(); });
  std::vector<Row> rows = {
      {"layer", "op", "MACs", "error", ranked ? "sensitivity" : "", "precision"}};
  size_t int8_layers = 0;
  double int8_macs = 0;
  double macs = 0;
  for (const QuantizedLayer& layer : report.layers) {
    const bool int8 = layer.float_reason.empty();
    const auto work = static_cast<double>(layer.macs);
    int8_layers += int8 ? 1 : 0;
    int8_macs += int8 ? work : 0;
    macs += work;
    rows.push_back({layer.name, layer.op, count_text(work), share_text(layer.error, 1),
                    layer.sensitivity ? share_text(*layer.sensitivity, 1) : "",
                    int8 ? "int8" : "fp32, " + layer.float_reason});
  }
  print_table("llrrrl", rows);
  print_line();
  print_line("{} of {} layers are int8, with {} of their work.", int8_layers, report.layers.size(),
             share_text(int8_macs, macs));
  print_line("On the {} sample{}, {}.", samples, samples == 1 ? "" : "s",
             accuracy_text(report.accuracy));
  if (report.held_out) print_line("Held out, {}.", accuracy_text(*report.held_out));
}

Json rounded_layer_json(const tools::RoundedLayer& layer) {
  return Json::object({{"name", layer.name},
                       {"op", layer.op},
                       {"precision", layer.precision},
                       {"weights", layer.weights},
                       {"error", layer.error}});
}

void print_rounded(const tools::WeightReport& report) {
  std::vector<Row> rows = {{"layer", "op", "weights", "error", "precision"}};
  for (const tools::RoundedLayer& layer : report.layers) {
    rows.push_back({layer.name, layer.op, count_text(static_cast<double>(layer.weights)),
                    share_text(layer.error, 1), layer.precision});
  }
  print_table("llrrl", rows);
  print_line();
  print_line("The errors are those of the weights. Test the model's answers on your own inputs.");
}

/// Whether any flag was given that only calibration reads.
bool has_calibration_flags(QuantizeSettings& settings) {
  const tools::QuantizeOptions usual;
  const tools::QuantizeOptions& given = settings.quantize;
  return given.max_error != usual.max_error || given.min_agreement != usual.min_agreement ||
         given.method != usual.method || given.percentile != usual.percentile ||
         settings.no_equalize || settings.no_bias_correction || !settings.model.files.empty() ||
         !settings.settings().empty();
}

int round_weights(QuantizeSettings& settings, bool json) {
  if (has_calibration_flags(settings)) {
    throw UsageError(
        "--weights takes only --block-size and --keep-float: it has no samples to measure");
  }
  settings.weights.keep_float = settings.quantize.keep_float;
  const tools::WeightReport report =
      tools::quantize_weights(Model::load(settings.model.path), settings.output, settings.weights);
  if (json) {
    print_json(Json::object({{"output", settings.output},
                             {"bytes", report.bytes},
                             {"layers", Json::array_of(report.layers, rounded_layer_json)}}));
  } else {
    print_rounded(report);
    print_line("Wrote {}, {}.", visible(settings.output), bytes_text(report.bytes));
  }
  return kSuccess;
}

int quantize_model(QuantizeSettings& settings, bool json) {
  if (settings.folder.empty() == settings.weights.weights.empty()) {
    throw UsageError("give either --calibrate DIR, or --weights int4 or int8");
  }
  if (settings.folder.empty()) return round_weights(settings, json);
  const Model model = open_model(settings.model.path);
  tools::check_destination(settings.output);
  const tools::Samples samples = find_samples(model, settings);
  settings.quantize.equalize = !settings.no_equalize;
  settings.quantize.correct_bias = !settings.no_bias_correction;
  settings.quantize.progress = show_stage;
  const QuantizeReport report = tools::quantize(model, samples, settings.output, settings.quantize);
  if (json) {
    print_json(
        Json::object({{"output", settings.output},
                      {"bytes", report.bytes},
                      {"samples", samples.count},
                      {"error", report.accuracy.error},
                      {"drift", optional_json(report.accuracy.drift)},
                      {"agreement", optional_json(report.accuracy.agreement)},
                      {"held_out", report.held_out ? accuracy_json(*report.held_out) : Json()},
                      {"layers", Json::array_of(report.layers, layer_json)}}));
  } else {
    print_quantized(report, samples.count);
    print_line("Wrote {}, {}.", visible(settings.output), bytes_text(report.bytes));
  }
  return kSuccess;
}

}  // namespace

Command quantize_command() {
  auto settings = std::make_shared<QuantizeSettings>();
  tools::QuantizeOptions& options = settings->quantize;
  Flags flags = {
      {"model", "PATH", "A float model's file, folder or prefix", &settings->model.path, kRequired},
      {"--calibrate", "DIR", "Typical pictures, .npy files, or folders of NAME.npy files",
       &settings->folder},
      {.names = "--weights",
       .value_name = "TYPE",
       .help =
           "Round only matrices and tables, with no samples: to blocks of 4 bits, or dynamic int8",
       .target = &settings->weights.weights,
       .choices = {"int4", "int8"}},
      {"--block-size", "N", "For int4, the weights that share a scale",
       &settings->weights.block_size},
      {"-o,--output", "FILE", "The ONNX file to write", &settings->output, kRequired},
      {"-i,--input", "NAME=FILE", "An input that all samples share", &settings->model.files},
      {"--max-error", "SHARE",
       "Keep layers in floats until the error and the drift are within this", &options.max_error},
      {"--min-agreement", "SHARE", "The same, until this share of top classes stays",
       &options.min_agreement},
      {"--keep-float", "LAYER", "Keep this layer in floats; may repeat", &options.keep_float},
      {.names = "--method",
       .value_name = "HOW",
       .help = "How to choose each tensor's range",
       .target = &options.method,
       .choices = {"least-error", "min-max", "percentile"}},
      {"--percentile", "X", "For that method, the percentage of values within each end",
       &options.percentile},
      {"--no-equalize", "", "Do not even out channels between layers", &settings->no_equalize},
      {"--no-bias-correction", "", "Leave the biases as they are", &settings->no_bias_correction},
      {"--threads", "N", "0 takes the fast cores", &options.threads},
  };
  settings->add_stored_settings(flags);
  return {.name = "quantize",
          .summary = "Make an int8 or 4-bit ONNX file from a float model",
          .flags = flags,
          .run = [settings](bool json) { return quantize_model(*settings, json); }};
}

}  // namespace skiff::cli
