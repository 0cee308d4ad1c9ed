// The devices of this machine, with the options under which each is tested.
#include <algorithm>

#include "base/error.h"
#include "skiff/report.h"
#include "tools/conformance/suite.h"

namespace skiff::conformance {
namespace {

/// The first is what phones run. The last is a small phone, where only some tensors fit an image.
struct OpenClVariant {
  const char* storage;
  const char* precision;
  bool limited = false;
};
constexpr OpenClVariant kOpenClVariants[] = {{"image", "fp16"},
                                             {"buffer", "fp16"},
                                             {"image", "fp32"},
                                             {"buffer", "fp32"},
                                             {"image", "fp16", true}};

/// Between them these reach most of OpenCL's int8 kernels.
constexpr std::string_view kInt8InShortRuns[] = {"int8_conv_any", "int8_conv_depthwise",
                                                 "int8_pool", "int8_add", "int8_quantize"};

bool offers(const DeviceInfo& cpu, const std::string& isa) {
  return std::any_of(cpu.properties.begin(), cpu.properties.end(), [&](const auto& property) {
    return property.first == "instruction sets" &&
           (property.second + ",").find(isa + ",") != std::string::npos;
  });
}

void add_cpu_targets(const DeviceInfo& cpu, std::vector<Target>& all) {
  size_t variant = 0;
  for (const std::string isa :
       {"portable", "neon", "neon_dot", "neon_i8mm", "neon_v7", "rvv", "rvv256", "avx2", "avx_vnni",
        "avx512", "avx512_vnni", "amx_int8"}) {
    if (isa != "portable" && !offers(cpu, isa)) continue;
    for (const int threads : {1, 3}) {
      all.push_back({skiff::format("cpu_{}_threads{}", isa, threads),
                     {.device = cpu.name, .precision = "fp32", .threads = threads, .max_isa = isa},
                     variant++});
    }
  }
  for (const std::string isa : {"avx512_bf16", "amx_bf16", "neon_fp16", "neon_bf16"}) {
    if (!offers(cpu, isa)) continue;
    const std::string precision = isa.substr(isa.find('_') + 1);
    // One CPU may have two sets for bf16.
    all.push_back({skiff::format("cpu_{}_threads2", isa == "amx_bf16" ? isa : precision),
                   {.device = cpu.name, .precision = precision, .threads = 2, .max_isa = isa},
                   variant++});
  }
}

void add_opencl_targets(const DeviceInfo& device, std::vector<Target>& all) {
  std::string prefix = device.name;
  std::erase(prefix, ':');
  size_t variant = 0;
  for (const auto& [storage, precision, limited] : kOpenClVariants) {
    OpenClOptions opencl{.storage = storage};
    if (limited) {
      opencl.max_image_size = 64;
      opencl.max_work_group_size = 32;
      opencl.portable = true;
    }
    all.push_back(
        {skiff::format("{}_{}_{}{}", prefix, storage, precision, limited ? "_limited" : ""),
         {.device = device.name, .precision = precision, .threads = 1, .opencl = opencl},
         variant++});
  }
}

}  // namespace

bool Target::takes(const Family& family) const {
  if (!is_cpu()) return family.is_int8() ? (family.native & kOnOpenCl) != 0 : !family.is_half();
  if (options.precision == "fp32") return true;
  if (family.is_int8()) return false;
  if (family.kind != Family::kRandom) return true;
  // On the CPU, 16 bits change only the GEMMs.
  constexpr std::string_view kWithGemms[] = {"half", "conv", "matmul", "block", "lstm"};
  return std::ranges::any_of(kWithGemms, [&](std::string_view word) {
    return family.name.find(word) != std::string_view::npos;
  });
}

std::vector<Target> targets() {
  std::vector<Target> all;
  for (const DeviceInfo& device : devices()) {
    if (!device.available) continue;
    if (device.name == "cpu") add_cpu_targets(device, all);
    if (device.name.starts_with("opencl")) add_opencl_targets(device, all);
  }
  return all;
}

std::vector<Family> share_of(const Target& target) {
  std::vector<Family> share;
  size_t turn = 0;
  for (const Family& family : families()) {
    if (!target.takes(family)) continue;
    if (!target.is_cpu() && family.is_int8() &&
        std::ranges::count(kInt8InShortRuns, family.name) == 0) {
      continue;
    }
    const size_t variant = family.kind == Family::kRandom ? turn++ % std::size(kOpenClVariants) : 0;
    if (target.is_cpu() || variant == target.variant) share.push_back(family);
  }
  return share;
}

}  // namespace skiff::conformance
