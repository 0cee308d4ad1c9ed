// skiff opt: packs a model, under the flags and the file name of Paddle-Lite's opt.
#include "base/ascii.h"
#include "base/file_ledger.h"
#include "cli/command.h"
#include "cli/commands/pack.h"
#include "cli/models.h"
#include "cli/output.h"
#include "formats/paddle/import.h"
#include "runtime/model_files.h"
#include "skiff/vision/settings.h"

namespace skiff::cli {
namespace {

struct OptSettings {
  std::string model_dir, model_file, param_file;
  std::string prefix;
  std::string kind = "naive_buffer";
  std::string targets = "arm";
  std::string quant_type = "QUANT_INT16";
  LooseSwitch quant_model, enable_fp16, print_model_ops, print_all_ops, record_tailoring_info;
  LooseSwitch sparse_model;
  double sparse_threshold = 0;
};

Model opt_model(const OptSettings& settings) {
  if (settings.model_file.empty() && settings.model_dir.empty()) {
    throw UsageError("name the model with --model_dir, or with --model_file and --param_file");
  }
  if (settings.model_file.empty()) return open_model(settings.model_dir);
  if (settings.param_file.empty()) return open_model(settings.model_file);
  return load_model_files(local_file(settings.model_file), local_file(settings.param_file));
}

PackOptions opt_pack_options(const OptSettings& settings, const Model& model) {
  PackOptions options{.metadata = vision::settings_as_metadata(model, {})};
  if (settings.enable_fp16.on || settings.quant_model.on) options.weights = "fp16";
  if (settings.quant_model.on && settings.quant_type == "QUANT_INT8") options.weights = "int8";
  const bool opencl = lower_case(settings.targets).find("opencl") != std::string::npos;
  options.metadata["paddle_lite.target"] = opencl ? "opencl" : "cpu";
  return options;
}

void print_paddle_operators(bool json) {
  const std::vector<std::string> names = paddle::operator_names();
  if (json) return print_json(Json::object({{"operators", Json::array_of(names)}}));
  print_line(join(names, "\n"));
}

void check_operators(const OptSettings& settings, bool json) {
  opt_model(settings);  // its error lists those that are missing
  if (json) return print_json(Json::object({{"supported", true}}));
  print_line("Skiff has every operator of this model.");
}

void write_opt_model(const OptSettings& settings, bool json) {
  if (settings.prefix.empty()) throw UsageError("name the output with --optimize_out");
  if (settings.kind != "naive_buffer") {
    throw UsageError("Skiff writes no Paddle models: use --optimize_out_type=naive_buffer");
  }
  const std::string output = settings.prefix + ".nb";
  note_output(output);
  const Model model = opt_model(settings);
  write_packed(model, opt_pack_options(settings, model), output, json);
  if (settings.record_tailoring_info.on) {
    print_warnings({"--record_tailoring_info has no effect: run 'skiff tailor' on the output"});
  }
}

}  // namespace

Command opt_command() {
  auto s = std::make_shared<OptSettings>();
  Flags flags = {
      {"--model_dir", "DIR", "A model's folder", &s->model_dir},
      {"--model_file", "FILE", "Or its graph", &s->model_file},
      {"--param_file", "FILE", "The weights of that graph", &s->param_file},
      {"--optimize_out", "PREFIX", "Write PREFIX.nb, in Skiff's own format", &s->prefix},
      {"--optimize_out_type", "TYPE", "Only naive_buffer", &s->kind},
      {"--valid_targets", "LIST", "With opencl in it, MobileConfig chooses OpenCL", &s->targets},
      {"--quant_model", "[BOOL]", "Store the weights in fewer bits", &s->quant_model},
      {.names = "--quant_type",
       .value_name = "TYPE",
       .help = "As int8, or as fp16",
       .target = &s->quant_type,
       .choices = {"QUANT_INT8", "QUANT_INT16"}},
      {"--enable_fp16", "[BOOL]", "Store the weights as fp16", &s->enable_fp16},
      {"--print_model_ops", "[BOOL]", "Only list the model's operators that Skiff lacks",
       &s->print_model_ops},
      {"--print_all_ops,--print_supported_ops,--display_kernels", "[BOOL]",
       "Only list the Paddle operators that Skiff has", &s->print_all_ops},
      {"--record_tailoring_info", "[BOOL]", "No effect", &s->record_tailoring_info},
      {"--sparse_model", "[BOOL]", "No effect", &s->sparse_model},
      {"--sparse_threshold", "X", "No effect", &s->sparse_threshold},
  };
  const auto run = [s](bool json) {
    if (s->print_all_ops.on) {
      print_paddle_operators(json);
    } else if (s->print_model_ops.on) {
      check_operators(*s, json);
    } else {
      write_opt_model(*s, json);
    }
    return kSuccess;
  };
  return {.name = "opt",
          .summary = "Pack a model, with the flags of Paddle-Lite's opt",
          .flags = std::move(flags),
          .run = run};
}

}  // namespace skiff::cli
