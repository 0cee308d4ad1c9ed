// Recordings of launches, through cl_khr_command_buffer or cl_qcom_recordable_queues.
#pragma once

#include "gpu/opencl/context.h"

namespace skiff::gpu::opencl {

class Recorder {
 public:
  virtual ~Recorder() = default;
  /// Throws Error if the driver fails. The recording must not outlive the recorder.
  virtual std::unique_ptr<Recording> record(std::span<const DeviceKernel* const> kernels) = 0;
};

/// For replay on `queue`, which must outlive it. Null if the device has neither extension, or its
/// family is not to replay.
std::unique_ptr<Recorder> make_recorder(const ClDevice& device, const ClContext& context,
                                        cl_command_queue queue);

}  // namespace skiff::gpu::opencl
