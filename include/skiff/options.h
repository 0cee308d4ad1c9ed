// How a predictor runs its model.
#pragma once

#include <cstdint>
#include <string>

namespace skiff {

struct OpenClOptions {
  /// "image" or "buffer". Empty takes what suits the device.
  std::string storage;
  /// Lower the device's limits, to stand in for a smaller one. 0 keeps the device's own.
  int64_t max_image_size = 0;
  int64_t max_work_group_size = 0;
  /// Use only kernels in plain OpenCL C, even where the vendor's extensions are faster.
  bool portable = false;
  /// Submit work in small batches, so that the screen's rendering gets its turn.
  bool smooth_ui = false;
  /// The caller's in-order cl_command_queue, which decides the device and the context.
  /// Needed for tensors made by Tensor::view_opencl.
  void* queue = nullptr;
};

struct FpgaOptions {
  /// The configuration of the hardware that "fpga:sim" loads. Empty takes the largest one built.
  std::string configuration;
  /// The memory that "fpga:sim" puts behind it. Empty means "kv260".
  std::string memory;
};

struct Options {
  /// "cpu", "opencl", "opencl:N", "fpga", "fpga:sim", "reference", or "auto", which measures and
  /// remembers.
  std::string device = "cpu";
  /// "fp32", "fp16", "bf16" or "int8". Empty means fp32 on the CPU, and fp16 storage with float
  /// sums on OpenCL; on the CPU a quantised layer then runs in int8 unless it is faster in floats,
  /// and "int8" leaves none in floats. A device that lacks the precision uses its default and gives
  /// a warning.
  std::string precision;
  /// 0 takes the fast cores that this process may use.
  int threads = 0;
  /// Make an error of any compute node that would leave the chosen device.
  bool strict = false;

  /// The best instruction set that the CPU kernels may use, such as "portable", "avx2", "avx512" or
  /// "neon"; devices() lists them. Empty allows all.
  std::string max_isa;
  /// The folder for compiled programs, tunings and the choices of "auto". Empty takes
  /// $SKIFF_CACHE_DIR, else skiff under $XDG_CACHE_HOME or ~/.cache. "off" keeps nothing.
  std::string cache_dir;
  /// Time to spend searching for faster kernel settings. 0 relies on heuristics and the cache.
  double tune_seconds = 0;
  /// A file from `skiff check --repair` that names the layers to keep in fp32.
  std::string precision_plan;

  OpenClOptions opencl;
  FpgaOptions fpga;

  /// For a model that draws random numbers. They are new on each run, and two predictors with one
  /// seed draw the same series. -1 takes the seeds in the model, and else one that is never the
  /// same.
  int64_t seed = -1;
};

}  // namespace skiff
