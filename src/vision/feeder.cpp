#include "vision/feeder.h"

#include <algorithm>

#include "vision/head_choice.h"
#include "vision/text.h"

namespace skiff::vision {
namespace {

constexpr Role kReaderParts[] = {
    {.preset = "ppocr-det", .post_process = "DBPostProcess", .distrusts_size = true},
    {.preset = "ppocr-cls", .post_process = "ClsPostProcess", .distrusts_size = true},
    {.preset = "ppocr-v5-cls", .post_process = "ClsPostProcess", .distrusts_size = true},
    {.preset = "ppocr-rec",
     .post_process = "CTCLabelDecode",
     .sizes_itself = true,
     .distrusts_size = true},
};

/// Notes in `metadata` a detector's head, which the sizes of another format may not tell.
Role guess_role(const Model& model, Settings& given, std::map<std::string, std::string>& metadata) {
  for (const Role& role : kReaderParts) {
    if (!given.contains("preset") || lower_case(given["preset"]) != role.preset) continue;
    given.erase("preset");
    return role;
  }
  const HeadChoice choice = choose_head(model, given);
  if (choice.head != nullptr) {
    if (!choice.clues.is_unconfirmed) metadata["skiff.head"] = choice.head->name;
    return {.preset = choice.preset};
  }
  require(choice.rivals.empty() || given.contains("preset"), "{}", ask_for_head(model, choice));
  const Shape output = model.outputs()[0].shape.value_or(Shape());
  const bool is_map = output.rank() >= 3 && output.back() != 1;
  return {.preset = is_map ? "paddle-seg" : "imagenet"};
}

Stage open_stage(const Model& model, Settings given, std::map<std::string, std::string>& metadata) {
  const Role role = guess_role(model, given, metadata);
  metadata.merge(settings_as_metadata(model, given));
  Stage stage(model, role, given, {.threads = 1});
  for (const char* name :
       {"labels", "dict", "space", "activation", "head", "threshold", "iou", "max-boxes"}) {
    given.erase(name);
  }
  check_all_used(given, stage.sheet().used());
  return stage;
}

}  // namespace

Feeder::Feeder(const Model& model, Settings given)
    : stage_(open_stage(model, std::move(given), metadata_)) {
  // Paddle's sizes are only hints, and a file in another format leaves them free.
  for (const auto& [name, value, source] : settings()) {
    if (source == "the model's input" && model.format() != "onnx")
      metadata_["skiff." + name] = value;
  }
}

NamedTensors Feeder::inputs(const Image& image) {
  const Placement placement = place(size_of(image), stage_.framing());
  NamedTensors named;
  for (const Tensor& tensor : stage_.inputs({&image, 1}, {&placement, 1})) {
    named.push_back({stage_.predictor().inputs()[named.size()].name, tensor});
  }
  return named;
}

}  // namespace skiff::vision
