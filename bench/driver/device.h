// The OpenCL context and buffers of an application that keeps its tensors on the device.
#pragma once

#include <CL/cl.h>

#include <memory>
#include <string>
#include <vector>

#include "skiff/tensor.h"

namespace skiff::bench {

class Device {
 public:
  /// Opens the first device whose name contains `wanted`, a GPU if there is one.
  explicit Device(const std::string& wanted);

  /// The device's name and its driver's version.
  std::string description() const;
  void* queue() const { return queue_.get(); }

  /// Copies a tensor into a new buffer, which lives until release_buffers().
  Tensor upload(const Tensor& tensor);
  Tensor download(const Tensor& tensor) const;
  void release_buffers() { buffers_.clear(); }
  void finish() const;

 private:
  template <class Handle>
  using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

  cl_device_id device_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;
  std::vector<Owned<cl_mem>> buffers_;
};

}  // namespace skiff::bench
