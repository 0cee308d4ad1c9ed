// Undoes Paddle-Lite's optimiser. Each operator becomes a short chain of Paddle's own:
//
//   [dequantize its weights] -> the bare operator -> [activation] -> [residual] -> [round to int8]
//
// Every link after the first rewrites the same variable. A tensor that Paddle-Lite holds in int8 is
// held here as the real values that those integers stand for, as in a PaddleSlim model.
//
// What becomes a link is taken off the operator. So nothing is copied twice, however many slots
// could refer to it, and whatever is not understood stays there to be refused.
#include <utility>

#include "base/convert.h"
#include "formats/paddle/lite/containers.h"
#include "formats/paddle/name_list.h"

namespace skiff::paddle::lite {
namespace {

constexpr double kInt8Range = 127;
constexpr double kInt16Range = 32767;

/// Where a fused activation keeps an attribute of the operator that it once was.
struct FusedAttribute {
  std::string_view activation;
  std::string_view own_name;
  std::string_view fused_name;
};

// Convolutions have a name for each; the other operators call the one that they need `alpha`.
constexpr auto kFusedAttributes = std::to_array<FusedAttribute>({
    {"relu6", "threshold", "alpha"},
    {"relu6", "threshold", "fuse_brelu_threshold"},
    {"leaky_relu", "alpha", "alpha"},
    {"leaky_relu", "alpha", "leaky_relu_alpha"},
    {"hard_swish", "threshold", "hard_swish_threshold"},
    {"hard_swish", "scale", "hard_swish_scale"},
    {"hard_swish", "offset", "hard_swish_offset"},
    {"hard_sigmoid", "slope", "slope"},
    {"hard_sigmoid", "offset", "offset"},
    {"swish", "beta", "swish_scale"},
    {"prelu", "mode", "prelu_mode"},
});

/// The attribute's first value; a default one if it is absent or of another kind.
template <class List>
typename List::value_type first_of(const Operator& op, std::string_view name) {
  const auto found = op.attributes.find(name);
  const List* list = found == op.attributes.end() ? nullptr : std::get_if<List>(&found->second);
  return list == nullptr || list->empty() ? typename List::value_type() : list->front();
}

/// Removes an attribute and returns its values. One of another kind stays.
template <class List>
List take_values(Operator& op, std::string_view name) {
  const auto found = op.attributes.find(name);
  if (found == op.attributes.end() || !std::holds_alternative<List>(found->second)) return {};
  return std::get<List>(std::move(op.attributes.extract(found).mapped()));
}

template <class List>
typename List::value_type take_value(Operator& op, std::string_view name) {
  const List list = take_values<List>(op, name);
  require(list.size() <= 1, "the {} of a {} should be one value", name, op.type);
  return list.empty() ? typename List::value_type() : list[0];
}

Strings take_input(Operator& op, const std::string& slot) {
  auto entry = op.inputs.extract(slot);
  return entry ? std::move(entry.mapped()) : Strings();
}

/// The kernel that the optimiser chose: "conv2d/int8_out/4/2/1" is type, alias, target, precision
/// and layout.
struct Kernel {
  explicit Kernel(const Operator& op) {
    const std::string text = first_of<Strings>(op, "__@kernel_type_attr@__");
    Strings parts(1);
    for (const char c : text) c == '/' ? void(parts.emplace_back()) : parts.back().push_back(c);
    parts.resize(5);
    alias = parts[1];
    is_x86 = parts[2] == "2";
    is_opencl = parts[2] == "5";
    is_int8 = parts[3] == "2";
  }

  std::string alias;
  bool is_x86;
  bool is_opencl;
  bool is_int8;
};

/// The axis of an operator's quantised weights, or bias, that their scales run along.
/// Weight-only quantisation takes a matrix's columns even where the MatMul transposes it.
int channel_axis(const Operator& op, const Shape& shape, bool weight_only) {
  if (shape.rank() < 2) return 0;
  if (op.type.ends_with("_transpose")) return shape[1] == 1 ? 0 : 1;
  const bool transposed =
      !weight_only && op.type.starts_with("matmul") &&
      (first_of<Ints>(op, "trans_y") != 0 || first_of<Ints>(op, "transpose_Y") != 0);
  return op.inputs.contains("Filter") || transposed ? 0 : 1;
}

class Unfuser {
 public:
  Unfuser(ProgramDesc& program, std::string_view optimizer)
      : program_(program), optimizer_(optimizer) {}

