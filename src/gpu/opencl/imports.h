// Buffers whose memory another device owns and fills, as a camera does.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "gpu/opencl/devices.h"

namespace skiff::gpu::opencl {

/// Those of one context, for any thread.
class Imports {
 public:
  using Handover = cl_int(CL_API_CALL*)(cl_command_queue, cl_uint, const cl_mem*, cl_uint,
                                        const cl_event*, cl_event*);
  struct Import {
    size_t bytes = 0;  ///< that kernels may read
    /// To be queued before and after its use, unless they are null.
    Handover acquire = nullptr;
    Handover release = nullptr;
  };

  /// These throw Error if the device has no extension for such memory, or refuses it.
  Handle<cl_mem> add_dma_buf(const ClDevice& device, cl_context context, int descriptor,
                             size_t bytes);
  Handle<cl_mem> add_hardware_buffer(const ClDevice& device, cl_context context, void* buffer,
                                     size_t bytes);
  /// Before the buffer is released.
  void remove(cl_mem buffer);

  /// Nothing for any other buffer.
  std::optional<Import> find(cl_mem buffer) const;

 private:
  Handle<cl_mem> add(Handle<cl_mem> buffer, const Import& import);

  mutable std::mutex mutex_;
  std::map<cl_mem, Import> imports_;
};

}  // namespace skiff::gpu::opencl
