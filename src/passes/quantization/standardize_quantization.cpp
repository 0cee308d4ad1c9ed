// Brings the many ways of writing a quantised model to one, and changes no result:
//
// - Quantize and Dequantize take the standard form of quantized.h wherever they can. A uint8 tensor
//   gets an int8 twin that is 128 less, and is itself computed only where it is an output.
// - Two that do the same to one tensor become one.
// - A Dequantize moves below the nodes that only pick elements, to meet the layer that reads it.
// - Dequantised constants become floats, unless they are bytes, as weights are.
#include <cmath>
#include <map>

#include "base/convert.h"
#include "base/math.h"
#include "builder/arithmetic.h"
#include "builder/shaping.h"
#include "passes/passes.h"
#include "passes/quantization/quantized.h"
#include "reference/evaluate.h"

namespace skiff::passes {
namespace {

constexpr int kUnsignedOffset = 128;

bool is_byte(DType dtype) { return dtype == DType::kInt8 || dtype == DType::kUInt8; }

int offset_of(DType dtype) { return dtype == DType::kUInt8 ? kUnsignedOffset : 0; }

/// The one value of a constant, which some files repeat for each channel.
std::optional<double> single_value(Var x) {
  const Tensor known = x.constant();
  if (!known || known.elements() == 0) return std::nullopt;
  const std::vector<double> values = to_doubles(known);
  const bool same = std::equal(values.begin() + 1, values.end(), values.begin());
  return same ? std::optional(values[0]) : std::nullopt;
}

/// The parameters of the int8 form of a tensor of type `dtype`.
std::optional<QuantParams> signed_params(DType dtype, Var scales, Var zero_point) {
  if (!is_byte(dtype) || scales.dtype() != DType::kFloat32) return std::nullopt;
  const double scale = single_value(scales).value_or(0);
  const double zero = (zero_point ? single_value(zero_point).value_or(NAN) : 0) - offset_of(dtype);
  const bool whole = zero == std::clamp<double>(std::trunc(zero), INT8_MIN, INT8_MAX);
  if (!whole || scale < 0 || !std::isnormal(static_cast<float>(scale))) return std::nullopt;
  return QuantParams{static_cast<float>(scale), static_cast<int8_t>(zero)};
}

Var shifted_bytes(Var x, double amount, DType dtype) {
  return cast(cast(x, DType::kFloat32) + amount, dtype);
}

class Standardizer {
 public:
  explicit Standardizer(const Graph& graph, Builder& builder) : graph_(graph), builder_(builder) {}

  std::optional<Vars> operator()(const Node& node, const Vars& in) {
    Var result;
    if (const auto* quantize_op = node.as<op::Quantize>()) {
      result = quantized(*quantize_op, in);
    } else if (node.is<op::Dequantize>()) {
      result = dequantized(in);
    } else if (node.is<op::ShapeOf>()) {
      result = shape_of(bytes_behind(in[0]));
    } else if (node.is<op::Map>()) {
      result = cast_to_floats(*node.as<op::Map>(), in);
    } else if (node.is<op::Transpose>() && weights_.contains(in[0])) {
      result = transposed_weights(node.op, weights_.at(in[0]));
    } else if (picks_elements(node) || pads_with(graph_, node) == 0) {
      const bool is_twinned = in[0].dtype() == DType::kUInt8 && twins_.contains(in[0]);
      result = is_twinned ? pick_unsigned(node, in) : pick_real(node, in);
    }
    return result ? std::optional(Vars{result}) : std::nullopt;
  }

 private:
  /// What a float tensor was dequantised from.
  using Dequantized = std::pair<Var, QuantParams>;

  Var quantized(const op::Quantize& quantize_op, const Vars& in) {
    const std::optional<QuantParams> params = signed_params(quantize_op.dtype, in[1], in[2]);
    const int offset = offset_of(quantize_op.dtype);
    if (!params || in[0].dtype() != DType::kFloat32 || quantize_op.min - offset < INT8_MIN ||
        quantize_op.max - offset > INT8_MAX) {
      return {};
    }
    const Quantization quantization{*params, static_cast<int8_t>(quantize_op.min - offset),
                                    static_cast<int8_t>(quantize_op.max - offset),
                                    quantize_op.ties_away};
    Var& bytes = quantized_[{in[0], quantization}];
    if (!bytes) bytes = quantize(in[0], quantization);
    if (offset == 0) twins_[bytes] = bytes;
    return offset == 0 ? bytes : unsigned_form(bytes);
  }

