// The helpers that several families of importers use.
#include "formats/paddle/lower/families.h"

#include "base/ascii.h"
#include "base/convert.h"
#include "formats/paddle/name_list.h"

namespace skiff::paddle {

Var count_of(Var x) { return dim(flatten(x), 0); }

Var part(Var x, const Integers& first, const Integers& end) { return slice(x, first, end, {0}); }

Var pick(Var x, int64_t position, int64_t axis) {
  return squeeze(slice(x, {position}, {position == -1 ? kEnd : position + 1}, {axis}), {axis});
}

Var stack(const Vars& parts, int64_t axis) {
  Vars raised;
  for (const Var item : parts) raised.push_back(unsqueeze(item, {axis}));
  return concat(raised, axis);
}

Vars broadcast_all(Vars tensors) {
  // The first takes on the common shape, and then hands it to the others.
  for (size_t i = 1; i < tensors.size(); ++i) tensors[0] = expand(tensors[0], shape_of(tensors[i]));
  for (size_t i = 1; i < tensors.size(); ++i) tensors[i] = expand(tensors[i], shape_of(tensors[0]));
  return tensors;
}

Var owners(Var counts, Var total) {
  Builder& b = counts.builder();
  const Var ends = b.add(op::Cumulative{}, {as_int64(counts), b.scalar(0, DType::kInt64)});
  const Var passed = less_equal(ends, unsqueeze(iota(total), {1}));
  return reduce(ReduceKind::kSum, as_int64(passed), {1}, false);
}

Var constant_list(Builder& builder, const Floats& values, DType dtype) {
  return builder.constant(from_doubles(dtype, {std::ssize(values)}, values));
}

bool channels_last(const Call& c) {
  const std::string_view attribute = c.given("data_layout") ? "data_layout" : "data_format";
  const std::string layout = lower_case(c.text(attribute));
  if (is_among(layout, "nhwc ndhwc nlc nwc")) return true;
  // Operators with a data_format take an open one as channels-first; those with a layout differ.
  const bool is_open = layout.empty() || (layout == "anylayout" && attribute == "data_format");
  if (!is_open && !is_among(layout, "nchw ncdhw ncl ncw nc")) {
    unsupported("its {} is '{}'", attribute, c.text(attribute));
  }
  return false;
}

Var to_channels_first(const Call& c, Var x) { return channels_last(c) ? move_axis(x, -1, 1) : x; }

Var from_channels_first(const Call& c, Var x) { return channels_last(c) ? move_axis(x, 1, -1) : x; }

Var weights(const Call& c, std::string_view slot, Var like, int64_t channel_axis) {
  const Var stored = slot == "Filter" ? c.sized(slot, 2) : c.input(slot);
  const Floats scales = c.floats(c.input_names(slot)[0] + "_quant_scale");
  if (is_float(stored.dtype()) || scales.empty()) return cast(stored, like.dtype());
  const Var scale = constant_list(c.builder(), scales, like.dtype());
  return c.builder().add(op::Dequantize{}, {stored, along_axis(scale, stored, channel_axis)});
}

}  // namespace skiff::paddle
