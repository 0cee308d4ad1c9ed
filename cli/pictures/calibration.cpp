#include "cli/pictures/calibration.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/ascii.h"
#include "base/error.h"
#include "cli/pictures/files.h"
#include "cli/pictures/pictures.h"
#include "tools/quantize/text_networks.h"
#include "vision/config/metadata.h"
#include "vision/detect/head_choice.h"
#include "vision/model_runner.h"
#include "vision/ocr/roles.h"

namespace skiff::cli {
namespace {

/// The task that the model seems made for; a preset of PP-OCR's says which part of a text reader.
/// Notes in `metadata` a detector's head, which the sizes of another format may not tell.
vision::ModelRole guess_role(const Model& model, vision::Settings& given,
                             vision::Metadata& metadata) {
  for (vision::ModelRole role : {vision::kOcrDetRole, vision::kOcrRecRole,
                                 vision::ocr_cls_role(false), vision::ocr_cls_role(true)}) {
    if (!given.contains("preset") || lower_case(given["preset"]) != role.preset) continue;
    given.erase("preset");
    role.prefix = {};  // the settings are of this one model
    return role;
  }
  const vision::HeadChoice choice = vision::choose_head(model, given);
  if (choice.head != nullptr) {
    if (!choice.hints.is_unconfirmed) metadata["skiff.head"] = choice.head->name;
    return {.preset = choice.preset};
  }
  require(choice.rivals.empty() || given.contains("preset"), "{}", ask_for_head(model, choice));
  const Shape output = model.outputs()[0].shape.value_or(Shape());
  const bool is_map = output.rank() >= 3 && output.back() != 1;
  return {.preset = is_map ? "paddle-seg" : "imagenet"};
}

/// They last until the next call.
NamedTensors inputs_for(vision::ModelRunner& runner, const vision::Image& image) {
  const auto geometry = resize_geometry(size_of(image), runner.resize_config());
  NamedTensors named;
  for (const Tensor& tensor : runner.inputs({&image, 1}, {&geometry, 1})) {
    named.push_back({runner.predictor().inputs()[named.size()].name, tensor});
  }
  return named;
}

/// A page, or a part of one in fractions of its sides.
struct PictureCrop {
  PageName name;
  std::optional<vision::Pages> pages;  ///< kept open only where there are several
  float left = 0;
  float right = 1;
  float margin = 0;  ///< above and below

