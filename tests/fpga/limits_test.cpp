// Layers at and past the widths of a descriptor's fields: right in the RTL, or left to the CPU.
#include "fpga/rig.h"
#include "reference/evaluate.h"
#include "tools/conformance/layers.h"

namespace skiff::fpga {
namespace {

using namespace conformance;

/// More than 16 bits count.
constexpr int64_t kLong = 66'000;

Window along_x(int64_t kernel, int64_t stride, int64_t dilation, int64_t pad = 0) {
  Window window = Window::of({1, kernel});
  window.strides = {1, stride};
  window.dilations = {1, dilation};
  window.pads_begin = window.pads_end = {0, pad};
  return window;
}

Var row_conv(CaseBuilder& m, int64_t channels, int64_t width, const Window& window,
             int64_t groups = 1) {
  return byte_conv(m, byte_input(m, {1, channels, 1, width}), 2, window, groups);
}

struct Limit {
  const char* name;
  bool fits;
  Var (*make)(CaseBuilder&);
};

// The first convolutions have so few channels that the host folds their windows; those of two
// groups go the usual way.
constexpr Limit kLimits[] = {
    {"wide_map", true, [](CaseBuilder& m) { return row_conv(m, 1, kLong, along_x(3, 16, 1, 1)); }},
    {"wide_groups", true,
     [](CaseBuilder& m) { return row_conv(m, 2, kLong, along_x(3, 40, 1, 1), 2); }},
    {"tall_map", true,
     [](CaseBuilder& m) {
       return byte_conv(m, byte_input(m, {1, 4, kLong, 1}), 2, square(3, 40), 2);
     }},
    {"many_rows", true,
     [](CaseBuilder& m) {
       return byte_dense(m, byte_input(m, {kLong, 2}), 2);
     }},
    {"stride_255", true,
     [](CaseBuilder& m) { return row_conv(m, 4, 9000, along_x(2, 255, 1), 2); }},
    {"stride_256", false,
     [](CaseBuilder& m) { return row_conv(m, 4, 9000, along_x(2, 256, 1), 2); }},
    {"dilation_255", true,
     [](CaseBuilder& m) { return row_conv(m, 4, 8200, along_x(32, 9, 255), 2); }},
    {"dilation_256", false,
     [](CaseBuilder& m) { return row_conv(m, 4, 600, along_x(2, 9, 256), 2); }},
    {"padding_8191", true,
     [](CaseBuilder& m) { return row_conv(m, 4, 500, along_x(3, 99, 1, 8191), 2); }},
    {"padding_65536", false,
     [](CaseBuilder& m) { return row_conv(m, 4, 500, along_x(3, 99, 1, 65536), 2); }},
    {"kernel_300", true, [](CaseBuilder& m) { return row_conv(m, 4, 303, along_x(300, 1, 1), 2); }},
    {"depthwise_kernel_300", true,
     [](CaseBuilder& m) { return row_conv(m, 2, 303, along_x(300, 1, 1), 2); }},
    {"plane_of_300", true,
     [](CaseBuilder& m) {
       return byte_mean(m, byte_input(m, {1, 20, 2, 300}));
     }},
    {"plane_too_long", false,
     [](CaseBuilder& m) {
       return byte_mean(m, byte_input(m, {1, 2, 1, kLong}));
     }},
    {"many_channels", true,
     [](CaseBuilder& m) {
       return byte_lookup(m, byte_input(m, {1, kLong, 1, 1}));
     }},
    {"sum_too_long", false,
     [](CaseBuilder& m) {
       return byte_dense(m, byte_input(m, {1, 400'000}), 1);
     }},
};

class FieldLimits : public testing::TestWithParam<Limit> {};

TEST_P(FieldLimits, GiveTheBitsOfTheReference) {
  CaseBuilder m(GetParam().name, 1, Size::kNormal, false);
  const TestCase test_case = m.finish({GetParam().make(m)});
  const Result result = run_under("kv260", test_case);
  EXPECT_EQ(count_on_device(result), GetParam().fits ? std::ssize(result.nodes) : 0);
  EXPECT_EQ(count_wrong(result.outputs, reference::evaluate(test_case.graph, test_case.inputs)), 0);
}

INSTANTIATE_TEST_SUITE_P(Fpga, FieldLimits, testing::ValuesIn(kLimits),
                         [](const auto& about) { return about.param.name; });

}  // namespace
}  // namespace skiff::fpga
