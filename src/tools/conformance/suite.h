// The conformance suite: it holds every back end, through the real runtime, to the reference.
//
// A *family* makes a case from a seed. A *target* is a device with one set of options. Running
// a case on a target checks that:
//
// - the outputs are those of the reference kernels on the graph as it was made, before any pass;
// - the work stayed on the target, and in its precision;
// - nothing next to an input is used, and nothing next to an output is written;
// - inputs A, B and A again give the same bits for A.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "skiff/options.h"
#include "tools/conformance/families.h"

namespace skiff::conformance {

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

/// The families for a target in a short run. An OpenCL case spends most of a second compiling,
/// so the targets of a device share the families among them.
std::vector<Family> share_of(const Target& target);

struct Outcome {
  /// What went wrong, with the graph as text; empty if nothing did.
  std::string failure;
  /// Whether part of the case ran elsewhere, as its family allows.
  bool fell_back = false;
};

Outcome run(const Family& family, uint64_t seed, Size size, const Target& target);

}  // namespace skiff::conformance