  void unfuse(Block& block) {
    for (Operator& op : std::exchange(block.operators, {})) {
      chain_ = &block.operators;
      unfuse(std::move(op));
    }
  }

 private:
  using Parameter = ByName<Tensor>::value_type;

  bool has_private_weights(const Operator& op) const {
    // That release alone shifted the bias to suit its kernel's unsigned inputs.
    const Kernel kernel(op);
    const bool shifted = optimizer_.starts_with("v2.10") && kernel.is_x86 && kernel.is_int8 &&
                         is_among(op.type, "conv2d depthwise_conv2d conv2d_transpose fc");
    return shifted || is_among(op.type, "subgraph sparse_conv2d") || op.type.starts_with("__xpu__");
  }

  /// The parameter that a variable is, or is a copy of; else null.
  const Parameter* parameter_in(const std::string& name) const {
    if (const auto copy = copies_.find(name); copy != copies_.end()) return copy->second;
    const auto found = program_.parameters.find(name);
    return found == program_.parameters.end() ? nullptr : &*found;
  }

  void unfuse(Operator op) {
    if (has_private_weights(op)) {
      unsupported(
          "its operator '{}' holds weights in one accelerator's or kernel's own form: open "
          "the Paddle model that the file was made from",
          op.type);
    }
    for (const auto& [slot, names] : op.outputs) {
      for (const std::string& name : names) copies_.erase(name);
    }
    const Strings outputs = names_in(op.outputs, op.outputs.contains("Output") ? "Output"
                                                 : op.type == "instance_norm"  ? "Y"
                                                                               : "Out");
    if (is_port(op) || outputs.size() != 1) {
      chain_->push_back(std::move(op));
      return;
    }
    result_ = outputs[0];
    if (op.type.starts_with("io_copy") || op.type.starts_with("layout") ||
        op.type.starts_with("calib")) {
      convert(std::move(op));
      return;
    }
    dequantize_weights(op);
    // The residual may be the very variable that the operator overwrites.
    if (!first_of<Strings>(op, "fuse_elementwise_op_type").empty()) {
      add("assign", take_input(op, "SecondInput"), result_ + "/residual");
    }
    // The optimiser removed a reshape to two axes from before this softmax.
    if (take_value<Ints>(op, "eleminate_success") != 0) {
      add("reshape2", take_input(op, "X"), result_).attributes["shape"] = Ints{0, 0};
      op.inputs["X"] = {result_};
    }
    const auto place = std::ssize(*chain_);
    add_tail(op);
    add_quantization(op);
    chain_->insert(chain_->begin() + place, stripped(std::move(op)));
  }

  static Operator stripped(Operator op) {
    constexpr std::string_view kPrefix = "fusion_";
    constexpr std::string_view kSuffix = "_activation";
    if (op.type.starts_with("fusion_elementwise_") && op.type.ends_with(kSuffix)) {
      op.type = op.type.substr(kPrefix.size(), op.type.size() - kPrefix.size() - kSuffix.size());
    }
    // What was a matmul multiplies along the last axis, whatever the rank turns out to be.
    if (op.type == "fc" && take_value<Strings>(op, "op_type").starts_with("matmul")) {
      op.attributes["in_num_col_dims"] = Ints{-1};
    }
    return op;
  }

  Operator& add(std::string type, Strings x, const std::string& out) {
    return chain_->emplace_back(Operator{std::move(type), {{"X", std::move(x)}}, {{"Out", {out}}}});
  }
  Operator& then(std::string type) { return add(std::move(type), {result_}, result_); }

