#include "cpu/isa_table.h"

#include <cpuinfo.h>

#include "base/components.h"
#include "base/error.h"

namespace skiff::cpu {

// clang-format off
namespace portable { extern const F32Kernels kF32Kernels; extern const Int8Kernels kInt8Kernels; }
namespace avx2 { extern const F32Kernels kF32Kernels; extern const Int8Kernels kInt8Kernels; }
namespace avx_vnni { extern const Int8Kernels kInt8Kernels; }
namespace avx512 { extern const F32Kernels kF32Kernels; }
namespace avx512_vnni { extern const Int8Kernels kInt8Kernels; }
namespace avx512_bf16 { extern const HalfKernels kHalfKernels; }
namespace neon { extern const F32Kernels kF32Kernels; extern const Int8Kernels kInt8Kernels; }
namespace neon_dot { extern const Int8Kernels kInt8Kernels; }
namespace neon_fp16 { extern const HalfKernels kHalfKernels; }
namespace neon_v7 { extern const F32Kernels kF32Kernels; extern const Int8Kernels kInt8Kernels; }
namespace rvv { extern const F32Kernels kF32Kernels; extern const Int8Kernels kInt8Kernels; }
namespace rvv256 { extern const F32Kernels kF32Kernels; extern const Int8Kernels kInt8Kernels; }
// clang-format on

namespace {

[[maybe_unused]] bool always() { return true; }

#if CPUINFO_ARCH_X86_64
bool has_avx2() { return cpuinfo_has_x86_avx2() && cpuinfo_has_x86_fma3(); }
bool has_avx512() {
  return cpuinfo_has_x86_avx512f() && cpuinfo_has_x86_avx512vl() && cpuinfo_has_x86_avx512dq() &&
         cpuinfo_has_x86_avx512bw();
}
[[maybe_unused]] bool has_avx512_vnni() { return has_avx512() && cpuinfo_has_x86_avx512vnni(); }
[[maybe_unused]] bool has_avx512_bf16() { return has_avx512() && cpuinfo_has_x86_avx512bf16(); }
#if SKIFF_CPUINFO_IS_RECENT
[[maybe_unused]] bool has_avx_vnni() { return has_avx2() && cpuinfo_has_x86_avxvnni(); }
#elif defined(__clang__)
[[maybe_unused]] bool has_avx_vnni() { return false; }
#else
[[maybe_unused]] bool has_avx_vnni() { return has_avx2() && __builtin_cpu_supports("avxvnni"); }
#endif
#endif

#if defined(SKIFF_HAS_neon_v7) && defined(__ARM_NEON)
constexpr auto has_neon_v7 = always;
#elif defined(SKIFF_HAS_neon_v7)
constexpr auto has_neon_v7 = cpuinfo_has_arm_neon;
#endif

#ifdef SKIFF_HAS_rvv
/// Some kernels also report V for its draft 0.7. That lacks `ta, ma`, and so grants no bytes.
template <int kBits>
bool has_rvv() {
  if (!cpuinfo_has_riscv_v()) return false;
  int64_t bytes = 0;
  asm volatile(".option push\n.option arch, +v\nvsetvli %0, zero, e8, m1, ta, ma\n.option pop"
               : "=r"(bytes));
  return 8 * bytes >= kBits;
}
#endif

/// Intel's cores multiply vectors of bf16 at about half the rate of floats.
bool halves_are_faster() {
  return !cpuinfo_initialize() || cpuinfo_get_core(0)->vendor != cpuinfo_vendor_intel;
}

constexpr InstructionSet kInstructionSets[] = {
#ifdef SKIFF_HAS_avx512_bf16
    {"avx512_bf16", has_avx512_bf16, nullptr, nullptr, &avx512_bf16::kHalfKernels},
#endif
#ifdef SKIFF_HAS_avx512_vnni
    {"avx512_vnni", has_avx512_vnni, nullptr, &avx512_vnni::kInt8Kernels},
#endif
#ifdef SKIFF_HAS_avx512
    {"avx512", has_avx512, &avx512::kF32Kernels},
#endif
#ifdef SKIFF_HAS_avx_vnni
    {"avx_vnni", has_avx_vnni, nullptr, &avx_vnni::kInt8Kernels},
#endif
#ifdef SKIFF_HAS_avx2
    {"avx2", has_avx2, &avx2::kF32Kernels, has_component("int8") ? &avx2::kInt8Kernels : nullptr},
#endif
#ifdef SKIFF_HAS_neon_fp16
    {"neon_fp16", cpuinfo_has_arm_neon_fp16_arith, nullptr, nullptr, &neon_fp16::kHalfKernels},
#endif
#ifdef SKIFF_HAS_neon_dot
    {"neon_dot", cpuinfo_has_arm_neon_dot, nullptr, &neon_dot::kInt8Kernels},
#endif
#ifdef SKIFF_HAS_neon
    {"neon", always, &neon::kF32Kernels, has_component("int8") ? &neon::kInt8Kernels : nullptr},
#endif
#ifdef SKIFF_HAS_neon_v7
    {"neon_v7", has_neon_v7, &neon_v7::kF32Kernels,
     has_component("int8") ? &neon_v7::kInt8Kernels : nullptr},
#endif
#ifdef SKIFF_HAS_rvv256
    {"rvv256", has_rvv<256>, &rvv256::kF32Kernels,
     has_component("int8") ? &rvv256::kInt8Kernels : nullptr},
#endif
#ifdef SKIFF_HAS_rvv
    {"rvv", has_rvv<128>, &rvv::kF32Kernels, has_component("int8") ? &rvv::kInt8Kernels : nullptr},
#endif
#ifdef SKIFF_HAS_portable
    {"portable", always, &portable::kF32Kernels,
     has_component("int8") ? &portable::kInt8Kernels : nullptr},
#endif
};

}  // namespace

InstructionSets instruction_sets(std::string_view max_isa) {
  cpuinfo_initialize();  // where it fails, only the baseline runs
  InstructionSets usable;
  std::vector<std::string> names;
  bool allowed = max_isa.empty();
  for (const InstructionSet& set : kInstructionSets) {
    names.emplace_back(set.name);
    allowed = allowed || max_isa == set.name;
    if (allowed && set.runs_here()) usable.push_back(&set);
  }
  require(allowed, "unknown instruction set '{}' for max_isa: this build has {}", max_isa,
          join(names, ", "));
  return usable;
}

const HalfKernels* find_halves(std::string_view precision, std::string_view max_isa) {
  for (const InstructionSet* set : instruction_sets(max_isa)) {
    if (set->halves == nullptr || precision != set->halves->precision) continue;
    if (halves_are_faster() || max_isa == set->name) return set->halves;
  }
  return nullptr;
}

}  // namespace skiff::cpu
