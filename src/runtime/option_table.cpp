#include "runtime/option_table.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace skiff {
namespace {

void check_option(const OptionRow& row, const std::string& text) {
  const bool allowed = text.empty() || row.choices.empty() ||
                       std::count(row.choices.begin(), row.choices.end(), text) > 0;
  if (!allowed) fail("there is no {} '{}': choose {}", row.name, text, join(row.choices, ", "));
}

void check_option(const OptionRow& row, double number) {
  if (number >= row.least && number <= row.most) return;
  if (std::isinf(row.most)) fail("{} must be {} or more, found {}", row.name, row.least, number);
  fail("{} must be from {} to {}, found {}", row.name, row.least, row.most, number);
}

void check_option(const OptionRow& /*row*/, void* /*any*/) {}

}  // namespace

std::vector<OptionRow> option_table(Options& options) {
  return {
      {"device", &options.device, "--device", "NAME",
       "cpu, opencl, opencl:N, fpga, fpga:sim, reference, or auto, which measures and remembers"},
      {.name = "precision",
       .field = &options.precision,
       .flag = "--precision",
       .value_name = "TYPE",
       .help = "What to compute in; the default is fp32 on the CPU and fp16 on OpenCL",
       .choices = {"fp32", "fp16", "bf16", "int8"}},
      {.name = "threads",
       .field = &options.threads,
       .flag = "--threads",
       .value_name = "N",
       .help = "CPU threads; 0 takes the fast cores that the process may use",
       .most = 1024},
      {"strict", &options.strict, "--strict", "", "Fail if a compute node would leave the device"},
      {"tune_seconds", &options.tune_seconds, "--tune", "SECONDS",
       "Search this long for faster OpenCL kernel settings, and remember them"},
      {.name = "max_isa",
       .field = &options.max_isa,
       .flag = "--max-isa",
       .value_name = "SET",
       .help = "The best instruction set that CPU kernels may use; the default allows all",
       .choices = {"portable", "avx2", "avx_vnni", "avx512", "avx512_vnni", "avx512_bf16",
                   "amx_int8", "amx_bf16", "neon", "neon_dot", "neon_fp16", "neon_i8mm",
                   "neon_bf16", "neon_v7", "rvv", "rvv256"}},
      {"cache_dir", &options.cache_dir, "--cache-dir", "DIR",
       "Where compiled programs and tunings are kept; 'off' keeps none"},
      {"precision_plan", &options.precision_plan, "--precision-plan", "FILE",
       "The layers to keep in fp32, from 'skiff check --repair'"},
      {.name = "seed",
       .field = &options.seed,
       .flag = "--seed",
       .value_name = "N",
       .help = "Makes a model's random numbers repeatable; -1 leaves that to the model",
       .least = -1},

      {.name = "opencl_storage",
       .field = &options.opencl.storage,
       .flag = "--opencl-storage",
       .value_name = "KIND",
       .help = "What holds the tensors; the default suits the device",
       .choices = {"image", "buffer"}},
      {"opencl_max_image_size", &options.opencl.max_image_size, "--opencl-max-image-size", "N",
       "Lower the device's limit on an image's side, to stand in for a smaller device"},
      {"opencl_max_work_group_size", &options.opencl.max_work_group_size,
       "--opencl-max-work-group-size", "N",
       "Lower the device's limit on a work group, to stand in for a smaller device"},
      {"opencl_portable", &options.opencl.portable, "--opencl-portable", "",
       "Use only kernels in plain OpenCL C"},
      {"opencl_smooth_ui", &options.opencl.smooth_ui, "--opencl-smooth-ui", "",
       "Submit work in small batches, so that the screen gets its turn"},
      {"opencl_queue", &options.opencl.queue, "", "",
       "The caller's in-order cl_command_queue, which decides the device and the context"},

      {"fpga_configuration", &options.fpga.configuration, "--fpga-configuration", "NAME",
       "The hardware that fpga:sim loads; the default is the largest"},
      {.name = "fpga_memory",
       .field = &options.fpga.memory,
       .flag = "--fpga-memory",
       .value_name = "MODEL",
       .help = "The memory behind fpga:sim; the default is kv260",
       .choices = {"kv260", "half-bandwidth", "ultra96", "stress"}},
  };
}

void check_options(Options options) {
  for (const OptionRow& row : option_table(options)) {
    std::visit([&](const auto* field) { check_option(row, *field); }, row.field);
  }
}

}  // namespace skiff
