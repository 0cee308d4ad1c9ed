#include "gpu/opencl/prelude.h"

#include <cassert>

#include "base/format.h"
#include "gpu/driver.h"
#include "gpu/opencl/expression.h"

namespace skiff::gpu::opencl {
namespace {

using Mode = TensorBinding::Mode;

constexpr const char* kSampler =
    "constant sampler_t texels =\n"
    "CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;\n";

// In the order of Builtin.
constexpr std::string_view kBuiltins[] = {"local_id", "local_size", "group_id", "num_groups"};

// In the order of op::Reduce::Kind: for floats, and signed and unsigned integers.
constexpr std::string_view kIdentities[][3] = {
    {"0.0F", "0L", "0UL"},
    {"0.0F", "0L", "0UL"},
    {"(-INFINITY)", "LONG_MIN", "0UL"},
    {"INFINITY", "LONG_MAX", "ULONG_MAX"},
    {"1.0F", "1L", "1UL"},
};

/// The vector that a slice is in memory.
std::string slice_type(DType dtype) {
  return skiff::format("{}4", dtype == DType::kFloat16 ? "ushort" : element_type(dtype));
}

/// The sum that takes coordinates a, b and c to a position.
std::string position_sum(const TensorBinding::Position& position) {
  std::string sum = position.origin;
  for (size_t coordinate = 0; coordinate < 3; ++coordinate) {
    std::string rest = skiff::format("(uint)({})", "abc"[coordinate]);
    for (const auto& [base, stride] : position.digits[coordinate]) {
      if (!stride.empty()) {
        sum +=
            skiff::format(" + (int)({}{}{}) * {}", rest, base.empty() ? "" : " % ", base, stride);
      }
      rest += " / " + base;
    }
  }
  return sum;
}

/// Where slice d of pixel (a, b, c) starts, as the arguments of a load or a store.
std::string slice_address(const TensorBinding& tensor) {
  if (tensor.mode == Mode::kImage) {
    return skiff::format("(int2)({} + (d) * {}, {})", position_sum(tensor.start),
                         tensor.lane_stride, position_sum(tensor.row));
  }
  if (tensor.mode == Mode::kVector) return skiff::format("({}_at(a, b, c) + 4 * (d))", tensor.name);
  if (tensor.broadcast) return skiff::format("{}_at(a, b, c)", tensor.name);
  return skiff::format("{0}_at(a, b, c) + 4 * (d) * {1}, {1}, {2} - 4 * (d)", tensor.name,
                       tensor.lane_stride, tensor.lane_count);
}

class ClPreludeWriter final : public PreludeWriter {
 public:
  std::string argument(size_t index) const override {
    return skiff::format("numbers{}.s{:x}", index / kNumbersInVector, index % kNumbersInVector);
  }
  std::string float_from_bits(std::string_view bits) const override {
    return skiff::format("as_float({})", bits);
  }
  std::string builtin(Builtin which, size_t axis) const override {
    return skiff::format("((int)get_{}({}))", kBuiltins[static_cast<size_t>(which)], axis);
  }
  std::string_view type_name(DType dtype) const override { return value_type(dtype); }
  std::string saturating_cast(DType dtype) const override {
    return skiff::format("convert_{}4_sat_rte", value_type(dtype));
  }
  std::string_view identity(op::Reduce::Kind kind, DType dtype) const override {
    assert(kind < op::Reduce::Kind::kArgMax);
    return kIdentities[static_cast<size_t>(kind)][is_float(dtype)          ? 0
                                                  : dtype == DType::kInt64 ? 1
                                                                           : 2];
  }

  void define(std::string_view name, std::string_view text) override {
    macros_.append("#define ").append(name).append(" ").append(text).append("\n");
  }
  void enable_half_arithmetic() override {
    macros_ += "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n";
  }
  void declare_bytes(std::string_view name, bool writing) override {
    parameter(writing ? "global uchar*" : "global const uchar*", name);
  }
  void declare_status() override { parameter("global int*", "status"); }
  void declare_local(std::string_view lane_type) override {
    parameter(lane_type.empty() ? "local float4*" : skiff::format("local PASTE({}, 4)*", lane_type),
              "shared");
  }

  void declare_tensor(const TensorBinding& tensor) override {
    const std::string_view name = tensor.name;
    define(skiff::format("{}_value", name), skiff::format("{}4", value_type(tensor.dtype)));
    if (tensor.mode == Mode::kImage) {
      return parameter(tensor.writing ? "write_only image2d_t" : "read_only image2d_t", name);
    }
    const std::string_view element = element_type(tensor.dtype);
    parameter(skiff::format("global {}{}*", tensor.writing ? "" : "const ", element), name);
    define(skiff::format("{}_element", name), element);
    const std::string accessors =
        element == value_type(tensor.dtype)
            ? skiff::format("DEFINE_ELEMENTS({0}, {0}, +, +)\n", element)
            : skiff::format("DEFINE_ELEMENTS({0}, float, widen_{0}, narrow_{0})\n", element);
    if (macros_.find(accessors) == std::string::npos) macros_ += accessors;
    define(skiff::format("{}_at(a, b, c)", name),
           skiff::format("({})", position_sum(tensor.start)));
  }

