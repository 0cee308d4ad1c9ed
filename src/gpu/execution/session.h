// One predictor's hold on a GPU: its queue, and all else that its plans have in common.
#pragma once

#include "backend/backend.h"
#include "gpu/execution/tuner.h"
#include "gpu/execution/workspace.h"
#include "gpu/precision.h"

namespace skiff::gpu {

/// What a driver hands over for one predictor.
struct OpenedDevice {
  std::string name;  ///< for Options::device, such as "opencl:0"
  DeviceSpec spec;
  std::shared_ptr<DeviceContext> context;
  ProgramCache& programs;  ///< lives as long as the context
  std::unique_ptr<CommandQueue> queue;
};

class GpuSession {
 public:
  GpuSession(const BackendContext& context, OpenedDevice opened);

  /// A departure from fp16: a warning if that was asked for, and else a line for `inspect`.
  void warn(const std::string& message);
  /// Whether this region, at these shapes, may have its sizes compiled in. Only the first few
  /// shapes of a region may, so that programs stay bounded whatever the batch does.
  bool may_bake(const Graph& region);

  std::string name;  ///< such as "opencl:0"
  GpuTarget target;
  ProgramCache& programs;
  std::unique_ptr<CommandQueue> queue;
  DiskCache cache;
  Tuner tuner;
  Workspace workspace;
  const Cancellation& cancelled;
  const bool fixed_shapes;
  const bool smooth_ui;
  const bool half_was_asked_for;
  Fp32Layers fp32_layers;
  std::vector<std::string> warnings;
  std::vector<std::string> repairs;

 private:
  std::map<uint64_t, std::vector<uint64_t>> baked_shapes_;
};

}  // namespace skiff::gpu
