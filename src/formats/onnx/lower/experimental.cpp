// The operators that ONNX called experimental and dropped in opset 10. Converters from Caffe2,
// Core ML and CNTK wrote them, and ONNX Runtime still runs most.
#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {
namespace {

/// One of the activations that recurrent layers name too.
Var named_activation(const Call& node, std::string_view name) {
  const NamedActivation& activation = find_activation(name);
  return activation.apply(node[0], node.number("alpha", activation.alpha),
                          node.number("beta", activation.beta));
}

Var float_list(Builder& builder, const std::vector<float>& values) {
  return builder.constant(Tensor::copy_of({std::ssize(values)}, values));
}

Var image_scaler(const Call& node) {
  const Var scaled = node[0] * node.number("scale", 1);
  const std::vector<float> bias = node.numbers("bias");
  if (bias.empty()) return scaled;
  return scaled + along_axis(cast(float_list(node.builder(), bias), scaled.dtype()), scaled, 1);
}

Var crop_image(const Call& node) {
  const std::vector<int64_t> border = node.integers("border");  // left, top, right, bottom
  const std::vector<int64_t> size = node.integers("scale");     // height, width
  require(border.size() == 4 && (size.empty() || size.size() == 2),
          "'border' must have 4 entries, and 'scale' 2 or none");
  for (const auto* list : {&border, &size}) {
    for (const int64_t n : *list) require(n >= 0 && n <= INT32_MAX, "it cannot crop by {}", n);
  }
  Builder& b = node.builder();
  const Var x = node[0];
  const Var corner = b.integers({border[1], border[0]});
  const Var kept =
      size.empty() ? dims(x, 2) - corner - b.integers({border[3], border[2]}) : b.integers(size);
  // A slice stops at the image's edge, so the reshape checks that the crop lies within it.
  const Var shape = concat({dims(x, 0, 2), select(less(kept, 0), -2, kept)}, 0);
  return reshape(slice(x, corner, corner + kept, {2, 3}), shape);
}

/// The shape of a Caffe2 filler: an attribute, the input's shape, or the input's values.
Var filler_shape(const Call& node) {
  Builder& b = node.builder();
  const std::vector<int64_t> shape = node.integers("shape");
  const Var extra = b.integers(node.integers("extra_shape"));
  const bool input_as_shape = node.flag("input_as_shape");
  if (!node.optional(0)) return concat({b.integers(shape), extra}, 0);
  require(shape.empty(), "it has both an input and the attribute 'shape'");
  return concat({input_as_shape ? cast(node[0], DType::kInt64) : shape_of(node[0]), extra}, 0);
}

Var constant_fill(const Call& node) {
  return filled(node.builder(), filler_shape(node), node.number("value", 0),
                node.dtype("dtype", DType::kFloat32));
}

Var given_tensor_fill(const Call& node) {
  return reshape(float_list(node.builder(), node.numbers("values")), filler_shape(node));
}

/// The state [1,N,D], the gates [1,N,3D] (reset, update, candidate), lengths [N] and the step.
Var gru_unit(const Call& node) {
  const Var state = node[0];
  const Var width = dim(state, -1);
  const auto gate = [&](int index) {
    return slice(node[1], width * index, width * (index + 1), {-1});
  };
  const Var update = apply(Fn::kSigmoid, gate(1));
  const Var next = state * update + apply(Fn::kTanh, gate(2)) * (1 - update);
  const Var goes_on = less(as_scalar(cast(node[3], DType::kInt64)), cast(node[2], DType::kInt64));
  return select(reshape(goes_on, {-1, 1}), next,
                node.flag("drop_states") ? Operand(0) : Operand(state));
}

constexpr OperatorImporter kExperimental[] = {
    {"Affine", [](const Call& n) { return named_activation(n, "Affine"); }},
    {"ConstantFill", constant_fill},
    {"Crop", crop_image},
    {"DynamicSlice", [](const Call& n) { return slice(n[0], n[1], n[2], n.optional(3)); }},
    {"GRUUnit", gru_unit},
    {"GivenTensorFill", given_tensor_fill},
    {"ImageScaler", image_scaler},
    {"ParametricSoftplus", [](const Call& n) { return named_activation(n, "ParametricSoftplus"); }},
    {"Scale", [](const Call& n) { return n[0] * n.number("scale", 1); }},
    {"ScaledTanh", [](const Call& n) { return named_activation(n, "ScaledTanh"); }},
};

}  // namespace

OperatorImporters experimental_importers() { return kExperimental; }

}  // namespace skiff::onnx
