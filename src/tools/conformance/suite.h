// The conformance suite: it holds every back end, through the real runtime, to the reference.
//
// A *family* makes a problem from a seed. A *target* is a device with one set of options. Running
// a problem on a target checks that:
//
// - the outputs are those of the reference kernels on the graph as it was made, before any pass;
// - the work stayed on the target, and in its precision;
// - nothing next to an input is used, and nothing next to an output is written;
// - inputs A, B and A again give the same bits for A.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "builder/builder.h"
#include "skiff/options.h"

namespace skiff::conformance {

class CaseBuilder;

/// How large problems are. kSmall suits emulators.
enum class Size : uint8_t { kSmall, kNormal, kLarge };

/// The back ends that must run all of a family's problems themselves.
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

  /// Such a family asks for precision "int8", and is not for OpenCL.
  bool is_int8() const { return name.starts_with("int8_"); }
  /// Such a family is for the CPU, and must use its 16-bit kernels on a target that has them.
  bool is_half() const { return name.starts_with("half_"); }
};

std::vector<Family> families();

struct Target {
  std::string name;  ///< such as "cpu_avx2_threads3" or "opencl0_image_fp16"
  Options options;
  size_t variant = 0;  ///< its place among the targets of its device

  bool is_cpu() const { return options.device == "cpu"; }
  /// Whether the family has anything to say about it.
  bool takes(const Family& family) const;
};

/// Each instruction set and some thread counts of this machine's CPU, and each storage and
/// precision of its OpenCL devices, also with lowered limits.
std::vector<Target> targets();

/// The families for a target in a short run. An OpenCL problem spends most of a second compiling,
/// so the targets of a device share the families among them.
std::vector<Family> share_of(const Target& target);

struct Outcome {
  /// What went wrong, with the graph as text; empty if nothing did.
  std::string failure;
  /// Whether part of the problem ran elsewhere, as its family allows.
  bool fell_back = false;
};

Outcome run(const Family& family, uint64_t seed, Size size, const Target& target);

}  // namespace skiff::conformance
