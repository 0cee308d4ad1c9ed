// Undoes Paddle-Lite's optimiser. Each operator becomes a short chain of Paddle's own:
//
//   [dequantize its weights] -> the bare operator -> [activation] -> [residual] -> [round to int8]
//
// Every link after the first rewrites the same variable. A tensor that Paddle-Lite holds in int8 is
// held here as the real values that those integers stand for, as in a PaddleSlim model.
#include <utility>

#include "base/convert.h"
#include "formats/paddle/lite/containers.h"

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

/// The attribute's values; none if it is absent or of another kind.
template <class List>
List values_of(const Operator& op, std::string_view name) {
  const auto found = op.attributes.find(name);
  const List* list = found == op.attributes.end() ? nullptr : std::get_if<List>(&found->second);
  return list == nullptr ? List() : *list;
}

template <class List>
typename List::value_type first_of(const Operator& op, std::string_view name) {
  const List list = values_of<List>(op, name);
  return list.empty() ? typename List::value_type() : list[0];
}

Strings slot_of(const ByName<Strings>& slots, std::string_view name) {
  const auto found = slots.find(name);
  return found == slots.end() ? Strings() : found->second;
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
    is_opencl = parts[2] == "5";
    is_int8 = parts[3] == "2";
  }

  std::string alias;
  bool is_opencl;
  bool is_int8;
};

/// The axis of an operator's quantised weights, or bias, that their scales run along.
/// Weight-only quantisation takes a matrix's columns even where the product transposes it.
int channel_axis(const Operator& op, const Shape& shape, bool weight_only) {
  if (shape.rank() < 2) return 0;
  if (op.type.ends_with("_transpose")) return shape[1] == 1 ? 0 : 1;
  const bool transposed = !weight_only && (first_of<Ints>(op, "trans_y") != 0 ||
                                           first_of<Ints>(op, "transpose_Y") != 0);
  return op.inputs.contains("Filter") || transposed ? 0 : 1;
}

class Unfuser {
 public:
  explicit Unfuser(Program& program) : program_(program) {}

  void unfuse(Block& block) {
    for (Operator& op : std::exchange(block.operators, {})) {
      chain_ = &block.operators;
      unfuse(std::move(op));
    }
  }

 private:
  void unfuse(Operator op) {
    if (op.type == "subgraph" || op.type.starts_with("__xpu__") || op.type == "sparse_conv2d") {
      unsupported(
          "its operator '{}' holds weights in one accelerator's or kernel's own form: open "
          "the Paddle model that the file was made from",
          op.type);
    }
    for (auto& [slot, names] : op.inputs) {
      for (std::string& name : names) {
        if (const auto found = copies_.find(name); found != copies_.end()) name = found->second;
      }
    }
    for (const auto& [slot, names] : op.outputs) {
      for (const std::string& name : names) copies_.erase(name);
    }
    const Strings outputs = slot_of(op.outputs, op.outputs.contains("Output") ? "Output"
                                                : op.type == "instance_norm"  ? "Y"
                                                                              : "Out");
    if (op.type == "feed" || op.type == "fetch" || outputs.size() != 1) {
      chain_->push_back(std::move(op));
      return;
    }
    result_ = outputs[0];
    if (op.type.starts_with("io_copy") || op.type.starts_with("layout") ||
        op.type.starts_with("calib")) {
      convert(op);
      return;
    }
    dequantize_weights(op);
    const Operator fused = op;
    // The residual may be the very variable that the operator overwrites.
    if (op.attributes.contains("fuse_elementwise_op_type")) {
      add("assign", slot_of(op.inputs, "SecondInput"), result_ + "/residual");
    }
    chain_->push_back(stripped(std::move(op)));
    add_tail(fused);
    add_rounding(fused);
  }

