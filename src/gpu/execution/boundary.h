// How a region's inputs reach the device, and how its outputs leave it.
//
// A tensor on the host passes through a staging buffer. Kernels use a buffer of the caller's in
// place, unless it lies in host memory that is not aligned for whole slices.
#pragma once

#include "gpu/execution/session.h"

namespace skiff::gpu {

class Boundary {
 public:
  enum class Side : uint8_t { kInputs, kOutputs };
  Boundary(GpuSession& session, const Graph& region, Side side);

  /// What the staging buffer must hold.
  int64_t bytes() const { return bytes_; }
  MemoryRef locate(size_t index) const;

  /// Returns whether kernels need their arguments again: any of the tensors is, or was last time,
  /// in a buffer of the caller's, whose handle cannot tell whether it is still the same buffer.
  bool attach(std::span<const Tensor> tensors);
  /// Puts every tensor back in the staging buffer.
  void detach();

  /// These two return the bytes that they moved.
  int64_t upload(std::span<const Tensor> inputs);
  /// Waits for the queue. One read brings the status and every output that goes to the host.
  int64_t download(std::span<Tensor> outputs, Workspace::Status& status);

 private:
  CommandQueue& queue_;
  Side side_;
  StagingBuffer& staging_;
  std::vector<int64_t> offsets_;  ///< in the staging buffer
  std::vector<void*> callers_;    ///< the buffer that stands in for each at present, or null
  int64_t bytes_;
  std::vector<std::byte> gathered_;  ///< small inputs, to go in one transfer; else empty
};

}  // namespace skiff::gpu
