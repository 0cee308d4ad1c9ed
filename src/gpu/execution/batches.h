// Hands a plan's kernels to the queue, in the batches that suit the device.
//
// A batch that runs for the second time with the same arguments is recorded, if the driver can do
// that, and from then on costs one call.
#pragma once

#include "gpu/execution/session.h"

namespace skiff::gpu {

class Batches final : WorkspaceUser {
 public:
  /// There is a dispatch for each kernel. Their DeviceKernels must outlive this.
  Batches(GpuSession& session, std::span<const BoundKernel> kernels,
          std::span<const Dispatch> dispatches);

  std::span<const DeviceKernel* const> kernels() const { return kernels_; }
  /// Must be told of each kernel that gets new arguments.
  void rebound(size_t kernel);
  /// Stops early if the run is cancelled.
  void enqueue();

 private:
  struct Batch {
    enum class Ending : uint8_t { kNone, kFlush, kFinish };
    size_t first = 0;
    size_t end = 0;
    Ending ending = Ending::kNone;
    int runs = 0;  ///< with the present arguments, counted until it is recorded
    std::unique_ptr<Recording> recording;
  };

  void let_go_of_memory() override;
  void enqueue(Batch& batch);

  GpuSession& session_;
  std::vector<const DeviceKernel*> kernels_;
  std::vector<Batch> batches_;
};

}  // namespace skiff::gpu
