#include "vision/model_runner.h"

#include <algorithm>
#include <cstring>

#include "base/convert.h"
#include "base/limits.h"
#include "skiff/level_input.h"

namespace skiff::vision {
namespace {

ResizeConfig read_resize_config_for(const ModelRole& role, LayeredConfig& config) {
  if (!role.sizes_itself) return read_resize_config(config);
  if (config.is_specific("fit") && !config.is_given("fit") && config.source("fit") != kFromInput &&
      !is_among(config.peek("fit"), "corner none")) {
    config.reject("fit", "corner, as Skiff keeps the shape of a line");
  }
  return {Fit::kCorner, config.size("size")};
}

/// Ones on the picture, and zeros on the padding. Some exports fix a size of their own for it.
Tensor pixel_mask(const TensorInfo& input, const ResizeGeometry& geometry, int64_t batch) {
  Shape shape = {batch, geometry.input.height, geometry.input.width};
  for (int axis = 1; axis < 3 && input.shape && input.shape->rank() == 3; ++axis) {
    if ((*input.shape)[axis] != kFree) shape[axis] = (*input.shape)[axis];
  }
  Tensor mask(DType::kUInt8, shape);
  uint8_t* cell = mask.values<uint8_t>().data();
  for (int64_t row = 0; row < batch * shape[1]; ++row) {
    const int64_t y = row % shape[1] * geometry.input.height / shape[1] - geometry.top;
    for (int64_t column = 0; column < shape[2]; ++column) {
      const int64_t x = column * geometry.input.width / shape[2] - geometry.left;
      *cell++ =
          y >= 0 && y < geometry.resized.height && x >= 0 && x < geometry.resized.width ? 1 : 0;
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

Model taking_levels(const Model& model, const PictureInput& input, const PixelConversion& pixels) {
  const auto channels = static_cast<size_t>(pixels.channel_count());
  return with_level_input(model, {input.index, std::span(pixels.gain).first(channels),
                                  std::span(pixels.offset).first(channels), input.channels_last});
}

Options with_threads(Options options, int threads) {
  options.threads = threads;
  return options;
}

}  // namespace

ModelRunner::ModelRunner(const Model& model, const ModelRole& role, LayeredConfig& config,
                         const Options& options)
    : input_(trusted_input(model, role)),
      preprocess_(read_preprocess_config(config, read_resize_config_for(role, config),
                                         is_float(input_.dtype))),
      // Bytes are a third of the floats to upload, and the device has time to spare.
      sends_levels_(options.device.starts_with("opencl") && is_float(input_.dtype)),
      options_(options),
      predictor_(sends_levels_ ? taking_levels(model, input_, preprocess_.conversion) : model,
                 options),
      raw_outputs_(model.outputs().size()) {}

ModelRunner::ModelRunner(const ModelRunner& other, int threads)
    : input_(other.input_),
      preprocess_(other.preprocess_),
      sends_levels_(other.sends_levels_),
      options_(with_threads(other.options_, threads)),
      predictor_(other.predictor_.model(), options_),
      raw_outputs_(other.raw_outputs_.size()) {}

Tensor ModelRunner::fill_input(std::span<const Image> images,
                               std::span<const ResizeGeometry> geometries) {
  const auto [width, height] = geometries[0].input;
  const auto count = static_cast<int64_t>(images.size());
  const int64_t batch = std::max(input_.batch, count);  // a fixed batch is filled up with zeros
  const int64_t channels = preprocess_.conversion.channel_count();
  const int64_t bytes = geometries[0].input.area() * (sends_levels_ ? 4 : channels * 4);
  require(batch <= limits().tensor_bytes / bytes, "the model's batch of {} is too large", batch);
  std::byte* memory = input_memory_.reserve(batch * bytes);
  std::memset(memory + count * bytes, 0, (batch - count) * bytes);
  for (int64_t i = 0; i < count; ++i) {
    void* slot = memory + i * bytes;
    if (sends_levels_) {
      write_levels(images[i], geometries[i], preprocess_.conversion, static_cast<uint8_t*>(slot));
    } else {
      write_planes(images[i], geometries[i], preprocess_.conversion, static_cast<float*>(slot));
    }
  }
  if (sends_levels_) return Tensor::view(DType::kUInt8, {batch, height, width, 4}, memory);
  const Tensor planes = Tensor::view(DType::kFloat32, {batch, channels, height, width}, memory);
  return convert(input_.channels_last ? to_channels_last(planes) : planes, input_.dtype);
}

std::vector<Tensor> ModelRunner::inputs(std::span<const Image> images,
                                        std::span<const ResizeGeometry> geometries) {
  std::vector<Tensor> inputs;
  for (const TensorInfo& input : predictor_.inputs()) {
    if (inputs.size() == input_.index) {
      inputs.push_back(fill_input(images, geometries));
    } else if (is_pixel_mask(input)) {
      inputs.push_back(pixel_mask(input, geometries[0], std::max<int64_t>(input_.batch, 1)));
    } else {
      inputs.push_back(size_input(input, geometries[0].input));
    }
  }
  return inputs;
}

std::span<const Tensor> ModelRunner::run(std::span<const Image> images,
                                         std::span<const ResizeGeometry> geometries) {
  outputs_.clear();
  predictor_.run_into(inputs(images, geometries), raw_outputs_);
  for (const Tensor& output : raw_outputs_) {
    outputs_.push_back(is_float(output.dtype()) ? convert(output, DType::kFloat32) : output);
  }
  return outputs_;
}

}  // namespace skiff::vision