  static Operator stripped(Operator op) {
    constexpr std::string_view kPrefix = "fusion_";
    constexpr std::string_view kSuffix = "_activation";
    if (op.type.starts_with("fusion_elementwise_") && op.type.ends_with(kSuffix)) {
      op.type = op.type.substr(kPrefix.size(), op.type.size() - kPrefix.size() - kSuffix.size());
    }
    // What was a matmul multiplies along the last axis, whatever the rank turns out to be.
    if (op.type == "fc" && first_of<Strings>(op, "op_type").starts_with("matmul")) {
      op.attributes["in_num_col_dims"] = Ints{-1};
    }
    op.attributes.erase("activation_type");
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

  /// Moves between devices and layouts mean nothing here, and nor do those between kinds of float.
  void convert(const Operator& op) {
    const Strings source =
        slot_of(op.inputs, op.inputs.contains("InputArray") ? "InputArray" : "Input");
    require(source.size() == 1, "the program is damaged: a {} has no input", op.type);
    const std::string alias = op.type.starts_with("calib") ? Kernel(op).alias : "";
    if (alias.empty() && program_.parameters.contains(source[0])) copies_[result_] = source[0];
    add("assign", source, result_);
    constexpr std::pair<std::string_view, int64_t> kCasts[] = {
        {"_to_int32", 2}, {"_to_int64", 3}, {"int32_to_fp32", 5}, {"int64_to_fp32", 5}};
    for (const auto& [ending, code] : kCasts) {
      if (alias.ends_with(ending)) then("cast").attributes["out_dtype"] = Ints{code};
    }
    if (alias.ends_with("_to_int8")) round_to_int8(first_of<Floats>(op, "scale"));
  }

  void dequantize_weights(Operator& op) {
    for (auto& [slot, names] : op.inputs) {
      const auto stored =
          names.size() == 1 ? program_.parameters.find(names[0]) : program_.parameters.end();
      if (stored == program_.parameters.end()) continue;
      const bool is_wide = stored->second.dtype() == DType::kInt16;
      if (!is_wide && stored->second.dtype() != DType::kInt8) continue;
      // Weight-only quantisation, then int8 since Paddle-Lite 2.7, then int8 before it.
      Floats scales = values_of<Floats>(op, names[0] + "_quant_scale");
      const bool weight_only = !scales.empty();
      if (scales.empty()) scales = values_of<Floats>(op, slot + "0_scale");
      if (scales.empty()) scales = values_of<Floats>(op, "weight_scale");
      if (scales.empty()) continue;

      const int axis = channel_axis(op, stored->second.shape(), weight_only);
      if (std::equal(scales.begin() + 1, scales.end(), scales.begin())) scales.resize(1);
      const std::string real = skiff::format("{}/real/{}", names[0], program_.parameters.size());
      chain_->push_back(
          {"dequantize_linear",
           {{"X", names}, {"Scale", thresholds(scales, is_wide ? kInt16Range : kInt8Range)}},
           {{"Y", {real}}},
           {{"quant_axis", Ints{axis}}, {"bit_length", Ints{is_wide ? 16 : 8}}}});
      names = {real};
    }
  }

  void activate(const std::string& activation, const Operator& fused) {
    if (activation.empty()) return;
    Operator& op = then(activation);
    for (const FusedAttribute& row : kFusedAttributes) {
      const auto found = fused.attributes.find(row.fused_name);
      if (row.activation == activation && found != fused.attributes.end()) {
        op.attributes[std::string(row.own_name)] = found->second;
      }
    }
    if (activation == "prelu") {
      op.inputs["Alpha"] = slot_of(fused.inputs, fused.type == "fc" ? "Alpha" : "Prelu_alpha");
    }
  }

  void scale_by(const Operator& fused, std::string_view factor, std::string_view bias) {
    then("scale").attributes = {{"scale", values_of<Floats>(fused, factor)},
                                {"bias", values_of<Floats>(fused, bias)}};
  }

  void add_tail(const Operator& fused) {
    const auto flag = [&](std::string_view name) { return first_of<Ints>(fused, name) != 0; };
    if (flag("fuse_scale")) scale_by(fused, "scale", "bias");
    if (flag("with_act") || fused.type.starts_with("fusion_elementwise_")) {
      activate(first_of<Strings>(fused, "act_type"), fused);
    } else if (flag("fuse_relu")) {
      then("relu");
    }
    activate(first_of<Strings>(fused, "activation_type"), fused);
    activate(first_of<Strings>(fused, "scale_activation_type"), {});
    if (flag("fuse_scaleact")) scale_by(fused, "scale1", "bias1");
    if (flag("fuse_greater_than")) then("cast").attributes["out_dtype"] = Ints{5};

    const std::string residual = first_of<Strings>(fused, "fuse_elementwise_op_type");
    if (residual.empty()) return;
    const bool with_relu = residual == "fusion_elementwise_add_activation";
    then(with_relu ? "elementwise_add" : residual).inputs["Y"] = {result_ + "/residual"};
    if (with_relu) then("relu");
  }

  void add_rounding(const Operator& fused) {
    const Kernel kernel(fused);
    if (!kernel.is_int8 || kernel.alias.find("fp") != std::string::npos) return;
    for (const std::string_view name : {"Output0_scale", "Out0_scale", "output_scale"}) {
      if (const double scale = first_of<Floats>(fused, name); scale > 0)
        return round_to_int8(scale);
    }
  }

  Program& program_;
  std::vector<Operator>* chain_ = nullptr;
  std::string result_;          ///< the variable that the operator in hand writes
  ByName<std::string> copies_;  ///< for a parameter's copy on a device: the parameter
};

}  // namespace

bool is_made_for_opencl(const Program& program) {
  for (const Block& block : program.blocks) {
    for (const Operator& op : block.operators) {
      if (Kernel(op).is_opencl) return true;
    }
  }
  return false;
}

void unfuse(Program& program) {
  Unfuser unfuser(program);
  for (Block& block : program.blocks) unfuser.unfuse(block);
}

}  // namespace skiff::paddle::lite