  Var dequantized(const Vars& in) {
    const bool known = std::all_of(in.begin(), in.end(), [](Var x) { return !x || x.constant(); });
    if (known && !is_byte(in[0].dtype())) {
      const std::array operands{in[0].constant(), in[1].constant(),
                                in[2] ? in[2].constant() : Tensor()};
      return builder_.constant(reference::evaluate(op::Dequantize{}, operands)[0]);
    }
    if (const std::optional<QuantParams> params = signed_params(in[0].dtype(), in[1], in[2])) {
      return real_form({signed_form(in[0]), *params});
    }
    if (!known) return {};
    const Var weights = builder_.add_multi(op::Dequantize{}, in)[0];
    weights_[weights] = in;
    return weights;
  }

  /// Paddle's older files feed a layer the quantised values themselves, as floats.
  Var cast_to_floats(const op::Map& map, const Vars& in) {
    const std::vector<Term>& terms = map.expr.terms;
    const bool casts = terms.size() == 2 && terms[1].fn == Fn::kCast && in.size() == 1 &&
                       terms[1].dtype == DType::kFloat32;
    if (!casts || !twins_.contains(in[0])) return {};
    return real_form({twins_.at(in[0]), {1, static_cast<int8_t>(-offset_of(in[0].dtype()))}});
  }

  Var transposed_weights(const Op& transposition, Vars operands) {
    const int rank = operands[0].rank();
    for (Var& operand : operands) {
      if (!operand) continue;
      while (operand.rank() < rank) operand = unsqueeze(operand, {0});
      operand = builder_.add(transposition, {operand});
    }
    return dequantized(operands);
  }

  Var pick_unsigned(const Node& node, Vars in) {
    for (size_t slot = 0; slot < picked_operands(node); ++slot) in[slot] = signed_form(in[slot]);
    if (node.is<op::Pad>()) in[2] = builder_.scalar(-kUnsignedOffset, DType::kInt8);
    return unsigned_form(builder_.add_multi(node.op, in)[0]);
  }

  Var pick_real(const Node& node, Vars in) {
    std::optional<QuantParams> params;
    for (size_t slot = 0; slot < picked_operands(node); ++slot) {
      const auto source = sources_.find(in[slot]);
      if (source == sources_.end() || (params && params != source->second.second)) return {};
      std::tie(in[slot], params) = source->second;
    }
    if (node.is<op::Pad>()) in[2] = builder_.scalar(params->zero_point, DType::kInt8);
    return real_form({builder_.add_multi(node.op, in)[0], *params});
  }

  Var real_form(const Dequantized& source) {
    Var& real = reals_[source];
    if (!real) real = dequantize(source.first, source.second);
    sources_[real] = source;
    return real;
  }

  Var signed_form(Var x) {
    if (x.dtype() == DType::kInt8) return x;
    Var& twin = twins_[x];
    if (const Tensor known = x.constant(); known && !twin) {
      Tensor flipped = known.clone();
      for (uint8_t& byte : flipped.values<uint8_t>()) byte ^= kUnsignedOffset;
      const std::span bytes(static_cast<const int8_t*>(flipped.data()), flipped.bytes());
      twin = builder_.constant(Tensor::copy_of(known.shape(), bytes));
    }
    if (!twin) twin = shifted_bytes(x, -kUnsignedOffset, DType::kInt8);
    return twin;
  }

  Var unsigned_form(Var bytes) {
    const Var result = shifted_bytes(bytes, kUnsignedOffset, DType::kUInt8);
    twins_[result] = bytes;
    return result;
  }

  Var bytes_behind(Var x) const {
    if (const auto source = sources_.find(x); source != sources_.end()) return source->second.first;
    const auto twin = twins_.find(x);
    return twin == twins_.end() ? x : twin->second;
  }

  const Graph& graph_;
  Builder& builder_;
  std::map<Var, Var> twins_;  ///< the int8 form of each tensor that is known to be quantised
  std::map<std::pair<Var, Quantization>, Var> quantized_;
  std::map<Dequantized, Var> reals_;
  std::map<Var, Dequantized> sources_;
  std::map<Var, Vars> weights_;  ///< the operands of a Dequantize with a scale for each channel
};

}  // namespace

void standardize_quantization(Graph& graph) {
  Builder b;
  rewrite(graph, b, Standardizer(graph, b));
}

}  // namespace skiff::passes
