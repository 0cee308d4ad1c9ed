#include "cpu/machine.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "base/file.h"
#include "base/math.h"
#include "base/parts.h"
#include "cpu/half_kernels/kernels.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace skiff::cpu {

// clang-format off
namespace portable { extern const Kernels kKernels; extern const IntegerKernels kIntegerKernels; }
namespace avx2 { extern const Kernels kKernels; extern const IntegerKernels kIntegerKernels; }
namespace avx_vnni { extern const IntegerKernels kIntegerKernels; }
namespace avx512 { extern const Kernels kKernels; }
namespace avx512_vnni { extern const IntegerKernels kIntegerKernels; }
namespace avx512_bf16 { extern const HalfKernels kHalfKernels; }
namespace neon { extern const Kernels kKernels; extern const IntegerKernels kIntegerKernels; }
namespace neon_dot { extern const IntegerKernels kIntegerKernels; }
namespace neon_fp16 { extern const HalfKernels kHalfKernels; }
// clang-format on

namespace {

#if defined(__x86_64__)
/// What CPUID offers, less what the system would not save. __builtin_cpu_supports would add 5 KB.
struct Features {
  Features() {
    const auto leaf = [](unsigned number, unsigned part) {
      std::array<unsigned, 4> words{};  // eax, ebx, ecx and edx
      __get_cpuid_count(number, part, words.data(), &words[1], &words[2], &words[3]);
      return words;
    };
    const auto all = [](unsigned word, unsigned bits) { return (word & bits) == bits; };
    constexpr unsigned kAvxState = 0x06;
    constexpr unsigned kAvx512State = 0xe6;
    is_amd = leaf(0, 0)[1] == signature_AMD_ebx;
    if (!all(leaf(1, 0)[2], bit_OSXSAVE | bit_AVX | bit_FMA)) return;
    unsigned saved = 0;
    asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
    const std::array<unsigned, 4> first = leaf(7, 0);
    const unsigned second = leaf(7, 1)[0];
    avx2 = all(saved, kAvxState) && all(first[1], bit_AVX2);
    avx_vnni = avx2 && all(second, bit_AVXVNNI);
    avx512 = all(saved, kAvx512State) &&
             all(first[1], bit_AVX512F | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW);
    avx512_vnni = avx512 && all(first[2], bit_AVX512VNNI);
    avx512_bf16 = avx512 && all(second, bit_AVX512BF16);
  }

  bool is_amd = false;
  bool avx2 = false;
  bool avx_vnni = false;
  bool avx512 = false;
  bool avx512_vnni = false;
  bool avx512_bf16 = false;
};

const Features& features() {
  static const Features kFeatures;  // CPUID is slow in a virtual machine
  return kFeatures;
}

bool has_avx2() { return features().avx2; }
bool has_avx_vnni() { return features().avx_vnni; }
bool has_avx512() { return features().avx512; }
bool has_avx512_vnni() { return features().avx512_vnni; }
bool has_avx512_bf16() { return features().avx512_bf16; }
#elif defined(__aarch64__)
bool has_neon_dot() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
bool has_neon_fp16() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDHP) != 0; }
#endif

/// Intel's cores multiply vectors of bf16 at about half the rate of floats.
bool halves_are_faster() {
#if defined(__x86_64__)
  return features().is_amd;
#else
  return true;
#endif
}

bool always() { return true; }

constexpr InstructionSet kInstructionSets[] = {
#ifdef SKIFF_HAS_avx512_bf16
    {"avx512_bf16", has_avx512_bf16, nullptr, nullptr, &avx512_bf16::kHalfKernels},
#endif
#ifdef SKIFF_HAS_avx512_vnni
    {"avx512_vnni", has_avx512_vnni, nullptr, &avx512_vnni::kIntegerKernels},
#endif
#ifdef SKIFF_HAS_avx512
    {"avx512", has_avx512, &avx512::kKernels},
#endif
#ifdef SKIFF_HAS_avx_vnni
    {"avx_vnni", has_avx_vnni, nullptr, &avx_vnni::kIntegerKernels},
#endif
#ifdef SKIFF_HAS_avx2
    {"avx2", has_avx2, &avx2::kKernels, kHasIntegers ? &avx2::kIntegerKernels : nullptr},
#endif
#ifdef SKIFF_HAS_neon_fp16
    {"neon_fp16", has_neon_fp16, nullptr, nullptr, &neon_fp16::kHalfKernels},
#endif
#ifdef SKIFF_HAS_neon_dot
    {"neon_dot", has_neon_dot, nullptr, &neon_dot::kIntegerKernels},
#endif
#ifdef SKIFF_HAS_neon
    {"neon", always, &neon::kKernels, kHasIntegers ? &neon::kIntegerKernels : nullptr},
#endif
#ifdef SKIFF_HAS_portable
    {"portable", always, &portable::kKernels, kHasIntegers ? &portable::kIntegerKernels : nullptr},
#endif
};

