// PaddleSlim's quantisation operators.
//
// A stored scale is a threshold: the real value that the largest integer stands for. Zero is always
// 0. The integers are usually held in floats, so a NaN passes through.
#include <algorithm>
#include <cmath>

#include "base/convert.h"
#include "formats/paddle/lower/families.h"

namespace skiff::paddle {
namespace {

/// The largest integer of this width.
int64_t range_of(int64_t bits) {
  require(bits >= 2 && bits <= 16, "expected from 2 to 16 bits, found {}", bits);
  return (int64_t{1} << (bits - 1)) - 1;
}

int64_t range_of(const Call& c) {
  const int64_t by_bits = range_of(c.integer("bit_length", 8));
  // Paddle 3 gave the linear operators a qmax, whose default does not follow the width.
  const bool has_qmax = c.op().type.ends_with("_linear") && c.program().version >= release(3, 0);
  const int64_t stated = c.integer("qmax", has_qmax ? INT8_MAX : by_bits);
  if (stated < 1 || stated > by_bits) unsupported("it quantises to floats or to unsigned integers");
  return stated;
}

/// The scale that stands for thresholds along `axis` of x or for a single one.
Var scale_of(const Call& c, Var x, Var threshold, int64_t axis) {
  // A channel of zeros has the threshold 0.
  constexpr double kTiny = 1e-30;
  const Var scale =
      maximum(cast(threshold, DType::kFloat32), kTiny) / static_cast<double>(range_of(c));
  return axis < 0 ? as_scalar(scale) : along_axis(flatten(scale), x, axis);
}

Var quantize(const Call& c, Var scale, int64_t default_rounding) {
  const int64_t rounding = c.integer("round_type", default_rounding);
  if (rounding != 0 && rounding != 1) unsupported("its round_type is {}", rounding);
  const bool ties_away = rounding == 1;
  const int64_t range = range_of(c);
  const op::Quantize quantizer{.dtype = range <= INT8_MAX ? DType::kInt8 : DType::kInt16,
                               .min = ties_away ? -range : -range - 1,
                               .max = range,
                               .ties_away = ties_away};
  return c.builder().add(quantizer, {cast(c.x(), DType::kFloat32), scale});
}

Var dequantize(Var integers, Var scale) {
  if (is_float(integers.dtype())) return integers * cast(scale, integers.dtype());
  return integers.builder().add(op::Dequantize{}, {integers, scale});
}

/// X in an integer type, if it is known to hold only integers; else X as it is.
Var as_integers(const Call& c) {
  const VariableValue content = c.content("X");
  if (content.quantized) return content.quantized;
  const Var x = c.x();
  if (!x.constant() || x.dtype() != DType::kFloat32) return x;
  const Tensor stored = x.constant();
  for (const float value : stored.values<float>()) {
    if (value != std::clamp<float>(std::trunc(value), INT8_MIN, INT8_MAX)) return x;
  }
  return cast(x, DType::kInt8);
}

/// On the way to a layer the integers stay integers, so that the layer can compute in int8.
bool keeps_nan(const Call& c, std::string_view slot) {
  const Strings& names = c.output_names(slot);
  return !c.program().from_lite && !names.empty() && !c.interpreter().reaches_layer(names[0]);
}

Var with_nan(const Call& c, Var scale, Var result) {
  return cast(
      select(is_nan(cast(c.x(), DType::kFloat32) / scale), NAN, cast(result, DType::kFloat32)),
      c.x().dtype());
}

Var set_integers(const Call& c, std::string_view slot, Var scale, Var integers) {
  if (keeps_nan(c, slot)) return with_nan(c, scale, integers);
  c.set(slot, VariableValue{.tensor = cast(integers, c.x().dtype()), .quantized = integers});
  return {};
}

/// Paddle's search for each row's largest magnitude skips a NaN, unless it starts from one.
Var largest_magnitudes(Var rows) {
  const Var first = pick(rows, 0, 1);
  return select(is_nan(first), first,
                reduce(ReduceKind::kMax, nan_as(0, magnitude(rows)), {1}, false));
}

enum class Threshold : uint8_t { kStored, kMeasured, kPerChannel };

template <Threshold kThreshold, bool kRoundTrip>
Var fake_quantize(const Call& c) {
  const Var x = c.x();
  const int64_t axis = kThreshold == Threshold::kPerChannel ? c.integer("quant_axis", 0) : -1;
  Var threshold;
  if (kThreshold == Threshold::kStored) {
    threshold = c.input("InScale");
  } else {
    const Var rows =
        axis < 0 ? reshape(x, {1, -1}) : merge_axes(unsqueeze(move_axis(x, axis, 0), {1}), 1, -1);
    threshold = largest_magnitudes(rows);
  }
  c.set("OutScale", threshold);
  const Var scale = scale_of(c, x, threshold, axis);
  const Var integers = quantize(c, scale, /*default_rounding=*/1);
  if (!kRoundTrip) return set_integers(c, "Out", scale, integers);
  const Var rounded = dequantize(integers, scale);
  return keeps_nan(c, "Out") ? with_nan(c, scale, rounded) : cast(rounded, x.dtype());
}

/// Paddle's kernels take the zero point as 0 and other engines apply it, so no other is clear.
void require_symmetric(const Call& c) {
  if (!c.has("ZeroPoint")) return;
  const Tensor zeros = c.input("ZeroPoint").constant();
  if (!zeros) unsupported("its ZeroPoint is computed while the model runs");
  for (const double zero : to_doubles(zeros)) {
    if (zero != 0) unsupported("its ZeroPoint is {}, which Paddle's own kernels take as 0", zero);
  }
}

Var linear_scale(const Call& c) {
  require_symmetric(c);
  const Var threshold = c.input("Scale");
  const int64_t axis = c.integer("quant_axis", 0);
  const bool single = threshold.ranked() && threshold.type().shape.elements() == 1;
  return scale_of(c, c.x(), threshold, single ? -1 : axis);
}

Var observe(const Call& c) {
  c.overridden("Scale ZeroPoint quant_axis qmax round_type");
  return c.x();
}

Var quantize_linear(const Call& c) {
  if (c.flag("only_observer")) return observe(c);
  const Var scale = linear_scale(c);
  return set_integers(c, "Y", scale, quantize(c, scale, /*default_rounding=*/0));
}

Var dequantize_linear(const Call& c) {
  if (c.flag("only_observer")) return observe(c);
  const DType dtype = is_float(c.x().dtype()) ? c.x().dtype() : c.input("Scale").dtype();
  return cast(dequantize(as_integers(c), linear_scale(c)), dtype);
}

Var dequantize_by_range(const Call& c) {
  return dequantize(as_integers(c), as_scalar(c.input("Scale")) / c.number("max_range", 127));
}

/// With one scale X is a weight. With two it is a layer's sum, and the second is its input's.
Var dequantize_channels(const Call& c) {
  const Vars scales = c.inputs("Scales");
  const Ints bits = c.ints("quant_bits", {8});
  require(scales.size() <= std::min<size_t>(bits.size(), 2), "it has {} scales and {} bit widths",
          scales.size(), bits.size());
  Var scale = flatten(scales[0]) / static_cast<double>(range_of(bits[0]));
  const int64_t weight_axis = c.integer("quant_axis", 0);
  const int64_t sum_axis = c.integer("x_num_col_dims", 1);
  const bool is_sum = scales.size() == 2;
  if (is_sum) scale = scale * as_scalar(scales[1]) / static_cast<double>(range_of(bits[1]));
  return dequantize(as_integers(c), along_axis(scale, c.x(), is_sum ? sum_axis : weight_axis));
}

constexpr OperatorImporter kQuantization[] = {
    {"dequantize_abs_max", dequantize_by_range},
    {"dequantize_linear", dequantize_linear, "Y"},
    {"fake_channel_wise_dequantize_max_abs", dequantize_channels},
    {"fake_channel_wise_quantize_abs_max", fake_quantize<Threshold::kPerChannel, false>},
    {"fake_channel_wise_quantize_dequantize_abs_max", fake_quantize<Threshold::kPerChannel, true>},
    {"fake_dequantize_max_abs", dequantize_by_range},
    {"fake_quantize_abs_max", fake_quantize<Threshold::kMeasured, false>},
    {"fake_quantize_dequantize_abs_max", fake_quantize<Threshold::kMeasured, true>},
    {"fake_quantize_dequantize_moving_average_abs_max", fake_quantize<Threshold::kStored, true>},
    {"fake_quantize_moving_average_abs_max", fake_quantize<Threshold::kStored, false>},
    {"fake_quantize_range_abs_max", fake_quantize<Threshold::kStored, false>},
    {"moving_average_abs_max_scale", [](const Call& c) { return c.x(); }},
    {"quantize_linear", quantize_linear, "Y"},
};

}  // namespace

OperatorImporters quantization_importers() { return kQuantization; }

}  // namespace skiff::paddle
