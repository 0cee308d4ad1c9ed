// A launch that is ready to run: its kernel is made, and holds its arguments.
#pragma once

#include "gpu/dispatch.h"
#include "gpu/target.h"

namespace skiff::gpu {

/// Is given null for the status words.
using Locate = std::function<MemoryRef(const Storage*)>;

/// Makes the earliest dispatch's report the largest. It is its own inverse.
constexpr int32_t dispatch_mark(int64_t dispatch) {
  return static_cast<int32_t>(INT32_MAX - dispatch);
}

class BoundKernel {
 public:
  BoundKernel(const GpuTarget& target, Launch launch, CompiledProgram program);

  const Launch& launch() const { return launch_; }
  const CompiledProgram& program() const { return program_; }
  /// Whether the compiled kernel can run in work-groups as large as the launch's.
  bool fits() const;
  int64_t group_limit() const { return group_limit_; }
  const DeviceKernel& kernel() const { return *kernel_; }

  /// Allocates nothing. `dispatch` is its place in the plan, for the status words.
  void bind(const Locate& locate, size_t dispatch);
  /// The shortest of a few runs.
  double time(CommandQueue& queue, size_t runs) const;

 private:
  Launch launch_;
  CompiledProgram program_;
  std::unique_ptr<DeviceKernel> kernel_;
  int64_t group_limit_;
  std::vector<void*> memory_;
  std::vector<int32_t> numbers_;  ///< the launch's, with the offsets and the mark filled in
};

}  // namespace skiff::gpu
