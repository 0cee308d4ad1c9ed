#include "vision/stage.h"

#include <algorithm>
#include <cstring>

#include "base/convert.h"
#include "base/limits.h"
#include "runtime/model_state.h"
#include "skiff/level_input.h"
#include "vision/metadata_settings.h"
#include "vision/presets.h"
#include "vision/recipe.h"
#include "vision/text.h"

namespace skiff::vision {
namespace {

PictureInput trusted_input(const Model& model, const Role& role) {
  PictureInput input = find_picture_input(model);
  const Graph& graph = model.state().network.graph;
  const bool is_binding =
      model.inputs()[input.index].shape == graph.shape(graph.inputs[input.index]);
  if (!role.distrusts_size || is_binding) return input;
  input.width = kFree;
  if (!role.sizes_itself) input.height = kFree;
  return input;
}

/// A preset's size is a family's usual one, and the model knows better.
void apply_model_size(Sheet& sheet, const PictureInput& input, const Role& role) {
  sheet.set_source("the model's input");
  if (input.channels == 1) sheet.set("channels", "grey");
  if (sheet.is_specific("size") || input.height == kFree) return;
  if (input.width != kFree) {
    sheet.set("size", skiff::format("{}x{}", input.width, input.height));
    const std::string fit = sheet.peek("fit");
    const bool follows_picture = is_among(fit, "none within shrink area");
    if (follows_picture && !sheet.is_given("fit")) {
      sheet.set("fit", fit == "area" ? "corner" : "stretch");
    }
  } else if (role.sizes_itself) {
    sheet.set("size", skiff::format("320x{}", input.height));
  }
}

Framing read_framing_for(const Role& role, Sheet& sheet) {
  if (!role.sizes_itself) return read_framing(sheet);
  if (sheet.is_specific("fit") && !sheet.is_given("fit") &&
      sheet.source("fit") != "the model's input" && !is_among(sheet.peek("fit"), "corner none")) {
    sheet.reject("fit", "corner, as Skiff keeps the shape of a line");
  }
  return {Fit::kCorner, sheet.size("size")};
}

/// Ones on the picture, and zeros on the padding. Some exports fix a size of their own for it.
Tensor pixel_mask(const TensorInfo& input, const Placement& placement, int64_t batch) {
  Shape shape = {batch, placement.input.height, placement.input.width};
  for (int axis = 1; axis < 3 && input.shape && input.shape->rank() == 3; ++axis) {
    if ((*input.shape)[axis] != kFree) shape[axis] = (*input.shape)[axis];
  }
  Tensor mask(DType::kUInt8, shape);
  uint8_t* cell = mask.values<uint8_t>().data();
  for (int64_t row = 0; row < batch * shape[1]; ++row) {
    const int64_t y = row % shape[1] * placement.input.height / shape[1] - placement.top;
    for (int64_t column = 0; column < shape[2]; ++column) {
      const int64_t x = column * placement.input.width / shape[2] - placement.left;
      *cell++ =
          y >= 0 && y < placement.resized.height && x >= 0 && x < placement.resized.width ? 1 : 0;
    }
  }
  return convert(mask, input.dtype);
}

/// PaddleDetection's other inputs describe the resize. Saying that there was none makes the model
/// answer in its input's pixels, whatever padding the picture had.
Tensor size_input(const TensorInfo& input, Size size) {
  std::vector<double> values = {static_cast<double>(size.height), static_cast<double>(size.width)};
  if (input.name == "scale_factor") values = {1, 1};
  if (input.shape && input.shape->rank() == 2 && input.shape->back() == 3) values.push_back(1);
  return from_doubles(input.dtype, {1, static_cast<int64_t>(values.size())}, values);
}

bool describes_picture(const TensorInfo& input) {
  return is_among(input.name, "scale_factor im_shape im_size im_info") || is_pixel_mask(input);
}

Tensor to_channels_last(const Tensor& planes) {
  const Shape& shape = planes.shape();
  const int64_t channels = shape[1];
  const int64_t area = shape[2] * shape[3];
  Tensor result(DType::kFloat32, {shape[0], shape[2], shape[3], channels});
  const std::span<const float> from = planes.values<float>();
  float* to = result.values<float>().data();
  for (int64_t picture = 0; picture < planes.elements(); picture += channels * area) {
    for (int64_t pixel = 0; pixel < area; ++pixel) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        *to++ = from[picture + channel * area + pixel];
      }
    }
  }
  return result;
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

Sheet gather_settings(const Model& model, const Role& role, const Settings& given) {
  const PictureInput input = trusted_input(model, role);
  const Purpose purpose = {role.post_process, input.fixed_size()};
  Sheet sheet(role.prefix);
  apply_preset(sheet, role.preset, "default preset");
  sheet.set_source("default");
  if (!role.defaults.empty()) sheet.set_all(role.defaults);
  sheet.set_given(given);
  read_metadata(sheet, model.metadata(), purpose);

  sheet.set_given(given);
  const std::string named = sheet.is_given("config") ? sheet.text("config") : "";
  if (!named.empty() || !has_stored_files(model.metadata())) {
    read_settings_files(sheet, find_settings_files(model.path(), named), purpose);
  }
  if (sheet.is_given("preset")) apply_preset(sheet, sheet.text("preset"), "preset");
  sheet.set_given(given);
  apply_model_size(sheet, input, role);
  require(role.task.empty() || !sheet.has(hint::kTask) || sheet.peek(hint::kTask) == role.task,
          "the model is made to {}, not to {} (from {})", sheet.peek(hint::kTask), role.task,
          sheet.source(hint::kTask));
  return sheet;
}

Stage::Stage(const Model& model, const Role& role, const Settings& given, const Options& options)
    : input_(trusted_input(model, role)),
      sheet_(gather_settings(model, role, given)),
      framing_(read_framing_for(role, sheet_)),
      conversion_(read_conversion(sheet_, may_pad(framing_), is_float(input_.dtype))),
      // Bytes are a third of the floats to upload, and the device has time to spare.
      sends_levels_(options.device.starts_with("opencl") && is_float(input_.dtype)),
      predictor_(make_predictor(model, options)),
      raw_outputs_(model.outputs().size()) {}

Predictor Stage::make_predictor(const Model& model, const Options& options) const {
  if (!sends_levels_) return Predictor(model, options);
  const auto channels = static_cast<size_t>(conversion_.channel_count());
  return Predictor(
      with_level_input(model,
                       {input_.index, std::span(conversion_.gain).first(channels),
                        std::span(conversion_.offset).first(channels), input_.channels_last}),
      options);
}

Tensor Stage::fill_input(std::span<const Image> images, std::span<const Placement> placements) {
  const auto [width, height] = placements[0].input;
  const auto count = static_cast<int64_t>(images.size());
  const int64_t batch = std::max(input_.batch, count);  // a fixed batch is filled up with zeros
  const int64_t channels = conversion_.channel_count();
  const int64_t bytes = placements[0].input.area() * (sends_levels_ ? 4 : channels * 4);
  require(batch <= limits().tensor_bytes / bytes, "the model's batch of {} is too large", batch);
  std::byte* memory = input_memory_.reserve(batch * bytes);
  std::memset(memory + count * bytes, 0, (batch - count) * bytes);
  for (int64_t i = 0; i < count; ++i) {
    void* slot = memory + i * bytes;
    if (sends_levels_) {
      write_levels(images[i], placements[i], conversion_, static_cast<uint8_t*>(slot));
    } else {
      write_planes(images[i], placements[i], conversion_, static_cast<float*>(slot));
    }
  }
  if (sends_levels_) return Tensor::view(DType::kUInt8, {batch, height, width, 4}, memory);
  const Tensor planes = Tensor::view(DType::kFloat32, {batch, channels, height, width}, memory);
  return convert(input_.channels_last ? to_channels_last(planes) : planes, input_.dtype);
}

std::vector<Tensor> Stage::inputs(std::span<const Image> images,
                                  std::span<const Placement> placements) {
  std::vector<Tensor> inputs;
  for (const TensorInfo& input : predictor_.inputs()) {
    if (inputs.size() == input_.index) {
      inputs.push_back(fill_input(images, placements));
    } else if (is_pixel_mask(input)) {
      inputs.push_back(pixel_mask(input, placements[0], std::max<int64_t>(input_.batch, 1)));
    } else {
      inputs.push_back(size_input(input, placements[0].input));
    }
  }
  return inputs;
}

std::span<const Tensor> Stage::run(std::span<const Image> images,
                                   std::span<const Placement> placements) {
  outputs_.clear();
  predictor_.run_into(inputs(images, placements), raw_outputs_);
  for (const Tensor& output : raw_outputs_) {
    outputs_.push_back(is_float(output.dtype()) ? convert(output, DType::kFloat32) : output);
  }
  return outputs_;
}

}  // namespace skiff::vision