  /// A new parameter that holds `scales` as PaddleSlim would: times the largest integer.
  Strings thresholds(Floats scales, double range) {
    for (double& scale : scales) scale *= range;
    std::string name = format("/threshold/{}", program_.parameters.size());
    program_.parameters[name] = from_doubles(DType::kFloat32, {std::ssize(scales)}, scales);
    return {std::move(name)};
  }

  void round_to_int8(double scale) {
    Operator& op = then("fake_quantize_dequantize_moving_average_abs_max");
    op.inputs["InScale"] = thresholds({scale}, kInt8Range);
  }

  void add_dequantization(Strings stored, const std::string& real, Floats scales, int axis,
                          bool is_wide) {
    if (std::equal(scales.begin() + 1, scales.end(), scales.begin())) scales.resize(1);
    chain_->push_back(
        {"dequantize_linear",
         {{"X", std::move(stored)},
          {"Scale", thresholds(std::move(scales), is_wide ? kInt16Range : kInt8Range)}},
         {{"Y", {real}}},
         {{"quant_axis", Ints{axis}}, {"bit_length", Ints{is_wide ? 16 : 8}}}});
  }

  /// Moves between devices and layouts mean nothing here, and nor do those between kinds of float.
  void convert(Operator op) {
    const Strings source =
        take_input(op, op.inputs.contains("InputArray") ? "InputArray" : "Input");
    require(source.size() == 1, "the program is damaged: a {} has no input", op.type);
    if (take_value<Ints>(op, "process_type") == 1) {
      unsupported(
          "its {} scales 8-bit pictures on the GPU (process_type 1): open the Paddle model that "
          "the file was made from",
          op.type);
    }
    const bool converts = op.type.starts_with("calib");
    const std::string alias = Kernel(op).alias;
    const double scale = converts ? take_value<Floats>(op, "scale") : 0;
    const Parameter* parameter = parameter_in(source[0]);
    add("assign", source, result_).attributes = std::move(op.attributes);
    chain_->back().inputs.merge(op.inputs);
    if (!converts) {
      if (parameter != nullptr) copies_[result_] = parameter;
      return;
    }
    const size_t middle = alias.find("_to_");
    const std::string from = alias.substr(0, middle);
    const std::string to = middle == std::string::npos ? "" : alias.substr(middle + 4);
    constexpr std::string_view kTypes = "fp16 fp32 int8 int32 int64";
    if (!is_among(from, kTypes) || !is_among(to, kTypes)) {
      unsupported("its {} converts by the kernel '{}'", op.type, alias);
    }
    if (to == "int8") {
      round_to_int8(scale);
    } else if (from == "int8" && parameter != nullptr) {
      add_dequantization({result_}, result_, {scale}, 0, false);
    } else if (to.starts_with("int") || is_among(from, "int32 int64")) {
      then("cast").attributes["out_dtype"] = Ints{to == "int32" ? 2 : to == "int64" ? 3 : 5};
    }
  }

  void dequantize_weights(Operator& op) {
    // By the name of the parameter, which may be far longer than the operator.
    constexpr std::string_view kEnding = "_quant_scale";
    ByName<std::string> weight_only_scales;
    for (const auto& [name, value] : op.attributes) {
      if (name.ends_with(kEnding))
        weight_only_scales[name.substr(0, name.size() - kEnding.size())] = name;
    }
    for (auto& [slot, names] : op.inputs) {
      const Parameter* parameter = names.size() == 1 ? parameter_in(names[0]) : nullptr;
      if (parameter == nullptr) continue;
      const Tensor& stored = parameter->second;
      const bool is_wide = stored.dtype() == DType::kInt16;
      // Weight-only quantisation, then int8 since Paddle-Lite 2.7, then int8 before it.
      Floats scales;
      if (auto entry = weight_only_scales.extract(parameter->first)) {
        scales = take_values<Floats>(op, entry.mapped());
      }
      if (!is_wide && stored.dtype() != DType::kInt8) continue;
      const bool weight_only = !scales.empty();
      const bool is_weight = is_among(slot, "Filter W Y");
      if (scales.empty()) scales = take_values<Floats>(op, slot + "0_scale");
      if (is_weight) {
        Floats older = take_values<Floats>(op, "weight_scale");
        if (scales.empty()) scales = std::move(older);
      }
      if (scales.empty()) {
        require(!is_weight || (!op.attributes.contains("quantize_weight_bits") &&
                               first_of<Ints>(op, "enable_int8") == 0),
                "the program is damaged: the quantised {} of a {} has no scales", slot, op.type);
        continue;
      }
      const std::string real = skiff::format("/real/{}", program_.parameters.size());
      add_dequantization(std::exchange(names, {real}), real, std::move(scales),
                         channel_axis(op, stored.shape(), weight_only), is_wide);
    }
  }

