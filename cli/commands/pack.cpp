// skiff pack: a model with its settings, as one file in the native format.
#include "cli/commands/pack.h"

#include "base/file.h"
#include "cli/models.h"
#include "cli/pictures/pictures.h"

namespace skiff::cli {
namespace {

struct PackSettings : PictureArguments {
  std::string model;
  std::string output;
  PackOptions pack;
};

int pack_model(const PackSettings& settings, bool json) {
  const Model model = open_model(settings.model);
  PackOptions options = settings.pack;
  options.metadata = vision::settings_as_metadata(model, settings.settings());
  write_packed(model, options, settings.output, json);
  return kSuccess;
}

}  // namespace

void write_packed(const Model& model, const PackOptions& options, const std::string& path,
                  bool json) {
  const std::vector<std::byte> bytes = pack(model, options);
  write_file(path, bytes);
  if (json) {
    print_json(Json::object({{"output", path}, {"bytes", bytes.size()}}));
  } else {
    print_line("{}  {}", path, bytes_text(std::ssize(bytes)));
  }
}

Command pack_command() {
  auto settings = std::make_shared<PackSettings>();
  Flags flags = {
      {"model", "", "A model's file or folder", &settings->model, kRequired},
      {"-o,--output", "FILE", "The .skiff file to write", &settings->output, kRequired},
      {.names = "--weights",
       .value_name = "TYPE",
       .help = "Store large layers' weights in fewer bits; the default keeps them exactly",
       .target = &settings->pack.weights,
       .choices = {"fp32", "fp16", "int8"}},
      {"--precision-plan", "FILE", "The layers to keep in fp32, from 'skiff check --repair'",
       &settings->pack.precision_plan},
  };
  settings->add_stored_settings(flags);
  return {.name = "pack",
          .summary = "Write a model and its settings as one file that opens at once",
          .flags = flags,
          .run = [settings](bool json) { return pack_model(*settings, json); }};
}

}  // namespace skiff::cli
