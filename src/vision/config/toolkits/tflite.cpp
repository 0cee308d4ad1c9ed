// The habits are those of TFLite Support and MediaPipe, which stretch a picture to the input.
#include "vision/config/toolkits/tflite.h"

#include "skiff/real_values.h"
#include "vision/config/toolkits/metadata_map.h"

namespace skiff::vision {
namespace {

std::vector<LevelScale> level_scales(const Model& model, std::string_view role,
                                     const std::vector<TensorInfo>& infos) {
  std::vector<LevelScale> found;
  for (size_t i = 0; i < infos.size(); ++i) {
    const std::vector<double> scale = tflite_numbers(model, skiff::format("{}.{}.scale", role, i));
    const std::vector<double> zero =
        tflite_numbers(model, skiff::format("{}.{}.zero_point", role, i));
    if (is_float(infos[i].dtype) || scale.size() != 1 || zero.size() != 1) continue;
    found.push_back(
        {i, static_cast<float>(scale[0]), static_cast<int>(std::clamp(zero[0], -1e6, 1e6))});
  }
  return found;
}

/// In units of the whole range of levels, as a user's own mean and std would be.
void set_in_unit_range(LayeredConfig& config, SettingKey key, const std::vector<double>& levels) {
  std::vector<std::string> parts;
  parts.reserve(levels.size());
  for (const double level : levels) parts.push_back(skiff::format("{:.8g}", level / 255));
  config.set(key, join(parts, ","));
}

/// Without a mean, a quantised input's range of levels is that of the pixels.
void read_normalization(LayeredConfig& config, const Model& model) {
  std::vector<double> mean = tflite_numbers(model, "input.0.mean");
  std::vector<double> deviation = tflite_numbers(model, "input.0.std");
  if (mean.empty() || deviation.empty()) {
    const std::vector<double> range = tflite_numbers(model, "input.0.range");
    if (range.size() != 2) return;
    deviation = {255 / (range[1] - range[0])};
    mean = {-range[0] * deviation[0]};
  }
  config.reset_preprocessing();
  config.set("fit", "stretch");
  set_in_unit_range(config, "mean", mean);
  set_in_unit_range(config, "std", deviation);
}

void read_tflite_output(LayeredConfig& config, const Model& model, size_t index) {
  const std::vector<double> threshold =
      tflite_numbers(model, skiff::format("output.{}.threshold", index));
  if (!threshold.empty()) config.set_real("threshold", threshold[0]);
  const std::string text =
      value_at(model.metadata(), skiff::format("tflite.output.{}.labels", index));
  if (text.empty()) return;
  ClassNames names = names_in_lines(text);
  const Shape shape = model.outputs()[index].shape.value_or(Shape());
  if (shape.rank() == 4 && shape[1] != 1 && shape.back() == 1 && names.entries.size() == 1) {
    names = {.entries = {"background", names.entries[0]}};  // a mask of one class
  }
  config.set_labels(std::move(names));
}

}  // namespace

std::vector<double> tflite_numbers(const Model& model, std::string_view key) {
  const auto found = model.metadata().find(skiff::format("tflite.{}", key));
  if (found == model.metadata().end()) return {};
  std::vector<double> numbers;
  for (const std::string& part : split(found->second, ',')) {
    const std::optional<double> number = parse_number(part);
    require(number.has_value(), "the model's '{}' holds '{}', which is no number", found->first,
            part);
    numbers.push_back(number.value_or(0));
  }
  return numbers;
}

Model in_real_values(const Model& model) {
  return with_real_values(model, level_scales(model, "input", model.inputs()),
                          level_scales(model, "output", model.outputs()));
}

void read_tflite(LayeredConfig& config, const Model& model) {
  config.set_source("metadata");
  read_normalization(config, model);
  for (size_t index = model.outputs().size(); index-- > 0;)
    read_tflite_output(config, model, index);
  if (value_at(model.metadata(), "tflite.activation") == "sigmoid")
    config.set("activation", "sigmoid");
}

}  // namespace skiff::vision
