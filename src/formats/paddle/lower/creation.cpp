// The operators that make new tensors.

#include "base/parse.h"
#include "formats/paddle/lower/families.h"

namespace skiff::paddle {
namespace {

DType dtype_or_float(const Call& c) { return c.dtype("dtype", DType::kFloat32); }

/// `value` was once a float32, so Paddle 1 and 2 keep the exact number as text beside it.
Var fill_value(const Call& c, DType dtype) {
  const std::string text = c.text("str_value");
  if (text.empty() || c.has("ValueTensor") || c.has("value")) return c.scalar("value", 0, dtype);
  c.overridden("value");
  if (const auto whole = parse_integer<int64_t>(text)) {
    return cast(as_scalar(c.builder().integers({*whole})), dtype);
  }
  // Paddle 1 and 2 wrote a bool as Python prints it.
  if (text == "True" || text == "False") return c.builder().scalar(text == "True" ? 1 : 0, dtype);
  const std::optional<double> real = parse_real(text);
  if (!real) fail("its str_value '{}' is no number", text);
  return c.builder().scalar(*real, dtype);
}

Var fill_constant(const Call& c) {
  return expand(fill_value(c, dtype_or_float(c)), c.integers("shape"));
}

Var fill_like(const Call& c) {
  return expand(c.scalar("value", 0, c.dtype("dtype", c.x().dtype())), shape_of(c.x()));
}

Var fill_like_batch(const Call& c) {
  return expand(fill_value(c, dtype_or_float(c)), shape_like_batch(c));
}

Var range(const Call& c) {
  const DType dtype = c.dtype("dtype", c.input("Start").dtype());
  const auto bound = [&](std::string_view slot) { return c.scalar(slot, 0, dtype); };
  return c.builder().add(op::Range{}, {bound("Start"), bound("End"), bound("Step")});
}

Var linspace(const Call& c) {
  const DType dtype = c.dtype("dtype", c.input("Start").dtype());
  const Var count = c.integers("Num");
  const Var start = cast(c.scalar("Start", 0, dtype), DType::kFloat64);
  const Var stop = cast(c.scalar("Stop", 0, dtype), DType::kFloat64);
  const Var last = cast(count - 1, DType::kFloat64);
  const Var step = (stop - start) / maximum(last, 1);
  const Var index = cast(iota(count), DType::kFloat64);
  // The second half counts back from the end, so that both ends are exact.
  return cast(select(less(iota(count), maximum(count / 2, 1)), start + step * index,
                     stop - step * (last - index)),
              dtype);
}

Var eye(const Call& c) {
  const Var rows = c.integers("num_rows");
  const Var columns = c.integers("num_columns", {-1});
  const Var across = iota(select(less(columns, 0), rows, columns));
  return cast(equal(unsqueeze(iota(rows), {1}), across), dtype_or_float(c));
}

Var sequence_mask(const Call& c) {
  const Var lengths = as_int64(c.x());
  Var width = c.integers("maxlen", {-1});
  if (!width.constant() || c.integer("maxlen", -1) < 0) {
    width = select(less(width, 0), reduce(ReduceKind::kMax, lengths, Var(), false), width);
  }
  return cast(less(iota(width), unsqueeze(lengths, {-1})), c.dtype("out_dtype", DType::kInt64));
}

Var one_hot(const Call& c, Var indices) {
  return cast(equal(unsqueeze(as_int64(indices), {-1}), iota(c.integers("depth"))),
              dtype_or_float(c));
}

constexpr OperatorImporter kCreation[] = {
    {"assign_value", [](const Call& c) { return listed_values(c, dtype_or_float(c)); }},
    {"empty", fill_constant},
    {"eye", eye},
    {"fill_any_like", fill_like},
    {"fill_constant", fill_constant},
    {"fill_constant_batch_size_like", fill_like_batch},
    {"fill_zeros_like", fill_like},
    {"linspace", linspace},
    {"one_hot", [](const Call& c) { return one_hot(c, squeeze(c.x(), {-1})); }},
    {"one_hot_v2", [](const Call& c) { return one_hot(c, c.x()); }},
    {"range", range},
    {"sequence_mask", sequence_mask, "Y"},
};

}  // namespace

Var shape_like_batch(const Call& c) {
  const Var shape = c.integers("shape");
  const Var is_batch = equal(iota(dim(shape, 0)), c.scalar("output_dim_idx", 0, DType::kInt64));
  const Var batch = dim(c.input("Input"), c.integer("input_dim_idx", 0));
  return select(is_batch, batch, shape);
}

Var listed_values(const Call& c, DType dtype) {
  std::string_view name = "values";
  for (const std::string_view older : {"bool_values", "int32_values", "int64_values", "fp16_values",
                                       "fp32_values", "fp64_values"}) {
    if (c.given(older)) name = older;
  }
  const Var list = is_float(dtype) ? constant_list(c.builder(), c.floats(name), dtype)
                                   : cast(c.integers(name), dtype);
  if (!c.op().attributes.contains("shape")) return list;
  return list.size(0) == 1 ? expand(as_scalar(list), c.integers("shape"))
                           : reshape(list, c.integers("shape"));
}

OperatorImporters creation_importers() { return kCreation; }

}  // namespace skiff::paddle