  void define_load(const TensorBinding& tensor) override {
    const std::string_view name = tensor.name;
    const DType dtype = tensor.dtype;
    const std::string where = slice_address(tensor);
    std::string load;
    if (tensor.mode == Mode::kImage) {
      load = skiff::format("read_imagef({}, texels, {}){}", name, where,
                           tensor.broadcast ? ".s0000" : "");
    } else if (tensor.mode == Mode::kVector) {
      load = skiff::format("{}(*(global const {}*)({} + {}))",
                           dtype == DType::kFloat16 ? "widen4_f16" : "", slice_type(dtype), name,
                           where);
    } else if (tensor.broadcast) {
      load = skiff::format("(({0}_value)(load1_{1}({0}, {2})))", name, element_type(dtype), where);
    } else {
      load = skiff::format("gather_{}({}, {})", element_type(dtype), name, where);
    }
    define(skiff::format("{}_load(a, b, c, d)", name), load);
  }

  void define_store(const TensorBinding& tensor, std::string_view kept_lanes,
                    bool reports_overflow) override {
    const std::string_view name = tensor.name;
    const DType dtype = tensor.dtype;
    const std::string where = slice_address(tensor);
    std::string body;
    if (!kept_lanes.empty()) {
      body += skiff::format("value = KEEP({}_value, value, {} - 4 * d, ({})0);\n", name, kept_lanes,
                            value_type(dtype));
    }
    if (reports_overflow)
      body += "if (magnitude(value) > LARGEST_HALF_MAGNITUDE) REPORT_OVERFLOW();\n";
    if (tensor.mode == Mode::kImage) {
      // An image may round towards zero, and that bias adds up from layer to layer.
      if (dtype == DType::kFloat16) body += "value = widen4_f16(narrow4_f16(value));\n";
      body += skiff::format("write_imagef({}, {}, value);\n", name, where);
    } else if (tensor.mode == Mode::kVector) {
      body += skiff::format("*(global {}*)({} + {}) = {}(value);\n", slice_type(dtype), name, where,
                            dtype == DType::kFloat16 ? "narrow4_f16" : "");
    } else {
      body += skiff::format("scatter_{}({}, {}, value);\n", element_type(dtype), name, where);
    }
    define(skiff::format("{}_store(a, b, c, d, value)", name),
           skiff::format("{}_put(ARGUMENTS, a, b, c, d, value)", name));
    functions_ += skiff::format(
        "INLINE void {0}_put(PARAMETERS, int a, int b, int c, int d, {0}_value value) {{\n{1}}}\n",
        name, body);
  }

  void define_function(std::string_view name, const Expr& expr, size_t first_operand,
                       std::span<const DType> operands, bool refines_quotients) override {
    std::string lane_parameters = first_operand == 1 ? "float a0" : "";
    std::string loads;
    for (size_t i = 0; i < operands.size(); ++i) {
      const size_t number = first_operand + i;
      loads += skiff::format("const {0}{1}_value a{1} = LOAD({0}{1}, n, y, x, s);\n", name, number);
      lane_parameters +=
          skiff::format("{}{} a{}", number > 0 ? ", " : "", value_type(operands[i]), number);
    }
    std::string lanes;
    for (int lane = 0; lane < 4; ++lane) {
      lanes += skiff::format("{}{}_lane(", lane > 0 ? ", " : "", name);
      for (size_t number = 0; number < first_operand + operands.size(); ++number) {
        lanes += skiff::format("{}a{}.s{}", number > 0 ? ", " : "", number, lane);
      }
      lanes += ")";
    }
    functions_ += skiff::format(
        "INLINE {0} {1}_lane({2}) {{\n{3}}}\n"
        "INLINE {0}4 {1}(PARAMETERS, {4}int n, int y, int x, int s) {{\n{5}return "
        "({0}4)({6});\n}}\n",
        value_type(expr.dtype()), name, lane_parameters, print_expression(expr, refines_quotients),
        first_operand == 1 ? "float4 a0, " : "", loads, lanes);
  }

  std::string finish(size_t number_vectors, bool fixed_groups) override {
    define("KERNEL", fixed_groups
                         ? "kernel __attribute__((reqd_work_group_size(LANES, ROWS, SPLIT)))"
                         : "kernel");
    for (size_t i = 0; i < number_vectors; ++i) parameter("int16", skiff::format("numbers{}", i));
    const bool samples = parameters_.find("read_only") != std::string::npos;
    return skiff::format(
        "{}#define KERNEL_PARAMETERS {}\n#define PARAMETERS {}\n#define ARGUMENTS {}\n{}{}",
        samples ? kSampler : "", kernel_parameters_, parameters_, arguments_, macros_, functions_);
  }

 private:
  void parameter(std::string_view type, std::string_view name) {
    const std::string_view comma = arguments_.empty() ? "" : ", ";
    parameters_.append(comma).append(type).append(" ").append(name);
    // Only the kernel says `restrict`: an inlined function would leave marks that Oclgrind rejects.
    kernel_parameters_.append(comma)
        .append(type)
        .append(type.starts_with("global") ? " restrict " : " ")
        .append(name);
    arguments_.append(comma).append(name);
  }

  std::string kernel_parameters_;
  std::string parameters_;
  std::string arguments_;
  std::string macros_;
  std::string functions_;
};

}  // namespace

std::unique_ptr<PreludeWriter> make_prelude_writer() { return std::make_unique<ClPreludeWriter>(); }

}  // namespace skiff::gpu::opencl
