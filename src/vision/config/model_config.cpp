#include "vision/config/model_config.h"

#include "skiff/model_analysis.h"
#include "vision/config/metadata.h"
#include "vision/config/settings_files.h"
#include "vision/config/toolkits/tflite.h"

namespace skiff::vision {
namespace {

bool describes_picture(const TensorInfo& input) {
  return is_among(input.name, "scale_factor im_shape im_size im_info") || is_pixel_mask(input);
}

/// A preset's size is a family's usual one, and the model knows better.
void apply_model_size(LayeredConfig& config, const PictureInput& input, const ModelRole& role) {
  config.set_source(kFromInput);
  if (input.channels == 1) {
    config.erase("channels");  // even the user's
    config.set("channels", "grey");
  }
  if (config.is_specific("size") || input.height == kFree) return;
  if (input.width != kFree) {
    config.set("size", skiff::format("{}x{}", input.width, input.height));
    const std::string fit = config.peek("fit");
    if (is_among(fit, "none within shrink area"))
      config.set("fit", fit == "area" ? "corner" : "stretch");
  } else if (role.sizes_itself) {
    config.set("size", skiff::format("320x{}", input.height));
  }
}

}  // namespace

PictureInput find_picture_input(const Model& model) {
  const std::vector<TensorInfo>& inputs = model.inputs();
  const auto picture = std::find_if_not(inputs.begin(), inputs.end(), describes_picture);
  require(picture != inputs.end(), "the model has no input for a picture");
  const auto other = std::find_if_not(picture + 1, inputs.end(), describes_picture);
  if (other != inputs.end()) {
    fail("expected one input for a picture, found '{}' and '{}'", picture->name, other->name);
  }
  const Shape shape = picture->shape.value_or(Shape::filled(4, kFree));
  const auto is_colours = [](int64_t size) { return size == 1 || size == 3; };
  const bool last = shape.rank() == 4 && !is_colours(shape[1]) && is_colours(shape[3]);
  require(shape.rank() == 4 && (last || is_colours(shape[1]) || shape[1] == kFree) &&
              (is_float(picture->dtype) || picture->dtype == DType::kUInt8),
          "the model's input '{}' is {} {}, which is not a picture of 1 or 3 channels",
          picture->name, picture->dtype, shape);
  return {.index = static_cast<size_t>(picture - inputs.begin()),
          .dtype = picture->dtype,
          .channels_last = last,
          .batch = shape[0],
          .channels = shape[last ? 3 : 1],
          .height = shape[last ? 1 : 2],
          .width = shape[last ? 2 : 3]};
}

PictureInput trusted_input(const Model& model, const ModelRole& role) {
  PictureInput input = find_picture_input(model);
  if (!role.distrusts_size || is_shape_binding(model, input.index)) return input;
  input.width = kFree;
  if (!role.sizes_itself) input.height = kFree;
  return input;
}

LayeredConfig load_config(const Model& model, const ModelRole& role, const Settings& given) {
  const PictureInput input = trusted_input(model, role);
  LayeredConfig config(given, role.prefix);
  config.facts = {input.fixed_size(), role.post_process};
  config.apply_preset(role.preset, "default preset");
  config.set_source("default", LayeredConfig::Origin::kDefault);
  if (!role.defaults.empty()) config.set_all(role.defaults);
  read_tflite(config, model);
  read_metadata(config, model.metadata());
  const std::string named = config.is_given("config") ? config.text("config") : "";
  if (!named.empty() || !has_stored_files(model.metadata())) {
    read_settings_files(config, find_settings_files(model.path(), named));
  }
  if (config.is_given("preset")) config.apply_preset(config.text("preset"));
  apply_model_size(config, input, role);
  const ModelFacts& facts = config.facts;
  require(
      role.task != "segment" || facts.ultralytics_task != "segment",
      "the model gives a mask for each object, and no class for each pixel; run it with detect");
  require(role.task.empty() || facts.task.empty() || facts.task == role.task,
          "the model is made to {}, not to {} (from {})", facts.task, role.task, facts.task_source);
  return config;
}

}  // namespace skiff::vision
