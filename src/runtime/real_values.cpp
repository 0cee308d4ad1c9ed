#include "skiff/real_values.h"

#include "base/error.h"
#include "builder/builder.h"
#include "runtime/model_state.h"

namespace skiff {
namespace {

/// Makes the input or output float32, and gives the Quantize for the type that it had.
op::Quantize declare_real(std::vector<TensorInfo>& infos, size_t index) {
  require(index < infos.size(), "the model has no input or output {}", index);
  const DType dtype = infos[index].dtype;
  require(!is_float(dtype) && dtype != DType::kBool && size_of(dtype) <= 2,
          "'{}' is {}, which holds no levels", infos[index].name, dtype);
  infos[index].dtype = DType::kFloat32;
  const int64_t count = int64_t{1} << 8 * size_of(dtype);
  const int64_t least = is_signed_integer(dtype) ? -count / 2 : 0;
  return {dtype, least, least + count - 1};
}

Var rescaled(Op op, Var x, const LevelScale& levels, DType dtype) {
  Builder& builder = x.builder();
  return builder.add(std::move(op),
                     {x, builder.scalar(levels.scale), builder.scalar(levels.zero_point, dtype)});
}

}  // namespace

Model with_real_values(const Model& model, std::span<const LevelScale> inputs,
                       std::span<const LevelScale> outputs) {
  if (inputs.empty() && outputs.empty()) return model;
  Network network = model.state().network;
  if (network.check_file) network.check_file();
  Builder builder;
  builder.set_name("input");
  Vars arguments;
  for (const ValueId id : network.graph.inputs) {
    Type type = network.graph.type(id);
    const auto levels = std::find_if(inputs.begin(), inputs.end(), [&](const LevelScale& one) {
      return one.index == arguments.size();
    });
    if (levels == inputs.end()) {
      arguments.push_back(builder.input(type));
      continue;
    }
    const op::Quantize quantize = declare_real(network.inputs, levels->index);
    type.dtype = DType::kFloat32;
    arguments.push_back(rescaled(quantize, builder.input(type), *levels, quantize.dtype));
  }
  Vars results = builder.replay(network.graph, arguments);
  builder.set_name("output");
  for (const LevelScale& levels : outputs) {
    const DType dtype = declare_real(network.outputs, levels.index).dtype;
    results[levels.index] = rescaled(op::Dequantize{}, results[levels.index], levels, dtype);
  }
  network.graph = builder.finish(results);
  return make_model(std::move(network));
}

}  // namespace skiff
