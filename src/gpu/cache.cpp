#include "gpu/cache.h"

#include "base/error.h"
#include "gpu/weights.h"

namespace skiff::gpu {

DeviceCache allocate_cache(const GpuTarget& target, CommandQueue& queue, const Type& type,
                           const Tensor& kept, int64_t rows) {
  require(type.bytes() <= target.device.max_buffer_bytes,
          "a cache of {} is larger than the device's buffers can be", type);
  const DeviceMemory memory = target.context->make_buffer(type.bytes());
  if (rows > 0) {
    const SharedConstant uploaded =
        kept.data() != nullptr
            ? upload(target, Bytes(static_cast<const std::byte*>(kept.data()), kept.bytes()))
            : nullptr;
    void* source = uploaded ? uploaded->memory.get() : kept.opencl_buffer();
    const int64_t row_bytes = type.shape[3] * static_cast<int64_t>(size_of(type.dtype));
    for (int64_t head = 0; head < type.shape[1]; ++head) {
      queue.copy({source, head * kept.shape()[2] * row_bytes},
                 {memory.get(), head * type.shape[2] * row_bytes},
                 static_cast<size_t>(rows * row_bytes));
    }
    queue.finish("fill a cache");
  }
  return {Tensor::view_opencl(type.dtype, type.shape, memory.get()), memory};
}

}  // namespace skiff::gpu
