#include "gpu/kernel_source.h"

#include <bit>

#include "base/math.h"
#include "gpu/expression.h"

namespace skiff::opencl {
namespace {

constexpr const char* kSampler =
    "constant sampler_t texels =\n"
    "CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;\n";

/// Joins the runs that are contiguous, and drops those of size 1 unless nothing else is left.
Runs joined(const Runs& runs) {
  Runs result;
  for (const Run& run : runs) {
    if (result.empty()) {
      result.push_back(run);
    } else if (run.size > 1) {
      Run& outer = result.back();
      if (outer.size == 1 || outer.stride == run.size * run.stride) {
        outer = {outer.size * run.size, run.stride};
      } else {
        result.push_back(run);
      }
    }
  }
  return result;
}

int64_t total_size(const Runs& runs) {
  int64_t size = 1;
  for (const Run& run : runs) size *= run.size;
  return size;
}

/// Whether whole slices may be moved at once. Skiff's own buffers end on a whole slice.
bool moves_as_vector(const Access& access, bool writing) {
  const Store::Kind kind = access.store->kind;
  const bool own = kind == Store::Kind::kBuffer || kind == Store::Kind::kConstant;
  return access.is_aligned(4) && access.store->dtype != DType::kBFloat16 &&
         (access.lanes.size % 4 == 0 || (writing ? access.padded : own));
}

/// The vector that a slice is in memory.
std::string slice_type(DType dtype) {
  return skiff::format("{}4", dtype == DType::kFloat16 ? "ushort" : element_type(dtype));
}

}  // namespace

KernelSource::KernelSource(const Target& target, const Variant& variant,
                           std::vector<std::string_view> files)
    : target_(target), variant_(variant) {
  launch_.source.files = std::move(files);
}

void KernelSource::define(std::string_view name, std::string_view text) {
  macros_.append("#define ").append(name).append(" ").append(text).append("\n");
}

void KernelSource::multiplies_halves() {
  macros_ += "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n";
}

void KernelSource::constant(std::string_view name, int64_t value) {
  define(name, "(" + std::to_string(value) + ")");
}

void KernelSource::setting(std::string_view name, int64_t value) {
  bakes_settings() ? constant(name, value) : size(name, value);
}

void KernelSource::size(std::string_view name, int64_t value) { define(name, number(value)); }

void KernelSource::count(std::string_view name, int64_t value) { define(name, argument(value)); }

void KernelSource::real(std::string_view name, float value) {
  define(name, skiff::format("as_float({})", argument(std::bit_cast<int32_t>(value))));
}

void KernelSource::window(std::string_view prefix, const Window& window, bool with_baked_strides) {
  for (int axis = 0; axis < window.rank(); ++axis) {
    const auto name = [&](std::string_view word) {
      return skiff::format("{}{}_{}", prefix, word, axis_letter(axis, window.rank()));
    };
    setting(name("KERNEL"), window.kernel[axis]);
    setting(name("DILATION"), window.dilations[axis]);
    with_baked_strides ? setting(name("STRIDE"), window.strides[axis])
                       : size(name("STRIDE"), window.strides[axis]);
    size(name("PAD"), window.pads_begin[axis]);
  }
}

void KernelSource::slides_over(const Shape& input, const Shape& output) {
  const int rank = input.rank();
  constant("VOLUME", rank == 5);
  size("IN_HEIGHT", input[rank - 2]);
  size("IN_WIDTH", input[rank - 1]);
  if (rank == 5) {
    size("IN_DEPTH", input[2]);
    size("OUT_PLANE_HEIGHT", output[3]);
  }
}

std::string KernelSource::argument(int64_t value) {
  const size_t index = launch_.numbers.size();
  launch_.numbers.push_back(static_cast<int32_t>(value));
  return "numbers" + std::to_string(index / 16) + ".s" + "0123456789abcdef"[index % 16];
}

std::string KernelSource::number(int64_t value) {
  return variant_.baked != 0 ? skiff::format("({})", static_cast<int32_t>(value)) : argument(value);
}

void KernelSource::parameter(const std::string& type, std::string_view name) {
  const std::string_view comma = arguments_.empty() ? "" : ", ";
  parameters_.append(comma).append(type).append(" ").append(name);
  // Only the kernel says `restrict`: in an inlined function it leaves marks that Oclgrind rejects.
  kernel_parameters_.append(comma)
      .append(type)
      .append(type.starts_with("global") ? " restrict " : " ")
      .append(name);
  arguments_.append(comma).append(name);
}

/// The sum that takes coordinates a, b and c to a position, by one `part` of each stride.
std::string KernelSource::position(const Access& access, int64_t (*part)(int64_t)) {
  std::string sum;
  const std::pair<const Runs*, char> coordinates[] = {
      {&access.n, 'a'}, {&access.y, 'b'}, {&access.x, 'c'}};
  for (const auto& [all_runs, coordinate] : coordinates) {
    const Runs runs = joined(*all_runs);
    std::string rest = skiff::format("(uint)({})", coordinate);
    for (size_t i = runs.size(); i-- > 0;) {
      const std::string size = i > 0 ? number(runs[i].size) : "";
      const int64_t stride = part(runs[i].stride);
      if (stride != 0 || !access.store->is_image()) {
        sum +=
            skiff::format(" + (int)({}{}{}) * {}", rest, i > 0 ? " % " : "", size, number(stride));
      }
      rest += " / " + size;
    }
  }
  return sum;
}

/// Declares a tensor, and returns where slice d of pixel (a, b, c) starts.
std::string KernelSource::locate(std::string_view name, const Access& access, bool writing) {
  const DType dtype = access.store->dtype;
  launch_.stores.push_back(access.store);
  define(skiff::format("{}_value", name), skiff::format("{}4", value_type(dtype)));
  if (access.store->is_image()) {
    parameter(writing ? "write_only image2d_t" : "read_only image2d_t", name);
    const auto across = [](int64_t stride) { return stride % kImageRow; };
    const auto down = [](int64_t stride) { return stride / kImageRow; };
    std::string column = number(across(access.offset));
    column += position(access, across);
    column += " + (d) * " + number(access.lanes.stride);
    const std::string first_row = number(down(access.offset));
    return skiff::format("(int2)({}, {}{})", column, first_row, position(access, down));
  }

  const std::string_view element = element_type(dtype);
  parameter(skiff::format("global {}{}*", writing ? "" : "const ", element), name);
  define(skiff::format("{}_element", name), element);
  const std::string accessors =
      element == value_type(dtype)
          ? skiff::format("DEFINE_ELEMENTS({0}, {0}, +, +)\n", element)
          : skiff::format("DEFINE_ELEMENTS({0}, float, widen_{0}, narrow_{0})\n", element);
  if (macros_.find(accessors) == std::string::npos) macros_ += accessors;
  launch_.offsets.emplace_back(launch_.numbers.size(), access.store);
  const std::string offset = argument(access.offset);
  define(skiff::format("{}_at(a, b, c)", name),
         skiff::format("({}{})", offset, position(access, [](int64_t stride) { return stride; })));
  if (moves_as_vector(access, writing)) return skiff::format("({}_at(a, b, c) + 4 * (d))", name);
  if (access.lanes.stride == 0 && !writing) return skiff::format("{}_at(a, b, c)", name);
  const std::string step = number(access.lanes.stride);
  return skiff::format("{0}_at(a, b, c) + 4 * (d) * {1}, {1}, {2} - 4 * (d)", name, step,
                       number(access.lanes.size));
}

void KernelSource::reads(std::string_view name, const Access& access) {
  const DType dtype = access.store->dtype;
  const std::string where = locate(name, access, false);
  std::string load;
  if (access.store->is_image()) {
    load = skiff::format("read_imagef({}, texels, {}){}", name, where,
                         access.lanes.stride == 0 ? ".s0000" : "");
  } else if (moves_as_vector(access, false)) {
    load =
        skiff::format("{}(*(global const {}*)({} + {}))",
                      dtype == DType::kFloat16 ? "widen4_f16" : "", slice_type(dtype), name, where);
  } else if (access.lanes.stride == 0) {
    load = skiff::format("(({0}_value)(load1_{1}({0}, {2})))", name, element_type(dtype), where);
  } else {
    load = skiff::format("gather_{}({}, {})", element_type(dtype), name, where);
  }
  define(skiff::format("{}_load(a, b, c, d)", name), load);
}

void KernelSource::writes(const Access& access) {
  output_ = access;
  const DType dtype = access.store->dtype;
  const std::string where = locate("output", access, true);
  std::string body;
  if (access.lanes.size % 4 != 0 || target_.family().few_programs) {
    body += skiff::format("value = KEEP(output_value, value, {} - 4 * d, ({})0);\n",
                          number(access.lanes.size), value_type(dtype));
  }
  if (access.store->narrowed) {
    reports();
    body += "if (magnitude(value) > LARGEST_HALF_MAGNITUDE) REPORT_OVERFLOW();\n";
  }
  if (access.store->is_image()) {
    // An image may round towards zero, and that bias adds up from layer to layer.
    if (dtype == DType::kFloat16) body += "value = widen4_f16(narrow4_f16(value));\n";
    body += skiff::format("write_imagef(output, {}, value);\n", where);
  } else if (moves_as_vector(access, true)) {
    body += skiff::format("*(global {}*)(output + {}) = {}(value);\n", slice_type(dtype), where,
                          dtype == DType::kFloat16 ? "narrow4_f16" : "");
  } else {
    body += skiff::format("scatter_{}(output, {}, value);\n", element_type(dtype), where);
  }
  define("output_store(a, b, c, d, value)", "put(ARGUMENTS, a, b, c, d, value)");
  functions_ += skiff::format(
      "INLINE void put(PARAMETERS, int a, int b, int c, int d, output_value value) {{\n{}}}\n",
      body);
}

void KernelSource::points_to(std::string_view name, Store* store) {
  launch_.stores.push_back(store);
  parameter("global const uchar*", name);
}

void KernelSource::shares(int64_t bytes, std::string_view type) {
  launch_.local_bytes = bytes;
  shared_type_ = type;
}

void KernelSource::reports() {
  if (launch_.mark) return;
  launch_.stores.push_back(nullptr);
  parameter("global int*", "status");
  launch_.mark = launch_.numbers.size();
  count("STEP_MARK", 0);
}

void KernelSource::function(std::string_view name, const Function& function, size_t first_operand) {
  Expr expr = function.expr;
  if (expr.empty()) expr.input(0, DType::kFloat32);
  const bool exact = needs_exact_division(expr);
  launch_.source.exact_division |= exact && target_.device.exact_division;

  std::string lane_parameters = first_operand == 1 ? "float a0" : "";
  std::string loads;
  for (size_t i = 0; i < function.operands.size(); ++i) {
    const size_t number = first_operand + i;
    const std::string operand = skiff::format("{}{}", name, number);
    reads(operand, function.operands[i]);
    loads += skiff::format("const {0}_value a{1} = LOAD({0}, n, y, x, s);\n", operand, number);
    lane_parameters += skiff::format("{}{} a{}", number > 0 ? ", " : "",
                                     value_type(function.operands[i].store->dtype), number);
  }
  std::string lanes;
  for (int lane = 0; lane < 4; ++lane) {
    lanes += skiff::format("{}{}_lane(", lane > 0 ? ", " : "", name);
    for (size_t number = 0; number < first_operand + function.operands.size(); ++number) {
      lanes += skiff::format("{}a{}.s{}", number > 0 ? ", " : "", number, lane);
    }
    lanes += ")";
  }
  functions_ += skiff::format(
      "INLINE {0} {1}_lane({2}) {{\n{3}}}\n"
      "INLINE {0}4 {1}(PARAMETERS, {4}int n, int y, int x, int s) {{\n{5}return ({0}4)({6});\n}}\n",
      value_type(expr.dtype()), name, lane_parameters,
      print_expression(expr, exact && !target_.device.exact_division),
      first_operand == 1 ? "float4 a0, " : "", loads, lanes);
}

void KernelSource::map(std::string_view name, const Function& map) { function(name, map, 0); }

void KernelSource::epilogue(std::string_view name, const Function& epilogue) {
  function(name, epilogue, 1);
}

Launch KernelSource::over_items(int64_t images, int64_t height, int64_t width, int64_t slices) {
  const int64_t items = images * height * width * slices;
  count("ITEMS", items);
  size("HEIGHT", height);
  size("WIDTH", width);
  size("SLICES", slices);
  constant("COLUMNS_FIRST", output_.store != nullptr && output_.store->is_image());
  return over_groups({ceil_div(items, variant_.lanes), 1, 1});
}

Launch KernelSource::over_output() {
  return over_items(total_size(output_.n), ceil_div(total_size(output_.y), item_[0]),
                    ceil_div(total_size(output_.x), item_[1]), slices_of(output_.lanes.size));
}

Launch KernelSource::over_groups(const std::array<int64_t, 3>& groups) {
  const std::pair<std::string_view, int64_t> sides[] = {
      {"LANES", variant_.lanes}, {"ROWS", variant_.rows}, {"SPLIT", variant_.split}};
  for (size_t axis = 0; axis < 3; ++axis) {
    const auto& [name, side] = sides[axis];
    launch_.local[axis] = static_cast<size_t>(side);
    launch_.global[axis] = static_cast<size_t>(side * groups[axis]);
    variant_.baked != 0 || (axis == 2 && side == 1)
        ? constant(name, side)
        : define(name, skiff::format("((int)get_local_size({}))", axis));
  }
  define("PART", variant_.split > 1 ? "((int)get_local_id(2))" : "0");
  define("KERNEL", variant_.baked != 0
                       ? "kernel __attribute__((reqd_work_group_size(LANES, ROWS, SPLIT)))"
                       : "kernel");

  if (launch_.local_bytes > 0) parameter(skiff::format("local {}*", shared_type_), "shared");
  launch_.numbers.resize(round_up(std::ssize(launch_.numbers), 16));
  for (size_t i = 0; i < launch_.numbers.size() / 16; ++i) {
    parameter("int16", skiff::format("numbers{}", i));
  }
  const bool samples = parameters_.find("read_only") != std::string::npos;
  launch_.source.prelude = skiff::format(
      "{}#define KERNEL_PARAMETERS {}\n#define PARAMETERS {}\n#define ARGUMENTS {}\n{}{}",
      samples ? kSampler : "", kernel_parameters_, parameters_, arguments_, macros_, functions_);
  return std::move(launch_);
}

}  // namespace skiff::opencl
