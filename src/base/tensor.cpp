#include "skiff/tensor.h"

#include <cstring>

#include "base/math.h"
#include "base/memory.h"

namespace skiff {
namespace {

int64_t byte_size(DType dtype, const Shape& shape) {
  require(shape.is_fixed(), "a tensor needs every size, found shape {}", shape);
  const int64_t bytes = checked_mul(shape.elements(), static_cast<int64_t>(size_of(dtype)));
  require(bytes <= PTRDIFF_MAX, "{} {} is more than this process can address", dtype, shape);
  return bytes;
}

}  // namespace

Tensor::Tensor(DType dtype, const Shape& shape) {
  const std::shared_ptr<std::byte> block = allocate(byte_size(dtype, shape));
  *this = view(dtype, shape, block.get(), block);
}

Tensor Tensor::zeros(DType dtype, const Shape& shape) {
  Tensor tensor(dtype, shape);
  std::memset(tensor.data_, 0, tensor.bytes());
  return tensor;
}

Tensor Tensor::view(DType dtype, const Shape& shape, const void* data,
                    std::shared_ptr<const void> owner) {
  require(byte_size(dtype, shape) == 0 || data != nullptr, "a view of shape {} has no data", shape);
  Tensor tensor;
  tensor.shape_ = shape;
  tensor.elements_ = shape.elements();
  tensor.data_ = const_cast<void*>(data);
  tensor.owner_ = std::move(owner);
  tensor.dtype_ = dtype;
  tensor.valid_ = true;
  return tensor;
}

Tensor Tensor::view_opencl(DType dtype, const Shape& shape, void* buffer) {
  Tensor tensor = view(dtype, shape, buffer);
  tensor.on_device_ = true;
  return tensor;
}

Tensor Tensor::copy_of(DType dtype, const Shape& shape, std::span<const std::byte> bytes) {
  const int64_t needed = byte_size(dtype, shape);
  require(static_cast<size_t>(needed) == bytes.size(), "{} {} needs {} bytes, found {}", dtype,
          shape, needed, bytes.size());
  Tensor tensor(dtype, shape);
  if (needed > 0) std::memcpy(tensor.data_, bytes.data(), bytes.size());
  return tensor;
}

Tensor Tensor::clone() const {
  if (!valid_) return {};
  return copy_of(dtype_, shape_, {static_cast<const std::byte*>(typed_data(dtype_)), bytes()});
}

Tensor Tensor::reshaped(const Shape& shape) const {
  require(shape.elements() == elements_, "cannot reshape {} to {}", shape_, shape);
  Tensor tensor = *this;
  tensor.shape_ = shape;
  return tensor;
}

void* Tensor::typed_data(DType expected) const {
  require(dtype_ == expected, "the tensor holds {}, not {}", dtype_, expected);
  require(!on_device_, "the tensor is in an OpenCL buffer, but is needed on the host");
  return data_;
}

}  // namespace skiff