  vision::Image read() const {
    vision::Image image = pages ? pages->at(name.number - 1) : vision::Image::read(name.file);
    if (left == 0 && right == 1) return image;
    const auto at = [&](float x, float y) {
      return vision::Point{x * static_cast<float>(image.width()),
                           y * static_cast<float>(image.height())};
    };
    return image.straightened(
        {at(left, margin), at(right, margin), at(right, 1 - margin), at(left, 1 - margin)});
  }
};

std::vector<PictureCrop> whole_pages(const std::vector<std::string>& files) {
  std::vector<PictureCrop> all;
  for (const std::string& file : files) {
    const vision::Pages pages = vision::Pages::read(file);
    for (int number = 1; number <= pages.size(); ++number) {
      all.push_back({{file, number, pages.size()}});
      if (pages.size() > 1) all.back().pages = pages;
    }
  }
  return all;
}

/// `ocr` reads a line at its full height, so a long one is cut to the input's shape, and not
/// shrunk.
void cut_line(const PictureCrop& page, const Shape& input, std::vector<PictureCrop>& crops) {
  const vision::Image line = page.read();
  const auto parts = static_cast<int>(std::ceil(static_cast<double>(line.width() * input[2]) /
                                                static_cast<double>(line.height() * input[3])));
  const auto share = [&](int part) { return static_cast<float>(part) / static_cast<float>(parts); };
  for (int part = 0; part < parts; ++part) {
    crops.push_back({page.name, page.pages, share(part), share(part + 1)});
  }
}

/// Whether nothing but this task's default says what values the model takes.
bool rests_on_default(const std::vector<vision::Setting>& settings, std::string_view preset) {
  return std::ranges::count_if(settings, [&](const vision::Setting& one) {
           return (one.name == "scale" || one.name == "mean" || one.name == "std") &&
                  one.source == skiff::format("default preset {}", preset);
         }) == 3;
}

struct Confidence {
  double mean = 0;      ///< of the top scores
  double distinct = 0;  ///< the same, with each class counted once
  size_t classes = 0;
};

Confidence confidence(const Model& model, const vision::Settings& settings,
                      std::span<const PictureCrop> pages) {
  vision::Classifier classifier(model, settings, {.threads = 1});
  std::map<int, double> best;
  Confidence result;
  for (const PictureCrop& page : pages) {
    const auto top = classifier.classify(page.read())[0];
    const double share = top.score / static_cast<double>(pages.size());
    result.mean += share;
    best[top.index] = std::max(best[top.index], share);
  }
  for (const auto& [index, share] : best) result.distinct += share;
  result.classes = best.size();
  return result;
}

/// The presets' values are all of about one size, except Caffe's, which are 50 times as large and
/// would all be clamped. With the wrong size, a classifier gives most pictures the same few
/// classes. Large values make any network sure, so that counts only if it also tells them apart.
void check_size_of_values(const Model& model, vision::Settings given,
                          std::span<const PictureCrop> pages) {
  constexpr size_t kTried = 8;
  constexpr size_t kFewestClasses = 4;
  pages = pages.first(std::min(pages.size(), kTried));
  const Confidence usual = confidence(model, given, pages);
  if (usual.mean >= 0.6) return;
  given["preset"] = "caffe";
  const Confidence rival = confidence(model, given, pages);
  require(rival.classes < kFewestClasses || rival.distinct < std::max(2 * usual.distinct, 0.4),
          "the model does not say how to prepare its pictures, and the default seems wrong: its "
          "top score is {:.2f} with --preset imagenet, and {:.2f} with --preset caffe; name one",
          usual.mean, rival.mean);
}

void check_defaults(const Model& model, const vision::Settings& given,
                    const std::vector<vision::Setting>& settings,
                    std::span<const PictureCrop> pages) {
  const Shape output = model.outputs()[0].shape.value_or(Shape());
  require(!rests_on_default(settings, "paddle-seg") || output.rank() != 4 || output[1] != 1,
          "the model gives one map, as a segmenter and a text detector both do, and does not say "
          "how to prepare its pictures; name --preset paddle-seg, ppocr-det or another");
  const bool classifies = model.outputs().size() == 1 && output.rank() >= 2 && output[1] > 1 &&
                          output.slice(2, output.rank()) == Shape::filled(output.rank() - 2, 1);
  if (classifies && rests_on_default(settings, "imagenet")) {
    check_size_of_values(model, given, pages);
  }
}

}  // namespace

tools::Samples picture_samples(const Model& model, const std::vector<std::string>& files,
                               vision::Settings given,
                               std::map<std::string, std::string>& metadata) {
  const std::string_view part = tools::text_preset_of(model);
  if (!part.empty() && !model.metadata().contains("skiff.preset")) given.emplace("preset", part);
  vision::Settings own = given;
  metadata.clear();
  const vision::ModelRole role = guess_role(model, own, metadata);
  metadata.merge(vision::settings_as_metadata(model, own));
  vision::LayeredConfig config = load_config(model, role, own);
  const auto runner =
      std::make_shared<vision::ModelRunner>(model, role, config, Options{.threads = 1});
  for (const vision::SettingSpec& spec : vision::kSettingSpecs) {  // a task's own are only stored
    if ((spec.tasks & vision::kPreprocess) == 0) own.erase(std::string(spec.name));
  }
  check_all_used(own, config.used());
  // Paddle's sizes are only hints, and a file in another format leaves them free.
  for (const auto& [name, value, source] : config.used()) {
    if (source == vision::kFromInput && model.format() != "onnx") metadata["skiff." + name] = value;
  }
  print_settings(config.used());
  const std::vector<PictureCrop> pages = whole_pages(files);
  check_defaults(model, given, config.used(), pages);

  const std::string preset = given.contains("preset") ? lower_case(given["preset"]) : "";
  std::vector<PictureCrop> crops;
  if (preset == "ppocr-rec" || preset == "ppocr-cls") {
    const Shape input = inputs_for(*runner, pages[0].read())[0].tensor.shape();
    for (const PictureCrop& page : pages) cut_line(page, input, crops);
  } else {
    crops = pages;
  }
  // Something must be held out, so a lone picture is joined by a closer view of it.
  if (crops.size() == 1) crops.push_back({pages[0].name, pages[0].pages, 0.15F, 0.85F, 0.15F});
  return {crops.size(), [=](size_t i) { return inputs_for(*runner, crops[i].read()); },
          [=](size_t i) { return crops[i].name.text(); }};
}

}  // namespace skiff::cli
