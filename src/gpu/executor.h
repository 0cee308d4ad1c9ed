// What one predictor's plans have in common.
#pragma once

#include "backend/backend.h"
#include "gpu/precision.h"
#include "gpu/tuner.h"
#include "gpu/workspace.h"

namespace skiff::opencl {

class Executor {
 public:
  explicit Executor(const BackendContext& context);

  /// A second queue, made on first use. Finish one queue before using the other.
  cl_command_queue profiling_queue();
  /// Waits for both queues after a failure, and so reports none of its own.
  void drain() const;
  /// A departure from fp16: a warning if that was asked for, and else a line for `inspect`.
  void warn(const std::string& message);
  /// Whether this region, at these shapes, may have its sizes compiled in. Only the first few
  /// shapes of a region may, so that programs stay bounded whatever the batch does.
  bool may_bake(const Graph& region);

  std::string name;  ///< such as "opencl:0"
  Target target;
  Handle<cl_command_queue> queue;
  DiskCache cache;
  Tuner tuner;
  Workspace workspace;
  const Cancellation& cancelled;
  const bool fixed_shapes;
  const bool smooth_ui;
  const bool has_callers_queue;
  const bool half_was_asked_for;
  Fp32Layers fp32_layers;
  std::vector<std::string> warnings;
  std::vector<std::string> repairs;

 private:
  Handle<cl_command_queue> profiling_queue_;
  std::map<uint64_t, std::vector<uint64_t>> baked_shapes_;
};

}  // namespace skiff::opencl
