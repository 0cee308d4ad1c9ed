// Families of test cases, in a table for each file of cases.
#pragma once

#include <span>

#include "tools/conformance/case_builder.h"

namespace skiff::conformance {

/// The back ends that must run all of a family's cases themselves.
enum Native : uint8_t { kOnNone = 0, kOnCpu = 1, kOnOpenCl = 2, kOnAll = kOnCpu | kOnOpenCl };

struct Family {
  enum Kind : uint8_t {
    kRandom,
    kFixed,       ///< the seed changes little but the values
    kFixedLarge,  ///< the same, and too slow for an emulator
  };
  std::string_view name;
  Vars (*make)(CaseBuilder&);  ///< returns the outputs
  Native native = kOnAll;
  Kind kind = kRandom;

  /// Such a family asks for precision "int8", and is for OpenCL only if it is native there.
  bool is_int8() const { return name.starts_with("int8_"); }
  /// Such a family is for the CPU, and must use its 16-bit kernels on a target that has them.
  bool is_half() const { return name.starts_with("half_"); }
};

std::span<const Family> spatial_families();
std::span<const Family> arithmetic_families();
std::span<const Family> movement_families();
std::span<const Family> network_families();
std::span<const Family> attention_families();
std::span<const Family> transformer_families();
std::span<const Family> integer_families();
std::span<const Family> random_families();
std::span<const Family> half_families();
std::span<const Family> packed_families();
std::span<const Family> nan_families();
std::span<const Family> named_families();

}  // namespace skiff::conformance
