// skiff run: tensors in, .npy files out.
#include <algorithm>
#include <cctype>
#include <cmath>
#include <set>

#include "base/convert.h"
#include "base/file.h"
#include "base/file_ledger.h"
#include "cli/folders.h"
#include "cli/inputs.h"
#include "cli/models.h"
#include "cli/npy.h"
#include "cli/output.h"

namespace skiff::cli {
namespace {

struct RunSettings {
  ModelArguments model;
  Options options;
  std::string folder;
};

struct Summary {
  double min = NAN;
  double max = NAN;
  double mean = NAN;  ///< NaN if any element is
};

Summary summarize(const Tensor& tensor) {
  std::vector<double> values = to_doubles(tensor);
  Summary summary;
  double sum = 0;
  for (const double value : values) {
    summary.min = std::fmin(summary.min, value);
    summary.max = std::fmax(summary.max, value);
    sum += value;
  }
  if (!values.empty()) summary.mean = sum / static_cast<double>(values.size());
  return summary;
}

/// A file name for an output such as "save_infer_model/scale_0": inside the folder, not hidden,
/// and unlike those already `taken`.
std::string file_name(std::string_view output, std::set<std::string>& taken) {
  constexpr size_t kLongestStem = 200;
  std::string stem(output.substr(0, kLongestStem));
  const auto is_unsafe = [](unsigned char byte) {
    return byte < 0x80 && std::isalnum(byte) == 0 && byte != '.' && byte != '-';
  };
  std::replace_if(stem.begin(), stem.end(), is_unsafe, '_');
  if (stem.empty() || stem[0] == '.' || stem[0] == '-') stem.insert(0, 1, '_');
  std::string name = stem + ".npy";
  for (int copy = 2; !taken.insert(name).second; ++copy) {
    name = skiff::format("{}_{}.npy", stem, copy);
  }
  return name;
}

/// A file for each output, or empty names without a folder.
std::vector<std::string> output_files(const Model& model, const std::string& folder) {
  std::set<std::string> taken;
  std::vector<std::string> files;
  for (const TensorInfo& output : model.outputs()) {
    files.push_back(folder.empty() ? "" : inside(folder, file_name(output.name, taken)));
  }
  return files;
}

int run(const RunSettings& settings, bool json) {
  const Model model = open_model(settings.model.path);
  const NamedTensors inputs = gather_inputs(model, settings.model, Unnamed::kRefuse);
  Predictor predictor(model, settings.options);
  const NamedTensors outputs = predictor.run(inputs);
  print_warnings(predictor.warnings());

  const bool saving = !settings.folder.empty();
  if (saving) make_folders(settings.folder);
  const std::vector<std::string> files = output_files(model, settings.folder);
  // Not before, as a path such as "new/.." leads nowhere until its folders are made.
  for (const std::string& file : files) note_output(file);
  std::vector<Row> rows = {{"output", "type", "min", "max", "mean", saving ? "file" : ""}};
  Json entries = Json::array();
  for (size_t index = 0; const auto& [name, tensor] : outputs) {
    const std::string& file = files[index++];
    if (saving) write_npy(file, tensor);
    const TensorInfo info{name, tensor.dtype(), tensor.shape()};
    const auto [min, max, mean] = summarize(tensor);
    rows.push_back({name, type_text(info), skiff::format("{:.6g}", min),
                    skiff::format("{:.6g}", max), skiff::format("{:.6g}", mean), file});
    Json entry = describe(info);
    entry.set("min", min);
    entry.set("max", max);
    entry.set("mean", mean);
    entry.set("file", saving ? Json(file) : Json());
    entries.push_back(entry);
  }

  if (json) {
    print_json(Json::object({{"device", predictor.device()},
                             {"precision", predictor.precision()},
                             {"outputs", entries}}));
  } else {
    print_table("llrrrl", rows);
  }
  return kSuccess;
}

}  // namespace

Command run_command() {
  auto settings = std::make_shared<RunSettings>();
  return {.name = "run",
          .summary = "Run a model on tensors from .npy files",
          .flags = model_flags(
              settings->model,
              {{"-o,--output", "DIR", "Write each output to DIR/NAME.npy", &settings->folder}}),
          .options = &settings->options,
          .run = [settings](bool json) { return run(*settings, json); }};
}

}  // namespace skiff::cli
