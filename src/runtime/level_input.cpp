#include "skiff/level_input.h"

#include <utility>

#include "base/error.h"
#include "builder/arithmetic.h"
#include "builder/shaping.h"
#include "runtime/model_state.h"

namespace skiff {
namespace {

Shape level_shape(const Shape& picture, bool channels_last) {
  if (picture.rank() != 4) return {kFree, kFree, kFree, 4};
  const int height_axis = channels_last ? 1 : 2;
  return {picture[0], picture[height_axis], picture[height_axis + 1], 4};
}

/// The builder's next input, less the padding of its rows.
Var levels_input(Builder& builder, Shape& shape, int64_t row_pixels) {
  if (row_pixels == 0) return builder.input({DType::kUInt8, shape});
  const int64_t width = std::exchange(shape[2], row_pixels);
  require(width != kFree && width <= row_pixels,
          "rows of {} pixels need a model whose width is fixed, and no larger", row_pixels);
  return slice(builder.input({DType::kUInt8, shape}), {0}, {width}, {2});
}

Var normalise(Var levels, const LevelInput& input, DType dtype) {
  const auto channels = static_cast<int64_t>(input.gain.size());
  const auto for_each_channel = [&](std::span<const float> values) {
    return levels.builder().constant(Tensor::copy_of({1, channels, 1, 1}, values));
  };
  const Var planes = transpose(cast(levels, DType::kFloat32), {0, 3, 1, 2});
  const Var values = slice(planes, {0}, {channels}, {1}) * for_each_channel(input.gain) +
                     for_each_channel(input.offset);
  const Var picture = cast(values * minimum(slice(planes, {3}, {4}, {1}), 1), dtype);
  return input.channels_last ? transpose(picture, {0, 2, 3, 1}) : picture;
}

}  // namespace

Model with_level_input(const Model& model, const LevelInput& input) {
  const Network& original = model.state().network;
  require(input.index < original.inputs.size(), "the model has no input {}", input.index);
  require(!input.gain.empty() && input.gain.size() <= 3 && input.gain.size() == input.offset.size(),
          "expected a gain and an offset for each of 1 to 3 channels, found {} and {}",
          input.gain.size(), input.offset.size());
  if (original.check_file) original.check_file();
  Builder builder;
  builder.set_name("normalise");
  Vars inputs;
  Network network = original;
  for (const ValueId id : original.graph.inputs) {
    const Type& type = original.graph.type(id);
    if (inputs.size() != input.index) {
      inputs.push_back(builder.input(type));
      continue;
    }
    Shape shape = level_shape(type.shape, input.channels_last);
    inputs.push_back(normalise(levels_input(builder, shape, input.row_pixels), input, type.dtype));
    network.inputs[input.index] = {original.inputs[input.index].name, DType::kUInt8, shape};
  }
  network.graph = builder.finish(builder.replay(original.graph, inputs));
  return make_model(std::move(network));
}

}  // namespace skiff
