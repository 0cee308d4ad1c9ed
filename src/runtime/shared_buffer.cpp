#include "skiff/shared_buffer.h"

#include "base/error.h"
#include "runtime/backends.h"

namespace skiff {

SharedBuffer SharedBuffer::from_dma_buf(int descriptor, size_t bytes, const Options& options) {
  require(descriptor >= 0 && bytes > 0, "a dma-buf needs a descriptor and a size, found {} and {}",
          descriptor, bytes);
  return SharedBuffer(import_memory(options, {.dma_buf = descriptor, .bytes = bytes}));
}

SharedBuffer SharedBuffer::from_hardware_buffer(AHardwareBuffer* buffer, size_t bytes,
                                                const Options& options) {
  require(buffer != nullptr && bytes > 0, "an AHardwareBuffer must not be null or empty");
  return SharedBuffer(import_memory(options, {.hardware_buffer = buffer, .bytes = bytes}));
}

Tensor SharedBuffer::tensor(DType dtype, const Shape& shape) const {
  return Tensor::view_opencl(dtype, shape, memory_.get());
}

}  // namespace skiff
