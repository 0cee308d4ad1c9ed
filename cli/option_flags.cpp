// The flags that mean the same in every command that runs a model.
#include "cli/command.h"

namespace skiff::cli {

Flags option_flags(Options& options) {
  OpenClOptions& opencl = options.opencl;
  return {
      {"--device", "NAME", "cpu, opencl, opencl:N, fpga, fpga:sim, reference or auto",
       &options.device},
      {.names = "--precision",
       .value_name = "TYPE",
       .help = "The default is fp32 on the CPU and fp16 on OpenCL",
       .target = &options.precision,
       .choices = {"fp32", "fp16", "bf16", "int8"}},
      {"--threads", "N", "CPU threads; 0 takes the fast cores", &options.threads},
      {"--strict", "", "Fail if a compute node would leave the device", &options.strict},
      {"--tune", "SECONDS", "Search for faster kernel settings, and remember them",
       &options.tune_seconds},
      {.names = "--max-isa",
       .value_name = "SET",
       .help = "The best instruction set that CPU kernels may use",
       .target = &options.max_isa,
       .choices = {"portable", "avx2", "avx_vnni", "avx512", "avx512_vnni", "avx512_bf16", "neon",
                   "neon_dot", "neon_fp16"}},
      {"--cache-dir", "DIR", "Where compiled programs and tunings are kept; 'off' keeps none",
       &options.cache_dir},
      {"--precision-plan", "FILE", "The layers to keep in fp32, from 'skiff check --repair'",
       &options.precision_plan},
      {.names = "--opencl-storage",
       .value_name = "KIND",
       .help = "The default suits the device",
       .target = &opencl.storage,
       .choices = {"image", "buffer"}},
      {"--opencl-max-image-size", "N", "Lower the device's limit on an image's side",
       &opencl.max_image_size},
      {"--opencl-max-work-group-size", "N", "Lower the device's limit on a work group",
       &opencl.max_work_group_size},
      {"--opencl-portable", "", "Use only kernels in plain OpenCL C", &opencl.portable},
      {"--opencl-smooth-ui", "", "Submit small batches, so that the screen gets its turn",
       &opencl.smooth_ui},
      {"--fpga-configuration", "NAME",
       "The hardware that fpga:sim loads; the default is the largest", &options.fpga.configuration},
      {.names = "--fpga-memory",
       .value_name = "MODEL",
       .help = "The memory behind fpga:sim; the default is kv260",
       .target = &options.fpga.memory,
       .choices = {"kv260", "half-bandwidth", "ultra96", "stress"}},
  };
}

}  // namespace skiff::cli
