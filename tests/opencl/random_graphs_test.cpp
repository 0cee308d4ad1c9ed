// The conformance suite's random graphs, with each family's kernels and within its limits.
//
// SKIFF_SEED and SKIFF_SEEDS pick the first seed and their number, as they do for that suite.
#include "fixture.h"
#include "tools/conformance/suite.h"

namespace skiff::gpu::opencl {
namespace {

/// The limits of a small member of a family.
struct SmallDevice {
  const char* family;
  cl_ulong compute_units;
  cl_ulong local_bytes;
  size_t kernel_group_limit;
  int64_t image_size;  ///< scaled down with the graphs, so that some tensors do not fit
};

constexpr SmallDevice kSmallDevices[] = {
    {"adreno", 1, 32 << 10, 128, 96}, {"mali", 2, 32 << 10, 64, 64},
    {"powervr", 1, 4 << 10, 32, 48},  {"intel", 24, 64 << 10, 256, 0},
    {"amd", 8, 32 << 10, 256, 0},     {"nvidia", 8, 48 << 10, 256, 0},
    {"generic", 1, 1 << 10, 16, 0},
};

uint64_t number_in(const char* variable, uint64_t otherwise) {
  const char* value = std::getenv(variable);
  return value != nullptr ? std::stoull(value) : otherwise;
}

class RandomGraphs : public OpenClTest, public testing::WithParamInterface<SmallDevice> {
 protected:
  /// Even seeds run in fp16, and odd ones in fp32.
  void expect_right(const conformance::Family& graphs, uint64_t seed, conformance::Size size) {
    const SmallDevice& device = GetParam();
    pose_as(device.family);
    // A CPU counts its units as a GPU would only if it says that it is one.
    answer(CL_DEVICE_TYPE, CL_DEVICE_TYPE_GPU);
    answer(CL_DEVICE_MAX_COMPUTE_UNITS, device.compute_units);
    answer(CL_DEVICE_MAX_CLOCK_FREQUENCY, 800);
    answer(CL_DEVICE_LOCAL_MEM_SIZE, device.local_bytes);
    spy->kernel_group_limit = device.kernel_group_limit;
    spy->most_local_bytes = 0;
    const conformance::Target target{device.family,
                                     {.device = options.device,
                                      .precision = seed % 2 == 0 ? "fp16" : "fp32",
                                      .threads = 1,
                                      .cache_dir = "off",
                                      .opencl = {.max_image_size = device.image_size}}};
    if (!target.takes(graphs)) return;
    EXPECT_EQ(conformance::run(graphs, seed, size, target).failure, "");
    EXPECT_LE(spy->most_local_bytes, device.local_bytes) << graphs.name << " with seed " << seed;
  }
};

TEST_P(RandomGraphs, GiveTheReferencesAnswers) {
  const std::span graphs = conformance::random_families();
  const uint64_t seeds = number_in("SKIFF_SEEDS", is_full_run() ? 6 : 0);
  if (seeds == 0) {
    // PoCL takes seconds over the programs of even a small graph.
    const std::string_view family = GetParam().family;
    if (family != "adreno" && family != "mali") GTEST_SKIP() << "needs SKIFF_FULL=1";
    return expect_right(graphs[0], family == "adreno" ? 2 : 4, conformance::Size::kSmall);
  }
  // Each family gets other graphs, so that together they try more.
  const auto is_own = [&](const SmallDevice& other) { return other.family == GetParam().family; };
  const auto place = std::find_if(std::begin(kSmallDevices), std::end(kSmallDevices), is_own);
  const uint64_t first = number_in("SKIFF_SEED", 100 * (place - std::begin(kSmallDevices)));
  for (uint64_t seed = first; seed < first + seeds; ++seed) {
    for (const conformance::Family& family : graphs)
      expect_right(family, seed, conformance::Size::kNormal);
  }
}

INSTANTIATE_TEST_SUITE_P(EachFamily, RandomGraphs, testing::ValuesIn(kSmallDevices),
                         [](const auto& row) { return row.param.family; });

}  // namespace
}  // namespace skiff::gpu::opencl