/// The number at the start of a small system file, and the one after it; 0 where there is none.
std::array<int64_t, 2> read_numbers(const std::string& path) {
  std::array<char, 64> text{};
  if (FILE* file = std::fopen(path.c_str(), "re")) {
    text.at(std::fread(text.data(), 1, text.size() - 1, file)) = 0;
    std::fclose(file);
  }
  char* rest = nullptr;
  const int64_t first = std::strtoll(text.data(), &rest, 10);
  return {first, std::strtoll(rest, nullptr, 10)};
}

struct Cpu {
  int index;
  int64_t core;   // the first CPU of the same physical core
  int64_t speed;  // in the kernel's own unit; 0 where it does not say
};

Cpu describe_cpu(int index) {
  const std::string folder = format("/sys/devices/system/cpu/cpu{}/", index);
  const std::string siblings = folder + "topology/thread_siblings_list";
  // Squaring a clock rate stands in for capacity: faster cores also do more in a cycle.
  const int64_t capacity = read_numbers(folder + "cpu_capacity")[0];
  const int64_t megahertz = read_numbers(folder + "cpufreq/cpuinfo_max_freq")[0] / 1000;
  return {index, is_file(siblings) ? read_numbers(siblings)[0] : index,
          capacity > 0 ? capacity : megahertz * megahertz};
}

#if defined(__x86_64__)
constexpr uint64_t kFlushBits = 0x8040;  // flush-to-zero and denormals-are-zero in MXCSR
uint64_t float_control() { return __builtin_ia32_stmxcsr(); }
void set_float_control(uint64_t bits) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(bits)); }
#else
// ARM's cores take subnormals at full speed.
constexpr uint64_t kFlushBits = 0;
uint64_t float_control() { return 0; }
void set_float_control(uint64_t /*bits*/) {}
#endif

}  // namespace

InstructionSets instruction_sets(std::string_view max_isa) {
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

Cores find_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return {};
  std::vector<Cpu> cpus;
  int64_t fastest = 0;
  for (int index = 0; index < CPU_SETSIZE; ++index) {
    if (!CPU_ISSET(index, &allowed)) continue;
    cpus.push_back(describe_cpu(index));
    fastest = std::max(fastest, cpus.back().speed);
  }

  Cores cores;
  std::vector<int64_t> physical;
  for (const Cpu& cpu : cpus) {
    if (2 * cpu.speed < fastest) continue;
    cores.fast.push_back(cpu.index);
    if (std::count(physical.begin(), physical.end(), cpu.core) == 0) physical.push_back(cpu.core);
  }
  if (cores.fast.size() == cpus.size()) cores.fast.clear();

  auto count = static_cast<int64_t>(physical.size());
  const auto [quota, period] = read_numbers("/sys/fs/cgroup/cpu.max");
  if (quota > 0 && period > 0) count = std::min(count, ceil_div(quota, period));
  cores.count = static_cast<int>(count);
  return cores;
}

std::string processor_name() {
#if defined(__x86_64__)
  std::array<unsigned, 13> words{};
  for (unsigned leaf = 0; leaf < 3; ++leaf) {
    unsigned* part = &words.at(4UL * leaf);
    __get_cpuid(0x80000002 + leaf, part, part + 1, part + 2, part + 3);
  }
  std::string name(reinterpret_cast<const char*>(words.data()));
  name.erase(name.find_last_not_of(' ') + 1);
  return name.erase(0, name.find_first_not_of(' '));
#elif defined(__aarch64__)
  return "64-bit ARM processor";
#else
  return "host processor";
#endif
}

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

FlushSubnormals::FlushSubnormals(bool enabled) : enabled_(enabled) {
  if (!enabled_) return;
  saved_ = float_control();
  set_float_control(saved_ | kFlushBits);
}

FlushSubnormals::~FlushSubnormals() {
  if (enabled_) set_float_control(saved_);
}

}  // namespace skiff::cpu