  void activate(const std::string& activation, Operator& fused) {
    if (activation.empty()) return;
    if (!is_among(
            activation,
            "abs gelu hard_sigmoid hard_swish leaky_relu prelu relu relu6 sigmoid swish tanh")) {
      unsupported("its {} has the fused activation '{}'", fused.type, activation);
    }
    Operator& op = then(activation);
    for (const FusedAttribute& row : kFusedAttributes) {
      if (row.activation != activation) continue;
      if (auto entry = fused.attributes.extract(std::string(row.fused_name))) {
        op.attributes[std::string(row.own_name)] = std::move(entry.mapped());
      }
    }
    if (activation == "prelu") {
      op.inputs["Alpha"] = take_input(fused, fused.type == "fc" ? "Alpha" : "Prelu_alpha");
    }
  }

  void scale_by(Operator& fused, std::string_view factor, std::string_view bias) {
    then("scale").attributes = {{"scale", take_values<Floats>(fused, factor)},
                                {"bias", take_values<Floats>(fused, bias)}};
  }

  void add_tail(Operator& fused) {
    const auto flag = [&](std::string_view name) { return take_value<Ints>(fused, name) != 0; };
    const auto text = [&](std::string_view name) { return take_value<Strings>(fused, name); };
    if (flag("fuse_scale")) scale_by(fused, "scale", "bias");
    const std::string first = text("act_type");
    const std::string second = text("activation_type");
    const bool plain_relu = flag("fuse_relu");
    if (flag("with_act") || fused.type.starts_with("fusion_elementwise_")) {
      activate(first, fused);
    } else if (plain_relu && second != "relu") {
      then("relu");
    }
    activate(second, fused);
    activate(text("scale_activation_type"), fused);
    if (flag("fuse_scaleact")) scale_by(fused, "scale1", "bias1");
    if (flag("fuse_greater_than")) then("cast").attributes["out_dtype"] = Ints{5};

    const std::string residual = text("fuse_elementwise_op_type");
    if (residual.empty()) return;
    if (!is_among(residual, "elementwise_add fusion_elementwise_add_activation")) {
      unsupported("its {} has the fuse_elementwise_op_type '{}'", fused.type, residual);
    }
    then("elementwise_add").inputs["Y"] = {result_ + "/residual"};
    if (residual != "elementwise_add") then("relu");
  }

  void add_quantization(const Operator& fused) {
    const Kernel kernel(fused);
    if (!kernel.is_int8 || kernel.alias.find("fp") != std::string::npos) return;
    for (const std::string_view name : {"Output0_scale", "Out0_scale", "output_scale"}) {
      if (const double scale = first_of<Floats>(fused, name); scale > 0)
        return round_to_int8(scale);
    }
  }

  ProgramDesc& program_;
  std::string_view optimizer_;
  std::vector<Operator>* chain_ = nullptr;
  std::string result_;               ///< the variable that the operator in hand writes
  ByName<const Parameter*> copies_;  ///< for a parameter's copy on a device: the parameter
};

}  // namespace

bool is_made_for_opencl(const ProgramDesc& program) {
  for (const Block& block : program.blocks) {
    for (const Operator& op : block.operators) {
      if (Kernel(op).is_opencl) return true;
    }
  }
  return false;
}

void unfuse(ProgramDesc& program, std::string_view optimizer) {
  Unfuser unfuser(program, optimizer);
  for (Block& block : program.blocks) unfuser.unfuse(block);
}

}  // namespace skiff::paddle::lite
