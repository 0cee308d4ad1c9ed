#include "cpu/isa_table.h"

#include <cpuinfo.h>

#include "base/components.h"
#include "base/error.h"
#include "platform/tiles.h"

namespace skiff::cpu {

// A set defines only the tables that its row below names.
#define SKIFF_DECLARE_TABLES(set)                \
  namespace set {                                \
  extern const F32Kernels kF32Kernels;           \
  extern const Int8Kernels kInt8Kernels;         \
  extern const HalfKernels kHalfKernels;         \
  extern const PackedFloatKernels kPackedFloats; \
  extern const PackedByteKernels kPackedBytes;   \
  }
SKIFF_DECLARE_TABLES(portable)
SKIFF_DECLARE_TABLES(avx2)
SKIFF_DECLARE_TABLES(avx_vnni)
SKIFF_DECLARE_TABLES(avx512)
SKIFF_DECLARE_TABLES(avx512_vnni)
SKIFF_DECLARE_TABLES(avx512_bf16)
SKIFF_DECLARE_TABLES(amx_int8)
SKIFF_DECLARE_TABLES(amx_bf16)
SKIFF_DECLARE_TABLES(neon)
SKIFF_DECLARE_TABLES(neon_dot)
SKIFF_DECLARE_TABLES(neon_fp16)
SKIFF_DECLARE_TABLES(neon_i8mm)
SKIFF_DECLARE_TABLES(neon_bf16)
SKIFF_DECLARE_TABLES(neon_v7)
SKIFF_DECLARE_TABLES(rvv)
SKIFF_DECLARE_TABLES(rvv256)

namespace {

[[maybe_unused]] bool always() { return true; }

#if CPUINFO_ARCH_X86_64
bool has_avx2() {
  return cpuinfo_has_x86_avx2() && cpuinfo_has_x86_fma3() && cpuinfo_has_x86_f16c() &&
         cpuinfo_has_x86_bmi();
}
bool has_avx512() {
  return cpuinfo_has_x86_avx512f() && cpuinfo_has_x86_avx512vl() && cpuinfo_has_x86_avx512dq() &&
         cpuinfo_has_x86_avx512bw() && cpuinfo_has_x86_bmi();
}
[[maybe_unused]] bool has_avx512_vnni() { return has_avx512() && cpuinfo_has_x86_avx512vnni(); }
[[maybe_unused]] bool has_avx512_bf16() { return has_avx512() && cpuinfo_has_x86_avx512bf16(); }
#if SKIFF_CPUINFO_IS_RECENT
[[maybe_unused]] bool has_avx_vnni() { return has_avx2() && cpuinfo_has_x86_avxvnni(); }
/// Where the system refuses the tiles, the sets below these take over.
[[maybe_unused]] bool has_amx_int8() {
  return has_avx512_vnni() && cpuinfo_has_x86_avx512vbmi() && cpuinfo_has_x86_bmi() &&
         cpuinfo_has_x86_amx_int8() && platform::request_tile_registers();
}
[[maybe_unused]] bool has_amx_bf16() {
  return has_avx512_bf16() && cpuinfo_has_x86_amx_bf16() && platform::request_tile_registers();
}
#elif defined(__clang__)
[[maybe_unused]] bool has_avx_vnni() { return false; }
#else
[[maybe_unused]] bool has_avx_vnni() { return has_avx2() && __builtin_cpu_supports("avxvnni"); }
#endif
#endif

#ifdef SKIFF_HAS_neon_i8mm
bool has_neon_i8mm() { return cpuinfo_has_arm_neon_dot() && cpuinfo_has_arm_i8mm(); }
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

/// Without AMX, Intel's cores multiply bf16 at about half the rate of floats.
bool halves_are_faster(const InstructionSet& set) {
  return std::string_view(set.name) != "avx512_bf16" || !cpuinfo_initialize() ||
         cpuinfo_get_core(0)->vendor != cpuinfo_vendor_intel;
}

/// Adds tables to a row, but for those that a trimmed build leaves out.
struct SetRow : InstructionSet {
  constexpr SetRow with(const F32Kernels& plain, const PackedFloatKernels& packed) {
    floats = &plain;
    if (has_operator("PackedMatMul")) packed_floats = &packed;
    return *this;
  }
  constexpr SetRow with(const Int8Kernels& plain, const PackedByteKernels& packed) {
    if (has_component("int8")) integers = &plain;
    if (has_component("int8") && has_operator("PackedMatMul")) packed_bytes = &packed;
    return *this;
  }
};

constexpr InstructionSet kInstructionSets[] = {
#ifdef SKIFF_HAS_amx_bf16
    {"amx_bf16", has_amx_bf16, nullptr, nullptr, &amx_bf16::kHalfKernels},
#endif
#ifdef SKIFF_HAS_amx_int8
    SetRow{{"amx_int8", has_amx_int8}}.with(amx_int8::kInt8Kernels, avx512_vnni::kPackedBytes),
#endif
#ifdef SKIFF_HAS_avx512_bf16
    {"avx512_bf16", has_avx512_bf16, nullptr, nullptr, &avx512_bf16::kHalfKernels},
#endif
#ifdef SKIFF_HAS_avx512_vnni
    SetRow{{"avx512_vnni", has_avx512_vnni}}.with(avx512_vnni::kInt8Kernels,
                                                  avx512_vnni::kPackedBytes),
#endif
#ifdef SKIFF_HAS_avx512
    SetRow{{"avx512", has_avx512}}.with(avx512::kF32Kernels, avx512::kPackedFloats),
#endif
#ifdef SKIFF_HAS_avx_vnni
    SetRow{{"avx_vnni", has_avx_vnni}}.with(avx_vnni::kInt8Kernels, avx_vnni::kPackedBytes),
#endif
#ifdef SKIFF_HAS_avx2
    SetRow{{"avx2", has_avx2}}
        .with(avx2::kF32Kernels, avx2::kPackedFloats)
        .with(avx2::kInt8Kernels, avx2::kPackedBytes),
#endif
#ifdef SKIFF_HAS_neon_bf16
    {"neon_bf16", cpuinfo_has_arm_neon_bf16, nullptr, nullptr, &neon_bf16::kHalfKernels},
#endif
#ifdef SKIFF_HAS_neon_i8mm
    SetRow{{"neon_i8mm", has_neon_i8mm}}.with(neon_i8mm::kInt8Kernels, neon_dot::kPackedBytes),
#endif
#ifdef SKIFF_HAS_neon_fp16
    {"neon_fp16", cpuinfo_has_arm_neon_fp16_arith, nullptr, nullptr, &neon_fp16::kHalfKernels},
#endif
#ifdef SKIFF_HAS_neon_dot
    SetRow{{"neon_dot", cpuinfo_has_arm_neon_dot}}.with(neon_dot::kInt8Kernels,
                                                        neon_dot::kPackedBytes),
#endif
#ifdef SKIFF_HAS_neon
    SetRow{{"neon", always}}
        .with(neon::kF32Kernels, neon::kPackedFloats)
        .with(neon::kInt8Kernels, neon::kPackedBytes),
#endif
#ifdef SKIFF_HAS_neon_v7
    SetRow{{"neon_v7", has_neon_v7}}
        .with(neon_v7::kF32Kernels, neon_v7::kPackedFloats)
        .with(neon_v7::kInt8Kernels, neon_v7::kPackedBytes),
#endif
#ifdef SKIFF_HAS_rvv256
    SetRow{{"rvv256", has_rvv<256>}}
        .with(rvv256::kF32Kernels, rvv256::kPackedFloats)
        .with(rvv256::kInt8Kernels, rvv256::kPackedBytes),
#endif
#ifdef SKIFF_HAS_rvv
    SetRow{{"rvv", has_rvv<128>}}
        .with(rvv::kF32Kernels, rvv::kPackedFloats)
        .with(rvv::kInt8Kernels, rvv::kPackedBytes),
#endif
#ifdef SKIFF_HAS_portable
    SetRow{{"portable", always}}
        .with(portable::kF32Kernels, portable::kPackedFloats)
        .with(portable::kInt8Kernels, portable::kPackedBytes),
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
    if (halves_are_faster(*set) || max_isa == set->name) return set->halves;
  }
  return nullptr;
}

}  // namespace skiff::cpu
