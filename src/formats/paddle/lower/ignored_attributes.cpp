// The attributes and inputs that no importer reads, because inference does not depend on them.
//
//   name     whatever it holds          *end    any name with that end; # stands for a digit
//   name=v   only while it holds v      start*  any name with that start
//
// An empty list or text asks for nothing, so it needs no entry.
#include "base/parse.h"
#include "formats/paddle/lower/families.h"
#include "formats/paddle/name_list.h"

namespace skiff::paddle {
namespace {

struct Ignored {
  std::string_view operators;
  std::string_view names;
};

constexpr Ignored kIgnoredInPaddle[] = {
    // Where an operator came from, and where and when it runs.
    {"*",
     "op_role op_role_var op_namescope op_callstack op_device op_dist_attr struct_name origin_id "
     "stop_gradient persistable trainable chunk_id ipu_index ipu_stage execution_stream "
     "scheduling_priority place place_type force_cpu inplace is_inplace @*"},
    // Paddle's predictor sets this in every operator, whatever the file says.
    {"*", "is_test"},
    // The choice of a kernel and of its precision.
    {"*",
     "use_cudnn use_gpudnn use_xpu use_mkldnn use_onednn use_quantizer use_addto exhaustive_search "
     "workspace_size_MB mkldnn_data_type onednn_data_type force_fp32_output"},
    // What oneDNN's passes could have set, and the parameters of activations that are not fused.
    {"*",
     "fuse_relu=0 fuse_with_relu=0 fuse_brelu=0 fuse_residual_connection=0 fused_output_scale=1 "
     "fuse_activation_scale=1 activation_scale=1 fuse_brelu_threshold fuse_alpha fuse_beta "
     "fuse_activation_alpha fuse_activation_beta activation_alpha activation_beta "
     "fuse_relu_before_depthwise_conv=0 Scale_in=1 Scale_in_eltwise=1 Scale_weights=1 Scale_out=1 "
     "Scale_x=1 Scale_y=1 scale_in=1 scale_weights=1 scale_x=1 scale_y=1 scale_out=1"},
    // The ranges that PaddleSlim notes. Only its own operators round.
    {"*",
     "with_quant_attr skip_quant quantization_type quantize_weight_bits activation_bits bit_length "
     "weight_bits support_int8 enable_int8=0 out_threshold out_min out_max out_scale input_scale "
     "output_scale *#_threshold *#_min *#_max *.min *.max"},

    // For training alone.
    {"*batch_norm", "momentum MomentumTensor"},
    {"dropout rnn", "seed fix_seed Seed DropoutState"},
    {"fake_* moving_average_abs_max_scale *quantize_linear",
     "moving_rate window_size Iter InAccum InState"},
    {"rnn", "dropout_prob"},
    {"gather", "overwrite"},
    {"lookup_table*",
     "sparse is_sparse is_distributed remote_prefetch grad_inplace trainer_id slot epmap "
     "table_names table_class height_sections entry entry_config"},
    {"p_norm", "epsilon"},
    {"read_from_array", "X_W"},

    // The tensors say the same.
    {"cast reduce_* frobenius_norm", "in_dtype"},
    {"repeat_interleave", "output_size"},
    {"rnn", "input_size hidden_size"},
    {"set_value", "dtype"},
    {"slice strided_slice", "infer_flags"},
    {"unstack", "num"},
    // What a block reads, and the operand that an in-place form overwrites.
    {"while conditional_block*", "X Input Cond skip_eager_deletion_vars"},
    {"assign", "Output"},
    {"assign_value fill_constant", "X"},
    {"write_to_array", "Array"},

    // Paddle's kernels do not look at these.
    {"*quantize_linear", "qmin"},
    {"dequantize_linear fake_*", "round_type quant_axis"},
    {"std var", "unbiased"},

    // What Skiff does suits every value.
    {"argsort", "stable"},
    {"deformable_conv*", "im2col_step"},
    {"memcpy", "dst_place_type"},
    {"one_hot*", "allow_out_of_range"},
    {"top_k_v2", "sorted"},
    {"assert print", "Data first_n message summarize is_forward print_*"},

    // Lowered for one value only.
    {"reduce_* frobenius_norm", "out_dtype=-1"},
    {"slice strided_slice", "axes=0 strides=1"},  // of an array
    {"softmax transpose transpose2", "data_format=AnyLayout data_format=NCHW"},
    {"unpool", "unpooling_type=max data_format=NCHW"},
};

/// What is left once lite/unfuse.cpp has taken the attributes that it turns into operators.
constexpr Ignored kIgnoredInLite[] = {
    {"*", "__@kernel_type_attr@__ *_fp16"},
    // The variables hold real values, so their int8 scales have done their work.
    {"*", "enable_int8 enable_int16 *#_scale *_input_scale weight_scale"},
    // These repeat act_type.
    {"*", "fuse_sigmoid fuse_tanh fuse_swish fuse_abs"},
    // Paddle-Lite has no oneDNN kernels.
    {"*", "Scale_* scale_x scale_y scale_out x_data_format y_data_format"},
    {"softmax transpose transpose2", "data_format"},
    // A fusion keeps the attributes of the operator that it began with.
    {"fc mul",
     "x_num_col_dims y_num_col_dims transpose_X transpose_Y trans_x trans_y alpha head_number=1"},
    {"elementwise_* instance_norm scale", "alpha threshold"},
    {"pad2d", "value"},
    // Paddle-Lite's own additions.
    {"group_norm", "channels"},
    {"lrn", "norm_region=AcrossChannels"},
    {"pool2d pool3d", "pad_zero=0"},
    {"prior_box", "prior_num img_w=0 img_h=0"},
};

bool fits_pattern(std::string_view name, std::string_view pattern) {
  if (pattern.starts_with("*#")) {
    pattern.remove_prefix(2);
    if (name.size() <= pattern.size() || !name.ends_with(pattern)) return false;
    const char before = name[name.size() - pattern.size() - 1];
    return before >= '0' && before <= '9';
  }
  if (pattern.starts_with('*')) return name.ends_with(pattern.substr(1));
  if (pattern.ends_with('*')) return name.starts_with(pattern.substr(0, pattern.size() - 1));
  return name == pattern;
}

/// Whether every item is `neutral`, which is a whole number or a text.
bool holds_only(const Attribute& attribute, std::string_view neutral) {
  const auto is_neutral = [&]<class T>(const T& item) {
    if constexpr (std::is_same_v<T, std::string>) {
      return item == neutral;
    } else {
      const std::optional<int> number = parse_integer<int>(neutral);
      return number && item == static_cast<T>(*number);
    }
  };
  return std::visit(
      [&](const auto& list) { return std::all_of(list.begin(), list.end(), is_neutral); },
      attribute);
}

/// `value` is null for an input.
bool is_listed(std::span<const Ignored> table, std::string_view type, std::string_view name,
               const Attribute* value) {
  for (auto [operators, names] : table) {
    // Every operator has a dozen such attributes, so most rows must be passed over quickly.
    if (names.find('*') == std::string_view::npos && names.find(name) == std::string_view::npos)
      continue;
    bool applies = false;
    while (!applies && !operators.empty()) applies = fits_pattern(type, next_word(operators));
    while (applies && !names.empty()) {
      const std::string_view entry = next_word(names);
      const size_t sign = entry.find('=');
      if (!fits_pattern(name, entry.substr(0, sign))) continue;
      if (sign == std::string_view::npos) return true;
      if (value != nullptr && holds_only(*value, entry.substr(sign + 1))) return true;
    }
  }
  return false;
}

}  // namespace

void refuse_unread(const Call& c) {
  const Operator& op = c.op();
  const auto check = [&](std::string_view kind, std::string_view name, const Attribute* value) {
    if (c.was_read(name) || is_listed(kIgnoredInPaddle, op.type, name, value)) return;
    if (c.program().from_lite && is_listed(kIgnoredInLite, op.type, name, value)) return;
    unsupported("its {} '{}' may change the result, and Skiff cannot apply it", kind, name);
  };
  for (const auto& [name, value] : op.attributes) {
    if (!holds_only(value, "")) check("attribute", name, &value);
  }
  for (const auto& [slot, names] : op.inputs) {
    if (!names.empty()) check("input", slot, nullptr);
  }
}

}  // namespace skiff::paddle
