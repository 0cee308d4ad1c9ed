// Lets an OpenCL device read a camera's or a codec's frame where it lies.
#pragma once

#include <memory>

#include "skiff/options.h"
#include "skiff/tensor.h"

struct AHardwareBuffer;

namespace skiff {

/// Another device's memory, as an input of predictors whose options name the same device and queue.
/// Importing is slow, so keep one for each buffer of a pool. The memory stays the caller's: it must
/// outlive this, and be complete and unlocked throughout a run.
class SKIFF_API SharedBuffer {
 public:
  /// These throw Error if the driver cannot read such memory without a copy. `bytes` is the size
  /// of all of it, with the padding of its rows.
  static SharedBuffer from_dma_buf(int descriptor, size_t bytes, const Options& options);
  static SharedBuffer from_hardware_buffer(AHardwareBuffer* buffer, size_t bytes,
                                           const Options& options);

  /// The first bytes as dense row-major elements. It is valid while this or a copy of it lives.
  Tensor tensor(DType dtype, const Shape& shape) const;

 private:
  explicit SharedBuffer(std::shared_ptr<void> memory) : memory_(std::move(memory)) {}

  std::shared_ptr<void> memory_;
};

}  // namespace skiff
